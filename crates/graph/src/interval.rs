//! Interval arithmetic: bounds on what each operation gives for any operands within bounds.
//!
//! The bounds are on the f64 results of [`Op::apply`](crate::Op::apply), and are themselves rounded to nearest. Those
//! of `exp`, `sin` and their like can therefore be out by the last bit.

use std::f64::consts::{PI, TAU};

use crate::evaluator::Value;
use crate::op::{Binary, Unary};

const INFINITY: f64 = f64::INFINITY;

/// Safely less than π, so an interval this wide holds at most one turn of a sine or one pole of a tangent.
const UNDER_HALF_A_TURN: f64 = 3.0;

/// The numbers from `lo` to `hi`, and perhaps NaN.
///
/// The ends belong to it, also if they are infinite. A zero in it may have either sign, so `1/[0, 1]` has no bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The least number. It is above `hi` only in [`Interval::NAN`].
    pub lo: f64,
    /// The greatest number.
    pub hi: f64,
    /// Whether the value may be NaN instead.
    pub may_be_nan: bool,
}

impl Interval {
    /// A value that is certainly NaN.
    pub const NAN: Self = Self { lo: INFINITY, hi: -INFINITY, may_be_nan: true };
    /// Every number, the infinities included, but not NaN.
    pub const ALL_NUMBERS: Self = Self { lo: -INFINITY, hi: INFINITY, may_be_nan: false };
    /// No value at all, from which a hull starts.
    const NOTHING: Self = Self { may_be_nan: false, ..Self::NAN };

    /// The numbers between two ends, in either order. If an end is NaN, the value may be anything.
    #[inline]
    pub fn new(a: f64, b: f64) -> Self {
        if a.is_nan() || b.is_nan() {
            return Self::ALL_NUMBERS.or_nan(true);
        }
        Self::between(lesser(a, b), greater(a, b))
    }

    /// Exactly this value, which may be NaN.
    #[inline]
    pub fn point(value: f64) -> Self {
        if value.is_nan() { Self::NAN } else { Self::between(value, value) }
    }

    /// Whether the value may be `value`, which may be NaN.
    #[inline]
    pub fn contains(self, value: f64) -> bool {
        (self.lo <= value && value <= self.hi) || (self.may_be_nan && value.is_nan())
    }

    /// The one number that the value must be, if it is known.
    #[inline]
    pub fn as_point(self) -> Option<f64> {
        (self.lo == self.hi && !self.may_be_nan).then_some(self.lo)
    }

    /// Whether the value is certainly NaN.
    #[inline]
    pub fn is_nan(self) -> bool {
        self.lo > self.hi
    }

    /// Whether the value is certainly neither infinite nor NaN.
    #[inline]
    pub fn is_finite(self) -> bool {
        !self.may_be_nan && !self.may_be_infinite()
    }

    /// `hi - lo`, or zero if it holds at most one number.
    #[inline]
    pub fn width(self) -> f64 {
        if self.lo < self.hi { self.hi - self.lo } else { 0.0 }
    }

    /// The smallest interval that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self::between(lesser(self.lo, other.lo), greater(self.hi, other.hi)).or_nan(self.may_be_nan | other.may_be_nan)
    }

    #[inline]
    fn between(lo: f64, hi: f64) -> Self {
        Self { lo, hi, may_be_nan: false }
    }

    #[inline]
    fn or_nan(self, may_be_nan: bool) -> Self {
        Self { may_be_nan: self.may_be_nan | may_be_nan, ..self }
    }

    #[inline]
    fn may_be_infinite(self) -> bool {
        self.lo == -INFINITY || self.hi == INFINITY
    }
}

impl Value for Interval {
    #[inline]
    fn constant(value: f64) -> Self {
        Self::point(value)
    }

    #[inline(always)]
    fn unary(op: Unary, a: Self) -> Self {
        if a.is_nan() {
            return Self::NAN;
        }
        let result = match op {
            Unary::Detach => a,
            Unary::Neg => negated(a),
            Unary::Abs => magnitude(a),
            Unary::Sign | Unary::Floor | Unary::Exp | Unary::Tanh => Self::between(op.apply(a.lo), op.apply(a.hi)),
            Unary::Sqrt | Unary::Log if a.hi < 0.0 => Self::NAN,
            Unary::Sqrt | Unary::Log => Self::between(op.apply(greater(a.lo, 0.0)), op.apply(a.hi)).or_nan(a.lo < 0.0),
            Unary::Sin => wave(a, sine),
            Unary::Cos => wave(a, cosine),
            Unary::Tan => tangent(a),
        };
        result.or_nan(a.may_be_nan)
    }

    #[inline(always)]
    fn binary(op: Binary, a: Self, b: Self) -> Self {
        let may_be_nan = a.may_be_nan | b.may_be_nan;
        let has_numbers = !a.is_nan() && !b.is_nan();
        let may_be_equal = || has_numbers && a.lo <= b.hi && b.lo <= a.hi;
        let may_differ = || may_be_nan || a.lo < b.hi || b.lo < a.hi;
        let result = match op {
            Binary::Less => return truth(a.lo < b.hi, may_be_nan || a.hi >= b.lo),
            Binary::LessEqual => return truth(has_numbers && a.lo <= b.hi, may_be_nan || a.hi > b.lo),
            Binary::Equal => return truth(may_be_equal(), may_differ()),
            Binary::NotEqual => return truth(may_differ(), may_be_equal()),
            Binary::Pow => return power(a, b),
            _ if !has_numbers => Self::NAN,
            Binary::Add => sum(a, b),
            Binary::Sub => sum(a, negated(b)),
            Binary::Mul => product(a, b),
            Binary::Div => quotient(a, b),
            Binary::Min => Self::between(lesser(a.lo, b.lo), lesser(a.hi, b.hi)),
            Binary::Max => Self::between(greater(a.lo, b.lo), greater(a.hi, b.hi)),
            Binary::Atan2 => angle(a, b),
        };
        result.or_nan(may_be_nan)
    }

    #[inline]
    fn square(a: Self) -> Self {
        if a.is_nan() {
            return Self::NAN;
        }
        let size = magnitude(a);
        Self::between(size.lo * size.lo, size.hi * size.hi).or_nan(a.may_be_nan)
    }

    #[inline]
    fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        if condition.as_point() == Some(0.0) {
            otherwise
        } else if condition.contains(0.0) {
            then.hull(otherwise)
        } else {
            then
        }
    }

    #[inline]
    fn mul_add(a: Self, b: Self, c: Self) -> Self {
        let rounded = Self::binary(Binary::Mul, a, b);
        if rounded.is_nan() {
            return Self::NAN;
        }
        // The fused product is not rounded, so it lies up to half a bit beyond the rounded one.
        let exact = Self { lo: rounded.lo.next_down(), hi: rounded.hi.next_up(), ..rounded };
        Self::binary(Binary::Add, exact, c)
    }
}

/// One instruction, unlike `f64::min`. It gives `b` if `a` is NaN.
#[inline]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline]
fn truth(may_be_true: bool, may_be_false: bool) -> Interval {
    Interval::between(f64::from(!may_be_false), f64::from(may_be_true))
}

// The rules from here on look only at their operands' numbers, and report only the NaNs that they make themselves.

#[inline]
fn negated(a: Interval) -> Interval {
    Interval::between(-a.hi, -a.lo)
}

#[inline]
fn magnitude(a: Interval) -> Interval {
    Interval::between(greater(greater(a.lo, -a.hi), 0.0), greater(-a.lo, a.hi))
}

#[inline]
fn sum(a: Interval, b: Interval) -> Interval {
    let infinities_cancel = (a.hi + b.lo).is_nan() | (a.lo + b.hi).is_nan();
    Interval::between(greater(a.lo + b.lo, -INFINITY), lesser(a.hi + b.hi, INFINITY)).or_nan(infinities_cancel)
}

/// The range of an `f` that is monotonic in each operand. A corner that is `0 * ∞` or `∞ / ∞` counts as the 0 that `f`
/// is along one of its edges; the next corner has the other edge's infinity.
#[inline]
fn corners(a: Interval, b: Interval, f: impl Fn(f64, f64) -> f64) -> Interval {
    let corner = |x, y| {
        let value = f(x, y);
        let value = if value.is_nan() { 0.0 } else { value };
        Interval::between(value, value)
    };
    let edge = |y| corner(a.lo, y).hull(corner(a.hi, y));
    if b.lo == b.hi { edge(b.lo) } else { edge(b.lo).hull(edge(b.hi)) }
}

#[inline]
fn product(a: Interval, b: Interval) -> Interval {
    let products = [a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi];
    // The usual case: nothing is infinite.
    if (products[0] + products[3]).is_finite() {
        let lo = lesser(lesser(products[0], products[1]), lesser(products[2], products[3]));
        let hi = greater(greater(products[0], products[1]), greater(products[2], products[3]));
        return Interval::between(lo, hi);
    }
    let is_zero_times_infinity = (a.may_be_infinite() && b.contains(0.0)) || (b.may_be_infinite() && a.contains(0.0));
    corners(a, b, |x, y| x * y).or_nan(is_zero_times_infinity)
}

#[inline]
fn quotient(a: Interval, b: Interval) -> Interval {
    let may_be_nan = (a.may_be_infinite() && b.may_be_infinite()) || (b.contains(0.0) && a.contains(0.0));
    let is_zero = a.lo == 0.0 && a.hi == 0.0;
    let range = if b.contains(0.0) && !is_zero { Interval::ALL_NUMBERS } else { corners(a, b, |x, y| x / y) };
    range.or_nan(may_be_nan)
}

fn angle(y: Interval, x: Interval) -> Interval {
    let touches_cut = x.lo <= 0.0 && y.contains(0.0);
    if touches_cut { Interval::between(-PI, PI) } else { corners(y, x, libm::atan2) }
}

/// A point on a wave.
struct Phase {
    value: f64,
    slope: f64,
}

fn sine(x: f64) -> Phase {
    let (sin, cos) = libm::sincos(x);
    Phase { value: sin, slope: cos }
}

fn cosine(x: f64) -> Phase {
    let (sin, cos) = libm::sincos(x);
    Phase { value: cos, slope: -sin }
}

/// Finds crests and troughs by the slopes at the ends, which stay right however large the angle is.
fn wave(a: Interval, phase: fn(f64) -> Phase) -> Interval {
    let whole = Interval::between(-1.0, 1.0);
    if a.may_be_infinite() || a.width() >= TAU {
        return whole.or_nan(a.may_be_infinite());
    }
    if a.width() > UNDER_HALF_A_TURN {
        let middle = a.lo.midpoint(a.hi);
        if middle == a.lo || middle == a.hi {
            return whole;
        }
        return wave(Interval::between(a.lo, middle), phase).hull(wave(Interval::between(middle, a.hi), phase));
    }
    let first = phase(a.lo);
    let last = phase(a.hi);
    let mut range = Interval::new(first.value, last.value);
    if first.slope > 0.0 && last.slope < 0.0 {
        range.hi = 1.0;
    }
    if first.slope < 0.0 && last.slope > 0.0 {
        range.lo = -1.0;
    }
    range
}

fn tangent(a: Interval) -> Interval {
    if a.may_be_infinite() || a.width() > UNDER_HALF_A_TURN {
        return Interval::ALL_NUMBERS.or_nan(a.may_be_infinite());
    }
    let first = libm::tan(a.lo);
    let last = libm::tan(a.hi);
    let holds_a_pole = first > last;
    if holds_a_pole { Interval::ALL_NUMBERS } else { Interval::between(first, last) }
}

/// Unlike the other rules, this one sees its operands' NaNs, because `NaN^0` and `1^NaN` are 1.
fn power(base: Interval, exponent: Interval) -> Interval {
    let mut range = Interval::NOTHING.or_nan(base.may_be_nan | exponent.may_be_nan);
    if (base.may_be_nan && exponent.contains(0.0)) || (exponent.may_be_nan && base.contains(1.0)) {
        range = range.hull(Interval::point(1.0));
    }
    if base.is_nan() || exponent.is_nan() {
        return range;
    }
    if base.hi >= 0.0 {
        let positive = Interval::between(greater(base.lo, 0.0), base.hi.abs());
        range = range.hull(corners(positive, exponent, libm::pow));
    }
    if base.lo < 0.0 {
        let sizes = Interval::between(greater(-base.hi, 0.0), -base.lo);
        range = range.hull(power_of_negative(sizes, exponent));
    }
    // -0 to an odd negative power.
    if base.contains(0.0) && may_be_odd(Interval::between(exponent.lo, lesser(exponent.hi, -1.0))) {
        range.lo = -INFINITY;
    }
    range
}

/// The power of a base whose negation is in `sizes`.
fn power_of_negative(sizes: Interval, exponent: Interval) -> Interval {
    let is_whole = exponent.lo == exponent.hi && exponent.lo.floor() == exponent.lo;
    let mut range = Interval::NOTHING.or_nan(!is_whole);
    if may_be_odd(exponent) {
        range = range.hull(negated(corners(sizes, exponent, libm::pow)));
    }
    // -∞ has fractional powers too, and they are those of +∞.
    if may_be_even(exponent) || (sizes.hi == INFINITY && !is_whole) {
        range = range.hull(corners(sizes, exponent, libm::pow));
    }
    range
}

fn may_be_odd(a: Interval) -> bool {
    let first = a.lo.ceil();
    first < a.hi.floor() || (first <= a.hi && (first % 2.0).abs() == 1.0)
}

/// The infinities count as even, as they do in `pow`.
fn may_be_even(a: Interval) -> bool {
    let first = a.lo.ceil();
    first < a.hi.floor() || (first <= a.hi && (first % 2.0).abs() != 1.0)
}
