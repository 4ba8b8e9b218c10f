//! Carries a simulation out on the arrays of another library.

use ndarray::Array2;

use super::report::Report;
use crate::base::outcome::Endings;
use crate::ensemble::follow::{Keeper, follow};
use crate::execute::arrays::OnArrays;
use crate::execute::diagnosis::Failure;
use crate::execute::{Executor, Tally};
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
        plan.progress().begin(plan.paths().saturating_mul(plan.timeline.steps()));
        let first_path = self.sample.first_path;
        let mut paths = OnArrays::start(plan, arrays, &noise, start, first_path)?;
        let mut saved = Saved(Vec::new());
        let tally = follow(&plan.timeline, &mut paths, &mut saved)?;
        let mut outcomes = paths.outcomes()?;
        outcomes.resize(plan.paths() as usize, Outcome::Finished);

        let report = Report {
            seconds: draft.began.elapsed().as_secs_f64(),
            ..report_of(plan, first_path, &outcomes, tally.attempts)
        };
        Ok(ArraySolution { states: saved.0, outcomes, report })
    }

    /// The report of a run that [`Self::solve_arrays`] carried out in parts, from the outcome of each path and the
    /// steps of them all. Its seconds are left to the caller.
    pub fn merge_arrays(&self, outcomes: &[Outcome], steps: u64) -> Result<Report> {
        let plan = self.draft()?.plan;
        require!(
            outcomes.len() as u64 == plan.paths(),
            "the outcomes are not those of this run",
            "give one for each path, in order"
        );
        Ok(report_of(&plan, self.sample.first_path, outcomes, steps))
    }
}

fn report_of(plan: &Plan, first_path: u64, outcomes: &[Outcome], attempts: u64) -> Report {
    let first_failed = (first_path..).zip(outcomes).find(|(_, outcome)| outcome.is_failure());
    Report {
        first_failure: first_failed.map(|(path, &outcome)| Failure::unexplained(plan, path, outcome)),
        ..Report::new(plan, Tally { endings: Endings::of(outcomes), attempts, first_failure: None })
    }
}
