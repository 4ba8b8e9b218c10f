//! Streaming statistics whose bits do not depend on how the paths were divided among threads.

mod counters;
mod moments;
mod quantiles;

pub(crate) use moments::Moments;
pub(crate) use quantiles::{Quantiles, Sketch};

/// Moments are taken over runs of this many paths, and those are merged as a perfect binary tree.
pub(crate) const LEAF: u64 = 256;

/// The probabilities of [`Summary::quantiles`].
pub const QUANTILE_LEVELS: [f64; 7] = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99];

/// One quantity at one time, over the paths where it is finite. What is undefined is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many paths it covers.
    pub count: u64,
    pub mean: f64,
    /// The standard error of the mean.
    pub stderr: f64,
    /// The sample variance, or 0 for one path.
    pub var: f64,
    pub skewness: f64,
    /// 3 for a Gaussian.
    pub kurtosis: f64,
    pub min: f64,
    pub max: f64,
    /// At [`QUANTILE_LEVELS`], defined as in NumPy.
    pub quantiles: [f64; 7],
    /// No quantile is further than this from the sample's exact one.
    pub quantile_error: f64,
}

impl Summary {
    /// The summary of one path's value, which is NaN if the path failed.
    #[inline]
    pub(crate) fn of_one(value: f64) -> Self {
        let (mean, zero, undefined) = (value + 0.0, (value * 0.0).abs(), f64::NAN);
        let (count, quantiles) = (u64::from(value.is_finite()), [mean; 7]);
        Self {
            count,
            mean,
            stderr: zero,
            var: zero,
            skewness: undefined,
            kurtosis: undefined,
            min: mean,
            max: mean,
            quantiles,
            quantile_error: zero,
        }
    }

    /// The summary of the finite values, without the quantiles.
    pub fn moments_of(values: &[f64]) -> Self {
        Moments::of(values).summary(Quantiles { values: [f64::NAN; 7], error: f64::NAN })
    }

    /// The summary of the finite values, which are reordered.
    pub fn of(values: &mut [f64]) -> Self {
        let moments = Moments::of(values);
        moments.summary(Quantiles::exact(values))
    }
}
