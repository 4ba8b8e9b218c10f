"""Fit the polynomials of the kernel's elementary functions (needs mpmath).

python tools/coefficients.py > crates/kernel/src/math/coefficients.rs && cargo fmt
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    name: str
    formula: str
    function: Function
    weight: Function  # turns an error in P into the error that matters
    low: mp.mpf
    high: mp.mpf
    terms: tuple[int, int]  # for f64 and f32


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


ZERO, HALF_LN2 = mp.mpf(0), mp.log(2) / 2 * 1.0001
S2, QUARTER, HALF = (3 - 2 * mp.sqrt(2)) ** 2, (mp.pi / 4 * 1.02) ** 2, (mp.pi / 2 * 1.01) ** 2
ROOT = mp.sqrt(2 * mp.log(2))
SIN = of_square(lambda r: (mp.sin(r) - r) / r**3)
FITS = [
    Fit("EXP", "exp(r) = 1 + r + r² P(r), |r| ≤ ½ ln 2", exp_tail, lambda r: r * r / mp.exp(r), -HALF_LN2, HALF_LN2, (10, 4)),
    Fit("EXPM1", "exp(r) - 1 = r + r² P(r), |r| ≤ ½ ln 2", exp_tail, abs, -HALF_LN2, HALF_LN2, (11, 5)),
    Fit("LOG", "2 atanh(s) = 2s + s³ P(s²), |s| ≤ 3 - 2√2", of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2, ZERO, S2, (7, 3)),
    Fit("LOG_FINE", "2 atanh(s) = 2s + ⅔ s³ + s⁵ P(s²), |s| ≤ 3 - 2√2", of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5), lambda z: z * z / 2, ZERO, S2, (8, 3)),
    Fit("SIN", "sin(r) = r + r³ P(r²), |r| ≤ π/2", SIN, of_square(lambda r: r**3 / mp.sin(r)), ZERO, HALF, (8, 4)),
    Fit("TAN", "tan(r) = r + r³ P(r²), |r| ≤ π/4", of_square(lambda r: (mp.tan(r) - r) / r**3), of_square(lambda r: r**3 / mp.tan(r)), ZERO, QUARTER, (15, 7)),
    Fit("ATAN", "atan(q) = q + q³ P(q²), |q| ≤ 1", of_square(lambda q: (mp.atan(q) - q) / q**3), of_square(lambda q: q**3 / mp.atan(q)), ZERO, mp.mpf(1), (20, 8)),
    Fit("NOISE_LOG", "-log2(1 + f) = f P(f), -½ ≤ f ≤ 0", lambda f: -mp.log(1 + f, 2) / f, lambda f: f / mp.log(1 + f, 2), mp.mpf(-0.5), ZERO, (10, 8)),
    Fit("NOISE_ROOT", "1/√e = P(e), ¾ ≤ e ≤ 27/32", lambda e: 1 / mp.sqrt(e), mp.sqrt, mp.mpf(0.75), mp.mpf(27 / 32), (5, 4)),
    Fit("NOISE_SIN", "√(2 ln 2) sin(πa) = a P(a²), |a| ≤ ½", of_square(lambda a: ROOT * mp.sinpi(a) / a), mp.sqrt, ZERO, mp.mpf(0.25), (5, 4)),
    Fit("NOISE_COS", "√(2 ln 2) cos(πa) = P(a²), |a| ≤ ½", of_square(lambda a: ROOT * mp.cospi(a)), lambda _: mp.mpf(1), ZERO, mp.mpf(0.25), (6, 5)),
]  # fmt: skip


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
