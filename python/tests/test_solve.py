import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import itoflow

OU = "theta = 0.7; dx = -theta*x*dt + 1.5*dW; start x = 2"


def test_the_interface_example():
    rhos, x0 = np.linspace(0, 21, 300), np.tile([1.0, 0, 0], (300, 1))
    sol = itoflow.solve(
        "examples/lorenz.sde", to=1, steps=1e3, start=x0, params={"rho": rhos}, method="rk4", save="every:250"
    )
    assert (sol.states.shape, sol.nfe, list(sol.times)) == ((5, 300, 3), 4000, [0, 0.25, 0.5, 0.75, 1])
    assert not sol.states.flags.owndata and not sol.status.any() and (x0 == [1, 0, 0]).all()
    np.testing.assert_allclose(sol.stats["y"].mean, sol.states[:, :, 1].mean(1))
    np.testing.assert_allclose(sol.stats["z"].quantiles[0.25], np.quantile(sol.states[:, :, 2], 0.25, axis=1))
    assert "mean ± error" in repr(sol) and sol.plot()._repr_png_().startswith(b"\x89PNG")


def test_python_and_the_command_give_the_same_bits(tmp_path):
    command = [sys.executable, "-m", "itoflow", "run", OU, "--to", "1", "--dtype", "f32", "--out", tmp_path / "a.npy"]
    subprocess.run(command, check=True, capture_output=True)
    sol = itoflow.solve(OU, 1, dtype=np.float32)
    assert sol.states.dtype == np.float32 and (np.load(tmp_path / "a.npy") == sol.states).all()
    assert sol.step_choice.bias < sol.step_choice.allowed


def test_sweeps_stops_and_streaming():
    sol = itoflow.solve("b = 1; dx = dW; start x = 0; stop when x >= b", 1, steps=50, sweep={"b": [1, 2]}, paths=1e5)
    np.testing.assert_allclose(sol.stats["stop_time"].count[:, 0] / 1e5, [0.31731, 0.0455], atol=0.007)
    assert ((sol.status == itoflow.Status.STOPPED) == np.isfinite(sol.observables["stop_time"][0])).all()
    assert itoflow.solve(OU, 1, steps=1, keep=False).states is None


def test_failures_raise_with_the_partial_result():
    with pytest.raises(itoflow.PathsFailed, match="blows up") as caught:
        itoflow.solve("x' = x^2", 2, start=[0.1, 1.0])
    sol = pickle.loads(pickle.dumps(caught.value)).solution
    assert list(sol.status) == [0, itoflow.Status.BLEW_UP] and sol.stats["x"].mean == pytest.approx(0.125)
    with pytest.warns(RuntimeWarning, match="stability"):
        itoflow.solve("x' = -300*x; start x = 1", 1, steps=100, method="euler")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"params": {"thetta": 1}}, "no parameter"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": 1, "dt": 0.1}, "together"),
        ({"start": np.zeros((3, 2))}, "2 columns"),
        ({"start": [1j]}, "real numbers"),
        ({"method": "eular"}, "did you mean `euler`"),
        ({"device": "tpu"}, "unknown device"),
        ({"steps": 1, "paths": 1e14}, "GB of memory"),
    ],
)
def test_bad_input_is_a_value_error(arguments, says):
    with pytest.raises(ValueError, match=says):
        itoflow.solve(OU, 1, **arguments)


@pytest.mark.parametrize("paths", [1, 100_000])
def test_ctrl_c_stops_a_run_and_other_threads_keep_going(paths):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    sent = []
    threading.Timer(0.3, lambda: (sent.append(time.time()), os.kill(os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        itoflow.solve(OU, 1, steps=1e10, paths=paths)
    assert time.time() - sent[0] < 1


def test_densities_langevin_and_converge():
    well = itoflow.LogDensity(lambda x: -np.sum((x - [1, 2]) ** 2 / [2, 8]), 2)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(well)).score([[0, 0], [1, 6]]), [[1, 0.5], [0, -1]])
    sol = itoflow.langevin(well, 100, steps=4000)
    assert sol.mixing.mixed and np.allclose(sol.stats["x"].var[0], [1, 4], rtol=0.08)
    mixture = itoflow.Mixture([-1, 2], sd=[1, 0.5], weights=[1, 3])
    assert mixture.sample(1e5).mean() == pytest.approx(1.25, abs=0.02)
    assert np.exp(mixture.log_density(np.linspace(-9, 9, 1801))).sum() / 100 == pytest.approx(1)
    study = itoflow.converge(lambda t, x: 0 * x, 1, start=1, diffusion=lambda t, x: x, methods="milstein", paths=2000)
    assert study.methods[0].strong_order.value == pytest.approx(1, abs=0.15) and "<svg" not in repr(study)


def test_check_names_the_bug():
    def euler(drift, sigma, t, x, h, rng):
        return x + drift(t, x) * h + sigma * h**0.5 * rng.standard_normal(x.shape)

    def wrong(drift, sigma, t, x, h, rng):
        return x + drift(t, x) * h + sigma * h * rng.standard_normal(x.shape)

    assert itoflow.check().passed and itoflow.check(euler).passed
    assert "h in place of √h" in itoflow.check(wrong).likely_bug
    assert "½" in itoflow.check(euler, langevin=lambda score, sigma: sigma**2 * score).likely_bug


@pytest.mark.parametrize(
    ("noise", "says"),
    [
        (lambda rng, n: rng.random(n), "uniform"),
        (lambda rng, n: rng.uniform(5, 6, n), "uniform"),
        (lambda rng, n: rng.integers(2, size=n), "two-valued"),
        (lambda rng, n: rng.normal(4, 1, n), "mean is not zero"),
        (lambda rng, n: rng.exponential(size=n), "not normal"),
        (lambda rng, n: rng.normal(0, 0.1**0.5, n), "wrong size"),
        (lambda rng, n: rng.normal(0, 0.5**0.5, n), "wrong size"),
    ],
)
def test_check_does_not_blame_another_mistake(noise, says):
    def step(drift, sigma, t, x, h, rng):
        return x + drift(t, x) * h + sigma * h**0.5 * noise(rng, len(x))

    assert says in itoflow.check(step, langevin=lambda score, sigma: sigma**2 * score / 2).likely_bug


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ({"start": 0.0}, 10_000),
        ({"start": [0.0, 1.0]}, 10_000),
        ({"start": {"a": 0.0}}, 10_000),
        ({"start": [[0.0]]}, 1),
        ({"start": 0.0, "paths": 7}, 7),
        ({"start": 0.0, "params": {"k": [1, 2, 3]}}, 3),
    ],
)
def test_a_function_with_noise_gets_many_paths(arguments, paths):
    assert len(itoflow.solve(lambda t, x, k=1: -k * x, 1, steps=2, diffusion=0.1, **arguments).final) == paths


def test_unknown_options_are_rejected():
    with pytest.raises(TypeError, match="unknown option 'stesp'"):
        itoflow.langevin(stesp=3)
    with pytest.raises(TypeError, match="unknown option 'stesp'"):
        itoflow._native.solve(itoflow.Model(OU)._native, {"to": 1, "stesp": 3})


def test_train_sample_and_audit(tmp_path):
    flow = pickle.loads(pickle.dumps(itoflow.train("moons", width=16, steps=100, out=tmp_path / "m.safetensors")))
    assert (itoflow.sample(flow, 50).final == itoflow.sample(tmp_path / "m.safetensors", 50).final).all()
    np.testing.assert_allclose(itoflow.sample(start=[0.5, -1]).final, [[1.91065765, -2.14256985]], atol=1e-7)

    def shifted(t, x):
        return x * (2 * t - 1) / (t**2 + (1 - t) ** 2) + 0.1

    report = itoflow.audit(shifted, itoflow.Mixture([0], 1), steps=[20, 40], keep_samples=True)
    assert report.learning.flow.rms == pytest.approx(0.124645, abs=1e-6) and report.verdict.dominant == "learning"
    assert report.arrays["noise"].shape == (3, 5000, 1)
    with pytest.raises(ZeroDivisionError):
        itoflow.audit(lambda t, x: 1 / 0)


def test_statistics_at_many_times_are_those_of_the_paths_as_they_were(tmp_path):
    start = np.linspace(0, 1, 300)
    options = dict(to=1, steps=100, save="all", start=start)
    streamed = itoflow.solve("dx = -x*dt + dW", keep=False, **options)
    written = itoflow.solve("dx = -x*dt + dW", out=tmp_path / "paths.npy", **options)
    kept = itoflow.solve("dx = -x*dt + dW", **options)
    means = kept.states.mean(axis=(1, 2))
    start += 5
    kept.states *= 0
    (tmp_path / "paths.npy").unlink()
    for solution in (kept, written, pickle.loads(pickle.dumps(kept))):
        np.testing.assert_allclose(solution.times, np.linspace(0, 1, 101))
        np.testing.assert_allclose(solution.stats["x"].mean, means)
        np.testing.assert_array_equal(solution.stats["x"].quantiles[0.25], streamed.stats["x"].quantiles[0.25])
    assert not (tmp_path / "paths.npy").exists()
