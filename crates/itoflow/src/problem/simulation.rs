//! The description of a run, as the caller gives it. The ways to carry it out are in `api/`.

use std::ops::Range;

use ndarray::{AsArray, Ix2};

use super::parameters::{Setting, SettingValues, Variation};
use super::start::StartValues;
use crate::device::Device;
use crate::method::Scheme;
use crate::{Backend, Field, Grid, Method, Model, Progress, Real, Save};

/// A run of a [`Model`] or a [`Field`]. It needs an end time or a grid; the rest has defaults.
/// With no step option an ODE is solved adaptively, and a pilot run chooses an SDE's steps.
/// Mistakes are reported when it is carried out.
#[derive(Clone)]
#[must_use]
pub struct Simulation<'a, T: Real = f64> {
    pub(crate) model: Option<Model>,
    pub(crate) field: Option<&'a dyn Field<T>>,
    pub(crate) timing: Timing<'a>,
    pub(crate) sample: Sample<'a, T>,
    pub(crate) output: Output,
    pub(crate) machine: Machine<'a>,
}

/// The span, and how to cross it.
#[derive(Clone, Default)]
pub(crate) struct Timing<'a> {
    pub from: Option<f64>,
    pub to: Option<f64>,
    pub steps: Option<StepOption>,
    pub default_tolerance: f64,
    pub solver: Option<Solver<'a>>,
}

#[derive(Clone)]
pub(crate) enum StepOption {
    Count(u64),
    MaxSize(f64),
    Grid(Grid),
    Tolerance(f64),
}

#[derive(Clone, Copy)]
pub(crate) enum Solver<'a> {
    Listed(Method),
    Own(&'a dyn Scheme),
}

impl<'a> Solver<'a> {
    pub fn scheme(self) -> &'a dyn Scheme {
        match self {
            Self::Listed(method) => method.scheme(),
            Self::Own(scheme) => scheme,
        }
    }

    pub fn method(self) -> Option<Method> {
        match self {
            Self::Listed(method) => Some(method),
            Self::Own(_) => None,
        }
    }
}

/// The paths, and what sets them apart.
#[derive(Clone)]
pub(crate) struct Sample<'a, T> {
    pub paths: Option<u64>,
    pub seed: u64,
    pub settings: Vec<Setting>,
    pub start: Option<StartValues<'a, T>>,
    /// The rows that are run, if not all. The starts and per-path parameters are theirs alone.
    pub part: Option<Range<u64>>,
    pub first_path: u64,
}

/// What is kept of the paths.
#[derive(Clone, Default)]
pub(crate) struct Output {
    pub save: Save,
    pub summarised_times: Option<usize>,
    pub glimpses: Vec<LabelledRequest>,
    /// How many groups get errors, if not all.
    pub groups_with_errors: Option<usize>,
}

/// Which paths to keep on the side. The counts are upper bounds.
#[derive(Clone, Debug)]
pub struct GlimpseRequest {
    /// The first so many of each group.
    pub paths: u64,
    /// From the start to the end. One is the end alone.
    pub times: usize,
    /// Of the swept values, evenly spread.
    pub groups: usize,
    /// Positions in [`crate::Report::names`].
    pub quantities: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct LabelledRequest {
    pub label: &'static str,
    pub request: GlimpseRequest,
}

/// Where the work is done. Nothing here changes a result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Machine<'a> {
    pub threads: Option<usize>,
    pub block_size: Option<usize>,
    pub device: Option<&'a dyn Device>,
    pub backend: Option<Backend>,
    pub progress: Option<&'a Progress>,
}

impl Model {
    /// Starts to describe a run in f64.
    pub fn simulate<'a>(&self) -> Simulation<'a, f64> {
        self.simulate_as()
    }

    /// Starts to describe a run in `f32` or `f64`.
    pub fn simulate_as<'a, T: Real>(&self) -> Simulation<'a, T> {
        Simulation::new(Some(self.clone()), None)
    }
}

impl<'a, T: Real> Simulation<'a, T> {
    fn new(model: Option<Model>, field: Option<&'a dyn Field<T>>) -> Self {
        let sample = Sample { paths: None, seed: 0, settings: Vec::new(), start: None, part: None, first_path: 0 };
        Self { model, field, timing: Timing::default(), sample, output: Output::default(), machine: Machine::default() }
    }

    /// The same as [`Field::simulate`], for a trait object too.
    pub fn of_field(field: &'a dyn Field<T>) -> Self {
        Self::new(None, Some(field))
    }

    /// Moves the paths by `field`, and keeps the model for its names, starts and observables.
    pub fn driven_by(self, field: &'a dyn Field<T>) -> Self {
        Self { field: Some(field), ..self }
    }

    /// The starting time, by default 0.
    pub fn from(mut self, time: f64) -> Self {
        self.timing.from = Some(time);
        self
    }

    /// The end time. If it is below the starting time, the run goes backward.
    pub fn to(mut self, time: f64) -> Self {
        self.timing.to = Some(time);
        self
    }

    /// Takes so many equal steps.
    pub fn steps(mut self, steps: u64) -> Self {
        self.timing.steps = Some(StepOption::Count(steps));
        self
    }

    /// Takes the fewest equal steps that are no longer than `dt`.
    pub fn dt(mut self, dt: f64) -> Self {
        self.timing.steps = Some(StepOption::MaxSize(dt));
        self
    }

    /// Steps through these times, which also give the span.
    pub fn grid(mut self, grid: Grid) -> Self {
        self.timing.steps = Some(StepOption::Grid(grid));
        self
    }

    /// Adaptive steps for an ODE, each with at most this error relative to each state's own size.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.timing.steps = Some(StepOption::Tolerance(tolerance));
        self
    }

    /// Loosens the tolerance that holds if there is no step option, for a field whose own arithmetic is rough.
    pub fn default_tolerance(mut self, default_tolerance: f64) -> Self {
        self.timing.default_tolerance = default_tolerance;
        self
    }

    /// With fixed steps, by default Euler–Maruyama for an SDE and RK4 for an ODE.
    pub fn method(mut self, method: Method) -> Self {
        self.timing.solver = Some(Solver::Listed(method));
        self
    }

    /// Steps by a scheme of the caller's own in place of a method.
    pub fn scheme(mut self, scheme: &'a dyn Scheme) -> Self {
        self.timing.solver = Some(Solver::Own(scheme));
        self
    }

    /// Gives [`Self::solve_arrays`] the noise of the paths from this one on, for a batch that is part of a larger run.
    pub fn first_path(mut self, first_path: u64) -> Self {
        self.sample.first_path = first_path;
        self
    }

    /// By default one for each starting row; else 10,000 if anything is random and 1 if not.
    pub fn paths(mut self, paths: u64) -> Self {
        self.sample.paths = Some(paths);
        self
    }

    /// Chooses the random numbers. By default 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.sample.seed = seed;
        self
    }

    /// Overrides a parameter. Those defined from it follow.
    pub fn set(self, parameter: &str, value: f64) -> Self {
        self.with(parameter, SettingValues::One(value))
    }

    /// Gives each path its own value of a parameter.
    pub fn set_per_path(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, SettingValues::Many(Variation::PerPath, values.into_iter().collect()))
    }

    /// Deals these values of a parameter out to the paths in turn, over and over.
    pub fn spread(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, SettingValues::Many(Variation::Cycled, values.into_iter().collect()))
    }

    /// Runs all the paths, with the same noise, for each value. Several sweeps give every combination, the last
    /// varying fastest. Each combination is a [`crate::Group`] of the report.
    pub fn sweep(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, SettingValues::Many(Variation::Swept, values.into_iter().collect()))
    }

    fn with(mut self, parameter: &str, values: SettingValues) -> Self {
        self.sample.settings.push(Setting { name: parameter.into(), values });
        self
    }

    /// Starting values in place of the model's: one column for each state, and one row for each path or one for all.
    pub fn start(mut self, values: impl AsArray<'a, T, Ix2>) -> Self {
        self.sample.start = Some(StartValues { values: values.into(), names: None });
        self
    }

    /// The same for only the named states. The others start as the model says.
    pub fn start_states(mut self, names: &[impl AsRef<str>], values: impl AsArray<'a, T, Ix2>) -> Self {
        let names = Some(names.iter().map(|name| name.as_ref().into()).collect());
        self.sample.start = Some(StartValues { values: values.into(), names });
        self
    }

    /// By default only the final time is kept.
    pub fn save(mut self, save: Save) -> Self {
        self.output.save = save;
        self
    }

    /// Takes statistics at no more than so many of the saved times, evenly spread and ending with the last.
    pub fn summarise_at_most(mut self, times: usize) -> Self {
        self.output.summarised_times = Some(times.max(1));
        self
    }

    /// Leaves out [`crate::Summary::error`], and the second look at some paths that it takes.
    /// [`Self::estimate_errors`] can add it later.
    pub fn without_errors(self) -> Self {
        self.errors_for_at_most(0)
    }

    /// Estimates errors for no more than so many of a sweep's groups, evenly spread and ending with the last.
    pub fn errors_for_at_most(mut self, groups: usize) -> Self {
        self.output.groups_with_errors = Some(groups);
        self
    }

    /// Keeps the first paths on the side, for [`crate::Report::glimpse`] with the same label.
    pub fn glimpse(mut self, label: &'static str, request: GlimpseRequest) -> Self {
        self.output.glimpses.push(LabelledRequest { label, request });
        self
    }

    /// By default all cores. Like the block size and the back end, this never changes a result.
    pub fn threads(mut self, threads: usize) -> Self {
        self.machine.threads = Some(threads);
        self
    }

    /// How many paths a thread takes at a time, and so the size of a field's batch. It is rounded up to a power of
    /// two from 256 to 65,536.
    pub fn block_size(mut self, paths: usize) -> Self {
        self.machine.block_size = Some(paths);
        self
    }

    /// By default the one that [`itoflow_kernel::BACKEND_VARIABLE`] names, or else the fastest.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.machine.backend = Some(backend);
        self
    }

    /// Runs on a GPU, such as [`crate::device::Cuda::first`], with the same bits.
    pub fn on(mut self, device: &'a dyn Device) -> Self {
        self.machine.device = Some(device);
        self
    }

    /// Lets another thread watch or cancel the run.
    pub fn progress(mut self, progress: &'a Progress) -> Self {
        self.machine.progress = Some(progress);
        self
    }
}
