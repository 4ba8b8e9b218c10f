//! What the elementary functions are built from: polynomials, and sums and products that keep their rounding errors.

use super::coefficients;
use crate::lane::Lane;
use crate::precision::Precision;

/// The table's polynomial at `x`, by Horner's rule.
pub(super) fn polynomial<'a>(x: Lane<'a>, table: &coefficients::Table) -> Lane<'a> {
    let coefficients = x.precision().pick(table[0], table[1]);
    let top = coefficients.len() - 1;
    coefficients[..top].iter().rev().fold(x.with(coefficients[top]), |sum, &coefficient| sum.mul_add(x, coefficient))
}

/// Adding this rounds a small number to a whole one, which then sits in the lowest bits.
pub(super) fn rounder(precision: Precision) -> f64 {
    1.5 * two_to(precision.fraction_bits().into())
}

/// Exactly `2^exponent`, for a normal result.
pub(super) fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// A constant given as a sum of `f64`s, as a sum of as many numbers of `precision`.
pub(super) fn split_constant<const N: usize>(precision: Precision, mut parts: [f64; N]) -> [f64; N] {
    for k in 0..N - 1 {
        let rounded = precision.round(parts[k]);
        parts[k + 1] += parts[k] - rounded;
        parts[k] = rounded;
    }
    parts
}

/// A number as the sum of a float and a much smaller one.
#[derive(Clone, Copy)]
pub(super) struct Double<'a> {
    pub high: Lane<'a>,
    pub low: Lane<'a>,
}

impl Double<'_> {
    /// The product, but for that of the two low parts.
    pub fn times(self, other: Self) -> Self {
        let Double { high, low } = exact_product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }
}

/// `a + b` and its rounding error.
pub(super) fn exact_sum<'a>(a: Lane<'a>, b: Lane<'a>) -> Double<'a> {
    let high = a + b;
    let from_b = high - a;
    Double { high, low: (a - (high - from_b)) + (b - from_b) }
}

/// The same, more cheaply, where `a` is zero or at least as large as `b`.
pub(super) fn exact_ordered_sum<'a>(a: Lane<'a>, b: Lane<'a>) -> Double<'a> {
    let high = a + b;
    Double { high, low: b - (high - a) }
}

/// `a * b` and its rounding error.
pub(super) fn exact_product<'a>(a: Lane<'a>, b: Lane<'a>) -> Double<'a> {
    let high = a * b;
    Double { high, low: a.mul_sub(b, high) }
}
