//! Statistics of two runs on the same Brownian paths, whose difference has far less noise than either.

use ndarray::{Array1, ArrayView1};

use crate::Summary;
use crate::base::statistics::Moments;

/// A number that was measured from random paths.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Estimate {
    /// What was measured.
    pub value: f64,
    /// Its standard error.
    pub stderr: f64,
}

impl Estimate {
    /// Half the width of a 95% confidence interval.
    pub fn margin(self) -> f64 {
        1.96 * self.stderr
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Statistic {
    Mean,
    Variance,
    /// The share of paths that have a value: those that have stopped, or have not failed.
    Presence,
}

/// A statistic of a coarse run and of a fine one.
pub(super) struct Comparison {
    pub fine: Estimate,
    /// How much higher it is on the coarse one.
    pub change: Estimate,
}

/// A statistic over the finite paths, and each path's influence on it, whose mean is the statistic's error.
struct Linearised {
    value: f64,
    influences: Array1<f64>,
}

impl Statistic {
    pub const ALL: [Self; 3] = [Self::Mean, Self::Variance, Self::Presence];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Variance => "variance",
            Self::Presence => "count",
        }
    }

    fn linearise(self, values: ArrayView1<f64>) -> Linearised {
        let Summary { count, mean, var, .. } = Summary::moments_of(&values.to_vec());
        let share = count as f64 / values.len() as f64;
        let value = match self {
            Self::Mean => mean,
            Self::Variance => var,
            Self::Presence => share,
        };
        let influence = |x: f64| match self {
            Self::Presence => f64::from(x.is_finite()) - share,
            _ if !x.is_finite() => 0.0,
            Self::Mean => (x - mean) / share,
            Self::Variance => ((x - mean) * (x - mean) - var) / share,
        };
        Linearised { value, influences: values.mapv(influence) }
    }

    pub fn compare(self, coarse: ArrayView1<f64>, fine: ArrayView1<f64>) -> Comparison {
        let coarse = self.linearise(coarse);
        let fine = self.linearise(fine);
        let stderr = |influences: &Array1<f64>| Summary::moments_of(influences.as_slice().unwrap_or_default()).stderr;
        Comparison {
            fine: Estimate { value: fine.value, stderr: stderr(&fine.influences) },
            change: Estimate {
                value: coarse.value - fine.value,
                stderr: stderr(&(coarse.influences - &fine.influences)),
            },
        }
    }
}

/// How a mean over the paths that have a value changes from a coarse run to a fine one. Those of other paths merge.
#[derive(Clone, Copy)]
pub(super) struct MeanChange {
    coarse: Moments,
    fine: Moments,
    /// Of each path's part in the change, which is zero where it has no value.
    parts: Moments,
    /// How many paths have a value on the coarse run alone.
    lost: usize,
}

impl MeanChange {
    pub fn new(coarse_values: &[f64], fine_values: &[f64]) -> Self {
        let coarse = Moments::of(coarse_values);
        let fine = Moments::of(fine_values);
        let deviation = |value: f64, mean: f64| if value.is_finite() { value - mean } else { 0.0 };
        let [coarse_mean, fine_mean] = [coarse, fine].map(|moments| moments.plain_summary().mean);
        let pairs = coarse_values.iter().zip(fine_values);
        let lost = pairs.clone().filter(|(coarse, fine)| coarse.is_finite() && !fine.is_finite()).count();
        let parts: Vec<f64> = pairs.map(|(&a, &b)| deviation(a, coarse_mean) - deviation(b, fine_mean)).collect();
        Self { coarse, fine, parts: Moments::of(&parts), lost }
    }

    pub fn merge(self, later: Self) -> Self {
        Self {
            coarse: self.coarse.merge(later.coarse),
            fine: self.fine.merge(later.fine),
            parts: self.parts.merge(later.parts),
            lost: self.lost + later.lost,
        }
    }

    /// Without quantiles.
    pub fn coarse(&self) -> Summary {
        self.coarse.plain_summary()
    }

    /// The share of the paths that have a value on the coarse run alone.
    pub fn share_lost(&self) -> f64 {
        self.lost as f64 / self.parts.plain_summary().count as f64
    }

    /// How much higher the coarse mean is. `None` unless both runs have one.
    pub fn estimate(&self) -> Option<Estimate> {
        let [coarse, fine, parts] = [self.coarse, self.fine, self.parts].map(|moments| moments.plain_summary());
        let share = coarse.count.min(fine.count) as f64 / parts.count as f64;
        (share > 0.0).then(|| Estimate { value: coarse.mean - fine.mean, stderr: parts.stderr / share })
    }
}
