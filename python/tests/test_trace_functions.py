"""Every function that the tracer knows, alone and in random combinations, against NumPy and SciPy."""

import random

import numpy as np
import pytest
from scipy import special

import itoflow
from itoflow._tracing.elementwise import UFUNCS

BITWISE = {"invert", "bitwise_and", "bitwise_or", "bitwise_xor"}
NAMES = sorted(UFUNCS.keys() - BITWISE - {"clip"})
EXACT = {"remainder", "floor_divide", "fmod", "rint", "trunc", "ceil", "floor"}
EDGES = [0, 0.1, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 6.5, 27, 64, 1000, 1e-9, 1e9, np.inf, np.nan]


def ufunc(name):
    return getattr(np, name, None) or getattr(special, name)


def compiled(f, rows, dtype="f64"):
    """States and observables must be finite, so each operand goes in as a quotient and each result comes out in two parts."""

    def classified(t, x):
        y = f(x[0] / x[2], x[1] / x[3]) * 1.0
        return np.where(np.isfinite(y), y, 0), np.where(np.isfinite(y), 0, np.where(np.isnan(y), 2, np.sign(y)))

    is_finite = np.isfinite(rows)
    start = np.hstack([np.where(is_finite, rows, np.nan_to_num(np.sign(rows))), is_finite])
    observe = {"value": lambda t, x: classified(t, x)[0], "kind": lambda t, x: classified(t, x)[1]}
    sol = itoflow.solve(lambda t, x: [0] * 4, 1, steps=1, method="euler", start=start, observe=observe, dtype=dtype)
    kind = sol.observables["kind"][-1]
    return np.select([kind == 1, kind == -1, kind == 2], [np.inf, -np.inf, np.nan], sol.observables["value"][-1])


def pairs():
    edges = np.array([*EDGES, *(-each for each in EDGES[1:])])
    rng = np.random.default_rng(0)
    scattered = rng.normal(size=(600, 2)) * 10 ** rng.uniform(-2, 1.5, (600, 2))
    return np.vstack([np.stack(np.meshgrid(edges, edges), -1).reshape(-1, 2), scattered])


@pytest.mark.parametrize("name", NAMES)
def test_each_function_gives_numpys_values(name):
    function = ufunc(name)
    rows = pairs()
    if name == "copysign":
        rows = rows[~np.isnan(rows[:, 1])]  # processors differ in the sign of a NaN
    with np.errstate(all="ignore"):
        right = function(*rows.T[: function.nin]) * 1.0
    values = compiled(lambda a, b: function(*[a, b][: function.nin]), rows)
    # SciPy's own tails of the normal distribution lose digits.
    rtol = 0 if name in EXACT else 3e-13 if name in ("erfc", "ndtr") else 2e-15
    atol = {"logaddexp": 3e-16, "logaddexp2": 5e-16}.get(name, 0 if name in EXACT else 1e-300)
    np.testing.assert_allclose(values, right, rtol=rtol, atol=atol)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("function", [np.remainder, np.floor_divide])
def test_remainders_are_exact(function, dtype):
    rng = np.random.default_rng(1)
    divisors = rng.choice([0.1, -0.1, 0.7, 2 * np.pi, 3, -12], 4000)
    multiples = divisors * rng.integers(-1000, 1000, 4000)
    large = divisors * rng.normal(size=4000) * 10 ** rng.uniform(0, 2 * np.finfo(dtype).precision - 1, 4000)
    rows = np.column_stack([[*multiples, *large], [*divisors, *divisors]]).astype(dtype)
    np.testing.assert_array_equal(compiled(function, rows, dtype), function(*rows.T))


@pytest.mark.parametrize(("dtype", "largest"), [("f64", 300), ("f32", 37)])
@pytest.mark.parametrize(("function", "base"), [(np.log10, 10), (np.log2, 2)])
def test_logarithms_of_powers_are_whole(function, base, dtype, largest):
    powers = range(-largest, largest + 1)
    rows = np.array([[base**k if k >= 0 else 1 / base**-k, 1] for k in powers], float)
    np.testing.assert_array_equal(compiled(lambda a, b: function(a), rows, dtype), powers)


def test_functions_of_parameters_alone_are_as_exact():
    def f(t, x, a):
        return [np.log10(a), a % 0.1, a // 0.1]

    for a in [float(f"1e{k}") for k in range(-20, 21)]:
        final = itoflow.solve(f, 1, steps=1, method="euler", start=[0, 0, 0], params={"a": a}).final
        np.testing.assert_array_equal(final[0], f(0, 0, a))


SMOOTH = "expm1 log1p log2 log10 cbrt sinh cosh arcsin arccos arctan arcsinh arctanh expit erf erfc ndtr".split()


@pytest.mark.parametrize(
    "f",
    [
        *map(ufunc, SMOOTH),
        lambda x: np.arccosh(x + 2),
        lambda x: np.log10(1000 * x + 990),
        lambda x: np.hypot(x, 2),
        lambda x: (9 * x + 0.01) % (x + 1.3),
        lambda x: np.fmod(9 * x, 1.3),
    ],
)
def test_derivatives_agree_with_differences(f):
    x = np.array([-0.8, -0.3, 0.0, 0.2, 0.6, 0.9])
    with np.errstate(all="ignore"):
        right = (f(x + 1e-6) - f(x - 1e-6)) / 2e-6
    is_smooth = abs(right) < 1e3
    np.testing.assert_allclose(itoflow.LogDensity(f).score(x[is_smooth]), right[is_smooth], rtol=1e-7, atol=1e-9)


REARRANGEMENTS = [
    np.cumsum,
    np.sort,
    np.nan_to_num,
    lambda a: np.roll(a, 1),
    lambda a: a[::-1],
    lambda a: a.astype(float),
    lambda a: a.clip(0, 1),
    lambda a: np.full(3, a.sum()),
    lambda a: np.full(3, np.max(a)),
    lambda a: np.array([a[1], a[0] + a[2], a[0] * a[1]]),
    lambda a: np.outer(a, a) @ a,
    lambda a: np.where(a, a[0], a[1]),
    lambda a: ~(a > 0) & (a < 1) | (a > 2) ^ (a > 0.5),
]


def random_expression(draw, depth):
    if depth == 0:
        number = draw.choice([0.0, 0.5, 2.0, -1.25])
        return draw.choice([lambda t, x: x, lambda t, x: x > number, lambda t, x: x * t + number])
    if draw.random() < 0.35:
        function = draw.choice(REARRANGEMENTS)
    else:
        # `copysign` is left out because it shows the sign of a NaN, in which processors differ.
        function = ufunc(
            draw.choice([*(name for name in NAMES if name != "copysign"), *["add", "multiply", "maximum"] * 8])
        )
    operands = [random_expression(draw, depth - 1) for _ in range(getattr(function, "nin", 1))]
    # On truth values, NumPy's other functions raise or compute in small types.
    takes_truths = function in (*REARRANGEMENTS, np.add, np.multiply, np.maximum)
    return lambda t, x: function(*(each(t, x) if takes_truths else each(t, x) * 1.0 for each in operands))


@pytest.mark.parametrize("seed", range(150))
def test_random_expressions_give_numpys_values(seed):
    f = random_expression(random.Random(seed), depth=3)
    rows = np.random.default_rng(seed).normal(size=(30, 3))

    def on_numbers(points):
        with np.errstate(all="ignore"):
            return np.array([np.clip(np.nan_to_num(f(0.75, row)[1] * 1.0, nan=77), -1e9, 1e9) for row in points])

    observe = {"y": lambda t, x: np.clip(np.nan_to_num(f(t, x)[1] * 1.0, nan=77), -1e9, 1e9)}
    sol = itoflow.solve(lambda t, x: [0] * 3, 0.75, steps=1, method="euler", start=rows, observe=observe)
    right = on_numbers(rows)
    is_stable = np.isclose(on_numbers(rows * (1 + 1e-13)), right, rtol=1e-10, atol=1e-11)
    assert is_stable.sum() > 15
    np.testing.assert_allclose(sol.observables["y"][-1][is_stable], right[is_stable], rtol=1e-9, atol=1e-10)
