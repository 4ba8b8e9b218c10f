//! Carries a simulation out on the arrays of another library.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView3};

use super::report::Report;
use crate::accuracy::error::{Natures, Repeater};
use crate::base::outcome::Endings;
use crate::ensemble::follow::{Keeper, follow};
use crate::ensemble::group::{Cells, Group};
use crate::execute::arrays::{NoiseConverter, OnArrays};
use crate::execute::diagnosis::Failure;
use crate::execute::{Executor, Tally};
use crate::method::arrays::Arrays;
use crate::plan::Plan;
use crate::{Error, Outcome, Real, Result, Simulation, require};

/// How many adaptive steps are taken to have added their rounding, where the count is no longer known.
const UNCOUNTED_STEPS: f64 = 100.0;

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
    /// It chooses the noise.
    first_path: u64,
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
        solve(&self.plan, self.first_path, arrays, start, &noise)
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
    pub fn array_errors(&self, found: ArrayValues, rerun: impl FnMut(&Rerun) -> Result<Array3<f64>>) -> Result<Report> {
        let own = self.draft()?.plan;
        let (times, paths, quantities) = found.values.dim();
        let has_all_paths = paths as u64 == own.paths() || (paths > 0 && !found.is_divisible);
        let has_all_names = quantities == found.names.len() && (1..=quantities).contains(&found.states);
        require!(
            has_all_paths && has_all_names && times == own.timeline.saves() && !own.needs_pilot(),
            "values of shape ({times}, {paths}, {quantities}) are not those of this simulation",
            "give one for each saved time, path and name"
        );
        let plan = Plan { summarised_times: usize::MAX, ..own.as_probe(paths as u64) };
        let mut cells = Cells::with_room(paths as u64, times * quantities);
        for at_one_time in found.values.outer_iter() {
            at_one_time.columns().into_iter().for_each(|values| cells.push(&mut values.to_vec()));
        }
        let mut report = Report {
            names: found.names.to_vec(),
            states: found.states,
            groups: vec![Group::unswept(Endings::default(), cells, quantities)],
            ..Report::new(&plan, Tally::default())
        };
        if plan.adaptive().is_some() {
            report.steps = UNCOUNTED_STEPS;
        }
        let natures = Natures::opaque(found.states, quantities, plan.problem.noises() > 0);
        let undivided = (!found.is_divisible).then(|| own.paths());
        report.add_errors_by(&plan, natures, 1, &mut Caller { rerun, quantities, undivided })?;
        Ok(report)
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

/// Repeats paths by asking whoever holds them.
struct Caller<F> {
    rerun: F,
    quantities: usize,
    /// If the paths cannot be divided, how many the simulation counts them as.
    undivided: Option<u64>,
}

impl<F: FnMut(&Rerun) -> Result<Array3<f64>>> Repeater for Caller<F> {
    fn values(&mut self, plan: &Plan, rows: Range<u64>) -> Result<Array3<f64>> {
        let count = rows.end - rows.start;
        let first_path = rows.start;
        let source = |row| if self.undivided.is_some() { row } else { plan.problem.rows.source(row) };
        let rows = rows.map(|row| source(row) as usize).collect();
        let values = (self.rerun)(&Rerun { plan: plan.as_probe(self.undivided.unwrap_or(count)), rows, first_path })?;
        let wanted = (plan.timeline.saves(), count as usize, self.quantities);
        if values.dim() != wanted {
            return Err(Error::Other(format!("a rerun gave values of shape {:?}, and not {wanted:?}", values.dim())));
        }
        Ok(values)
    }

    fn is_divisible(&self) -> bool {
        self.undivided.is_none()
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

    let report = report_of(plan, first_path, &outcomes, tally.attempts);
    Ok(ArraySolution { states: saved.0, outcomes, report })
}
