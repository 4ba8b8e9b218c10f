//! Fields that cannot be compiled: any Rust code on batches of paths.

use ndarray::{ArrayView2, ArrayViewMut2};

use crate::{Calculus, Real, Simulation};

/// An error ends the run and reaches the caller as [`crate::Error::Field`].
pub type FieldResult<V = ()> = Result<V, Box<dyn std::error::Error + Send + Sync>>;

/// The equation `dx = drift(t, x) dt + diffusion(t, x) dW`.
///
/// Each array has one row for each path of a batch, in standard layout, and `out` starts as zeros. Batches run on
/// several threads at once. A field goes through the same method code as a [`crate::Model`] and gets the same noise.
///
/// ```
/// use itoflow::ndarray::{ArrayView2, ArrayViewMut2, array};
/// use itoflow::{Field, FieldResult};
///
/// struct Decay;
///
/// impl Field for Decay {
///     fn dimension(&self) -> usize {
///         1
///     }
///
///     fn drift(&self, _t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
///         out.scaled_add(-1.0, &x);
///         Ok(())
///     }
/// }
///
/// let solution = Decay.simulate().start(&array![[1.0], [2.0]]).to(1.0).steps(100).solve()?;
/// assert!((solution.last()[[1, 0]] - 2.0 / 1f64.exp()).abs() < 1e-9);
/// # Ok::<(), itoflow::Error>(())
/// ```
pub trait Field<T: Real = f64>: Sync {
    /// The number of states, which are reported as `x1`, `x2` and so on.
    fn dimension(&self) -> usize;

    /// The number of independent Brownian motions.
    fn noises(&self) -> usize {
        0
    }

    /// Writes the drift of each row of `x` into that row of `out`.
    fn drift(&self, t: f64, x: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult;

    /// The drift with a time for each row, which adaptive steps need. Override it if rows are cheaper together.
    fn drift_at_times(&self, times: &[f64], x: ArrayView2<T>, mut out: ArrayViewMut2<T>) -> FieldResult {
        let mut first = 0;
        for run in times.chunk_by(|a, b| a == b) {
            let rows = ndarray::s![first..first + run.len(), ..];
            self.drift(run[0], x.slice(rows), out.slice_mut(rows))?;
            first += run.len();
        }
        Ok(())
    }

    /// With no derivatives there is no converting, so an Itô field needs Euler's method and a Stratonovich one Heun's.
    fn calculus(&self) -> Calculus {
        Calculus::Ito
    }

    /// Say so if the diffusion does not depend on the states. Every SDE method then applies.
    fn has_additive_noise(&self) -> bool {
        false
    }

    /// Writes the diffusion matrix times `z`, which has one column for each noise. Needed only if there is noise.
    #[allow(unused_variables)]
    fn diffusion(&self, t: f64, x: ArrayView2<T>, z: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        Err("the field has noise but no diffusion\nhelp: implement `Field::diffusion`".into())
    }

    /// The same field in f64, if an f32 run should take its steps in that and round only what it saves.
    fn in_f64(&self) -> Option<&dyn Field<f64>> {
        None
    }

    /// Starts to describe a run.
    fn simulate(&self) -> Simulation<'_, T>
    where
        Self: Sized,
    {
        Simulation::of_field(self)
    }
}

/// All that a plan needs to know of a field.
#[derive(Clone, Copy)]
pub(crate) struct FieldFacts {
    pub dimension: usize,
    pub noises: usize,
    pub calculus: Calculus,
    pub has_additive_noise: bool,
}

impl FieldFacts {
    pub fn of<T: Real>(field: &dyn Field<T>) -> Self {
        Self {
            dimension: field.dimension(),
            noises: field.noises(),
            calculus: field.calculus(),
            has_additive_noise: field.has_additive_noise(),
        }
    }
}
