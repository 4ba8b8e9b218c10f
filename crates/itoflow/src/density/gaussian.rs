//! A Gaussian, kept as its principal axes and the variance along each.

use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, AsArray, Ix2};

use super::{Density, Mixture, Sampler};
use crate::require;
use crate::{Builder, Expr, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    pub(crate) mean: Array1<f64>,
    pub(crate) variances: Array1<f64>,
    /// One axis to a column, or `None` for the coordinate axes.
    pub(crate) axes: Option<Array2<f64>>,
}

impl Gaussian {
    pub fn isotropic(mean: &[f64], sd: f64) -> Result<Self> {
        Self::diagonal(mean, &vec![sd; mean.len()])
    }

    pub fn diagonal(mean: &[f64], sds: &[f64]) -> Result<Self> {
        for &sd in sds {
            require!(
                sd > 0.0 && (sd * sd).is_normal(),
                "{sd} cannot be a standard deviation",
                "give a positive number"
            );
        }
        Self::checked(mean, sds.iter().map(|sd| sd * sd).collect(), None)
    }

    pub fn new<'a>(mean: &[f64], covariance: impl AsArray<'a, f64, Ix2>) -> Result<Self> {
        let (covariance, size) = (covariance.into(), mean.len());
        let (rows, columns) = covariance.dim();
        require!(
            rows == size && columns == size,
            "the covariance is {rows} by {columns} and the mean has {size} coordinates",
            "give a square matrix of the mean's size"
        );
        for ((i, j), &value) in covariance.indexed_iter() {
            let (scale, row, column) = ((covariance[[i, i]] * covariance[[j, j]]).abs().sqrt(), i + 1, j + 1);
            require!(value.is_finite(), "the covariance holds {value}", "give finite numbers");
            require!(
                (value - covariance[[j, i]]).abs() <= 1e-5 * scale,
                "the covariance is not symmetric at row {row}, column {column}",
                "give the whole covariance matrix, not a triangle or a Cholesky factor"
            );
        }
        let (variances, axes, smallest) = if covariance.indexed_iter().all(|((i, j), &value)| i == j || value == 0.0) {
            (covariance.diag().to_owned(), None, 0.0)
        } else {
            let matrix = DMatrix::from_fn(size, size, |i, j| covariance[[i, j]].midpoint(covariance[[j, i]]));
            let eigen = matrix.symmetric_eigen();
            let axes = Array2::from_shape_fn((size, size), |at| eigen.eigenvectors[at]);
            // Anything smaller is rounding error.
            (eigen.eigenvalues.iter().copied().collect(), Some(axes), 1e-14 * eigen.eigenvalues.max())
        };
        require!(
            variances.iter().all(|&variance| variance > smallest && variance.is_normal()),
            "the covariance is not positive definite",
            "keep correlations strictly between -1 and 1, and variances positive and within a factor of 1e14"
        );
        Self::checked(mean, variances, axes)
    }

    fn checked(mean: &[f64], variances: Array1<f64>, axes: Option<Array2<f64>>) -> Result<Self> {
        let (size, spreads) = (mean.len(), variances.len());
        require!(size > 0, "a Gaussian's mean is empty", "give at least one coordinate");
        require!(size == spreads, "a mean of {size} coordinates has {spreads} spreads", "give one for each coordinate");
        require!(mean.iter().all(|value| value.is_finite()), "a mean is not finite", "give finite numbers");
        Ok(Self { mean: mean.to_vec().into(), variances, axes })
    }

    pub fn mean(&self) -> &Array1<f64> {
        &self.mean
    }

    pub fn covariance(&self) -> Array2<f64> {
        self.with_eigenvalues(&self.variances)
    }

    /// The variance along each principal axis.
    pub fn principal_variances(&self) -> &Array1<f64> {
        &self.variances
    }

    /// The variance of each coordinate.
    pub fn coordinate_variances(&self) -> Array1<f64> {
        self.axes.as_ref().map_or_else(|| self.variances.clone(), |axes| (axes * axes).dot(&self.variances))
    }

    /// The matrix that has this Gaussian's axes and these eigenvalues.
    pub(crate) fn with_eigenvalues(&self, values: &Array1<f64>) -> Array2<f64> {
        self.axes.as_ref().map_or_else(|| Array2::from_diag(values), |axes| (axes * values).dot(&axes.t()))
    }

    /// From coordinates to the principal axes, for one point to a column.
    pub(super) fn onto_axes(&self, points: Array2<f64>) -> Array2<f64> {
        self.axes.as_ref().map(|axes| axes.t().dot(&points)).unwrap_or(points)
    }

    pub(super) fn off_axes(&self, points: Array2<f64>) -> Array2<f64> {
        self.axes.as_ref().map(|axes| axes.dot(&points)).unwrap_or(points)
    }
}

impl Density for Gaussian {
    fn dimension(&self) -> usize {
        self.mean.len()
    }

    fn log_density(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        Mixture::from(self.clone()).log_density(x)
    }

    fn score(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        Mixture::from(self.clone()).score(x)
    }

    fn express<'a>(&self, model: &'a Builder) -> Result<(Vec<Expr<'a>>, Option<Vec<Expr<'a>>>)> {
        Mixture::from(self.clone()).express(model)
    }
}

impl Sampler for Gaussian {
    fn names(&self) -> Vec<String> {
        super::coordinate_names(self.mean.len())
    }

    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>> {
        Mixture::from(self.clone()).sample(seed, draws)
    }
}
