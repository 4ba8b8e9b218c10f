import math
import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import expit

import itoflow

A = np.random.default_rng(0).normal(size=(4, 4)) * (1 - np.eye(4))


def filled(t, x):
    out = np.zeros_like(x)
    out[1:-1] = x[2:] - 2 * x[1:-1] + x[:-2]
    out[0] += np.cos(t)
    return out


def unpacked(t, s):
    a, b, c, d = s
    return [b, -np.sin(a), np.where((c > 0) & (d < 1), c, -1.0), np.maximum(a, b)]


FUNCTIONS = [
    filled,
    unpacked,
    lambda t, x: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8,
    lambda t, x: np.sin(x[None, :] - x[:, None]).sum(1) + np.mean(x) + x.mean() + np.sum(x**2),
    lambda t, x: A @ x + x @ A + np.dot(A, x) + (x @ x) + np.outer(x, x) @ A[0] + A.dot(x),
    lambda t, x: np.concatenate([x[2:], -x[:2]]) / np.linalg.norm(x) + np.stack([x[0], t, x[1], 1.0]),
    lambda t, x: np.exp(np.array([x[0], x[1], -x[2], x[3]])) * np.clip(x, -0.5, 0.5) + np.where(x > 0, x, 0.1 * x),
    lambda t, x: np.sinh(x) + np.cosh(x) + np.arctan(x) + np.log1p(x * x) + np.expm1(x) + expit(x) + np.arcsin(x / 9),
    lambda t, x: np.max(x) + x.min() + np.cumsum(x) + np.prod(x) + np.abs(x) ** 1.5 + 2**x + x % 0.7 + np.diff(x)[0],
    lambda t, x: np.einsum("ij,j", A, x) + np.append(np.cross(x[:3], A[0, :3]), np.tanh(t)) + x[[3, 0, 0, 1]],
    lambda t, x: x[0] * A[0] + A[1] * x[1] + np.ones_like(x) * t + np.subtract.outer(x, x).sum(axis=0),
]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_a_traced_function_computes_what_numpy_does(f):
    x = np.random.default_rng(1).normal(size=(20, 4))
    moved = itoflow.solve(f, 0.3 + 2**-10, t0=0.3, steps=1, method="euler", start=x).final
    np.testing.assert_allclose((moved - x) * 2**10, [f(0.3, row) for row in x], atol=1e-10)


def test_lorenz_96_agrees_with_scipy():
    def f(t, x, forcing):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing

    x0 = np.sin(np.arange(40.0))
    sol = itoflow.solve(f, 1, start=x0, params={"forcing": [8, 3]}, tol=1e-10)
    right = [solve_ivp(f, (0, 1), x0, "DOP853", args=(each,), rtol=1e-12, atol=1e-12).y[:, -1] for each in (8, 3)]
    np.testing.assert_allclose(sol.final, right, atol=1e-8)
    assert pickle.loads(pickle.dumps(sol)).stats["x"].mean.shape == (1, 40)


def test_traced_noise_is_the_texts():
    text = "da = -a*dt + a*dW1; db = a*dt + 0.5*dW1 + b*dW2; observe c = a*b"
    run = {"to": 1, "steps": 20, "start": [1, 2], "paths": 100}
    traced = itoflow.solve(
        lambda t, x: [-x[0], x[0]],
        diffusion=lambda t, x: [[x[0], 0], [0.5, x[1]]],
        observe={"c": lambda t, x: np.prod(x)},
        **run,
    )
    np.testing.assert_allclose(traced.observables["c"], itoflow.solve(text, **run).observables["c"], rtol=1e-12)


def test_a_changed_variable_is_seen():
    def f(t, x):
        return rate

    for rate in (1.0, 2.0):  # noqa: B007
        assert itoflow.solve(f, 1, steps=1, start=0).final[0, 0] == rate


def into_floats(t, x):
    out = np.zeros(1)
    out[0] = x[0]
    return out


rng, history = np.random.default_rng(0), []


@pytest.mark.parametrize(
    ("f", "says"),
    [
        (lambda t, x: x if x[0] > 0 else -x, "np.where"),
        (lambda t, x: max(t, 1), "np.maximum"),
        (lambda t, x: math.sin(x[0]), "np.sin for math.sin"),
        (into_floats, "zeros_like"),
        (lambda t, x: np.arctanh(x), "arctanh cannot be compiled"),
        (lambda t, x: [x[0], 1], r"shape \(2,\)"),
        (lambda t, x: x[:, 0], "opaque=True"),
        (lambda t, x: x + np.random.randn(), "random numbers"),
        (lambda t, x: x * (rng.random() < 2), "random numbers"),
        (lambda t, x: 3 * x * (np.random.rand() < 2), "random numbers"),
        (lambda t, x: history.append(1) or 5 * x, "keeps state"),
    ],
)
def test_what_cannot_be_traced_is_explained(f, says):
    with pytest.raises(itoflow.TraceError, match=says):
        itoflow.solve(f, 1, start=1.0)
