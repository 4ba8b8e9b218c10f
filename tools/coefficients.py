"""Fit the polynomials of the kernel's elementary functions (needs mpmath).

python tools/coefficients.py > crates/kernel/src/math/coefficients.rs && cargo fmt
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]


class Terms(NamedTuple):
    f64: int
    f32: int


class Fit(NamedTuple):
    name: str
    formula: str
    function: Function
    weight: Function  # turns an error in P into the error that matters
    low: mp.mpf
    high: mp.mpf
    terms: Terms


def minimax(fit: Fit, terms: int) -> tuple[list[mp.mpf], mp.mpf]:
    """Lawson's iteration: least squares, reweighted toward the worst points."""
    count = 6 * terms
    nodes = [mp.cos(mp.pi * (k + 0.5) / count) for k in range(count)]
    xs = [(fit.low + fit.high + (fit.high - fit.low) * node) / 2 for node in nodes]
    rows = mp.matrix([[fit.weight(x) * x**k for k in range(terms)] for x in xs])
    values = mp.matrix([fit.weight(x) * fit.function(x) for x in xs])
    emphasis = [mp.mpf(1)] * count
    for _ in range(12):
        scaled = mp.matrix([[e * rows[i, k] for i, e in enumerate(emphasis)] for k in range(terms)])
        coefficients = mp.lu_solve(scaled * rows, scaled * values)
        errors = [abs(error) for error in rows * coefficients - values]
        worst = max(errors)
        emphasis = [e * error / worst for e, error in zip(emphasis, errors, strict=True)]
    return list(coefficients), worst


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def exp_tail(r: mp.mpf) -> mp.mpf:
    return (mp.expm1(r) - r) / r**2


ZERO = mp.mpf(0)
HALF_LN2 = mp.log(2) / 2 * 1.0001
S2 = (3 - 2 * mp.sqrt(2)) ** 2
QUARTER = (mp.pi / 4 * 1.02) ** 2
HALF = (mp.pi / 2 * 1.01) ** 2
ROOT = mp.sqrt(2 * mp.log(2))
SIN = of_square(lambda r: (mp.sin(r) - r) / r**3)
FITS = [
    Fit(
        name="EXP",
        formula="exp(r) = 1 + r + r² P(r), |r| ≤ ½ ln 2",
        function=exp_tail,
        weight=lambda r: r * r / mp.exp(r),
        low=-HALF_LN2,
        high=HALF_LN2,
        terms=Terms(10, 4),
    ),
    Fit(
        name="EXPM1",
        formula="exp(r) - 1 = r + r² P(r), |r| ≤ ½ ln 2",
        function=exp_tail,
        weight=abs,
        low=-HALF_LN2,
        high=HALF_LN2,
        terms=Terms(11, 5),
    ),
    Fit(
        name="LOG",
        formula="2 atanh(s) = 2s + s³ P(s²), |s| ≤ 3 - 2√2",
        function=of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        weight=lambda z: z / 2,
        low=ZERO,
        high=S2,
        terms=Terms(7, 3),
    ),
    Fit(
        name="LOG_FINE",
        formula="2 atanh(s) = 2s + ⅔ s³ + s⁵ P(s²), |s| ≤ 3 - 2√2",
        function=of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        weight=lambda z: z * z / 2,
        low=ZERO,
        high=S2,
        terms=Terms(8, 3),
    ),
    Fit(
        name="SIN",
        formula="sin(r) = r + r³ P(r²), |r| ≤ π/2",
        function=SIN,
        weight=of_square(lambda r: r**3 / mp.sin(r)),
        low=ZERO,
        high=HALF,
        terms=Terms(8, 4),
    ),
    Fit(
        name="TAN",
        formula="tan(r) = r + r³ P(r²), |r| ≤ π/4",
        function=of_square(lambda r: (mp.tan(r) - r) / r**3),
        weight=of_square(lambda r: r**3 / mp.tan(r)),
        low=ZERO,
        high=QUARTER,
        terms=Terms(15, 7),
    ),
    Fit(
        name="ATAN",
        formula="atan(q) = q + q³ P(q²), |q| ≤ 1",
        function=of_square(lambda q: (mp.atan(q) - q) / q**3),
        weight=of_square(lambda q: q**3 / mp.atan(q)),
        low=ZERO,
        high=mp.mpf(1),
        terms=Terms(20, 8),
    ),
    Fit(
        name="NOISE_LOG",
        formula="-log2(1 + f) = f P(f), -½ ≤ f ≤ 0",
        function=lambda f: -mp.log(1 + f, 2) / f,
        weight=lambda f: f / mp.log(1 + f, 2),
        low=mp.mpf(-0.5),
        high=ZERO,
        terms=Terms(10, 8),
    ),
    Fit(
        name="NOISE_ROOT",
        formula="1/√e = P(e), ¾ ≤ e ≤ 27/32",
        function=lambda e: 1 / mp.sqrt(e),
        weight=mp.sqrt,
        low=mp.mpf(0.75),
        high=mp.mpf(27 / 32),
        terms=Terms(5, 4),
    ),
    Fit(
        name="NOISE_SIN",
        formula="√(2 ln 2) sin(πa) = a P(a²), |a| ≤ ½",
        function=of_square(lambda a: ROOT * mp.sinpi(a) / a),
        weight=mp.sqrt,
        low=ZERO,
        high=mp.mpf(0.25),
        terms=Terms(5, 4),
    ),
    Fit(
        name="NOISE_COS",
        formula="√(2 ln 2) cos(πa) = P(a²), |a| ≤ ½",
        function=of_square(lambda a: ROOT * mp.cospi(a)),
        weight=lambda _: mp.mpf(1),
        low=ZERO,
        high=mp.mpf(0.25),
        terms=Terms(6, 5),
    ),
]


def main() -> None:
    print("//! Written by `tools/coefficients.py`. Each table holds P's coefficients, lowest first, for f64 and f32.")
    print("#![allow(clippy::approx_constant)]\n\npub(crate) type Table = [&'static [f64]; 2];")
    for fit in FITS:
        tables, errors = zip(*(minimax(fit, terms) for terms in fit.terms), strict=True)
        print(f"\n/// {fit.formula}. Errors {float(errors[0]):.1e} and {float(errors[1]):.1e}.")
        lists = ", ".join(f"&{[float(c) for c in table]}" for table in tables)
        print(f"pub(crate) const {fit.name}: Table = [{lists}];")
    words = 20
    with mp.workprec(64 * words + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * words))
    digits = ", ".join(f"0x{bits >> 64 * k & (2**64 - 1):016x}" for k in reversed(range(words)))
    print(
        f"\n/// The binary digits of 2/π after the point.\npub(crate) const TWO_OVER_PI: [u64; {words}] = [{digits}];"
    )


if __name__ == "__main__":
    main()
