//! Checks a [`Simulation`] and fills in its defaults.

mod rows;
mod sizing;
mod stepping;

use itoflow_graph::{Graph, Input, Node, Op};
use itoflow_kernel::MAX_DRAWS;

pub use self::rows::MAX_PATHS;
use self::rows::starting_columns;
pub(crate) use self::rows::{Binding, Varied};
pub use self::sizing::MAX_SUMMARIES;
use self::stepping::Adaptive;
pub use self::stepping::SAVED_INTERVALS;
use crate::accuracy::{StepChoice, pilot};
use crate::device::Device;
use crate::engine::Draws;
use crate::grid::Saves;
use crate::simulation::Matrix;
use crate::{Backend, Field, GlimpseRequest, Grid, Method, Model, Progress, Real, Result, Simulation, require};

pub const MAX_THREADS: usize = 1024;

/// A run that is known to make sense. Its rows are all the paths of the first swept value, then of the second, and so on.
pub(crate) struct Plan<'a, T: Real> {
    pub model: Model,
    pub field: Option<&'a dyn Field<T>>,
    pub draws: Draws,
    pub refinement: u64,
    pub adaptive: Option<Adaptive>,
    pub needs_pilot: bool,
    /// The rows that are run, if not all. The starts and per-path parameters are theirs alone.
    part: Option<std::ops::Range<u64>>,
    pub choice: Option<StepChoice>,
    pub grid: Grid,
    pub saves: Saves,
    /// The saves at which statistics are taken.
    pub summarised: Vec<usize>,
    pub glimpses: Vec<(&'static str, GlimpseRequest)>,
    pub method: Method,
    /// In each group.
    pub paths: u64,
    /// The same before any thinning.
    whole_paths: u64,
    pub groups: u64,
    pub seed: u64,
    pub bindings: Vec<Binding>,
    /// The value of each fixed parameter.
    pub parameters: Vec<f64>,
    pub varied: Vec<Varied>,
    /// The caller's starting values, and the state of each column.
    pub start: Option<(Matrix<'a, T>, Vec<usize>)>,
    pub backend: Backend,
    pub device: Option<&'a dyn Device>,
    pub block_size: u64,
    threads: Option<usize>,
    progress: Option<&'a Progress>,
    unwatched: Progress,
}

impl<'a, T: Real> Plan<'a, T> {
    pub fn new(simulation: &Simulation<'a, T>) -> Result<Self> {
        Self::draft(simulation)?.piloted(simulation)
    }

    /// Completes a draft, whose shapes stay as they are.
    pub fn piloted(self, simulation: &Simulation<'a, T>) -> Result<Self> {
        if !self.needs_pilot {
            return Ok(self);
        }
        Self::as_chosen(simulation, Some(&pilot::choose(simulation, &self)?))
    }

    /// With what an earlier pilot chose, if one was needed.
    pub fn as_chosen(simulation: &Simulation<'a, T>, choice: Option<&StepChoice>) -> Result<Self> {
        let draft = Self::draft(simulation)?;
        let Some(choice) = choice else { return Ok(draft) };
        Ok(Self { choice: Some(choice.clone()), ..Self::draft(&simulation.refined(draft.method, choice.factor))? })
    }

    /// The same, but an SDE's steps may still have to be chosen.
    pub fn draft(simulation: &Simulation<'a, T>) -> Result<Self> {
        let model = model(simulation)?;
        let noises = simulation.field.map_or(model.equations().noises.len(), |field| field.noises());
        let (method, tolerance) = stepping::method(simulation, &model, noises)?;
        let (mut grid, save) = stepping::grid(simulation, tolerance.is_some())?;
        let (saves, draws) = (grid.place(&save)?, Draws::new(&model, method, noises));
        let steps = grid.steps().saturating_mul(simulation.refinement);
        require!(
            steps.saturating_mul(noises.max(2 * draws.barriers) as u64) <= MAX_DRAWS,
            "{steps} steps of {noises} noises need more than the {MAX_DRAWS} random numbers that a path has",
            "take fewer steps"
        );
        let is_dense = || {
            let is_watched =
                model.equations().can_stop() || simulation.glimpses.iter().any(|glimpse| glimpse.1.times > 1);
            is_watched || (0..saves.len()).any(|save| saves.step(save) % steps > 0)
        };
        let adaptive = tolerance.map(|tolerance| Adaptive { tolerance, is_dense: is_dense() });
        let threads = simulation.threads;
        require!(
            threads.is_none_or(|threads| (1..=MAX_THREADS).contains(&threads)),
            "the number of threads must be from 1 to {MAX_THREADS}",
            "leave it out to use all cores"
        );
        let mut plan = Self {
            field: simulation.field,
            start: simulation.start.as_ref().map(|start| starting_columns(start, &model)).transpose()?,
            backend: simulation.backend.map_or_else(Backend::from_environment, Ok)?,
            glimpses: simulation.glimpses.clone(),
            device: simulation.device,
            seed: simulation.seed,
            progress: simulation.progress,
            unwatched: Progress::new(),
            model,
            draws,
            adaptive,
            refinement: simulation.refinement,
            needs_pilot: simulation.stepping.is_none() && noises > 0,
            part: simulation.part.clone(),
            choice: None,
            whole_paths: 0,
            grid,
            saves,
            method,
            threads,
            paths: 0,
            groups: 1,
            block_size: 0,
            summarised: Vec::new(),
            bindings: Vec::new(),
            parameters: Vec::new(),
            varied: Vec::new(),
        };
        plan.bind(&simulation.settings)?;
        plan.count_rows(simulation.paths)?;
        (plan.whole_paths, plan.paths) = (plan.paths, simulation.thinned.unwrap_or(plan.paths));
        require!(
            plan.device.is_none() || plan.field.is_none(),
            "only compiled equations run on a GPU, and this field is opaque",
            "use the device cpu"
        );
        plan.check_barriers()?;
        plan.objection(method)?.map_or(Ok(()), Err)?;
        plan.choose_summarised(simulation.summarised_times)?;
        plan.block_size = plan.choose_block_size(simulation.block_size);
        Ok(plan)
    }

    pub fn rows(&self) -> u64 {
        self.groups * self.paths
    }

    /// The row of the whole run whose start and parameters a row takes.
    #[inline]
    pub fn source_row(&self, row: u64) -> u64 {
        if self.paths == self.whole_paths {
            return row - self.part.as_ref().map_or(0, |part| part.start);
        }
        let path =
            u128::from(row % self.paths) * u128::from(self.whole_paths - 1) / u128::from((self.paths - 1).max(1));
        row / self.paths * self.whole_paths + path as u64
    }

    /// Some of a model's expressions on plain numbers, with a row's parameters, and zero for any that is missing.
    pub fn evaluate(
        &self,
        graph: &Graph,
        roots: &[Option<Node>],
        row: u64,
        t: f64,
        x: &[f64],
        noises: &[f64],
    ) -> Vec<f64> {
        let input = |input| match input {
            Input::State(k) => x[k as usize],
            Input::Noise(k) => noises.get(k as usize).copied().unwrap_or(0.0),
            _ => t,
        };
        let values = graph.evaluate(input, |node, value| match graph.op(node) {
            Op::Named(id, _) => match self.bindings.get(id as usize) {
                Some(Binding::Fixed) => self.parameters[id as usize],
                Some(Binding::Varied(column)) => self.varied[*column as usize].at(self.source_row(row)),
                _ => value,
            },
            _ => value,
        });
        roots.iter().map(|root| root.map_or(0.0, |root| values[root.index()])).collect()
    }

    pub fn states(&self) -> usize {
        self.model.equations().states.len()
    }

    /// States and observables.
    pub fn quantities(&self) -> usize {
        self.states() + self.model.equations().observables.len()
    }

    pub fn names(&self) -> Vec<String> {
        self.model.state_names().into_iter().chain(self.model.observable_names()).map(String::from).collect()
    }

    /// The value of each parameter that all paths share and that no other defines.
    pub fn fixed_parameters(&self) -> Vec<(String, f64)> {
        let all = self.model.parameter_names().into_iter().zip(&self.bindings).zip(&self.parameters);
        all.filter(|((_, binding), _)| **binding == Binding::Fixed)
            .map(|((name, _), &value)| (name.into(), value))
            .collect()
    }

    /// The shapes of the saved states and of the saved observables.
    pub fn shapes(&self) -> [[usize; 3]; 2] {
        [self.states(), self.quantities() - self.states()].map(|width| [self.saves.len(), self.rows() as usize, width])
    }

    pub fn save_times(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.saves.len()).map(|save| self.saves.time(save, &self.grid))
    }

    pub fn swept(&self) -> impl Iterator<Item = &Varied> {
        self.varied.iter().filter(|varied| varied.is_swept)
    }

    /// For each state, whether the caller gave its start.
    pub fn given_states(&self) -> Vec<bool> {
        let mut given = vec![false; self.states()];
        self.start.iter().flat_map(|start| &start.1).for_each(|&state| given[state] = true);
        given
    }

    pub fn progress(&self) -> &Progress {
        self.progress.unwrap_or(&self.unwatched)
    }

    /// Runs `work` where its parallel parts use the threads that were asked for.
    pub fn in_pool<R: Send>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        // Waking a pool takes longer than a tiny run does.
        let is_tiny = self.threads.is_none() && self.rows() <= crate::statistics::LEAF;
        if is_tiny { work() } else { crate::threads::install(self.threads, work) }
    }
}

/// The simulation's model, or for a bare field one that only names its states.
fn model<T: Real>(simulation: &Simulation<T>) -> Result<Model> {
    let dimension = simulation.field.map(|field| field.dimension());
    require!(dimension != Some(0), "the field has no states", "return 1 or more from `dimension`");
    let name_states =
        |m: &crate::Builder| (1..=dimension.unwrap_or(0)).for_each(|k| m.ode(m.state(&format!("x{k}")), 0.0));
    let model = simulation.model.clone().map_or_else(|| Model::build(name_states), Ok)?;
    let (states, dimension) = (model.equations().states.len(), dimension.unwrap_or(model.equations().states.len()));
    require!(states == dimension, "the model has {states} states and the field has {dimension}", "make them agree");
    Ok(model)
}
