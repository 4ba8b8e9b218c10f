//! Central moments that merge (Pébay, 2008), so a variance of 1 survives a mean of 1e8.

use fearless_simd::{Level, dispatch};

use super::{LEAF, Quantiles, Summary};

/// The mean and the sums are in units of `scale`, a power of two near the largest magnitude. So fourth powers
/// neither overflow nor underflow.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Moments {
    count: u64,
    scale: f64,
    mean: f64,
    /// Of the second, third and fourth powers of the deviations.
    sums: [f64; 3],
    min: f64,
    max: f64,
}

/// Sums run in this many interleaved parts on every machine, which fixes their rounding and lets them vectorise.
const PARTS: usize = 16;

#[inline(always)]
fn fold(values: &[f64], start: f64, term: impl Fn(f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (whole, rest) = values.as_chunks::<PARTS>();
    let mut total = start;
    if !whole.is_empty() {
        let mut parts = [start; PARTS];
        for chunk in whole {
            for k in 0..PARTS {
                parts[k] = join(parts[k], term(chunk[k]));
            }
        }
        for half in [8, 4, 2, 1] {
            for k in 0..half {
                parts[k] = join(parts[k], parts[k + half]);
            }
        }
        total = parts[0];
    }
    rest.iter().fold(total, |total, &value| join(total, term(value)))
}

#[inline(always)]
fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    fold(values, 0.0, term, |a, b| a + b)
}

impl Moments {
    pub const EMPTY: Self = Self { count: 0, scale: 1.0, mean: f64::NAN, sums: [0.0; 3], min: f64::NAN, max: f64::NAN };

    /// The moments of the finite values. The first value must begin a leaf.
    pub fn of(values: &[f64]) -> Self {
        if values.len() as u64 > LEAF {
            let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
            return Self::of(left).merge(Self::of(right));
        }
        dispatch!(Level::new(), _simd => Self::of_leaf(values))
    }

    #[inline(always)]
    fn of_leaf(values: &[f64]) -> Self {
        let finite: Vec<f64>;
        let values = if sum(values, |value| value * 0.0) == 0.0 {
            values
        } else {
            finite = values.iter().copied().filter(|value| value.is_finite()).collect();
            &finite
        };
        let Some(&first) = values.first() else { return Self::EMPTY };
        let min = fold(values, first, |value| value, |a, b| if b < a { b } else { a });
        let max = fold(values, first, |value| value, |a, b| if b > a { b } else { a });
        let scale = f64::from_bits(min.abs().max(max.abs()).clamp(1e-300, 1e300).to_bits() >> 52 << 52);
        let inverse = scale.recip();
        // Measured from the first value, equal values have exactly their own mean and no variance.
        let mean = first * inverse + sum(values, |value| value * inverse - first * inverse) / values.len() as f64;
        let deviation = |value: f64| value * inverse - mean;
        let square = |value: f64| deviation(value) * deviation(value);
        let sums = [
            sum(values, square),
            sum(values, |value| square(value) * deviation(value)),
            sum(values, |value| square(value) * square(value)),
        ];
        Self { count: values.len() as u64, scale, mean, sums, min, max }
    }

    /// As a GPU writes them.
    pub fn from_numbers([count, scale, mean, second, third, fourth, min, max]: [f64; 8]) -> Self {
        Self { count: count as u64, scale, mean, sums: [second, third, fourth], min, max }
    }

    fn rescaled(self, scale: f64) -> Self {
        let (ratio, [second, third, fourth]) = (self.scale / scale, self.sums);
        let square = ratio * ratio;
        Self {
            scale,
            mean: self.mean * ratio,
            sums: [second * square, third * square * ratio, fourth * square * square],
            ..self
        }
    }

    pub fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let scale = self.scale.max(other.scale);
        let (a, b) = (self.rescaled(scale), other.rescaled(scale));
        let ([a2, a3, a4], [b2, b3, b4]) = (a.sums, b.sums);
        let count = a.count + b.count;
        let (p, q) = (a.count as f64 / count as f64, b.count as f64 / count as f64);
        let gap = b.mean - a.mean;
        let between = gap * gap * p * q * count as f64;
        let sums = [
            a2 + b2 + between,
            a3 + b3 + between * gap * (p - q) + 3.0 * gap * (p * b2 - q * a2),
            a4 + b4
                + gap * gap * (between * (p * p - p * q + q * q) + 6.0 * (p * p * b2 + q * q * a2))
                + 4.0 * gap * (p * b3 - q * a3),
        ];
        Self { count, scale, mean: a.mean + gap * q, sums, min: a.min.min(b.min), max: a.max.max(b.max) }
    }

    pub fn range(&self) -> (f64, f64) {
        (self.min, self.max)
    }

    pub fn summary(&self, quantiles: Quantiles) -> Summary {
        let (count, [second, third, fourth]) = (self.count as f64, self.sums);
        let var = if self.count == 0 { f64::NAN } else { second / (count - 1.0).max(1.0) };
        let spread = second / count;
        Summary {
            count: self.count,
            mean: self.mean * self.scale,
            stderr: (var / count).sqrt() * self.scale,
            var: var * self.scale * self.scale,
            skewness: third / count / (spread * spread.sqrt()),
            kurtosis: fourth / count / (spread * spread),
            min: self.min + 0.0,
            max: self.max + 0.0,
            quantiles: quantiles.values,
            quantile_error: quantiles.error,
        }
    }
}
