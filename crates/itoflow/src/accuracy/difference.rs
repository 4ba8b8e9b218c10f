//! Statistics of two runs on the same Brownian paths, whose difference has far less noise than either.

use ndarray::{Array1, ArrayView1};

use crate::Summary;

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Estimate {
    pub value: f64,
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

impl Statistic {
    pub const ALL: [Self; 3] = [Self::Mean, Self::Variance, Self::Presence];

    pub fn name(self) -> &'static str {
        ["mean", "variance", "count"][self as usize]
    }

    /// Its value over the finite paths, and each path's influence on it, whose mean is the statistic's error.
    fn influences(self, values: ArrayView1<f64>) -> (f64, Array1<f64>) {
        let Summary { count, mean, var, .. } = Summary::moments_of(&values.to_vec());
        let share = count as f64 / values.len() as f64;
        match self {
            Self::Mean => (mean, values.mapv(|x| if x.is_finite() { (x - mean) / share } else { 0.0 })),
            Self::Variance => {
                (var, values.mapv(|x| if x.is_finite() { ((x - mean) * (x - mean) - var) / share } else { 0.0 }))
            }
            Self::Presence => (share, values.mapv(|x| f64::from(x.is_finite()) - share)),
        }
    }

    /// Its value on `fine`, and how much higher it is on `coarse`.
    pub fn compare(self, coarse: ArrayView1<f64>, fine: ArrayView1<f64>) -> [Estimate; 2] {
        let ((high, moves), (value, influences)) = (self.influences(coarse), self.influences(fine));
        let stderr = |influences: &Array1<f64>| Summary::moments_of(influences.as_slice().unwrap_or_default()).stderr;
        [
            Estimate { value, stderr: stderr(&influences) },
            Estimate { value: high - value, stderr: stderr(&(moves - &influences)) },
        ]
    }
}
