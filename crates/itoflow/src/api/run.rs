//! Carries a simulation out in one piece: for statistics, into arrays or into a file.

use std::path::Path;
use std::time::Instant;

use super::report::{Report, Solution};
use crate::accuracy::pilot::{self, StepChoice};
use crate::accuracy::stability::{CheckedRun, run_checked};
use crate::base::memory::{KEEP_LESS, collected};
use crate::ensemble::in_pool;
use crate::ensemble::store::{Paths, Store};
use crate::execute::diagnosis::explain;
use crate::execute::engine::Engine;
use crate::plan::Plan;
use crate::problem::simulation::Machine;
use crate::storage::{Contents, Parameter, ResultFile};
use crate::{Field, Progress, Real, Result, Simulation, require, require_memory};

/// The size of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The states, then the observables.
    pub names: Vec<String>,
    /// How many of the names are states.
    pub states: usize,
    /// In each group.
    pub paths: u64,
    /// One for each combination of swept values.
    pub groups: u64,
    /// Whether its steps have yet to be chosen.
    pub needs_pilot: bool,
    /// Whether running again for statistics at every saved time would cost little more than those statistics.
    pub is_cheap_to_repeat: bool,
}

impl<'a, T: Real> Simulation<'a, T> {
    /// Checks the run and fills in its defaults, so that it can be sized up before it is carried out.
    pub fn draft(&self) -> Result<Draft<'a, T>> {
        let groups_with_errors = self.output.groups_with_errors.unwrap_or(usize::MAX);
        Ok(Draft { began: Instant::now(), plan: Plan::draft(self)?, field: self.field, groups_with_errors })
    }

    /// Checks the run and tells its size, without carrying it out.
    pub fn outline(&self) -> Result<Outline> {
        Ok(self.draft()?.outline())
    }

    /// Computes statistics alone, in memory that does not grow with the number of paths.
    pub fn run(&self) -> Result<Report> {
        self.draft()?.run()
    }

    /// Also keeps every path's values at the saved times.
    pub fn solve(&self) -> Result<Solution<T>> {
        self.draft()?.solve()
    }

    /// Also streams those values to a `.npy`, `.npz` or `.csv` file, which appears whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<Report> {
        self.draft()?.write(path.as_ref())
    }

    /// Gives a report of this simulation the errors that [`Self::without_errors`] left out, with the same bits.
    pub fn estimate_errors(&self, report: &mut Report) -> Result<()> {
        let draft = self.draft()?.summarise_at_most(report.times.len());
        let plan = draft.settled_plan(report.choice.as_ref())?;
        require!(
            report.is_of(&plan),
            "the report is not of this simulation",
            "describe the run as it was when the report was made"
        );
        report.add_errors(&plan, self.field, usize::MAX)
    }
}

/// A [`Simulation`] that is known to make sense.
#[must_use]
pub struct Draft<'a, T: Real> {
    pub(super) began: Instant,
    pub(super) plan: Plan<'a>,
    pub(super) field: Option<&'a dyn Field<T>>,
    groups_with_errors: usize,
}

/// A run with its steps chosen and its programs compiled.
pub(super) struct Settled<'a, T: Real> {
    pub began: Instant,
    pub engine: Engine<'a, T>,
    pub choice: Option<StepChoice>,
    groups_with_errors: usize,
}

impl<'a, T: Real> Draft<'a, T> {
    /// Its size.
    pub fn outline(&self) -> Outline {
        let problem = &self.plan.problem;
        Outline {
            names: problem.names(),
            states: problem.states(),
            paths: problem.rows.paths,
            groups: problem.rows.groups,
            needs_pilot: self.plan.needs_pilot(),
            is_cheap_to_repeat: self.plan.is_cheap_to_repeat(),
        }
    }

    /// As [`Simulation::summarise_at_most`].
    pub fn summarise_at_most(self, times: usize) -> Self {
        Self { plan: Plan { summarised_times: times.max(1), ..self.plan }, ..self }
    }

    /// As [`Simulation::progress`].
    pub fn progress(self, progress: &'a Progress) -> Self {
        let machine = Machine { progress: Some(progress), ..self.plan.machine };
        Self { plan: Plan { machine, ..self.plan }, ..self }
    }

    /// As [`Simulation::run`].
    pub fn run(self) -> Result<Report> {
        self.plan.check_summaries()?;
        self.settle()?.run(Store::Nowhere)
    }

    /// As [`Simulation::solve`].
    pub fn solve(self) -> Result<Solution<T>> {
        self.plan.check_summaries()?;
        let saves = self.plan.timeline.saves() as f64;
        let bytes_per_path = saves * self.plan.problem.quantities() as f64 * size_of::<T>() as f64 + 1.0;
        require_memory(bytes_per_path * self.plan.rows() as f64 + 8.0 * saves, "the result", KEEP_LESS)?;

        let settled = self.settle()?;
        let plan = &settled.engine.plan;
        let mut paths = Paths::zeros(plan, plan.rows() as usize)?;
        let report = settled.run(paths.store())?;
        let Paths { states, observables, outcomes } = paths;
        Ok(Solution { times: collected(plan.timeline.save_times()), states, observables, outcomes, report })
    }

    /// As [`Simulation::write`].
    pub fn write(self, path: &Path) -> Result<Report> {
        self.plan.check_summaries()?;
        let file = ResultFile::create::<T>(path, &contents(&self.plan))?;
        let settled = Self { plan: self.plan.with_long_writes(), ..self }.settle()?;
        let [states, observables] = file.spools();
        let report = settled.run(Store::Files { states, observables })?;
        let plan = &settled.engine.plan;
        in_pool(plan, || file.finish::<T>(&contents(plan), plan.progress()))?;
        Ok(Report { seconds: settled.began.elapsed().as_secs_f64(), ..report })
    }

    /// Runs the pilot, if one is needed.
    pub(super) fn settle(self) -> Result<Settled<'a, T>> {
        let choice = pilot::choose(&self.plan, self.field)?;
        self.settle_on(choice)
    }

    /// With what an earlier pilot chose, if one was needed.
    pub(super) fn settle_on(self, choice: Option<StepChoice>) -> Result<Settled<'a, T>> {
        let Self { began, field, groups_with_errors, .. } = self;
        let engine = Engine::new(self.settled_plan(choice.as_ref())?, field)?;
        Ok(Settled { began, engine, choice, groups_with_errors })
    }

    fn settled_plan(self, choice: Option<&StepChoice>) -> Result<Plan<'a>> {
        match choice {
            Some(choice) => self.plan.refined(choice.factor),
            None => Ok(self.plan),
        }
    }
}

impl<T: Real> Settled<'_, T> {
    fn run(&self, store: Store<T>) -> Result<Report> {
        self.report(run_checked(&self.engine, store)?)
    }

    pub fn report(&self, run: CheckedRun) -> Result<Report> {
        let tally = run.found.tally;
        let first_failure = tally.first_failure.map(|row| explain(&self.engine, row)).transpose()?;
        let mut report = Report {
            backend: self.engine.backend(),
            choice: self.choice.clone(),
            instability: run.instability,
            groups: run.found.groups,
            glimpses: run.glimpses,
            first_failure,
            ..Report::new(&self.engine.plan, tally)
        };
        report.add_errors(&self.engine.plan, self.engine.field, self.groups_with_errors)?;
        Ok(Report { seconds: self.began.elapsed().as_secs_f64(), ..report })
    }
}

/// What a plan will save, in the terms of a result file.
fn contents<'a>(plan: &'a Plan) -> Contents<'a> {
    let problem = &plan.problem;
    let varied = problem.parameters.varied.iter();
    Contents {
        state_names: problem.model.state_names(),
        observable_names: problem.model.observable_names(),
        times: plan.timeline.saves(),
        time: Box::new(|save| plan.timeline.save_time(save)),
        paths: problem.rows.paths,
        groups: problem.rows.groups,
        parameters: varied
            .map(|varied| Parameter { name: &varied.name, value: Box::new(|row| varied.at(row)) })
            .collect(),
    }
}
