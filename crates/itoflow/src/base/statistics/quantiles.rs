//! Quantiles, from the values of the ranks on either side.

use super::key::key;

/// The probabilities of [`Summary::quantiles`](super::Summary::quantiles).
pub const QUANTILE_LEVELS: [f64; 7] = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99];

#[derive(Clone, Copy)]
pub(crate) struct Quantiles {
    pub values: [f64; QUANTILE_LEVELS.len()],
    /// No value is further than this from the exact one.
    pub error: f64,
}

/// The value of one rank, to within `error`.
pub(super) struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Quantiles {
    pub(super) const UNDEFINED: Self = Self { values: [f64::NAN; QUANTILE_LEVELS.len()], error: f64::NAN };

    /// For so many values, whose ranks count from zero.
    pub(super) fn from_ranks(count: u64, ranked: impl Fn(u64) -> Estimate) -> Self {
        if count == 0 {
            return Self::UNDEFINED;
        }
        let mut error = 0f64;
        let values = QUANTILE_LEVELS.map(|level| {
            let position = level * (count - 1) as f64;
            let rank = position as u64;
            let below = ranked(rank);
            let above = ranked((rank + 1).min(count - 1));
            error = error.max(below.error).max(above.error);
            between(below.value, above.value, position - rank as f64)
        });
        Self { values, error }
    }

    /// Of the finite values, which are reordered.
    pub fn exact(values: &mut [f64]) -> Self {
        values.sort_unstable_by_key(|&value| if value.is_finite() { key(value) } else { u64::MAX });
        let count = values.partition_point(|value| value.is_finite());
        Self::from_ranks(count as u64, |rank| Estimate { value: values[rank as usize], error: 0.0 })
    }
}

/// Halving first keeps the difference finite.
pub(super) fn between(low: f64, high: f64, fraction: f64) -> f64 {
    let half = (0.5 * high - 0.5 * low) * fraction;
    low + half + half
}
