//! Uniform and normal numbers from random 32-bit words, the latter by Box and Muller's transform.

use super::arithmetic::{polynomial, two_to};
use super::coefficients;
use super::exponential::{exponent, fraction};
use crate::lane::Lane;
use crate::precision::Precision;

/// Bits `from..from + count` of `word`, moved to start at bit `to` of an otherwise empty lane.
fn field(word: Lane, from: u8, count: u8, to: u8) -> Lane {
    let moved = match to.cmp(&from) {
        std::cmp::Ordering::Less => word >> (from - to),
        std::cmp::Ordering::Equal => word,
        std::cmp::Ordering::Greater => word << (to - from),
    };
    moved & (((1u64 << count) - 1) << to)
}

/// `(bits | more) * 2^exponent + offset`, for a whole number that fits in a float's fraction.
fn scaled<'a>(bits: Lane<'a>, more: Option<Lane<'a>>, exponent: i32, offset: f64) -> Lane<'a> {
    let leading_one = two_to(exponent + i32::from(bits.precision().fraction_bits()));
    let number = bits | leading_one;
    more.map_or(number, |more| number | more) - (leading_one - offset)
}

/// On (0, 1).
pub(crate) fn uniform(word: Lane) -> Lane {
    let count = word.precision().pick(32, 23);
    scaled(field(word, 32 - count, count, 0), None, -i32::from(count), two_to(-i32::from(count) - 1))
}

/// An f64 square root to 1e-8. The exact one would keep the divider busy for longer than all of Philox takes.
fn rough_sqrt(x: Lane) -> Lane {
    // Halving and negating the bits estimates 1/√x, such that x times its square lies between ¾ and 27/32.
    let inverse = x.with(0x5FE4_0000_0000_0000u64).int_sub(x >> 1);
    let root = x * inverse;
    root * polynomial(root * inverse, &coefficients::NOISE_ROOT)
}

/// The radius takes all of `first` and the low byte of `second`; the angle takes the rest.
pub(crate) fn normals<'a>(first: Lane<'a>, second: Lane<'a>) -> [Lane<'a>; 2] {
    let precision = first.precision();
    let twice_u = match precision {
        Precision::F64 => scaled(field(first, 0, 32, 8), Some(field(second, 0, 8, 0)), -39, two_to(-40)),
        // The second term keeps the digits of a tiny `u`, which are the tails.
        Precision::F32 => {
            scaled(first >> 9, None, -22, 0.0)
                + scaled(field(first, 0, 9, 8), Some(field(second, 0, 8, 0)), -39, two_to(-40))
        }
    };
    let half_turns = match precision {
        Precision::F64 => scaled(field(second, 8, 23, 8), None, -31, -0.5),
        Precision::F32 => scaled(field(second, 8, 23, 0), None, -23, -0.5),
    };
    let sign = field(second, 31, 1, precision.pick(63, 31));
    // u = 2^e (1 + f) with -½ ≤ f < 0. The factor √(2 ln 2) that the radius lacks is in the other two polynomials.
    let f = (fraction(twice_u) | 0.5) - 1.0;
    let minus_log = f.mul_sub(polynomial(f, &coefficients::NOISE_LOG), exponent(twice_u));
    // In f32, u can round up to 1.
    let radius = precision.pick(rough_sqrt(minus_log), minus_log.abs().sqrt()) ^ sign;
    let square = half_turns * half_turns;
    [
        radius * polynomial(square, &coefficients::NOISE_COS),
        radius * (half_turns * polynomial(square, &coefficients::NOISE_SIN)),
    ]
}
