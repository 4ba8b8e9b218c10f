//! `sin`, `cos`, `tan` and `atan2`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::{coefficients, exact_product, exact_sum, polynomial, rounder, split_constant, two_to};
use crate::Precision;
use crate::lane::Lane;

/// Which angles the code must handle. Both choices give the same bits for ordinary ones.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Angles {
    /// Up to [`largest_ordinary_angle`].
    Ordinary,
    /// Any, at about twenty times the cost.
    Any,
}

pub(crate) fn largest_ordinary_angle(precision: Precision) -> f64 {
    precision.pick(two_to(40), two_to(17))
}

fn quarter_turn(precision: Precision) -> [f64; 3] {
    split_constant(precision, [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33])
}

/// The lattice of angles `(period k + offset) π/2`.
#[derive(Clone, Copy)]
struct Lattice {
    period: f64,
    offset: f64,
}

impl Lattice {
    /// The point nearest to `x * scale` quarter turns, and its `k` in the low bits of a float.
    fn nearest(self, x: Lane, scale: f64) -> (Lane, Lane) {
        let rounder = rounder(x.precision());
        if self.offset == 0.0 {
            let k = x.mul_add(scale / self.period, rounder);
            return (k.mul_sub(self.period, rounder * self.period), k);
        }
        let k = x.mul_add(scale / self.period, -self.offset / self.period) + rounder;
        ((k - rounder).mul_add(self.period, self.offset), k)
    }

    /// The distance of `x ≥ 0` from the nearest point, and a sign bit that is set where that point's `k` is odd.
    fn reduce(self, x: Lane, angles: Angles) -> (Lane, Lane) {
        let precision = x.precision();
        let (point, k) = self.nearest(x, FRAC_2_PI);
        let rest = quarter_turn(precision).into_iter().fold(x, |rest, part| rest.sub_mul(point, part));
        let (rest, k) = match angles {
            Angles::Ordinary => (rest, k),
            Angles::Any => {
                let (huge, is_huge) = (self.reduce_huge(x), x.greater(largest_ordinary_angle(precision)));
                (is_huge.choose(huge.0, rest), is_huge.choose(huge.1, k))
            }
        };
        (rest, k << precision.pick(63, 31))
    }

    /// Payne and Hanek's reduction: multiply by just those digits of 2/π that affect the result modulo a turn.
    fn reduce_huge(self, x: Lane) -> (Lane, Lane) {
        const PIECES: usize = 5;
        let precision = x.precision();
        let digits = i32::from(precision.fraction_bits()) + 1;
        let piece = |window: i32, k: usize| {
            let bit = |at: i32| (coefficients::TWO_OVER_PI[at as usize / 64] >> (63 - at % 64)) & 1;
            let first = (window + k as i32) * digits;
            (first..first + digits).fold(0, |sum, at| 2 * sum + bit(at)) as f64 * two_to(-digits * (k as i32 + 1))
        };
        let mut scale = x.with(1.0);
        let mut pieces: [Lane; PIECES] = std::array::from_fn(|k| x.with(piece(0, k)));
        for window in 1..precision.pick(19, 5) {
            // From here up, the digits before this window contribute only whole turns.
            let applies = x.greater(two_to((window + 1) * digits + 1));
            scale = applies.choose(two_to(-window * digits), scale);
            pieces = std::array::from_fn(|k| applies.choose(piece(window, k), pieces[k]));
        }
        // The products are summed exactly, in three bins of fixed-point digits.
        let mut bins = [x.with(0.0); 3];
        for (high, low) in pieces.map(|piece| exact_product(x * scale, piece)) {
            for term in [high, low] {
                let mut term = term.sub_mul(term.mul_add(0.25, 0.5).floor(), 4.0);
                for (k, bin) in bins[..2].iter_mut().enumerate() {
                    let rounder = rounder(precision) * two_to((7 - digits) * (k as i32 + 1));
                    let part = (term + rounder) - rounder;
                    (*bin, term) = (*bin + part, term - part);
                }
                bins[2] = bins[2] + term;
            }
        }
        let (point, k) = self.nearest(bins[0], 1.0);
        let (high, low) = exact_sum(bins[0] - point, bins[1]);
        let [first, second, _] = quarter_turn(precision);
        (high.mul_add(first, high.mul_add(second, (low + bins[2]) * first)), k)
    }
}

/// `r + r³ P(r²)`
fn odd_polynomial<'a>(r: Lane<'a>, table: &coefficients::Table) -> Lane<'a> {
    let square = r * r;
    (polynomial(square, table) * square).mul_add(r, r)
}

/// Both `sin` and `cos` are the sine of the distance to their nearest zero.
fn wave(x: Lane, zeros: Lattice, angles: Angles) -> Lane {
    let (r, sign) = zeros.reduce(x, angles);
    // Rounding must not carry the result past 1, where `sqrt(1 - sin(x)^2)` would fail.
    odd_polynomial(r, &coefficients::SIN).at_most(1.0).at_least(-1.0) ^ sign
}

pub(crate) fn sin(x: Lane, angles: Angles) -> Lane {
    wave(x.abs(), Lattice { period: 2.0, offset: 0.0 }, angles) ^ x.sign_bit()
}

pub(crate) fn cos(x: Lane, angles: Angles) -> Lane {
    wave(x.abs(), Lattice { period: 2.0, offset: -1.0 }, angles)
}

pub(crate) fn tan(x: Lane, angles: Angles) -> Lane {
    let (r, odd) = Lattice { period: 1.0, offset: 0.0 }.reduce(x.abs(), angles);
    let tangent = odd_polynomial(r, &coefficients::TAN);
    (odd | 1.0).less(0.0).choose(-1.0 / tangent, tangent) ^ x.sign_bit()
}

pub(crate) fn atan2<'a>(y: Lane<'a>, x: Lane<'a>) -> Lane<'a> {
    let is_steep = x.abs().less(y.abs());
    let (small, large) = (is_steep.choose(x.abs(), y.abs()), is_steep.choose(y.abs(), x.abs()));
    let ratio = small.equal(large).choose(large.equal(0.0).choose(0.0, 1.0), small / large);
    let angle = odd_polynomial(ratio, &coefficients::ATAN);
    let angle = is_steep.choose(FRAC_PI_2 - angle, angle);
    (x.sign_bit() | 1.0).less(0.0).choose(PI - angle, angle) | y.sign_bit()
}
