//! The units in which a flow starts from a standard normal.

use ndarray::{Array1, Array2, ArrayView2, Zip};

/// `data = shift + scale * standard`, coordinate by coordinate.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// Where the standard origin lies.
    pub shift: Array1<f64>,
    /// The length of a standard unit, which is positive.
    pub scale: Array1<f64>,
}

impl Frame {
    /// For data that is already in standard units.
    pub fn identity(dimension: usize) -> Self {
        Self { shift: Array1::zeros(dimension), scale: Array1::ones(dimension) }
    }

    /// Whether standard units are exactly the data's.
    pub fn is_identity(&self) -> bool {
        *self == Self::identity(self.shift.len())
    }

    /// The frame in which data of these moments has mean 0 and variance 1. A constant coordinate gets a scale so
    /// small that it stays constant to nine digits.
    pub fn of_moments(mean: Array1<f64>, variances: &Array1<f64>) -> Self {
        let scale = Zip::from(&mean).and(variances).map_collect(|mean, variance| match variance.sqrt() {
            sd if sd > 1e-14 * mean.abs() => sd,
            _ => (1e-10 * mean.abs()).max(1e-30),
        });
        Self { shift: mean, scale }
    }

    /// [`Self::of_moments`], for samples in rows.
    pub fn of_samples(samples: ArrayView2<f64>) -> Self {
        let summaries: Vec<_> =
            samples.columns().into_iter().map(|column| itoflow::Summary::moments_of(&column.to_vec())).collect();
        let means = summaries.iter().map(|each| each.mean).collect();
        let variances = summaries.iter().map(|each| each.var).collect();
        Self::of_moments(means, &variances)
    }

    /// Data that is already about as wide as the noise is left as it is, so its flow is the textbook one.
    pub(crate) fn unless_needless(self) -> Self {
        let is_near = Zip::from(&self.shift)
            .and(&self.scale)
            .all(|shift, scale| shift.abs() <= 1.0 && (0.4..=2.5).contains(scale));
        if is_near { Self::identity(self.shift.len()) } else { self }
    }

    /// Converts points in rows.
    pub fn to_standard(&self, data: ArrayView2<f64>) -> Array2<f64> {
        (&data - &self.shift) / &self.scale
    }

    /// Undoes [`Self::to_standard`].
    pub fn to_data(&self, standard: ArrayView2<f64>) -> Array2<f64> {
        &standard * &self.scale + &self.shift
    }
}
