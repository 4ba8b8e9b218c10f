//! `x^y`. An error in `log x` is multiplied by up to 745 here, so the logarithm is carried in two floats.

use super::arithmetic::{Double, exact_ordered_sum, exact_product, polynomial, split_constant};
use super::coefficients;
use super::exponential::{Split, exp_of_sum, ln_2, split, with_log_limits};
use crate::lane::Lane;

/// `exponent ln 2 + 2 atanh(s)`, where `s = f / (2 + f)`.
fn double_log(x: Lane) -> Double {
    let Split { exponent, f } = split(x);
    let divisor = exact_ordered_sum(x.with(2.0), f);
    let inverse = 1.0 / divisor.high;
    let quotient = f * inverse;
    let remainder = f.sub_mul(quotient, divisor.high).sub_mul(quotient, divisor.low);
    let s = Double { high: quotient, low: remainder * inverse };

    let square = s.times(s);
    let [two_thirds, its_error] = split_constant(x.precision(), [2.0 / 3.0, 3.700743415417188e-17]);
    let rest = polynomial(square.high, &coefficients::LOG_FINE).mul_add(square.high, its_error);
    let cubic = square.times(s).times(exact_ordered_sum(x.with(two_thirds), rest));

    let exponent = Double { high: exponent, low: x.with(0.0) };
    let [high, low] = ln_2(x.precision()).map(|part| x.with(part));
    let octaves = exponent.times(Double { high, low });

    let fraction = exact_ordered_sum(s.high + s.high, cubic.high);
    let sum = exact_ordered_sum(octaves.high, fraction.high);
    exact_ordered_sum(sum.high, sum.low + (s.low.mul_add(2.0, cubic.low + fraction.low) + octaves.low))
}

/// `x^y`, with the special cases of C's `pow`.
pub(crate) fn pow<'a>(x: Lane<'a>, y: Lane<'a>) -> Lane<'a> {
    let size = x.abs();
    let log = double_log(size);
    let Double { high, low } = exact_product(with_log_limits(size, log.high), y);
    let tail = high.abs().less(1000.0).choose(log.low.mul_add(y, low), 0.0);
    let magnitude = size.equal(1.0).choose(1.0, exp_of_sum(high, Some(tail)));

    let is_whole = y.floor().equal(y);
    let odd_sign = (y * 0.5).floor().equal(y * 0.5).choose(0.0, -0.0);
    let whole_power = magnitude | (x & odd_sign);
    let finite_negative = x.greater(f64::NEG_INFINITY).choose(f64::NAN, magnitude);
    y.equal(0.0).choose(1.0, is_whole.choose(whole_power, x.less(0.0).choose(finite_negative, magnitude)))
}

/// `x^y` by multiplication and square roots, for the exponents where that is faster and as accurate.
pub(crate) fn fixed_power(x: Lane, y: f64) -> Option<Lane> {
    // The reciprocal comes first, so that nothing overflows on the way to a small result.
    let base = if y < 0.0 { 1.0 / x } else { x };
    Some(match y {
        1.0 | -1.0 => base,
        0.5 => x.sqrt(),
        -0.5 => 1.0 / x.sqrt(),
        1.5 | -1.5 => base * base.sqrt(),
        2.0 | -2.0 => base * base,
        3.0 => x * x * x,
        4.0 => (x * x) * (x * x),
        _ if y.fract() == 0.0 && (3.0..=64.0).contains(&y.abs()) => {
            let error = if y < 0.0 { x.with(1.0).sub_mul(base, x) * base } else { x.with(0.0) };
            let Double { high, low } = whole_power(Double { high: base, low: error }, y.abs() as u32);
            low.abs().less(high.abs()).choose(high + low, high)
        }
        _ => return None,
    })
}

fn whole_power(base: Double, n: u32) -> Double {
    if n == 1 {
        return base;
    }
    let root = whole_power(base, n / 2);
    let square = root.times(root);
    if n % 2 == 1 { square.times(base) } else { square }
}
