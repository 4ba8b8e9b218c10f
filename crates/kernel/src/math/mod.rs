//! Elementary functions as branch-free tape code, each within 4 ulp over its whole range.

pub(crate) mod coefficients;
pub(crate) mod exponential;
pub(crate) mod power;
pub(crate) mod trigonometry;

use crate::Precision;
use crate::lane::Lane;

/// The table's polynomial at `x`, by Horner's rule.
pub(crate) fn polynomial<'a>(x: Lane<'a>, table: &coefficients::Table) -> Lane<'a> {
    let coefficients = x.precision().pick(table[0], table[1]);
    let top = coefficients.len() - 1;
    coefficients[..top].iter().rev().fold(x.with(coefficients[top]), |sum, &coefficient| sum.mul_add(x, coefficient))
}

/// Adding this rounds a small number to a whole one, which then sits in the lowest bits.
fn rounder(precision: Precision) -> f64 {
    1.5 * two_to(precision.fraction_bits().into())
}

/// Exactly `2^exponent`, for a normal result.
pub(crate) fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// A constant given as a sum of `f64`s, as a sum of as many numbers of `precision`.
fn split_constant<const N: usize>(precision: Precision, mut parts: [f64; N]) -> [f64; N] {
    for k in 0..N - 1 {
        let rounded = precision.round(parts[k]);
        parts[k + 1] += parts[k] - rounded;
        parts[k] = rounded;
    }
    parts
}

/// `a + b` and its rounding error.
fn exact_sum<'a>(a: Lane<'a>, b: Lane<'a>) -> (Lane<'a>, Lane<'a>) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The same, more cheaply, where `a` is zero or at least as large as `b`.
fn exact_ordered_sum<'a>(a: Lane<'a>, b: Lane<'a>) -> (Lane<'a>, Lane<'a>) {
    let sum = a + b;
    (sum, b - (sum - a))
}

/// `a * b` and its rounding error.
fn exact_product<'a>(a: Lane<'a>, b: Lane<'a>) -> (Lane<'a>, Lane<'a>) {
    let product = a * b;
    (product, a.mul_sub(b, product))
}
