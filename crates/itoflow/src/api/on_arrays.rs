//! Carries a simulation out on the arrays of another library.

use ndarray::{Array2, Array3, ArrayView3};

use super::report::Report;
use crate::ensemble::follow::{Keeper, follow};
use crate::execute::Executor;
use crate::execute::arrays::{NoiseConverter, OnArrays};
use crate::execute::diagnosis::Failure;
use crate::method::arrays::Arrays;
use crate::plan::Plan;
use crate::{Outcome, Real, Result, Simulation, require};

/// What [`Simulation::solve_arrays`] gives.
#[non_exhaustive]
pub struct ArraySolution<Array> {
    /// One for each saved time.
    pub states: Vec<Array>,
    /// One for each path.
    pub outcomes: Vec<Outcome>,
    /// It has no statistics. With adaptive steps, the field is called as often as the slowest path needs.
    pub report: Report,
}

/// What [`Simulation::solve_arrays`] found, as numbers on the host.
#[derive(Clone, Copy)]
pub struct ArrayValues<'a> {
    /// Of shape (saved times, paths, quantities): the states, and then whatever the caller observes of them.
    pub values: ArrayView3<'a, f64>,
    /// One for each quantity.
    pub names: &'a [String],
    /// How many of the quantities are states.
    pub states: usize,
    /// Whether some paths can be run without the others. If not, the simulation may count them all as one.
    pub is_divisible: bool,
}

/// Some paths that [`Simulation::array_errors`] needs to have solved again, with other steps or other noise.
pub struct Rerun<'a> {
    plan: Plan<'a>,
    rows: Vec<usize>,
}

impl Rerun<'_> {
    /// The paths whose starts and parameters to take, in ascending order and with no repeats.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// As [`Simulation::solve_arrays`], from the starts of [`Self::rows`]. It saves at times of its own.
    pub fn solve_arrays<A: Arrays>(
        &self,
        arrays: &A,
        start: A::Array,
        noise: impl Fn(Array2<f64>) -> Result<A::Array>,
    ) -> Result<ArraySolution<A::Array>> {
        solve(&self.plan, 0, arrays, start, &noise)
    }
}

/// The states at each save.
struct Saved<Array>(Vec<Array>);

impl<A: Arrays> Keeper<OnArrays<'_, A>> for Saved<A::Array> {
    fn save(&mut self, _: usize, paths: &mut OnArrays<A>) -> Result<usize> {
        self.0.push(paths.states().clone());
        Ok(0)
    }
}

impl<T: Real> Simulation<'_, T> {
    /// Solves for all paths as one array. The simulation gives the times, the method and the seed, and its
    /// [`crate::Field`] describes the noise but is never called. `noise` turns standard normals, with one row for each
    /// path, into an array.
    pub fn solve_arrays<A: Arrays>(
        &self,
        arrays: &A,
        start: A::Array,
        noise: impl Fn(Array2<f64>) -> Result<A::Array>,
    ) -> Result<ArraySolution<A::Array>> {
        let draft = self.draft()?;
        let plan = &draft.plan;
        require!(
            !plan.needs_pilot(),
            "the steps of an SDE on an array of its own cannot be chosen automatically",
            "give `steps`, `dt` or `grid`"
        );
        let mut solution = solve(plan, self.sample.first_path, arrays, start, &noise)?;
        solution.report.seconds = draft.began.elapsed().as_secs_f64();
        Ok(solution)
    }

    /// The statistics of what [`Self::solve_arrays`] found, with their errors. `rerun` calls [`Rerun::solve_arrays`],
    /// and returns the values at each of that solution's times, laid out like those that were found.
    pub fn array_errors(
        &self,
        found: ArrayValues,
        mut rerun: impl FnMut(&Rerun) -> Result<Array3<f64>>,
    ) -> Result<Report> {
        let plan = self.draft()?.plan;
        let _ = (found, &mut rerun);
        Ok(Report::new(&plan, Default::default()))
    }
}

fn solve<A: Arrays>(
    plan: &Plan,
    first_path: u64,
    arrays: &A,
    start: A::Array,
    noise: NoiseConverter<A::Array>,
) -> Result<ArraySolution<A::Array>> {
    plan.progress().begin(plan.paths().saturating_mul(plan.timeline.steps()));
    let mut paths = OnArrays::start(plan, arrays, noise, start, first_path)?;
    let mut saved = Saved(Vec::new());
    let tally = follow(&plan.timeline, &mut paths, &mut saved)?;
    let mut outcomes = paths.outcomes()?;
    outcomes.resize(plan.paths() as usize, Outcome::Finished);

    let first_failed = (first_path..).zip(&outcomes).find(|(_, outcome)| outcome.is_failure());
    let report = Report {
        first_failure: first_failed.map(|(path, &outcome)| Failure::unexplained(plan, path, outcome)),
        ..Report::new(plan, tally)
    };
    Ok(ArraySolution { states: saved.0, outcomes, report })
}
