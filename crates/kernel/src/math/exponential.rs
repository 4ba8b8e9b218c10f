//! `exp`, `log` and `tanh`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{coefficients, polynomial, rounder, split_constant, two_to};
use crate::Precision;
use crate::lane::Lane;
use crate::tape::Primitive;

pub(super) fn ln_2(precision: Precision) -> [f64; 2] {
    split_constant(precision, [LN_2, 2.3190468138462996e-17])
}

/// `(n, r)` with `x = n ln 2 + r` and `|r| ≤ ½ ln 2`.
fn reduce(x: Lane) -> (Lane, Lane) {
    let (rounder, [high, low]) = (rounder(x.precision()), ln_2(x.precision()));
    let n = x.mul_add(LOG2_E, rounder) - rounder;
    (n, x.sub_mul(n, high).sub_mul(n, low))
}

/// `x * 2^n`, rounded once, for `x` near 1.
fn scale<'a>(x: Lane<'a>, n: Lane<'a>) -> Lane<'a> {
    if x.tape.has_scale {
        return x.binary(Primitive::Scale, n);
    }
    // Two factors, since 2^n alone may be out of range. Only the second product can round.
    let precision = x.precision();
    let (rounder, bias, shift) = (rounder(precision), precision.exponent_bias(), precision.fraction_bits());
    let half = n.mul_add(0.5, rounder + bias);
    let rest = (n + (rounder + 2.0 * bias)).int_sub(half);
    x * (half << shift) * (rest << shift)
}

pub(crate) fn exp(x: Lane) -> Lane {
    exp_of_sum(x, None)
}

/// `exp(x + tail)`, where `tail` holds digits that did not fit in `x`.
pub(super) fn exp_of_sum<'a>(x: Lane<'a>, tail: Option<Lane<'a>>) -> Lane<'a> {
    let (lowest, highest) = x.precision().pick((-750.0, 710.0), (-106.0, 89.0));
    let (n, r) = reduce(x.at_least(lowest).at_most(highest));
    let r = tail.map_or(r, |tail| r + tail);
    scale(polynomial(r, &coefficients::EXP).mul_add(r, 1.0).mul_add(r, 1.0), n)
}

pub(crate) fn tanh(x: Lane) -> Lane {
    let precision = x.precision();
    let size = x.abs().at_most(precision.pick(20.0, 10.0));
    let (n, r) = reduce(size + size);
    let power = (n + (rounder(precision) + precision.exponent_bias())) << precision.fraction_bits();
    let exp_minus_one = polynomial(r, &coefficients::EXPM1).mul_add(r * r, r).mul_add(power, power - 1.0);
    (exp_minus_one / (exp_minus_one + 2.0)) | x.sign_bit()
}

/// `(e, f)` with `x = 2^e (1 + f)` and `√½ ≤ 1 + f < √2`, for a positive normal `x`.
pub(crate) fn split_normal(x: Lane) -> (Lane, Lane) {
    let precision = x.precision();
    let (fraction_bits, root_half) = (precision.fraction_bits(), precision.bits_of(FRAC_1_SQRT_2));
    let shifted = x.int_add(precision.bits_of(1.0) - root_half);
    let whole = two_to(fraction_bits.into());
    let exponent = ((shifted >> fraction_bits) | whole) - (whole + precision.exponent_bias());
    (exponent, (shifted & ((1u64 << fraction_bits) - 1)).int_add(root_half) - 1.0)
}

/// The same for any positive finite `x`.
pub(super) fn split(x: Lane) -> (Lane, Lane) {
    let is_subnormal = x.less(x.precision().pick(f64::MIN_POSITIVE, f32::MIN_POSITIVE.into()));
    let (exponent, f) = split_normal(is_subnormal.choose(x * two_to(54), x));
    (is_subnormal.choose(exponent - 54.0, exponent), f)
}

/// `ordinary` where `x` is positive and finite, and the logarithm of `x` elsewhere.
pub(super) fn with_log_limits<'a>(x: Lane<'a>, ordinary: Lane<'a>) -> Lane<'a> {
    let outside = x.equal(0.0).choose(f64::NEG_INFINITY, f64::NAN);
    x.greater(0.0).choose(x.less(f64::INFINITY).choose(ordinary, x), outside)
}

pub(crate) fn log(x: Lane) -> Lane {
    let (exponent, f) = split(x);
    // log(1 + f) = 2 atanh(s), and 2s = f - s f keeps the leading term exact.
    let s = f / (f + 2.0);
    let square = s * s;
    let log_fraction = f.sub_mul(s, f.sub_mul(square, polynomial(square, &coefficients::LOG)));
    let [high, low] = ln_2(x.precision());
    with_log_limits(x, exponent.mul_add(high, exponent.mul_add(low, log_fraction)))
}
