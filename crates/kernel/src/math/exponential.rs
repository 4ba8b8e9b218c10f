//! `exp`, `log` and `tanh`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::arithmetic::{polynomial, rounder, split_constant, two_to};
use super::coefficients;
use crate::lane::Lane;
use crate::precision::Precision;
use crate::tape::Primitive;

pub(super) fn ln_2(precision: Precision) -> [f64; 2] {
    split_constant(precision, [LN_2, 2.3190468138462996e-17])
}

/// `x = n ln 2 + r`, with a whole `n` and `|r| ≤ ½ ln 2`.
struct Reduced<'a> {
    n: Lane<'a>,
    r: Lane<'a>,
    /// `2^n`, if that is a normal number.
    power: Lane<'a>,
}

fn reduce(x: Lane) -> Reduced {
    let Reduced { n, r, power } = reduce_roughly(x);
    Reduced { n, r: r.sub_mul(n, ln_2(x.precision())[1]), power }
}

/// With an error in `r` of up to a fifth of an ulp of 1 for each unit of `n`.
fn reduce_roughly(x: Lane) -> Reduced {
    let precision = x.precision();
    let rounder = rounder(precision) + precision.exponent_bias();
    let rounded = x.mul_add(LOG2_E, rounder);
    let n = rounded - rounder;
    Reduced { n, r: x.sub_mul(n, LN_2), power: rounded << precision.fraction_bits() }
}

fn exp_near_zero(r: Lane) -> Lane {
    polynomial(r, &coefficients::EXP).mul_add(r, 1.0).mul_add(r, 1.0)
}

/// `x * 2^n`, rounded once, for `x` zero or near 1.
fn scale<'a>(x: Lane<'a>, n: Lane<'a>) -> Lane<'a> {
    if x.tape.has_exponent_primitives {
        return x.binary(Primitive::Scale, n);
    }
    // Two factors, since 2^n alone may be out of range. Only the second product can round.
    let precision = x.precision();
    let rounder = rounder(precision);
    let bias = precision.exponent_bias();
    let shift = precision.fraction_bits();
    let n = n.at_least(-1.5 * (bias + 1.0));
    let half = n.mul_add(0.5, rounder + bias);
    let rest = (n + (rounder + 2.0 * bias)).int_sub(half);
    x * (half << shift) * (rest << shift)
}

pub(crate) fn exp(x: Lane) -> Lane {
    exp_of_sum(x, None)
}

/// `exp(x + tail)`, where `tail` holds digits that did not fit in `x`.
pub(super) fn exp_of_sum<'a>(x: Lane<'a>, tail: Option<Lane<'a>>) -> Lane<'a> {
    let lowest = x.precision().pick(-745.2, -104.0);
    let highest = x.precision().pick(710.0, 89.0);
    let Reduced { n, r, .. } = reduce(x.at_most(highest));
    // Scaling a zero is quick, where underflowing to one takes Intel's cores hundreds of cycles.
    scale(x.less(lowest).choose(0.0, exp_near_zero(tail.map_or(r, |tail| r + tail))), n)
}

/// `exp(x)` for `x ≤ 0`, less a floor of 1e-289 (1e-30 in f32) at which it stops. See [`crate::softmax`].
pub(crate) fn relative_weight<'a>(x: Lane<'a>) -> Lane<'a> {
    let lowest = x.with(x.precision().pick(-665.0, -69.0));
    let weight = reduce_roughly(x.at_least(lowest));
    let weight_fraction = exp_near_zero(weight.r);
    let floor = reduce_roughly(lowest);
    weight_fraction.mul_sub(weight.power, exp_near_zero(floor.r) * floor.power)
}

pub(crate) fn tanh(x: Lane) -> Lane {
    let size = x.abs().at_most(x.precision().pick(20.0, 10.0));
    let Reduced { r, power, .. } = reduce(size + size);
    let exp_minus_one = polynomial(r, &coefficients::EXPM1).mul_add(r * r, r).mul_add(power, power - 1.0);
    (exp_minus_one / (exp_minus_one + 2.0)) | x.sign_bit()
}

/// `floor(log2(x))` for a positive normal `x`.
pub(super) fn exponent(x: Lane) -> Lane {
    if x.tape.has_exponent_primitives { x.unary(Primitive::Exponent) } else { exponent_field(x) }
}

/// The same, and 1024 (128 in f32) for the bits of an infinity or NaN.
fn exponent_field(x: Lane) -> Lane {
    let precision = x.precision();
    let whole = two_to(precision.fraction_bits().into());
    ((x >> precision.fraction_bits()) | whole) - (whole + precision.exponent_bias())
}

/// The bits of `x` after its leading one.
pub(super) fn fraction(x: Lane) -> Lane {
    x & ((1u64 << x.precision().fraction_bits()) - 1)
}

/// `x = 2^exponent (1 + f)`, with `√½ ≤ 1 + f < √2`.
pub(super) struct Split<'a> {
    pub exponent: Lane<'a>,
    pub f: Lane<'a>,
}

/// For a positive normal `x`.
fn split_normal(x: Lane) -> Split {
    let precision = x.precision();
    let root_half = precision.bits_of(FRAC_1_SQRT_2);
    let shifted = x.int_add(precision.bits_of(1.0) - root_half);
    Split { exponent: exponent_field(shifted), f: fraction(shifted).int_add(root_half) - 1.0 }
}

/// The same for any positive finite `x`.
pub(super) fn split(x: Lane) -> Split {
    let is_subnormal = x.less(x.precision().pick(f64::MIN_POSITIVE, f32::MIN_POSITIVE.into()));
    let Split { exponent, f } = split_normal(is_subnormal.choose(x * two_to(54), x));
    Split { exponent: is_subnormal.choose(exponent - 54.0, exponent), f }
}

/// `ordinary` where `x` is positive and finite, and the logarithm of `x` elsewhere.
pub(super) fn with_log_limits<'a>(x: Lane<'a>, ordinary: Lane<'a>) -> Lane<'a> {
    let outside = x.equal(0.0).choose(f64::NEG_INFINITY, f64::NAN);
    x.greater(0.0).choose(x.less(f64::INFINITY).choose(ordinary, x), outside)
}

pub(crate) fn log(x: Lane) -> Lane {
    let Split { exponent, f } = split(x);
    // log(1 + f) = 2 atanh(s), and 2s = f - s f keeps the leading term exact.
    let s = f / (f + 2.0);
    let square = s * s;
    let log_fraction = f.sub_mul(s, f.sub_mul(square, polynomial(square, &coefficients::LOG)));
    let [high, low] = ln_2(x.precision());
    with_log_limits(x, exponent.mul_add(high, exponent.mul_add(low, log_fraction)))
}
