"""A `TraceError`'s advice to run opaquely, followed to the letter."""

import math
import re
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import itoflow

KNOTS = np.linspace(-50, 50, 11)
untraceable = CubicSpline(KNOTS, KNOTS)
"""The identity."""
ROWS = np.array([[3.0, 4.0], [0.0, 12.0]])


def follow_advice(field, **arguments):
    with pytest.raises(itoflow.TraceError) as refusal:
        itoflow.solve(field, 1, **arguments)
    advice = re.search("pass (opaque=.*) to run", str(refusal.value))[1]
    for argument in advice.split(" and "):
        name, value = argument.split("=")
        arguments[name] = {"": 20, "True": True}.get(value, value.strip('"'))
    return itoflow.solve(field, 1, **arguments), arguments


@pytest.mark.parametrize(
    "field",
    [
        lambda t, x: -x,
        lambda t, x: np.array([x[1], -4 * x[0]]),
        lambda t, x: x.mean(0) - x,
        lambda t, x: -x / math.sqrt(np.sum(x**2)),
        lambda t, x: np.roll(x, 1) - x * math.cos(t),
    ],
)
@pytest.mark.parametrize(
    "run",
    [
        {"start": [3.0, 4.0]},
        {"start": ROWS},
        {"start": {"q": [3.0, 0.0], "p": 4.0}},
        {"start": [3.0, 4.0], "observe": {"size": lambda t, x: x @ x}},
        {"start": [3.0, 4.0], "paths": 2, "diffusion": 0.5},
        {"start": ROWS, "diffusion": lambda t, x: 0.1 * x, "method": "milstein"},
        {"start": ROWS, "diffusion": lambda t, x: 0.1 * np.outer(x, x) / 12, "calculus": "stratonovich"},
    ],
)
def test_the_advice_gives_the_run_that_tracing_would(field, run):
    found, arguments = follow_advice(lambda t, x: field(t, untraceable(x)), **run)
    traced = itoflow.solve(field, 1, **{**arguments, "opaque": False, "method": found.method})
    np.testing.assert_allclose(found.final, traced.final, atol=1e-5, strict=True)


def test_the_states_of_a_noisy_system_do_not_become_its_paths():
    with pytest.raises(itoflow.TraceError, match='pass opaque="path" and steps= to run'):
        itoflow.solve(lambda t, x: -untraceable(x), 1, start=[1, 2], diffusion=1)


def test_a_function_that_allows_it_is_run_in_batches():
    _, arguments = follow_advice(lambda t, x: -untraceable(x), start=ROWS)
    assert arguments["opaque"] is True


@pytest.mark.parametrize("start", [[1.0, 0.0], [[1.0, 0.0]]])
def test_a_function_for_batches(start):
    found, _ = follow_advice(lambda t, x: np.stack([x[:, 1], -x[:, 0]], 1), start=start)
    np.testing.assert_allclose(found.final, [[math.cos(1), -math.sin(1)]], atol=1e-6)


def test_a_function_that_remembers_is_spared_the_trials():
    seen = []
    _, arguments = follow_advice(lambda t, x: seen.append(t) or -x, start=ROWS)
    assert arguments["opaque"] == "path"


def decay(t, x, k=1):
    return -k * untraceable(x)


def in_processes():
    with ProcessPoolExecutor(1) as executor:
        itoflow.solve(lambda t, x: decay(t, x), 1, start=1.0, executor=executor)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: itoflow.LogDensity(untraceable),
        lambda: itoflow.converge(decay, 1, start=1.0),
        lambda: itoflow.solve(decay, 1, start=1.0, sweep={"k": [1, 2]}),
        lambda: itoflow.solve(decay, 1, start=1.0, out="never-written.npy"),
        lambda: itoflow.solve(decay, 1, start=[1, 2], observe={"y": lambda t, x: x}),
        lambda: itoflow.solve(decay, 1, start=[1, 2], diffusion=lambda t, x: [1, 2, 3]),
        lambda: itoflow.solve(lambda t, x: x[5], 1, start=1.0),
        lambda: itoflow.solve(lambda t, x: 1j * x, 1, start=1.0),
        lambda: itoflow.solve(lambda t, x: decay(t, x) * np.random.rand(), 1, start=1.0),
        in_processes,
    ],
)
def test_running_opaquely_is_not_advised_where_it_would_fail(attempt):
    with pytest.raises(itoflow.TraceError, match="help:") as refusal:
        attempt()
    assert "opaque" not in str(refusal.value)
