"""The `error` of each mean: its values, when it is found, and what it survives."""

import gc
import json
import math
import pickle
import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import itoflow

OU = "k = 1; dx = -k*x*dt + dW; start x = 1; observe square = x*x"
WILD = "dx = 4*x*dW; start x = 1"


def shell(*words):
    command = [sys.executable, "-m", "itoflow", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def without_seconds(table):
    return re.sub(r"\S+ s\n", "", table.strip(), count=1)


def assert_holds(statistics, right, at_most):
    """The seeds are fixed, so a 95% interval either holds or does not."""
    assert statistics.error.shape == statistics.mean.shape
    assert (abs(statistics.mean - right) <= statistics.error).all() and (statistics.error <= at_most).all()


@pytest.mark.parametrize(
    ("model", "flags", "arguments"),
    [
        (OU, ["--paths", 2000], {"paths": 2000}),
        (OU, ["--paths", 300, "--steps", 100, "--save", "all"], {"paths": 300, "steps": 100, "save": "all"}),
        (OU, ["--paths", 2000, "--steps", 4, "--dtype", "f32"], {"paths": 2000, "steps": 4, "dtype": "f32"}),
        ("x' = -x*t; start x = 1", [], {}),
    ],
)
def test_errors_and_tables_are_the_shells(model, flags, arguments):
    words = ["run", model, "--to", 1, *flags]
    sol = itoflow.solve(model, 1, **arguments)
    for name, right in json.loads(shell(*words, "--json"))["stats"].items():
        assert sol.stats[name].error.tolist() == right["error"]
    assert without_seconds(repr(sol)) == without_seconds(shell(*words))


def test_langevin_has_the_shells_errors():
    sol = itoflow.langevin("-x*x/2", 10, steps=50, paths=1000)
    right = json.loads(shell("langevin", "--to", 10, "--steps", 50, "--paths", 1000, "--json", "--", "-x*x/2"))
    assert sol.stats["x"].error.tolist() == right["stats"]["x"]["error"]


def test_every_way_to_run_gives_the_same_errors(tmp_path):
    run = {"to": 1, "steps": 20, "save": "every:5", "params": {"k": np.linspace(1, 2, 3000)}}
    right = itoflow.solve(OU, **run).stats["square"].error
    assert np.isfinite(right).all()
    with ThreadPoolExecutor(2) as pool:
        for more in ({"keep": False}, {"out": tmp_path / "a.npy"}, {"executor": pool}, {"threads": 1}):
            sol = itoflow.solve(OU, **run, **more)
            (tmp_path / "a.npy").unlink(missing_ok=True)
            np.testing.assert_array_equal(sol.stats["square"].error, right)
            assert not any(tmp_path.iterdir())


def test_a_sweep_of_a_vector_state():
    rates = np.array([1.0, 2.0, 3.0])
    run = {"steps": 40, "method": "euler", "start": [1, 5], "save": [0.5, 1], "sweep": {"k": rates}}
    sol = itoflow.solve(lambda t, x, k: -k * x, 1, **run)
    right = np.exp(-np.outer(rates, sol.times))[..., None] * [1, 5]
    assert_holds(sol.stats["x"], right, at_most=5 * abs(sol.stats["x"].mean - right))
    np.testing.assert_array_equal(sol.stats["x1"].error, sol.stats["x"].error[..., 1])


def test_it_is_estimated_once_and_only_when_it_is_read(monkeypatch):
    estimates = []
    estimate = itoflow._native.estimate_errors
    monkeypatch.setattr(itoflow._native, "estimate_errors", lambda *given: estimates.append(1) or estimate(*given))
    sol = itoflow.solve(OU, 1, steps=10, paths=500)
    assert sol.stats["x"].mean and sol.stats["x"].stderr and repr(sol.stats) and sol.nfe and not estimates
    assert sol.stats["x"].error and sol.stats["square"].error and repr(sol) and not sol.warnings
    assert len(estimates) == 1


@pytest.mark.parametrize("opaque", [False, True])
def test_later_changes_to_inputs_and_results_change_nothing(opaque):
    def inputs():
        return {"start": np.linspace(1, 2, 200)[:, None], "grid": np.linspace(0, 1, 9), "save": np.array([0.5, 1])}

    def solve(given, rates):
        return itoflow.solve(lambda t, x, k: -k * x, diffusion=0.1, params={"k": rates}, opaque=opaque, **given)

    right = solve(inputs(), np.linspace(1, 2, 200)).stats["x"].error
    given = inputs()
    rates = np.linspace(1, 2, 200)
    sol = solve(given, rates)
    for array in (*given.values(), rates, sol.states):
        array *= 3
    assert np.isfinite(right).all()
    np.testing.assert_array_equal(sol.stats["x"].error, right)


def test_a_withheld_error_is_nan_and_says_why():
    sol = itoflow.solve(WILD, 4, steps=400, paths=2000)
    assert "no error is given for x" in sol.warnings[0] and "help:" in sol.warnings[0]
    assert sol.warnings[0] in repr(sol)
    with pytest.warns(RuntimeWarning, match="no error is given") as caught:
        assert np.isnan(sol.stats["x"].error).all()
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:no error is given")
@pytest.mark.parametrize(
    "solve",
    [
        lambda: itoflow.solve(OU, 1, steps=50, paths=300, save="all"),
        lambda: itoflow.solve(WILD, 4, steps=400, paths=2000),
        lambda: itoflow.solve(lambda t, x: -x, 1, start=[[1.0, 2.0]], opaque=True, keep=False),
    ],
)
def test_it_survives_pickling(solve):
    right = solve()
    stored = pickle.loads(pickle.dumps(solve()))
    np.testing.assert_array_equal(stored.stats["x"].error, right.stats["x"].error)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(solve().stats["x"])).error, right.stats["x"].error)
    assert stored.warnings == right.warnings and without_seconds(repr(stored)) == without_seconds(repr(right))


@pytest.mark.parametrize("opaque", [False, True])
def test_the_paths_are_freed_with_their_solution(opaque):
    gc.disable()
    try:
        sol = itoflow.solve(lambda t, x: -x, 1, steps=4, start=np.ones((50, 1)), opaque=opaque)
        assert sol.stats["x"].error > 0
        states = weakref.ref(sol.states)
        del sol
        assert states() is None
    finally:
        gc.enable()


STARTS = np.linspace(1, 2, 40)[:, None] * [1, 3]
PLACES = np.linspace(1, 2, 40)[:, None]
MEANS = STARTS.mean(0)
OPAQUE_ODES = {
    "one path": (lambda t, x: [x[1], -4 * x[0]], [1, 0], [math.cos(2), -2 * math.sin(2)]),
    "batch": (lambda t, x: -x, STARTS, MEANS / math.e),
    "flat": (lambda t, x: -x, STARTS[:, 0], MEANS[0] / math.e),
    "interacting": (lambda t, x: -x.mean(0) + 0 * x, STARTS, MEANS / math.e),
    "own rates": (lambda t, x: -PLACES * x, STARTS, (STARTS * np.exp(-PLACES)).mean(0)),
    "images": (lambda t, x: -x, torch.ones(3, 2, 2, 2), 1 / math.e),
    "flat tensor": (lambda t, x: -x.flip(0), torch.ones(2).double(), 1 / math.e),
}


@pytest.mark.parametrize(("field", "start", "right"), OPAQUE_ODES.values(), ids=OPAQUE_ODES)
@pytest.mark.parametrize(("run", "at_most"), [({}, 1e-3), ({"steps": 20, "method": "heun", "keep": False}, 0.03)])
def test_an_opaque_ode_gets_its_global_error(field, start, right, run, at_most):
    sol = itoflow.solve(field, 1, start=start, opaque=True, **run)
    assert_holds(sol.stats["x"], right, at_most)
    assert not sol.warnings


def test_an_opaque_sde_gets_its_bias_and_its_sampling_error():
    run = {"steps": 10, "start": 1.0, "paths": 4000, "diffusion": 0.2, "observe": {"square": lambda t, x: x[0] ** 2}}
    with ThreadPoolExecutor(2) as pool:
        sol = itoflow.solve(lambda t, x: -x, 1, opaque=True, executor=pool, **run)
    assert abs(sol.stats["x"].mean - 1 / math.e) > 4 * sol.stats["x"].stderr
    assert_holds(sol.stats["x"], 1 / math.e, 0.08)
    assert_holds(sol.stats["square"], math.exp(-2) + 0.02 * (1 - math.exp(-2)), 0.08)
    assert "mean ± error" in repr(sol) and "square" in repr(sol)


@pytest.mark.parametrize("start", [np.ones((40, 1)), torch.ones(40)])
def test_noisy_paths_get_an_error_only_if_they_are_independent(start):
    run = {"steps": 20, "start": start, "diffusion": 1, "opaque": True}
    assert "not independent" in itoflow.solve(lambda t, x: x.mean(0) - x, 1, **run).warnings[0]
    rates = start + 0  # with one for each path, the function cannot be run on a few
    assert_holds(itoflow.solve(lambda t, x: -rates * x, 1, **run).stats["x"], 1 / math.e, 0.4)


def test_an_opaque_function_is_called_again_only_for_the_error_and_on_few_paths():
    rows = []
    run = {"steps": 10, "start": np.ones((100_000, 1)), "diffusion": 1, "opaque": "batch"}
    sol = itoflow.solve(lambda t, x: rows.append(len(x)) or -x, 1, **run)
    assert sol.stats["x"].mean and sum(rows) == 1_000_000
    assert sol.stats["x"].error > 0 and sum(rows) < 1_500_000


def test_a_module_is_left_as_it_was():
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(2, eps=1e-12), torch.nn.Dropout())
    sol = itoflow.solve(lambda t, x: -module(x), 1, steps=5, start=torch.ones(8, 2))
    assert_holds(sol.stats["x"], 1 / math.e, 1e-3)
    assert module.training and module[0].num_batches_tracked == 0


@pytest.mark.parametrize(("change", "says"), [(2.0, "no longer gives the same paths"), (None, "raised TypeError")])
def test_the_error_of_a_function_that_has_changed_is_withheld(change, says):
    rate = 1.0
    sol = itoflow.solve(lambda t, x: -rate * x, 1, start=STARTS, opaque=True)
    rate = change
    with pytest.warns(RuntimeWarning, match=says):
        assert np.isnan(sol.stats["x"].error).all() and sol.stats["x"].error.shape == (1, 2)


def test_the_error_of_half_precision_is_withheld():
    sol = itoflow.solve(lambda t, x: -x, 1, steps=10, start=torch.ones(4, 1).bfloat16())
    with pytest.warns(RuntimeWarning, match="start from float32"):
        assert np.isnan(sol.stats["x"].error).all()
