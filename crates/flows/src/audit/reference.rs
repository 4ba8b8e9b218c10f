//! Runs samplers on a field, and refines its own fine solution until that stops moving.

use itoflow::support::readable;
use itoflow::{Method, Precision, Progress, Result};
use ndarray::{Array2, ArrayView2, Axis, s};
use serde::Serialize;

use super::distance::distance;
use crate::diffusion::{Sampler, Scheme, Spacing};
use crate::flow::Flow;

const FIRST_STEPS: u64 = 8;
/// The first samples find the step count cheaply, and then all of them confirm it.
const PILOT: usize = 500;
/// The last doubling may move the reference by this much of the smallest error that it has to measure.
const SMALL: f64 = 0.05;

/// The run that solver errors are measured from.
#[derive(Clone, Debug, Serialize)]
pub struct Reference {
    /// `"teacher"` or `"model"`.
    pub field: &'static str,
    /// RK4 on the straight bridge, and UniPC on any other path.
    pub method: Scheme,
    /// Of the finest run.
    pub steps: u64,
    /// The root mean square distance from the solution with half as many steps.
    pub moved: f64,
    /// If not, solver errors near `moved` or below it cannot be trusted.
    pub settled: bool,
}

impl Reference {
    /// The warning that an unsettled reference needs.
    pub(super) fn doubt(&self) -> Option<String> {
        let Self { field, steps, .. } = self;
        if self.settled {
            None
        } else if self.moved.is_nan() {
            Some(format!("the {field}'s flow is not finite, so it has no reference; check the field for NaN"))
        } else {
            let moved = readable(self.moved, 2);
            Some(format!(
                "the {field}'s reference would not settle: at {steps} steps it still moved by {moved}, so errors near that are unreliable"
            ))
        }
    }
}

/// One field, with every seed's starting points one after another.
pub(super) struct Runner<'a> {
    pub name: &'static str,
    pub flow: &'a Flow,
    pub starts: ArrayView2<'a, f64>,
    pub progress: &'a Progress,
}

/// Samples, and how long they took.
pub(super) struct Timed {
    pub samples: Array2<f64>,
    pub seconds: f64,
}

/// The finest run that was made.
pub(super) struct Refined {
    pub reference: Reference,
    pub samples: Array2<f64>,
}

impl Runner<'_> {
    pub fn solve(&self, starts: ArrayView2<f64>, sampler: &Sampler) -> Result<Timed> {
        let sampling = self.flow.sampling(sampler.clone())?;
        let solution = sampling.simulate().start(starts).progress(self.progress).without_errors().solve()?;
        Ok(Timed { samples: solution.states.index_axis_move(Axis(0), 0), seconds: solution.report.seconds })
    }

    /// A method's first run compiles, which is no part of the time that is reported.
    pub fn warm_up(&self, method: Scheme) -> Result<()> {
        let one_step = Sampler::with_steps(self.flow.path(), method, Spacing::Uniform, 1);
        self.solve(self.starts.slice(s![..64, ..]), &one_step).map(drop)
    }

    /// The reference and its samples. `coarse` are the runs whose errors it has to measure, and `width` is the size of
    /// the target.
    pub fn reference(&self, coarse: &[Timed], width: f64) -> Result<Refined> {
        let first_starts = self.starts.slice(s![..self.starts.nrows().min(PILOT), ..]);
        let pilot = self.refine(first_starts, FIRST_STEPS, coarse, width)?.reference;
        self.refine(self.starts, pilot.steps, coarse, width)
    }

    /// Doubles the steps until the samples from these starts have settled, or never will.
    fn refine(&self, starts: ArrayView2<f64>, mut steps: u64, coarse: &[Timed], width: f64) -> Result<Refined> {
        let is_single = self.flow.precision == Precision::F32;
        let rounding = if is_single { 2e-6 } else { 1e-11 };
        let most_steps = if is_single { 1 << 10 } else { 1 << 14 };
        let path = self.flow.path();
        let method = if path.is_flow() { Method::Rk4.into() } else { Scheme::UniPc };
        let grid = if path.is_flow() { Spacing::Uniform } else { Spacing::Karras };
        let solve = |steps| self.solve(starts, &Sampler::with_steps(path, method, grid.clone(), steps));

        let mut before = solve(steps / 2)?.samples;
        loop {
            let fine = solve(steps)?.samples;
            let errors = coarse.iter().map(|run| distance(run.samples.slice(s![..fine.nrows(), ..]), fine.view()));
            let smallest = errors.fold(0.02 * width, f64::min);
            let moved = distance(before.view(), fine.view());
            let settled = moved <= (SMALL * smallest).max(rounding * width);
            let is_hopeless = steps >= most_steps || (moved.is_nan() && steps >= 32 * FIRST_STEPS);
            if settled || is_hopeless {
                let reference = Reference { field: self.name, method, steps, moved, settled };
                return Ok(Refined { reference, samples: fine });
            }
            before = fine;
            steps *= 2;
        }
    }
}
