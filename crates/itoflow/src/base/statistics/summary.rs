//! What a report says of one quantity at one time.

use super::moments::Moments;
use super::quantiles::{QUANTILE_LEVELS, Quantiles};
use super::verdict::{Margin, Verdict};

/// One quantity at one time, over the paths where it is finite. What is undefined is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many paths it covers.
    pub count: u64,
    /// The sample mean.
    pub mean: f64,
    /// Half the width of a 95% interval around [`Self::mean`] for the mean of the equations' true solution. It covers
    /// sampling, steps and rounding.
    pub error: Option<f64>,
    /// Which source dominates that error, or why there is none.
    pub verdict: Verdict,
    /// The standard error of the mean, which knows only of sampling.
    pub stderr: f64,
    /// The sample variance, or 0 for one path.
    pub var: f64,
    /// The third central moment over the second to the power 3/2, so 0 for a symmetric law.
    pub skewness: f64,
    /// 3 for a Gaussian.
    pub kurtosis: f64,
    /// The least value, exactly.
    pub min: f64,
    /// The greatest value, exactly.
    pub max: f64,
    /// At [`QUANTILE_LEVELS`], defined as in NumPy.
    pub quantiles: [f64; QUANTILE_LEVELS.len()],
    /// No quantile is further than this from the sample's exact one.
    pub quantile_error: f64,
}

impl Summary {
    /// The summary of one path's value, which is NaN if the path failed.
    #[inline]
    pub(crate) fn of_one(value: f64) -> Self {
        // Adding zero turns -0 into 0.
        let mean = value + 0.0;
        let zero_unless_failed = (value * 0.0).abs();
        Self {
            count: u64::from(value.is_finite()),
            mean,
            error: None,
            verdict: Verdict::NotEstimated,
            stderr: zero_unless_failed,
            var: zero_unless_failed,
            skewness: f64::NAN,
            kurtosis: f64::NAN,
            min: mean,
            max: mean,
            quantiles: [mean; QUANTILE_LEVELS.len()],
            quantile_error: zero_unless_failed,
        }
    }

    #[inline]
    pub(crate) fn with_margin(self, margin: Margin) -> Self {
        match margin {
            _ if self.count == 0 => self,
            Margin::NotEstimated => self,
            Margin::Within { error, source } => Self { error: Some(error), verdict: Verdict::Mostly(source), ..self },
            Margin::Withheld(doubt) => Self { verdict: Verdict::Withheld(doubt), ..self },
        }
    }

    /// The summary of the finite values, without the quantiles.
    pub fn moments_of(values: &[f64]) -> Self {
        Moments::of(values).plain_summary()
    }

    /// The summary of the finite values, which are reordered.
    pub fn of(values: &mut [f64]) -> Self {
        let moments = Moments::of(values);
        moments.summary(Quantiles::exact(values))
    }
}

impl Moments {
    /// Without the quantiles.
    pub fn plain_summary(&self) -> Summary {
        self.summary(Quantiles::UNDEFINED)
    }

    pub fn summary(&self, quantiles: Quantiles) -> Summary {
        let count = self.count;
        let [second, third, fourth] = self.sums;
        let var = if count == 0.0 { f64::NAN } else { second / (count - 1.0).max(1.0) };
        let spread = second / count;
        Summary {
            count: count as u64,
            mean: self.mean * self.scale,
            error: None,
            verdict: Verdict::NotEstimated,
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
