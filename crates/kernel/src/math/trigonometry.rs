//! `sin`, `cos`, `tan` and `atan2`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::arithmetic::{Double, exact_product, exact_sum, polynomial, rounder, split_constant, two_to};
use super::coefficients;
use crate::lane::Lane;
use crate::precision::Precision;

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

/// A point of a lattice.
struct Point<'a> {
    quarter_turns: Lane<'a>,
    /// In the low bits of a float.
    k: Lane<'a>,
}

/// An angle, measured from the nearest point of a lattice.
struct Reduced<'a> {
    rest: Lane<'a>,
    /// That point's, in the low bits of a float.
    k: Lane<'a>,
}

impl<'a> Reduced<'a> {
    /// A sign bit that is set where `k` is odd.
    fn odd_sign(&self) -> Lane<'a> {
        self.k << self.k.precision().pick(63, 31)
    }
}

impl Lattice {
    /// The point nearest to `x * scale` quarter turns.
    fn nearest(self, x: Lane, scale: f64) -> Point {
        let rounder = rounder(x.precision());
        if self.offset == 0.0 {
            let k = x.mul_add(scale / self.period, rounder);
            return Point { quarter_turns: k.mul_sub(self.period, rounder * self.period), k };
        }
        let k = x.mul_add(scale / self.period, -self.offset / self.period) + rounder;
        Point { quarter_turns: (k - rounder).mul_add(self.period, self.offset), k }
    }

    /// For `x ≥ 0`.
    fn reduce(self, x: Lane, angles: Angles) -> Reduced {
        let Point { quarter_turns, k } = self.nearest(x, FRAC_2_PI);
        let rest = quarter_turn(x.precision()).into_iter().fold(x, |rest, part| rest.sub_mul(quarter_turns, part));
        if angles == Angles::Ordinary {
            return Reduced { rest, k };
        }
        let huge = self.reduce_huge(x);
        let is_huge = x.greater(largest_ordinary_angle(x.precision()));
        Reduced { rest: is_huge.choose(huge.rest, rest), k: is_huge.choose(huge.k, k) }
    }

    /// Payne and Hanek's reduction: multiply by just those digits of 2/π that affect the result modulo a turn.
    fn reduce_huge(self, x: Lane) -> Reduced {
        let bins = huge_quarter_turns(x);
        let Point { quarter_turns, k } = self.nearest(bins[0], 1.0);
        let Double { high, low } = exact_sum(bins[0] - quarter_turns, bins[1]);
        let [first, second, _] = quarter_turn(x.precision());
        Reduced { rest: high.mul_add(first, high.mul_add(second, (low + bins[2]) * first)), k }
    }
}

/// The binary digits of a float.
fn digits(precision: Precision) -> i32 {
    i32::from(precision.fraction_bits()) + 1
}

/// How many floats' worth of the digits of 2/π an angle needs.
const PIECES: usize = 5;

/// The digits of 2/π that matter to one angle. They are `scale` times the sum of the pieces.
struct Window<'a> {
    scale: Lane<'a>,
    pieces: [Lane<'a>; PIECES],
}

impl<'a> Window<'a> {
    fn for_angle(x: Lane<'a>) -> Self {
        let digits = digits(x.precision());
        let piece = |window: i32, k: usize| {
            let bit = |at: i32| (coefficients::TWO_OVER_PI[at as usize / 64] >> (63 - at % 64)) & 1;
            let first = (window + k as i32) * digits;
            let whole = (first..first + digits).fold(0, |sum, at| 2 * sum + bit(at));
            whole as f64 * two_to(-digits * (k as i32 + 1))
        };
        let mut scale = x.with(1.0);
        let mut pieces: [Lane; PIECES] = std::array::from_fn(|k| x.with(piece(0, k)));
        for window in 1..x.precision().pick(19, 5) {
            // From here up, the digits before this window contribute only whole turns.
            let applies = x.greater(two_to((window + 1) * digits + 1));
            scale = applies.choose(two_to(-window * digits), scale);
            pieces = std::array::from_fn(|k| applies.choose(piece(window, k), pieces[k]));
        }
        Self { scale, pieces }
    }
}

/// `x` in quarter turns, less whole turns. The products are summed exactly, in three bins of fixed-point digits.
fn huge_quarter_turns(x: Lane) -> [Lane; 3] {
    let precision = x.precision();
    let window = Window::for_angle(x);
    let mut bins = [x.with(0.0); 3];
    for Double { high, low } in window.pieces.map(|piece| exact_product(x * window.scale, piece)) {
        for term in [high, low] {
            let mut term = term.sub_mul(term.mul_add(0.25, 0.5).floor(), 4.0);
            for (k, bin) in bins[..2].iter_mut().enumerate() {
                let rounder = rounder(precision) * two_to((7 - digits(precision)) * (k as i32 + 1));
                let part = (term + rounder) - rounder;
                *bin = *bin + part;
                term = term - part;
            }
            bins[2] = bins[2] + term;
        }
    }
    bins
}

/// `r + r³ P(r²)`
fn odd_polynomial<'a>(r: Lane<'a>, table: &coefficients::Table) -> Lane<'a> {
    let square = r * r;
    (polynomial(square, table) * square).mul_add(r, r)
}

/// Both `sin` and `cos` are the sine of the distance to their nearest zero.
fn wave(x: Lane, zeros: Lattice, angles: Angles) -> Lane {
    let reduced = zeros.reduce(x, angles);
    let sign = reduced.odd_sign();
    // Rounding must not carry the result past 1, where `sqrt(1 - sin(x)^2)` would fail.
    odd_polynomial(reduced.rest, &coefficients::SIN).at_most(1.0).at_least(-1.0) ^ sign
}

pub(crate) fn sin(x: Lane, angles: Angles) -> Lane {
    wave(x.abs(), Lattice { period: 2.0, offset: 0.0 }, angles) ^ x.sign_bit()
}

pub(crate) fn cos(x: Lane, angles: Angles) -> Lane {
    wave(x.abs(), Lattice { period: 2.0, offset: -1.0 }, angles)
}

pub(crate) fn tan(x: Lane, angles: Angles) -> Lane {
    let reduced = Lattice { period: 1.0, offset: 0.0 }.reduce(x.abs(), angles);
    let odd = reduced.odd_sign();
    let tangent = odd_polynomial(reduced.rest, &coefficients::TAN);
    (odd | 1.0).less(0.0).choose(-1.0 / tangent, tangent) ^ x.sign_bit()
}

pub(crate) fn atan2<'a>(y: Lane<'a>, x: Lane<'a>) -> Lane<'a> {
    let is_steep = x.abs().less(y.abs());
    let small = is_steep.choose(x.abs(), y.abs());
    let large = is_steep.choose(y.abs(), x.abs());
    let ratio = small.equal(large).choose(large.equal(0.0).choose(0.0, 1.0), small / large);
    let angle = odd_polynomial(ratio, &coefficients::ATAN);
    let angle = is_steep.choose(FRAC_PI_2 - angle, angle);
    (x.sign_bit() | 1.0).less(0.0).choose(PI - angle, angle) | y.sign_bit()
}
