//! Central moments that merge (Pébay, 2008), so a variance of 1 survives a mean of 1e8.

use fearless_simd::{Level, dispatch};

use super::number::{Number, PARTS, Values};

/// Moments are taken over runs of this many paths, and those are merged as a perfect binary tree.
pub(crate) const LEAF: u64 = 256;

/// The mean and the sums are in units of `scale`, a power of two near the largest magnitude. So fourth powers
/// neither overflow nor underflow.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Moments<N = f64> {
    pub(super) count: N,
    pub(super) scale: N,
    pub(super) mean: N,
    /// Of the second, third and fourth powers of the deviations.
    pub(super) sums: [N; 3],
    pub(super) min: N,
    pub(super) max: N,
}

/// [`Moments`] as they lie in a device's memory. The count is first.
pub(crate) type FlatMoments<N = f64> = [N; 8];

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub(crate) struct Extremes {
    pub min: f64,
    pub max: f64,
}

/// Joins the values' terms in a fixed order: [`PARTS`] interleaved parts, those by halves, and then the rest.
#[inline(always)]
fn fold<N: Number>(values: &(impl Values<N> + ?Sized), start: N, term: impl Fn(N) -> N, join: impl Fn(N, N) -> N) -> N {
    let mut total = start;
    if let Some(mut parts) = values.fold_chunks(start, |part, value| join(part, term(value))) {
        for half in [PARTS / 2, PARTS / 4, PARTS / 8, PARTS / 16] {
            for k in 0..half {
                parts[k] = join(parts[k], parts[k + half]);
            }
        }
        total = parts[0];
    }
    values.fold_rest(total, |total, value| join(total, term(value)))
}

/// The power of two at or below the larger magnitude, kept where its inverse is a normal number too.
#[inline(always)]
fn scale_of<N: Number>(min: N, max: N) -> N {
    const EXPONENT: u64 = 0x7FF << 52;
    let magnitude = max.larger(min.constant(0.0) - min);
    let clamped = magnitude.larger(min.constant(1e-300)).smaller(min.constant(1e300));
    N::from_bits(clamped.to_bits() & EXPONENT)
}

impl<N: Number> Moments<N> {
    /// The moments of up to [`LEAF`] values.
    #[inline(always)]
    pub fn of_leaf(values: &(impl Values<N> + ?Sized)) -> Self {
        let count = values.count();
        let first = values.first();
        let zero = first.constant(0.0);
        let min = fold(values, first, |value| value, N::smaller);
        let max = fold(values, first, |value| value, N::larger);
        let scale = scale_of(min, max);
        let inverse = first.constant(1.0) / scale;
        // Measured from the first value, equal values have exactly their own mean and no variance.
        let origin = first * inverse;
        let mean = origin + fold(values, zero, |value| value * inverse - origin, N::add) / count;
        let deviation = |value: N| value * inverse - mean;
        let square = |value: N| deviation(value) * deviation(value);
        let sums = [
            fold(values, zero, square, N::add),
            fold(values, zero, |value| square(value) * deviation(value), N::add),
            fold(values, zero, |value| square(value) * square(value), N::add),
        ];
        Self { count, scale, mean, sums, min, max }
    }

    fn rescaled(self, scale: N) -> Self {
        let [second, third, fourth] = self.sums;
        let ratio = self.scale / scale;
        let square = ratio * ratio;
        let sums = [second * square, third * square * ratio, fourth * square * square];
        Self { scale, mean: self.mean * ratio, sums, ..self }
    }

    /// The moments of both sets of values. Neither may be empty.
    pub fn join(self, other: Self) -> Self {
        let scale = self.scale.larger(other.scale);
        let a = self.rescaled(scale);
        let b = other.rescaled(scale);
        let [a2, a3, a4] = a.sums;
        let [b2, b3, b4] = b.sums;
        let [three, four, six] = [3.0, 4.0, 6.0].map(|value| scale.constant(value));
        let count = a.count + b.count;
        let p = a.count / count;
        let q = b.count / count;
        let gap = b.mean - a.mean;
        let between = gap * gap * p * q * count;
        let sums = [
            a2 + b2 + between,
            a3 + b3 + between * gap * (p - q) + three * gap * (p * b2 - q * a2),
            a4 + b4
                + gap * gap * (between * (p * p - p * q + q * q) + six * (p * p * b2 + q * q * a2))
                + four * gap * (p * b3 - q * a3),
        ];
        Self { count, scale, mean: a.mean + gap * q, sums, min: a.min.smaller(b.min), max: a.max.larger(b.max) }
    }

    pub fn from_flat([count, scale, mean, second, third, fourth, min, max]: FlatMoments<N>) -> Self {
        Self { count, scale, mean, sums: [second, third, fourth], min, max }
    }

    pub fn to_flat(self) -> FlatMoments<N> {
        let Self { count, scale, mean, sums: [second, third, fourth], min, max } = self;
        [count, scale, mean, second, third, fourth, min, max]
    }
}

impl Moments {
    pub const EMPTY: Self =
        Self { count: 0.0, scale: 1.0, mean: f64::NAN, sums: [0.0; 3], min: f64::NAN, max: f64::NAN };

    /// The moments of the finite values. The first value must begin a leaf.
    pub fn of(values: &[f64]) -> Self {
        if values.len() as u64 > LEAF {
            let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
            return Self::of(left).merge(Self::of(right));
        }
        dispatch!(Level::new(), _simd => Self::of_finite(values))
    }

    #[inline(always)]
    fn of_finite(values: &[f64]) -> Self {
        let are_all_finite = fold(values, 0.0, |value| value * 0.0, |a, b| a + b) == 0.0;
        let finite: Vec<f64>;
        let values = if are_all_finite {
            values
        } else {
            finite = values.iter().copied().filter(|value| value.is_finite()).collect();
            &finite
        };
        if values.is_empty() { Self::EMPTY } else { Self::of_leaf(values) }
    }

    pub fn merge(self, other: Self) -> Self {
        if self.count == 0.0 {
            other
        } else if other.count == 0.0 {
            self
        } else {
            self.join(other)
        }
    }

    pub fn range(&self) -> Extremes {
        Extremes { min: self.min, max: self.max }
    }
}
