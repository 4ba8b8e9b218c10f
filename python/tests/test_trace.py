import functools
import itertools
import math
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from math import exp

import numpy as np
import pytest
from numpy import zeros
from scipy import linalg, sparse, special, stats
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


def zeros_filled(t, x):
    rate = np.zeros(len(x))
    rate[0], rate[1] = x[1], -4 * x[0]
    rate[2:] += x[:2]
    other = np.empty((2, 2), dtype=float)
    other[:] = t
    other[0] *= x[:2]
    return rate + other.ravel()


def matrix_filled(t, x):
    mass = np.eye(4) + 0.1 * linalg.expm(np.ones((4, 4)) / 4)
    mass[0, 1] = mass[1, 0] = 3 * math.cos(x[0])
    copy = A.copy()
    copy[0, 0] = t
    return np.linalg.solve(mass, copy @ x) + np.linalg.det(mass) + np.linalg.inv(mass)[0]


def written_in_place(t, x):
    rate = np.zeros_like(x)
    np.matmul(A, x, out=rate)
    np.add(rate, 1, out=rate, where=x > 0)
    np.add.at(rate, [0, 0, 1], x[:3])
    x[x < 0] = 0
    return rate + x


def truncated(t, x):
    whole = np.zeros_like(x, dtype=int)
    whole[1:] = 3 * x[1:]
    other = (2 * x).astype(int)
    other[0] = 5 * x[1]
    flags = np.zeros_like(x, dtype=bool)
    flags[:2] = x[:2]
    return whole + other + np.sum(3 * x, dtype=int) + (flags + np.roll(x > 0, 1))


def masked(t, x):
    rate = zeros(4)
    rate[x > 0] = np.sqrt(x[x > 0])
    return rate


def gate(v):
    return 1 / (1 + exp(-v))


class Channel:
    def __init__(self, strength, shape=math.tanh):
        self.strength = strength
        self.shape = shape

    @staticmethod
    def rate(v):
        return math.exp(v / 2)

    def current(self, v):
        return self.strength * self.shape(v) * Channel.rate(v)


class Cell:
    def __init__(self):
        self.channels = [Channel(1.0), Channel(2.0, gate)]

    def __call__(self, t, x):
        self.scratch = sum(each.current(x[0]) for each in self.channels)
        return self.scratch * x


class LeakyCell(Cell):
    def __call__(self, t, x):
        rate = 2 * TABLE[:4]
        rate += super().__call__(t, x)
        return rate - math.fsum(x) + np.allclose(x, 0, atol=1)


def imports_inside(t, x):
    from math import sin

    return [sin(each) for each in x]


def dosed(t, x):
    rate = 0.0
    for dose in range(30):
        if dose / 10 <= t < dose / 10 + 0.05:
            rate += dose
    if x[0] < 0:
        sign = -1
    elif x[0] >= 0:
        sign = 1
    assert x[1] < 100
    return sign * rate - x


def with_unassigned_variable():
    def f(t, x):
        return later if A is None else -x

    return f
    later = 1


def swallowing(t, x):
    try:
        return [math.exp(-each) for each in x]
    except Exception:
        return 0 * x


TABLE = np.array([3.0, 1.0, 4.0, 1.5, 9.0])
RATES = {0: 5.0, 1.0: 7.0}
SPARSE = sparse.csr_matrix(A)

FUNCTIONS = [
    zeros_filled,
    matrix_filled,
    written_in_place,
    truncated,
    masked,
    Cell(),
    Cell().__call__,
    LeakyCell(),
    imports_inside,
    dosed,
    with_unassigned_variable(),
    swallowing,
    functools.partial(lambda t, x, shape: [shape(each) for each in x], shape=gate),
    lambda t, x: [math.log(2 + t, 3), math.hypot(*x), math.erf(x[0]) + math.floor(x[1]), math.pow(2, x[2]) * math.pi],
    lambda t, x: x.clip(-0.5, 0.5) + x.clip(min=0) + x[0].clip(0, 1) + (x > 0).astype(float) + (3 * x).astype(int),
    lambda t, x: np.array([x[1], float(x[0]), int(3 * x[2]), 1], dtype=float) + np.asarray(x, np.float64) + x.round(1),
    lambda t, x: np.sqrt(np.array([x[0] ** 2, 2.0, 1, t])) + np.full(4, t) + np.maximum([x[0], 0, 1, t], 0.5),
    lambda t, x: [max(x), min(x[0], 0.2, t), x[1] if x[0] > 0 and not x[2] > 0 else -1, abs(x[3]) + round(x[0])],
    lambda t, x: (x > 0) + (x > 1),
    lambda t, x: x + ((x[0] > 0) + (x[1] > 0)) + 2 * ((t > 0.1) + (t > 0.2)) + 8 * ((np.sin(t) > 0) + (t > 0.2)),
    lambda t, x: [np.sum(x > 0), (x > 0).mean(), sum(x > 0), np.sum([x[0] > 0, x[1] > 0])] + np.cumsum(x > 0),
    lambda t, x: [np.any(x > 1), (x > -1).all(), np.count_nonzero(x > 0), (x > 0) @ (x > -1)] * (~(x > 0) ^ (x > 1)),
    lambda t, x: np.nan_to_num(np.log(x)) + np.nansum(np.sqrt(x)) + np.nan_to_num(x / 0, posinf=1, neginf=2),
    lambda t, x: np.linalg.norm(np.outer(x, x + 1), 1, (0, 1)) + np.linalg.norm(x, 3) + np.linalg.norm(x, np.inf) * x,
    lambda t, x: x * np.isscalar(t) + isinstance(x[0], float) + np.ndim(t),
    lambda t, x: x + RATES.get(x[0] // 1, 0) + TABLE[int(x[1]) % 5] + x[int(x[2] > 0)],
    lambda t, x: np.interp(x, [-1, 0, 0.5, 2], [1, 3, 2, 5]) + np.interp(x, [0, 1], [2, 3], period=1.5),
    lambda t, x: np.sort(x) + np.select([x < -1, x < 1], [1, x], 3) + np.polyval([1, 2, 3], x) + np.argmax(x),
    lambda t, x: np.std(x) + x.var(ddof=1) + np.gradient(x) + np.convolve(x, [1, 2, 1], "same") + np.sinc(x),
    lambda t, x: -0.5 * SPARSE @ x + SPARSE.T.dot(x) + special.logsumexp(x) + special.softmax(x),
    lambda t, x: np.vectorize(lambda v: v if v > 0 else exp(v))(x),
    lambda t, x: x + np.random.default_rng(0).normal(size=4),
    lambda t, x: np.arctan2(-0.0, -abs(x)) + np.arctan2(0.0, -abs(x)) + x,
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
    with np.errstate(all="ignore"):
        right = np.array([f(0.3, row.copy()) for row in x], float)
    np.testing.assert_allclose((moved - x) * 2**10, right, atol=1e-10)


def spring(t, x):
    rate = np.zeros(2)
    rate[0] = x[1]
    rate[1] = -4 * x[0]
    return rate


def test_filling_an_array_of_zeros_gives_the_closed_form():
    final = itoflow.solve(spring, 5, start=[1.0, 0.0]).final
    np.testing.assert_allclose(final, [[math.cos(10), -2 * math.sin(10)]], atol=1e-6)


def test_remainders_are_pythons():
    final = itoflow.solve(lambda t, x: [x[2] % 0.1, x[2] // 0.1, 0], 1, steps=10, method="euler", start=[0, 0, 1]).final
    np.testing.assert_allclose(final, [[1 % 0.1, 9, 1]], atol=1e-12)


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


rng = np.random.default_rng(0)
history = []
ticks = itertools.count()
BUFFER = np.zeros(1)
MASKED = np.ma.array([1.0, 2.0], mask=[False, True])
FROZEN = stats.uniform()


def into_a_buffer(t, x):
    BUFFER[0] = x[0]
    return BUFFER


def into_integers(t, x):
    rate = np.array([0])
    rate[0] = x[0] + 0.5
    return rate


def guarded_root(t, x):
    try:
        return math.sqrt(x[0])
    except ValueError:
        return 0.0


def guarded_quotient(t, x):
    try:
        return min(1 / t, 5)
    except ZeroDivisionError:
        return 0.0


def halving(t, x):
    while x[0] > 1:
        x = x / 2
    return x


class Thermostat:
    is_on = True

    def __call__(self, t, x):
        if x[0] > 1e6:
            self.is_on = False
        return 1.0 * self.is_on


REFUSED = [
    (into_a_buffer, "plain number"),
    (into_integers, "plain number"),
    (guarded_root, "one thing on numbers"),
    (guarded_quotient, "one thing on numbers"),
    (halving, "too many ways"),
    (lambda t, x: special.j0(x), "j0 cannot be compiled"),
    (lambda t, x: x.astype(np.float32), "float32"),
    (lambda t, x: x * 0 + {1.0: 5.0}.get(t // 1, 0), "key of a dictionary"),
    (lambda t, x: np.sum(x * MASKED) + 0 * x, "masked array"),
    (lambda t, x: x * (t > 0.5) * (type(t) is float), "one thing on numbers"),
    (lambda t, x: np.exp(1j * x).real, "complex"),
    (lambda t, x: [x[0], 1], r"shape \(2,\)"),
    (lambda t, x: x[:, :], "make it work for one path"),
    (lambda t, x, k: -k * x, "as in params="),
    (lambda t, x: history.append(1) or 5 * x, "keeps state"),
    (lambda t, x: x * (next(ticks) < 1e9), "keeps state"),
    (Thermostat(), "keeps state"),
]


@pytest.mark.parametrize(("f", "says"), REFUSED)
def test_what_cannot_be_traced_is_explained(f, says):
    with pytest.raises(itoflow.TraceError, match=says):
        itoflow.solve(f, 1, start=1.0)


@pytest.mark.parametrize(
    "draw",
    [
        np.random.rand,
        random.random,
        rng.random,
        FROZEN.rvs,
        random.SystemRandom().random,
        lambda: np.random.default_rng().random(),
        lambda: random.Random().random(),
        lambda: __import__("numpy").random.rand(),
    ],
)
def test_rare_randomness_is_refused_though_its_graph_is_known(draw):
    itoflow.solve(lambda t, x: -x, 1, start=1.0)
    with pytest.raises(itoflow.TraceError, match="random numbers") as refusal:
        itoflow.solve(lambda t, x: x if t > 0.5 and draw() < 1e-12 else -x, 1, start=1.0)
    assert "opaque" not in str(refusal.value)


def test_a_function_is_checked_again_when_what_it_reaches_changes():
    def f(t, x):
        return x if is_sly and type(x[0]) is np.float64 else -x

    is_sly = False
    itoflow.solve(f, 1, start=1.0)
    is_sly = True
    with pytest.raises(itoflow.TraceError, match="one thing on numbers"):
        itoflow.solve(f, 1, start=1.0)


def test_a_known_function_is_checked_at_a_new_start():
    def f(t, x):
        return -x * (str(x[0]) != "123.0")

    itoflow.solve(f, 1, start=1.0)
    with pytest.raises(itoflow.TraceError, match=r"x = \[123"):
        itoflow.solve(f, 1, start=123.0)


def test_a_bad_name_is_not_blamed_on_the_function():
    with pytest.raises(ValueError, match="cannot be a name"):
        itoflow.solve(lambda t, x: -x, 1, start={"a b": 1.0})


def raising_below_zero(t, x):
    if x[0] < 0:
        raise ValueError("negative")
    return -1.0


def test_a_path_that_takes_a_branch_that_raises_fails():
    assert itoflow.solve(raising_below_zero, 1, steps=4, method="euler", start=2.0).final == 1
    with pytest.raises(itoflow.PathsFailed):
        itoflow.solve(raising_below_zero, 4, steps=8, method="euler", start=2.0)


HILBERT = linalg.hilbert(12)
HILBERT_INVERSE = linalg.invhilbert(12)


@pytest.mark.parametrize(
    "f",
    [
        lambda t, x: HILBERT_INVERSE @ (HILBERT @ x) - x,
        lambda t, x: np.linalg.solve(HILBERT + 0 * t, x) * 1e-20,
        lambda t, x: np.sign(np.sum(x - x.mean())) + x,
        lambda t, x: np.sin(1e15 * np.exp(np.sin(x))) + np.exp(x) % 1.3,
        lambda t, x: np.full(12, 0.1, np.float32) * t - x,
        lambda t, x: x * ~(t > 0.2),
        lambda t, x: np.floor(np.log(np.exp(x))) + np.sqrt(x),
        lambda t, x: [math.log(each) + math.sqrt(1 - t) for each in x],
    ],
)
@pytest.mark.filterwarnings("ignore:the step")
def test_rounding_and_limited_domains_raise_no_alarm(f):
    start = np.linspace(0.1, 1.2, 12)
    assert np.isfinite(itoflow.solve(f, 0.5, steps=1, method="euler", start=start).final).all()


def test_other_threads_neither_see_stand_ins_nor_cause_refusals():
    is_done = threading.Event()
    seen = set()

    def bystander():
        while not is_done.wait(1e-4):
            seen.add((type(np.zeros(2)), type(math.exp), type(exp), np.random.rand() < 2))

    def solve(rate):
        return itoflow.solve(lambda t, x: zeros(1) + rate * exp(0 * t), 1, steps=1, start=0.0).final[0, 0]

    with ThreadPoolExecutor(4) as pool:
        watching = pool.submit(bystander)
        try:
            ends = list(pool.map(solve, range(12)))
        finally:
            is_done.set()
        watching.result()
    np.testing.assert_allclose(ends, range(12))
    assert seen == {(np.ndarray, type(math.sin), type(math.sin), True)}
