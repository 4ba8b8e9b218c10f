"""Which axis of an opaque run counts paths, and how its function is called."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import itoflow

A = np.array([[-1.0, 2.0], [-3.0, -0.5]])
ONE_PATH = {
    "array": lambda t, x, k=1: np.array([x[1], -4 * k * x[0]]),
    "list": lambda t, x, k=1: [x[1], math.sin(t) - k * math.tanh(x[0])],
    "branch": lambda t, x, k=1: [x[1], -k * x[0] ** 3 if x[0] > 0 else -(x[0] ** 3)],
    "matrix": lambda t, x, k=1: k * A @ x,
    "roll": lambda t, x, k=1: k * np.roll(x, 1) - 2 * x,
    "last axis": lambda t, x, k=1: k * x @ A.T + t,
    "scalar time": lambda t, x, k=1: x[..., ::-1] * math.cos(t) - k * x,
}


def by_scipy(field, starts, rates):
    return [solve_ivp(field, (0, 1), x, args=(k,), rtol=1e-10, atol=1e-12).y[:, -1] for x, k in zip(starts, rates)]


def opaque(field, **arguments):
    return itoflow.solve(field, 1, **{"opaque": True, **arguments})


def assert_close(found, right, tolerance=1e-6):
    np.testing.assert_allclose(found, np.asarray(right, float), atol=tolerance, strict=True)


@pytest.mark.parametrize("field", ONE_PATH.values(), ids=ONE_PATH)
@pytest.mark.parametrize("steps", [None, 200])
def test_a_function_for_one_path_gives_what_scipy_does(field, steps):
    assert_close(opaque(field, steps=steps, start=[1, 0.5]).final, by_scipy(field, [[1, 0.5]], [1]))
    for paths in (1, 2, 3):
        starts = np.random.default_rng(paths).normal(size=(paths, 2))
        rates = np.linspace(1, 2, paths)
        right = by_scipy(field, starts, rates)
        assert_close(opaque(field, steps=steps, start=starts, params={"k": rates}).final, right)
        named = opaque(field, steps=steps, start={"q": starts[:, 0], "p": starts[:, 1]}, params={"k": list(rates)})
        assert_close(named.stats["p"].mean, [np.mean(right, 0)[1]])
        shared = opaque(field, steps=steps, start=[1, 0.5], params={"k": rates})
        assert_close(shared.final, by_scipy(field, [[1, 0.5]] * paths, rates))


@pytest.mark.parametrize(
    "diffusion", [0.3, [0.1, 0.2], A, lambda t, x: 0.3, lambda t, x: [0, x[0]], lambda t, x: [[1, x[0], 0], [t, 0, 2]]]
)
def test_noise_and_observables_are_as_when_traced(diffusion):
    run = {"steps": 4, "start": [1, 0], "paths": 2, "diffusion": diffusion, "observe": {"size": lambda t, x: x @ x + t}}
    traced = itoflow.solve(ONE_PATH["array"], 1, **run)
    found = opaque(ONE_PATH["array"], **run)
    assert_close(found.final, traced.final, 1e-12)
    assert_close(found.observables["size"], traced.observables["size"], 1e-12)
    assert_close(opaque(ONE_PATH["array"], keep=False, **run).stats["x1"].var, traced.stats["x1"].var, 1e-12)


def test_many_paths_of_an_elementwise_function_take_few_calls():
    calls = []
    final = opaque(lambda t, x: calls.append(t) or -x, steps=5, start=0.0, diffusion=1).final
    assert final.shape == (10_000, 1) and len(calls) < 100


@pytest.mark.parametrize("steps", [None, 100])
def test_batches_keep_their_shape(steps):
    rates = np.array([1.0, 2.0])
    decayed = np.exp(-rates)
    assert_close(opaque(lambda t, x: -rates * x, steps=steps, start=[1, 1]).final, decayed)
    assert_close(opaque(lambda t, x, k: -k * x, steps=steps, start=[1, 1], params={"k": rates}).final, decayed)
    assert_close(opaque(lambda t, x: np.array([-each for each in x]), steps=steps, start=rates).final, rates / np.e)
    for field in (
        lambda t, x, k: -k * x,
        lambda t, x, k: -k[:, None] * x,
        lambda t, x, k: -np.stack([k * x[:, 0], k * x[:, 1]], 1),
        lambda t, x, k: -rates[:, None] * x,
    ):
        final = opaque(field, steps=steps, start=np.ones((2, 2)), params={"k": rates}).final
        assert_close(final, np.c_[decayed, decayed])
    by_state = opaque(lambda t, x, k: -k * x, steps=steps, start=np.ones((3, 2)), params={"k": rates})
    assert_close(by_state.final, [decayed] * 3)
    whole = opaque(lambda t, x, k: [-k[0] * x[0], -k[1] * x[1]], steps=steps, start=[1, 1], params={"k": [1, 2]})
    assert_close(whole.final, [decayed])
    turn = opaque(lambda t, x, k: [k[0] * x[1], -k[1] * x[0]], steps=steps, start=np.eye(2), params={"k": [1, 4]})
    assert_close(turn.final, [[math.cos(2), -2 * math.sin(2)], [math.sin(2) / 2, math.cos(2)]])


@pytest.mark.parametrize("steps", [None, 100])
def test_paths_that_need_each_other_stay_together(steps):
    start = np.arange(40.0).reshape(20, 2) ** 2 / 100
    places = np.arange(20.0)[:, None]
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            run = {"steps": steps, "start": start, "executor": executor}
            mean = start.mean(0)
            assert_close(opaque(lambda t, x: x.mean(0) - x, **run).final, mean + (start - mean) / np.e)
            assert_close(opaque(lambda t, x: 0 * x + places, **run).final, start + places)
            assert_close(opaque(lambda t, x: 0 * x + np.arange(len(x))[:, None], **run).final, start + places)
            assert_close(opaque(lambda t, x, k: 0 * x + k, params={"k": places[:, 0]}, **run).final, start + places)


def test_what_is_ambiguous_is_refused_and_both_remedies_work():
    def field(t, x):
        return -x / math.sqrt(np.sum(x**2)) if t >= 0 else x

    start = np.array([[3.0, 4.0], [0.0, 12.0]])
    with pytest.raises(ValueError, match='help: pass opaque="path"'):
        opaque(field, start=start)
    assert_close(opaque(field, start=start, opaque="path").final, start * [[4 / 5], [11 / 12]])
    assert_close(opaque(field, start=start, opaque="batch").final, start * 12 / 13)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("steps", [100, None])
def test_failures_are_counted_over_all_the_parts(steps):
    start = np.where(np.isin(np.arange(40), [17, 31]), 3.0, 0.1)[:, None]
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            with pytest.raises(itoflow.PathsFailed, match="2 of 40 paths.*\npath 17 failed") as caught:
                opaque(lambda t, x: x * x, steps=steps, start=start, executor=executor)
            solution = caught.value.solution
            assert list(np.flatnonzero(solution.status)) == [17, 31]
            assert_close(solution.stats["x"].mean, [[1 / 9]])


def test_a_flat_start_fails_entry_by_entry():
    rates = np.array([-1, np.nan])
    with pytest.raises(itoflow.PathsFailed, match="1 of 2 paths.*\npath 1 failed"):
        opaque(lambda t, x: rates * x, steps=2, start=[1, 1])


def test_one_path_fails_alone():
    with pytest.raises(itoflow.PathsFailed) as caught:
        opaque(lambda t, x: math.exp(x[0]), steps=100, start=[[-1.0], [3.0]])
    assert list(caught.value.solution.status) == [itoflow.Status.FINISHED, itoflow.Status.NOT_FINITE]


@pytest.mark.parametrize("threshold", [0, -1e9])
def test_a_row_of_one_state_is_not_taken_for_a_number(threshold):
    start = np.array([[threshold + 1e8], [threshold - 1e8], [threshold + 2e8]])
    final = opaque(lambda t, x: 0 * x + (1 if x[0] > threshold else -1), steps=1, start=start).final
    assert_close(final - start, [[1], [-1], [1]])


def test_shapes_that_fit_by_chance_are_not_trusted():
    with pytest.raises(ValueError, match=r"shape \(1,\), not \(2,\)"):
        opaque(lambda t, x: [x[0]], start=[1, 2])
    run = {"steps": 1, "start": np.zeros((2, 2)), "diffusion": lambda t, x: np.array([[0, 0], [1, 1]])}
    with pytest.raises(ValueError, match="the diffusion runs both"):
        opaque(lambda t, x: -x, **run)
    assert not opaque(lambda t, x: -x, opaque="batch", **run).final[0].any()
    assert not opaque(lambda t, x: [-x[0], -x[1]], **run).final[:, 0].any()
