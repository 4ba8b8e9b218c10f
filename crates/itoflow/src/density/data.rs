//! What can be sampled but has no density to offer.

use std::f64::consts::PI;
use std::ops::Range;
use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis};

use super::{Sampler, coordinate_names};
use crate::base::numbers::first_not_finite;
use crate::require;
use crate::storage::Table;
use crate::{Result, Stream};

/// Samples, one to a row. Drawing from it picks rows with replacement.
#[derive(Clone, Debug)]
pub struct DataSet {
    names: Vec<String>,
    rows: Array2<f64>,
}

impl DataSet {
    /// Refuses an empty array and values that are not finite.
    pub fn new(rows: Array2<f64>) -> Result<Self> {
        require!(!rows.is_empty(), "the data set is empty", "give one row for each sample");
        if let Some(((row, column), value)) = first_not_finite(rows.view()) {
            let message = format!("the data has {value} in row {row}, column {column}, counting from 0");
            return Err(crate::Error::input(message, "fill the gaps or remove those rows"));
        }
        Ok(Self { names: coordinate_names(rows.ncols()), rows })
    }

    /// Reads CSV or `.npy`. Columns that only number the rows, and columns of text, are left out.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let Table { names, values, .. } = Table::read_samples(path)?;
        let data = Self::new(values)?;
        Ok(Self { names: names.unwrap_or(data.names), ..data })
    }

    /// One for each sample.
    pub fn rows(&self) -> ArrayView2<'_, f64> {
        self.rows.view()
    }

    /// The rows with these numbers.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { names: self.names.clone(), rows: self.rows.select(Axis(0), rows) }
    }
}

impl Sampler for DataSet {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>> {
        let chosen =
            Stream::SAMPLE_UNIFORMS.uniforms(seed, draws, 1)?.mapv(|u| (u * self.rows.nrows() as f64) as usize);
        Ok(Array2::from_shape_fn((chosen.len(), self.rows.ncols()), |(draw, j)| self.rows[[chosen[[draw, 0]], j]]))
    }
}

/// Uniform on the eight dark squares of a four by four board that covers [-4, 4]².
#[derive(Clone, Copy, Debug)]
pub struct Checkerboard;

impl Sampler for Checkerboard {
    fn names(&self) -> Vec<String> {
        coordinate_names(2)
    }

    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>> {
        let mut points = Stream::SAMPLE_UNIFORMS.uniforms(seed, draws, 2)?;
        for mut point in points.rows_mut() {
            // One of four columns, and one of its two dark squares.
            let across = 4.0 * point[0];
            let up = 2.0 * point[1];
            point[0] = 2.0 * across - 4.0;
            point[1] = 2.0 * (up + up.floor() + across.floor() % 2.0) - 4.0;
        }
        Ok(points)
    }
}

/// Two interleaved half circles of radius 1, blurred by noise of sd 0.1.
#[derive(Clone, Copy, Debug)]
pub struct Moons;

impl Sampler for Moons {
    fn names(&self) -> Vec<String> {
        coordinate_names(2)
    }

    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>> {
        let mut points = 0.1 * Stream::SAMPLE_NORMALS.normals(seed, draws.clone(), 2)?;
        for (mut point, u) in points.rows_mut().into_iter().zip(Stream::SAMPLE_UNIFORMS.uniforms(seed, draws, 1)?) {
            let (sin, cos) = libm::sincos(2.0 * PI * u);
            let lower = f64::from(u > 0.5);
            point[0] += cos + lower;
            point[1] += sin + 0.5 * lower;
        }
        Ok(points)
    }
}
