//! Functions that are written in the graph's own operations, so every back end has them and they need no rules for
//! derivatives. A graph does not know its precision, so each formula holds in `f32` as well as in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E, LOG10_E, PI};

use crate::expr::{Expr, IntoExpr};
use crate::op::{Op, Unary};

/// The digits of `log10(e)` and `log2(e)` that an `f64` drops.
const LOG10_E_TAIL: f64 = 1.098319650216765e-17;
const LOG2_E_TAIL: f64 = 2.0355273740931033e-17;

/// The function that is written here under this name. `None` if there is none with so many operands.
pub fn special_function<'a>(name: &str, operands: &[Expr<'a>]) -> Option<Expr<'a>> {
    Some(match (name, operands) {
        ("mod", &[a, b]) => modulo(a, b),
        ("fmod", &[a, b]) => truncated_remainder(a, b),
        ("floordiv", &[a, b]) => floor_divide(a, b),
        ("hypot", &[a, b]) => hypot(a, b),
        ("ceil", &[x]) => -(-x).floor(),
        ("trunc", &[x]) => side(x) * x.abs().floor(),
        ("round", &[x]) => round(x),
        ("cbrt", &[x]) => cbrt(x),
        ("expm1", &[x]) => expm1(x),
        ("log1p", &[x]) => log1p(x),
        ("log2", &[x]) => scaled_log(x, LOG2_E, LOG2_E_TAIL),
        ("log10", &[x]) => scaled_log(x, LOG10_E, LOG10_E_TAIL),
        ("sinh", &[x]) => 0.5 * (expm1(x) - expm1(-x)),
        ("cosh", &[x]) => 0.5 * (x.exp() + (-x).exp()),
        ("asin", &[x]) => x.atan2(other_leg(x)),
        ("acos", &[x]) => other_leg(x).atan2(x),
        ("atan", &[x]) => x.atan2(1.0),
        ("asinh", &[x]) => asinh(x),
        ("acosh", &[x]) => acosh(x),
        ("atanh", &[x]) => 0.5 * (log1p(x) - log1p(-x)),
        ("sigmoid", &[x]) => sigmoid(x),
        ("erf", &[x]) => erf(x),
        ("erfc", &[x]) => erfc(x),
        ("normcdf", &[x]) => 0.5 * erfc(-FRAC_1_SQRT_2 * x),
        _ => return None,
    })
}

/// `a * b + c`, rounded once.
fn mul_add<'a>(a: Expr<'a>, b: impl IntoExpr<'a>, c: Expr<'a>) -> Expr<'a> {
    let b = b.into_expr(a.builder());
    a.then(Op::MulAdd(a.node(), b.node(), c.node())).made_from(b.grad_calls).made_from(c.grad_calls)
}

/// -1 below zero and 1 elsewhere. Unlike `abs(x)`, `side(x) * x` has a slope at zero.
fn side(x: Expr) -> Expr {
    x.less(0.0).select(-1.0, 1.0)
}

/// `a` modulo a positive `b`, in `[0, b)` and with no rounding, for `|a| >= b`.
///
/// What a rounded quotient leaves over is always a float, so each pass is exact and removes a float's worth of digits.
/// Where two passes are too few, which takes a quotient above 1e31 (1e14 in `f32`), the result is NaN.
fn reduce<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let pass = |rest: Expr<'a>| mul_add(-(rest / b).floor(), b, rest);
    let rest = pass(pass(a));
    rest.abs().less(b).select(rest.less(0.0).select(rest + b, rest), f64::NAN)
}

/// Python's `a % b`, which has the sign of `b`.
fn modulo<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let sign = side(b);
    let dividend = sign * a;
    let divisor = sign * b;
    let within_one_period = dividend.less(0.0).select(dividend + divisor, dividend);
    sign * dividend.abs().less(divisor).select(within_one_period, reduce(dividend, divisor))
}

/// C's `fmod`, which has the sign of `a`.
fn truncated_remainder<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    a.abs().less(b.abs()).select(a, side(a) * reduce(side(a) * a, b.abs()))
}

/// Python's `a // b`: the floor of the exact quotient, so `1 // 0.1` is 9 though `1 / 0.1` rounds to 10.
fn floor_divide<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let rest = truncated_remainder(a, b);
    let nearly_whole = (a - rest) / b - (side(b) * rest).less(0.0);
    let below = nearly_whole.floor();
    let quotient = below + (nearly_whole - below).greater(0.5);
    // With no remainder to go by, the quotient is infinite or far too large to have a fraction, if there is one.
    let has_quotient = a.abs().less(f64::INFINITY).max(b.equal(0.0));
    let unreduced = has_quotient.select((a / b).floor(), f64::NAN);
    rest.equal(rest).select(quotient, unreduced)
}

/// The nearest whole number, and the even one at a tie.
fn round(x: Expr) -> Expr {
    let size = x.abs();
    let below = size.floor();
    let fraction = size - below;
    let is_odd = (0.5 * below).floor().not_equal(0.5 * below);
    side(x) * (below + fraction.equal(0.5).select(is_odd, fraction.greater(0.5)))
}

fn hypot<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let square = a * a + b * b;
    let larger = a.abs().max(b.abs());
    let smaller = a.abs().min(b.abs());
    let ratio = smaller.equal(larger).select(1.0, smaller / larger);
    let without_squares = larger * (1.0 + ratio * ratio).sqrt();
    let is_in_range = square.greater(1e-30) * square.less(f64::INFINITY);
    let is_infinite = a.abs().equal(f64::INFINITY).max(b.abs().equal(f64::INFINITY));
    is_in_range.select(square.sqrt(), is_infinite.select(f64::INFINITY, without_squares))
}

fn cbrt(x: Expr) -> Expr {
    let rough = x.sign() * x.abs().pow(1.0 / 3.0);
    // A third is not a float. One step of Newton's method makes up for that, so that 64 has the root 4.
    let excess = ((rough - x / (rough * rough)) / 3.0).unary(Unary::Detach);
    excess.equal(excess).select(rough - excess, rough)
}

fn expm1(x: Expr) -> Expr {
    x.abs().less(1.0).select((0.5 * x).tanh() * (x.exp() + 1.0), x.exp() - 1.0)
}

fn log1p(x: Expr) -> Expr {
    let sum = 1.0 + x;
    // The ratio undoes the rounding of the sum.
    let corrected = sum.equal(1.0).select(x, sum.log() * x / (sum - 1.0));
    x.less(1e30).select(corrected, sum.log())
}

/// `log(x) * (factor + tail)`, with enough digits that a power of the base gives a whole number.
fn scaled_log(x: Expr, factor: f64, tail: f64) -> Expr {
    let high = f64::from(factor as f32);
    let low = (factor - high) + tail;
    let log = x.log();
    // What rounding took from the logarithm. Near 1, `exp` is too coarse to show it.
    let lost = ((x - log.exp()) / log.exp()).unary(Unary::Detach);
    let is_informative = log.abs().greater(2.0) * lost.abs().less(1e-3);
    let small_terms = mul_add(log, low, is_informative.select(lost, 0.0) * factor);
    log.abs().less(f64::INFINITY).select(mul_add(log, high, small_terms), log)
}

/// `sqrt(1 - x²)`, without the cancellation near 1.
fn other_leg(x: Expr) -> Expr {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

/// Above this, `x² ± 1` is `x²`.
const DWARFS_ONE: f64 = 1e9;

fn asinh(x: Expr) -> Expr {
    let size = side(x) * x;
    let moderate = log1p(size + size * size / (1.0 + (1.0 + size * size).sqrt()));
    side(x) * size.less(DWARFS_ONE).select(moderate, size.log() + std::f64::consts::LN_2)
}

fn acosh(x: Expr) -> Expr {
    let excess = x - 1.0;
    let moderate = log1p(excess + excess.sqrt() * (x + 1.0).sqrt());
    x.less(DWARFS_ONE).select(moderate, x.log() + std::f64::consts::LN_2)
}

fn sigmoid(x: Expr) -> Expr {
    let small = (-side(x) * x).exp();
    x.less(0.0).select(small, 1.0) / (1.0 + small)
}

/// Where `erf` changes from its series to its tail.
const ERF_SEAM: f64 = 0.5;

fn erf(x: Expr) -> Expr {
    x.abs().less(ERF_SEAM).select(erf_series(x), side(x) * (1.0 - erfc_tail(x.abs())))
}

fn erfc(x: Expr) -> Expr {
    let tail = erfc_tail(x.abs());
    x.abs().less(ERF_SEAM).select(1.0 - erf_series(x), x.less(0.0).select(2.0 - tail, tail))
}

/// Taylor's series, for `|x| < ERF_SEAM`.
fn erf_series(x: Expr) -> Expr {
    let mut sum = x.builder().constant(0.0);
    for n in (0..13).rev() {
        let factorial: f64 = (1..=n).map(f64::from).product();
        sum = FRAC_2_SQRT_PI / (factorial * f64::from(2 * n + 1)) - sum * (x * x);
    }
    x * sum
}

/// For `x >= ERF_SEAM`: the trapezoid rule on `erfc(x) = x/π ∫ exp(-x² - u²) / (x² + u²) du`, less its error from the
/// poles at `u = ±ix`. What remains is of the order `exp(-π²/STEP²)`, or 7e-18.
fn erfc_tail(x: Expr) -> Expr {
    const STEP: f64 = 0.5;
    /// The result has underflowed here.
    const FARTHEST: f64 = 28.0;
    let x = x.min(FARTHEST);
    let square = x * x;
    let mut sum = x.builder().constant(0.0);
    for k in (1..=12).rev() {
        let u = STEP * f64::from(k);
        sum = sum + libm::exp(-u * u) / (square + u * u);
    }
    let rounding_of_square = mul_add(x, x, -square).unary(Unary::Detach);
    let trapezoids = 2.0 * STEP / PI * x * (sum + 0.5 / square) * (1.0 - rounding_of_square) * (-square).exp();
    let poles = 2.0 / ((2.0 * PI / STEP * x).exp() - 1.0);
    trapezoids - x.less(PI / STEP).select(poles, 0.0)
}
