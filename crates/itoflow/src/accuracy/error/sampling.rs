//! The part of a mean's error that comes from having only so many paths.

use crate::{Doubt, Summary};

/// An event that none of `n` paths met has a chance below this over `n`, with 97.5% confidence.
pub(super) const UNSEEN: f64 = 3.7;
/// How many standard errors are added for each unit of the mean's own skewness. The first-order correction needs 1.5,
/// but a sample that missed the tail understates its mean, its spread and its skewness all at once. With 4, a count of
/// rare events gets about its exact Poisson bound.
const SKEW_WEIGHT: f64 = 4.0;
/// No tail is doubted below this kurtosis. An exponential law has 9.
const TAME_KURTOSIS: f64 = 12.0;
/// The variance is settled if so many paths carry it.
const MANY_CARRIERS: f64 = 20.0;
/// It is not if only so many do.
const FEW_CARRIERS: f64 = 2.5;
/// Between those, the tail's index decides. From ½ on, a law has no variance.
const HEAVY_INDEX: f64 = 0.6;

/// The 97.5% point of Student's t, for a sample of so many.
pub(super) fn student(count: u64) -> f64 {
    match count.saturating_sub(1) {
        0 | 1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        4 => 2.776,
        // Fisher's expansion about the normal point.
        freedom => {
            let inverse = (freedom as f64).recip();
            1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 2.556))
        }
    }
}

/// One random quantity at one time.
pub(super) struct Sampled<'a> {
    pub run: &'a Summary,
    /// Another sample of the same law, if it is clearly the larger.
    pub larger: Option<&'a Summary>,
    /// Whether an event could set other paths apart from a sample in which all agree.
    pub is_switched: bool,
}

impl Sampled<'_> {
    /// `width` gives that of an interval that holds every path, if one is known.
    pub fn half_width(&self, width: impl FnOnce() -> Option<f64>) -> Result<f64, Doubt> {
        let count = self.run.count as f64;
        let telling = self.larger.unwrap_or(self.run);
        let own = self.own_half_width();
        let doubt = match () {
            () if self.run.count < 2 => Doubt::TooFewPaths,
            () if telling.min == telling.max && self.is_switched => Doubt::UnseenEvent,
            () if is_unsettled(telling) => Doubt::HeavyTail,
            () => {
                let known_spread = |larger: &Summary| student(larger.count) * (larger.var / count).sqrt();
                return Ok(own.max(self.larger.map_or(0.0, known_spread)));
            }
        };
        let width = width().ok_or(doubt)?;
        Ok(own.max(student(self.run.count) * self.run.stderr + UNSEEN * width / count).min(width))
    }

    fn own_half_width(&self) -> f64 {
        let Summary { count, stderr, skewness, .. } = *self.run;
        if stderr == 0.0 {
            return 0.0;
        }
        stderr * (student(count) + SKEW_WEIGHT * skewness.abs() / (count as f64).sqrt())
    }
}

/// How many paths carry the variance, in effect.
fn carriers(sample: &Summary) -> f64 {
    sample.count as f64 / sample.kurtosis
}

/// Whether the tails need a closer look, which takes the quantiles.
pub(super) fn is_suspect(sample: &Summary) -> bool {
    sample.kurtosis > TAME_KURTOSIS && carriers(sample) < MANY_CARRIERS
}

/// Whether paths that the sample lacks could carry much of the mean.
fn is_unsettled(sample: &Summary) -> bool {
    is_suspect(sample) && (carriers(sample) < FEW_CARRIERS || tail_index(sample) > HEAVY_INDEX)
}

/// Pickands' estimate for the longer tail: in a Pareto tail of index ξ, each fivefold rarer stretch is 5^ξ times as
/// long. It is 0 where the body is one value, which says nothing of the tail.
fn tail_index(sample: &Summary) -> f64 {
    let [q01, q05, q25, _, q75, q95, q99] = sample.quantiles;
    let [inner, outer] = if sample.skewness > 0.0 { [q95 - q75, q99 - q95] } else { [q25 - q05, q05 - q01] };
    if inner > 0.0 { libm::log(outer / inner) / libm::log(5.0) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_points_are_those_of_the_tables() {
        for (count, point) in [(2, 12.706), (6, 2.571), (10, 2.262), (31, 2.042), (121, 1.980), (1 << 40, 1.960)] {
            assert!((student(count) - point).abs() < 0.004, "{count}");
        }
    }
}
