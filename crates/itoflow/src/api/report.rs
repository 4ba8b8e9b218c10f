//! What a run returns.

use itoflow_graph::unknown_name_help;
use ndarray::{Array3, ArrayView2, Axis};

use crate::base::memory::collected;
use crate::base::saves::Timeline;
use crate::execute::Tally;
use crate::plan::Plan;
use crate::problem::parameters::Variation;
use crate::{
    Backend, Error, Failure, Glimpse, Group, Instability, Method, Outcome, Precision, Result, StepChoice, Summary,
};

/// The statistics of a run, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Euler's, if a scheme of the caller's own took its place.
    pub method: Method,
    /// The name of that scheme, such as a diffusion sampler.
    pub sampler: Option<String>,
    /// Of the states.
    pub precision: Precision,
    /// Of the host.
    pub backend: Backend,
    /// Whether a device took the steps.
    pub is_on_gpu: bool,
    /// In each group.
    pub paths: u64,
    /// For each path. If they are adaptive, this is the mean and counts rejected ones too.
    pub steps: f64,
    /// Field evaluations, likewise.
    pub nfe: f64,
    /// If the steps were adaptive.
    pub tolerance: Option<f64>,
    /// If a pilot chose the steps.
    pub choice: Option<StepChoice>,
    /// If fixed steps were found to be past the method's stability limit.
    pub instability: Option<Instability>,
    /// The paths of all groups that met a `stop`.
    pub stopped: u64,
    /// Of the random numbers.
    pub seed: u64,
    /// The whole run, compilation included.
    pub seconds: f64,
    /// The paths of all groups that had a value that is not finite, or could not go on.
    pub failed: u64,
    /// What happened to the first of those.
    pub first_failure: Option<Failure>,
    /// The times at which statistics were taken.
    pub times: Vec<f64>,
    pub(crate) timeline: Timeline,
    /// The states, then the observables.
    pub names: Vec<String>,
    /// How many of the names are states.
    pub states: usize,
    /// The value of each parameter that all paths share and that no other defines.
    pub parameters: Vec<(String, f64)>,
    /// The names of the swept parameters.
    pub swept: Vec<String>,
    /// One for each combination of swept values, and so just one if nothing is swept.
    pub groups: Vec<Group>,
    pub(crate) glimpses: Vec<Glimpse>,
}

impl Report {
    /// All that follows from the plan and the tally, with no statistics yet.
    pub(super) fn new(plan: &Plan, tally: Tally) -> Self {
        let problem = &plan.problem;
        let effort = plan.effort(tally.attempts, tally.endings.stopped);
        let method = plan.solver.method();
        Self {
            method: method.unwrap_or(Method::Euler),
            sampler: method.is_none().then(|| plan.scheme().name().into()),
            precision: plan.precision,
            backend: plan.backend,
            is_on_gpu: plan.machine.device.is_some(),
            paths: plan.paths(),
            steps: effort.steps,
            nfe: effort.evaluations,
            tolerance: plan.adaptive().map(|adaptive| adaptive.tolerance),
            choice: None,
            instability: None,
            stopped: tally.endings.stopped,
            seed: plan.seed,
            seconds: 0.0,
            failed: tally.endings.failed,
            first_failure: None,
            times: collected(plan.summarised().map(|save| plan.timeline.save_time(save))),
            timeline: plan.timeline.clone(),
            names: problem.names(),
            states: problem.states(),
            parameters: problem.parameters.fixed(&problem.model),
            swept: problem.parameters.of_kind(Variation::Swept).map(|varied| varied.name.clone()).collect(),
            groups: Vec::new(),
            glimpses: Vec::new(),
        }
    }

    /// Of the method, or of the scheme that took its place.
    pub fn method_name(&self) -> &str {
        self.sampler.as_deref().unwrap_or(self.method.name())
    }

    /// These are more than [`Self::times`] if statistics were asked for at only some.
    pub fn saved_times(&self) -> impl ExactSizeIterator<Item = f64> {
        self.timeline.save_times()
    }

    /// What [`crate::Simulation::glimpse`] kept under this label.
    pub fn glimpse(&self, label: &str) -> Option<&Glimpse> {
        self.glimpses.iter().find(|glimpse| glimpse.label == label)
    }

    /// The position of a state or observable in [`Self::names`].
    pub fn quantity(&self, name: &str) -> Result<usize> {
        self.names.iter().position(|known| known == name).ok_or_else(|| {
            let known: Vec<_> = self.names.iter().map(String::as_str).collect();
            Error::input(format!("nothing named `{name}` was reported"), unknown_name_help(name, "names", &known))
        })
    }

    /// The summaries of a state or observable, one for each of [`Self::times`].
    pub fn series(&self, name: &str) -> Result<Vec<Summary>> {
        match &self.groups[..] {
            [group] => Ok(group.series(self.quantity(name)?).collect()),
            _ => Err(Error::input("a sweep has statistics for each swept value", "read them from `groups`")),
        }
    }

    /// The summary of a state or observable at the last saved time.
    pub fn last(&self, name: &str) -> Result<Summary> {
        Ok(self.series(name)?[self.times.len() - 1])
    }
}

/// A report, and every path's values at the saved times.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<T> {
    /// The saved ones.
    pub times: Vec<f64>,
    /// Of shape (times, paths, states). With a sweep, the paths of each group follow those of the one before. A path
    /// that has failed is NaN.
    pub states: Array3<T>,
    /// Of shape (times, paths, observables).
    pub observables: Array3<T>,
    /// One for each path.
    pub outcomes: Vec<Outcome>,
    /// The statistics.
    pub report: Report,
}

impl<T> Solution<T> {
    /// The states at the last saved time, one row for each path.
    pub fn last(&self) -> ArrayView2<'_, T> {
        self.states.index_axis(Axis(0), self.times.len() - 1)
    }
}
