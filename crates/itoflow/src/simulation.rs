//! The description of a run, and the ways to carry it out.

use std::path::Path;
use std::time::Instant;

use ndarray::{ArrayBase, AsArray, Ix2, ViewRepr};

use crate::device::Device;
use crate::ensemble::{self, Store};
use crate::files::{ResultFile, contents_of};
use crate::memory::{KEEP_LESS, collected, require_memory, zeros};
use crate::plan::Plan;
use crate::{
    Backend, Field, GlimpseRequest, Grid, Method, Model, Outcome, Progress, Real, Report, Result, Save, Solution,
    Stepper,
};

/// A run of a [`Model`] or a [`Field`]. It needs an end time or a grid; the rest has defaults.
/// With no step option an ODE is solved adaptively, and a pilot run chooses an SDE's steps.
/// Mistakes are reported when it is carried out.
#[derive(Clone)]
#[must_use]
pub struct Simulation<'a, T: Real = f64> {
    pub(crate) model: Option<Model>,
    pub(crate) field: Option<&'a dyn Field<T>>,
    pub(crate) from: Option<f64>,
    pub(crate) to: Option<f64>,
    pub(crate) stepping: Option<Stepping>,
    pub(crate) default_tolerance: f64,
    /// Each step's noise is made of this many equal parts, so that it follows the path of a finer grid.
    pub(crate) refinement: u64,
    /// Runs this many paths in place of all, with their starts and parameters evenly spread over them.
    pub(crate) thinned: Option<u64>,
    pub(crate) part: Option<std::ops::Range<u64>>,
    pub(crate) first_path: u64,
    pub(crate) method: Option<Method>,
    pub(crate) paths: Option<u64>,
    pub(crate) seed: u64,
    pub(crate) settings: Vec<(String, Setting)>,
    pub(crate) start: Option<GivenStart<'a, T>>,
    pub(crate) save: Save,
    pub(crate) summarised_times: usize,
    pub(crate) glimpses: Vec<(&'static str, GlimpseRequest)>,
    pub(crate) threads: Option<usize>,
    pub(crate) block_size: Option<usize>,
    pub(crate) device: Option<&'a dyn Device>,
    pub(crate) backend: Option<Backend>,
    pub(crate) progress: Option<&'a Progress>,
}

/// The size of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The states, then the observables.
    pub names: Vec<String>,
    pub states: usize,
    /// In each group.
    pub paths: u64,
    pub groups: u64,
    pub needs_pilot: bool,
    /// Whether running again for statistics at every saved time would cost little more than those statistics.
    pub is_cheap_to_repeat: bool,
}

#[derive(Clone)]
pub(crate) enum Stepping {
    Steps(u64),
    MaxStep(f64),
    Grid(Grid),
    Tolerance(f64),
}

#[derive(Clone)]
pub(crate) enum Setting {
    Fixed(f64),
    PerPath(Vec<f64>),
    Cycled(Vec<f64>),
    Swept(Vec<f64>),
}

/// `ArrayView2` with its element type spelled out, which lets a simulation's lifetime shrink.
pub(crate) type Matrix<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;

#[derive(Clone)]
pub(crate) struct GivenStart<'a, T> {
    pub values: Matrix<'a, T>,
    /// The state of each column, or `None` for all states in order.
    pub names: Option<Vec<String>>,
}

impl<'a, T: Real> Simulation<'a, T> {
    fn new(model: Option<Model>, field: Option<&'a dyn Field<T>>) -> Self {
        Self {
            model,
            field,
            from: None,
            to: None,
            stepping: None,
            default_tolerance: 0.0,
            refinement: 1,
            thinned: None,
            part: None,
            first_path: 0,
            method: None,
            paths: None,
            seed: 0,
            settings: Vec::new(),
            start: None,
            save: Save::Final,
            summarised_times: usize::MAX,
            glimpses: Vec::new(),
            threads: None,
            block_size: None,
            device: None,
            backend: None,
            progress: None,
        }
    }

    pub(crate) fn of_model(model: Model) -> Self {
        Self::new(Some(model), None)
    }

    /// The same as [`Field::simulate`], for a trait object too.
    pub fn of_field(field: &'a dyn Field<T>) -> Self {
        Self::new(None, Some(field))
    }

    /// Checks the run and tells its size, without carrying it out.
    pub fn outline(&self) -> Result<Outline> {
        let plan = Plan::draft(self)?;
        Ok(Outline {
            names: plan.names(),
            states: plan.states(),
            paths: plan.paths,
            groups: plan.groups,
            needs_pilot: plan.needs_pilot,
            is_cheap_to_repeat: plan.is_cheap_to_repeat(),
        })
    }

    /// Moves the paths by `field`, and keeps the model for its names, starts and observables.
    pub fn driven_by(self, field: &'a dyn Field<T>) -> Self {
        Self { field: Some(field), ..self }
    }

    /// The starting time, by default 0.
    pub fn from(self, time: f64) -> Self {
        Self { from: Some(time), ..self }
    }

    /// The end time. If it is below the starting time, the run goes backward.
    pub fn to(self, time: f64) -> Self {
        Self { to: Some(time), ..self }
    }

    pub fn steps(self, steps: u64) -> Self {
        Self { stepping: Some(Stepping::Steps(steps)), ..self }
    }

    /// Takes the fewest equal steps that are no longer than `dt`.
    pub fn dt(self, dt: f64) -> Self {
        Self { stepping: Some(Stepping::MaxStep(dt)), ..self }
    }

    pub fn grid(self, grid: Grid) -> Self {
        Self { stepping: Some(Stepping::Grid(grid)), ..self }
    }

    /// Adaptive steps for an ODE, each with at most this error relative to each state's own size.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { stepping: Some(Stepping::Tolerance(tolerance)), ..self }
    }

    /// Loosens the tolerance that holds if there is no step option, for a field whose own arithmetic is rough.
    pub fn default_tolerance(self, default_tolerance: f64) -> Self {
        Self { default_tolerance, ..self }
    }

    /// With fixed steps, by default Euler–Maruyama for an SDE and RK4 for an ODE.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// By default one for each starting row; else 10,000 if anything is random and 1 if not.
    pub fn paths(self, paths: u64) -> Self {
        Self { paths: Some(paths), ..self }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Overrides a parameter. Those defined from it follow.
    pub fn set(self, parameter: &str, value: f64) -> Self {
        self.with(parameter, Setting::Fixed(value))
    }

    /// Gives each path its own value of a parameter.
    pub fn set_per_path(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, Setting::PerPath(values.into_iter().collect()))
    }

    /// Deals these values of a parameter out to the paths in turn, over and over.
    pub fn spread(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, Setting::Cycled(values.into_iter().collect()))
    }

    /// Runs all the paths, with the same noise, for each value. Several sweeps give every combination, the last
    /// varying fastest. Each combination is a [`crate::Group`] of the report.
    pub fn sweep(self, parameter: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(parameter, Setting::Swept(values.into_iter().collect()))
    }

    fn with(mut self, parameter: &str, setting: Setting) -> Self {
        self.settings.push((parameter.into(), setting));
        self
    }

    /// Starting values in place of the model's: one column for each state, and one row for each path or one for all.
    pub fn start(self, values: impl AsArray<'a, T, Ix2>) -> Self {
        Self { start: Some(GivenStart { values: values.into(), names: None }), ..self }
    }

    /// The same for only the named states. The others start as the model says.
    pub fn start_states(self, names: &[impl AsRef<str>], values: impl AsArray<'a, T, Ix2>) -> Self {
        let names = Some(names.iter().map(|name| name.as_ref().into()).collect());
        Self { start: Some(GivenStart { values: values.into(), names }), ..self }
    }

    /// By default only the final time is kept.
    pub fn save(self, save: Save) -> Self {
        Self { save, ..self }
    }

    /// Takes statistics at no more than so many of the saved times, evenly spread and ending with the last.
    pub fn summarise_at_most(self, times: usize) -> Self {
        Self { summarised_times: times.max(1), ..self }
    }

    /// Keeps the first paths on the side, for [`Report::glimpse`] with the same label.
    pub fn glimpse(mut self, label: &'static str, request: GlimpseRequest) -> Self {
        self.glimpses.push((label, request));
        self
    }

    /// By default all cores. Like the block size and the back end, this never changes a result.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// How many paths a thread takes at a time, and so the size of a field's batch. It is rounded up to a power of
    /// two from 256 to 65,536.
    pub fn block_size(self, paths: usize) -> Self {
        Self { block_size: Some(paths), ..self }
    }

    /// By default the one that [`crate::BACKEND_VARIABLE`] names, or else the fastest.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Runs on a GPU, such as [`crate::device::Cuda::first`], with the same bits.
    pub fn on(self, device: &'a dyn Device) -> Self {
        Self { device: Some(device), ..self }
    }

    pub fn progress(self, progress: &'a Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Computes statistics alone, in memory that does not grow with the number of paths.
    pub fn run(&self) -> Result<Report> {
        let began = Instant::now();
        ensemble::run(&Plan::new(self)?, Store::Nowhere, began)
    }

    /// Also keeps every path's values at the saved times.
    pub fn solve(&self) -> Result<Solution<T>> {
        let began = Instant::now();
        let draft = Plan::draft(self)?;
        let values = draft.saves.len() as f64 * draft.quantities() as f64 * size_of::<T>() as f64;
        require_memory((values + 1.0) * draft.rows() as f64 + 8.0 * draft.saves.len() as f64, "the result", KEEP_LESS)?;
        let plan = draft.piloted(self)?;
        let [states, observables] = plan.shapes().map(zeros);
        let (mut states, mut observables) = (states?, observables?);
        let mut outcomes = vec![Outcome::Finished; plan.rows() as usize];
        let store = Store::Memory([states.view_mut(), observables.view_mut()], &mut outcomes);
        let report = ensemble::run(&plan, store, began)?;
        Ok(Solution { times: collected(plan.save_times()), states, observables, outcomes, report })
    }

    /// Also streams those values to a `.npy`, `.npz` or `.csv` file, which appears whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<Report> {
        let began = Instant::now();
        let draft = Plan::draft(self)?;
        let file = ResultFile::create::<T>(path.as_ref(), &contents_of(&draft))?;
        let plan = draft.piloted(self)?.with_long_writes(self);
        let report = ensemble::run(&plan, Store::Files(file.spools()), began)?;
        plan.in_pool(|| file.finish::<T>(&contents_of(&plan), plan.progress()))?;
        Ok(Report { seconds: began.elapsed().as_secs_f64(), ..report })
    }

    /// Leaves the stepping to the caller.
    pub fn stepper(&self) -> Result<Stepper<'a, T>> {
        Stepper::new(Plan::new(self)?)
    }
}
