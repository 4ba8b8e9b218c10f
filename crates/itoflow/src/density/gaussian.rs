//! A Gaussian, kept as its principal axes and the variance along each.

use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, AsArray, Ix2};

use super::{Density, Expressed, Mixture, Sampler};
use crate::require;
use crate::{Builder, Result};

/// A normal law in any dimension, with a covariance that is positive definite.
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    pub(crate) mean: Array1<f64>,
    pub(crate) variances: Array1<f64>,
    /// One axis to a column, or `None` for the coordinate axes.
    pub(crate) axes: Option<Array2<f64>>,
}

impl Gaussian {
    /// With the same standard deviation in every direction.
    pub fn isotropic(mean: &[f64], sd: f64) -> Result<Self> {
        Self::diagonal(mean, &vec![sd; mean.len()])
    }

    /// With independent coordinates, each with its own standard deviation.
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

    /// With a full covariance, which must be symmetric but for rounding.
    pub fn new<'a>(mean: &[f64], covariance: impl AsArray<'a, f64, Ix2>) -> Result<Self> {
        let covariance = covariance.into();
        let size = mean.len();
        let (rows, columns) = covariance.dim();
        require!(
            rows == size && columns == size,
            "the covariance is {rows} by {columns} and the mean has {size} coordinates",
            "give a square matrix of the mean's size"
        );
        check_symmetric(covariance)?;
        if covariance.indexed_iter().all(|((i, j), &value)| i == j || value == 0.0) {
            let variances = covariance.diag().to_owned();
            check_positive(&variances, 0.0)?;
            return Self::checked(mean, variances, None);
        }
        let matrix = DMatrix::from_fn(size, size, |i, j| covariance[[i, j]].midpoint(covariance[[j, i]]));
        let eigen = matrix.symmetric_eigen();
        let variances = eigen.eigenvalues.iter().copied().collect();
        // Anything smaller is rounding error.
        check_positive(&variances, 1e-14 * eigen.eigenvalues.max())?;
        Self::checked(mean, variances, Some(Array2::from_shape_fn((size, size), |at| eigen.eigenvectors[at])))
    }

    fn checked(mean: &[f64], variances: Array1<f64>, axes: Option<Array2<f64>>) -> Result<Self> {
        let size = mean.len();
        let spreads = variances.len();
        require!(size > 0, "a Gaussian's mean is empty", "give at least one coordinate");
        require!(size == spreads, "a mean of {size} coordinates has {spreads} spreads", "give one for each coordinate");
        require!(mean.iter().all(|value| value.is_finite()), "a mean is not finite", "give finite numbers");
        Ok(Self { mean: mean.to_vec().into(), variances, axes })
    }

    /// One value for each coordinate.
    pub fn mean(&self) -> &Array1<f64> {
        &self.mean
    }

    /// The matrix, rebuilt from the principal axes.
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

    /// The way back.
    pub(super) fn off_axes(&self, points: Array2<f64>) -> Array2<f64> {
        self.axes.as_ref().map(|axes| axes.dot(&points)).unwrap_or(points)
    }
}

fn check_symmetric(covariance: ArrayView2<f64>) -> Result<()> {
    for ((i, j), &value) in covariance.indexed_iter() {
        let scale = (covariance[[i, i]] * covariance[[j, j]]).abs().sqrt();
        let [row, column] = [i + 1, j + 1];
        require!(value.is_finite(), "the covariance holds {value}", "give finite numbers");
        require!(
            (value - covariance[[j, i]]).abs() <= 1e-5 * scale,
            "the covariance is not symmetric at row {row}, column {column}",
            "give the whole covariance matrix, not a triangle or a Cholesky factor"
        );
    }
    Ok(())
}

fn check_positive(variances: &Array1<f64>, smallest: f64) -> Result<()> {
    require!(
        variances.iter().all(|&variance| variance > smallest && variance.is_normal()),
        "the covariance is not positive definite",
        "keep correlations strictly between -1 and 1, and variances positive and within a factor of 1e14"
    );
    Ok(())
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

    fn express<'a>(&self, model: &'a Builder) -> Result<Expressed<'a>> {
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
