//! A field's own fine solution, refined until it stops moving.

use itoflow::{Method, Precision, Result};
use ndarray::{Array2, ArrayView2, s};
use serde::Serialize;

use super::{Runner, distance};
use crate::diffusion::{Sampler, Scheme, Spacing};

const FIRST_STEPS: u64 = 8;
/// The first samples find the step count cheaply, and then all of them confirm it.
const PILOT: usize = 500;
/// The last doubling may move the reference by this much of the smallest error that it has to measure.
const SMALL: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub struct Reference {
    pub field: &'static str,
    pub method: Scheme,
    pub steps: u64,
    /// The root mean square distance from the solution with half as many steps.
    pub moved: f64,
    /// If not, solver errors near `moved` or below it cannot be trusted.
    pub settled: bool,
}

impl Runner<'_> {
    /// `coarse` are the solutions whose errors it has to measure, and `width` is the size of the target.
    pub(super) fn reference(&self, coarse: &[&Array2<f64>], width: f64) -> Result<(Reference, Array2<f64>)> {
        let (rounding, most_steps) = match self.flow.precision {
            Precision::F64 => (1e-11, 1 << 14),
            Precision::F32 => (2e-6, 1 << 10),
        };
        let path = self.flow.path();
        let (method, grid) =
            if path.is_flow() { (Method::Rk4.into(), Spacing::Uniform) } else { (Scheme::UniPc, Spacing::Karras) };
        let with = |steps| Sampler::with_steps(path, method, grid.clone(), steps);
        let refine = |starts: ArrayView2<f64>, mut steps: u64| {
            let mut before = self.solve(starts, &with(steps / 2))?.0;
            loop {
                let fine = self.solve(starts, &with(steps))?.0;
                let errors = coarse.iter().map(|samples| distance(samples.slice(s![..fine.nrows(), ..]), fine.view()));
                let allowed = (SMALL * errors.fold(0.02 * width, f64::min)).max(rounding * width);
                let moved = distance(before.view(), fine.view());
                if moved <= allowed || steps >= most_steps || (moved.is_nan() && steps >= 32 * FIRST_STEPS) {
                    return Ok((Reference { field: self.name, method, steps, moved, settled: moved <= allowed }, fine));
                }
                (before, steps) = (fine, 2 * steps);
            }
        };
        let pilot: Result<_> = refine(self.starts.slice(s![..self.starts.nrows().min(PILOT), ..]), FIRST_STEPS);
        refine(self.starts, pilot?.0.steps)
    }
}
