//! A network on a path, for samples that are rows of numbers.

use itoflow::arrays::FieldArrays;
use itoflow::{Error, Field, Progress, Result, Stream};
use ndarray::{ArcArray2, Array1, Array2, ArrayView2, ArrayViewMut2, Axis};

use super::path::{Conversion, Path, Prediction};
use super::sampler::Sampler;
use super::schedule::Level;

/// The field's drift is the network's own output, at the schedule's own time.
#[derive(Clone, Copy)]
pub struct Denoiser<'a> {
    /// It is called at one time for all rows.
    pub network: &'a dyn Field,
    /// What the network's time and output mean.
    pub path: &'a Path,
    /// Each call counts one unit for each row.
    pub progress: &'a Progress,
}

impl Field for Denoiser<'_> {
    fn dimension(&self) -> usize {
        self.network.dimension()
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, out: ArrayViewMut2<f64>) -> itoflow::FieldResult {
        self.progress.advance(x.nrows() as u64)?;
        self.network.drift(t, x, out)
    }
}

impl Denoiser<'_> {
    /// The data that the network predicts.
    pub(super) fn data(&self, level: Level, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        let Conversion { on_x, on_output } = self.path.conversion(Prediction::Data, level);
        let mut output = Array2::zeros(x.dim());
        self.drift(level.time, x, output.view_mut()).map_err(Error::Field)?;
        Ok(output * on_output + &x * on_x)
    }

    /// `seed` is for a stochastic sampler's own noise.
    pub fn sample(&self, sampler: &Sampler, noise: ArrayView2<f64>, seed: u64) -> Result<Array2<f64>> {
        let (rows, columns) = noise.dim();
        let normals =
            |step: usize| Ok(Stream::BROWNIAN.step_normals(seed, 0..rows as u64, step, columns)?.into_shared());
        sampler.run(self.path, &FieldArrays::new(self), noise.to_shared(), &normals).map(ArcArray2::into_owned)
    }
}

/// The root mean square difference of all the numbers.
pub(super) fn paired_error(a: ArrayView2<f64>, b: ArrayView2<f64>) -> f64 {
    mean_squares(a, b).mean().unwrap_or(f64::NAN).sqrt()
}

/// The standard error of [`paired_error`] over the rows, if they vary.
pub(super) fn paired_stderr(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Option<f64> {
    let error = paired_error(a, b);
    let rows = a.nrows() as f64;
    (rows > 1.0 && error > 0.0).then(|| mean_squares(a, b).std(1.0) / rows.sqrt() / (2.0 * error))
}

/// Of each row's differences.
fn mean_squares(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array1<f64> {
    (&a - &b).pow2().sum_axis(Axis(1)) / a.ncols() as f64
}
