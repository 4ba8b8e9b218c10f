//! Checks a [`Simulation`] and fills in its defaults.

mod stepping;

use itoflow_graph::{Graph, Input, Node, Op, Start, unknown_name_help};
use itoflow_kernel::MAX_DRAWS;
use rustc_hash::FxHashMap;

use self::stepping::Adaptive;
pub use self::stepping::SAVED_INTERVALS;
use crate::accuracy::{StepChoice, pilot};
use crate::device::Device;
use crate::engine::Draws;
use crate::ensemble::spread;
use crate::grid::Saves;
use crate::require;
use crate::simulation::{GivenStart, Matrix, Setting};
use crate::statistics::LEAF;
use crate::{Backend, Error, Field, GlimpseRequest, Grid, Method, Model, Progress, Real, Result, Simulation};

/// The most paths in one run, over all swept values.
pub const MAX_PATHS: u64 = 1_000_000_000_000_000;
/// The most summaries in one report: swept values × times × states and observables.
pub const MAX_SUMMARIES: u64 = 20_000_000;
pub const MAX_THREADS: usize = 1024;
const DEFAULT_PATHS: u64 = 10_000;

/// Where a parameter's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Fixed,
    /// Its definition, which uses other parameters.
    Derived,
    /// The [`Varied`] parameter with this number.
    Varied(u32),
}

/// A parameter that differs from row to row.
pub(crate) struct Varied {
    pub name: String,
    pub values: Vec<f64>,
    pub is_swept: bool,
    /// Whether the paths outnumbering the values is no mistake.
    repeats: bool,
    /// After so many rows the values start over.
    period: u64,
    /// How many rows in turn share a value.
    stride: u64,
}

impl Varied {
    #[inline]
    pub fn at(&self, row: u64) -> f64 {
        self.values[(row % self.period / self.stride % self.values.len() as u64) as usize]
    }
}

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
        let draft = Self::draft(simulation)?;
        if !draft.needs_pilot {
            return Ok(draft);
        }
        Self::as_chosen(simulation, Some(&pilot::choose(simulation, &draft)?))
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
        match self.threads {
            Some(threads) => rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work),
            None => work(),
        }
    }

    fn bind(&mut self, settings: &[(String, Setting)]) -> Result<()> {
        let equations = self.model.equations();
        let defaults = equations.parameters.iter().map(|parameter| equations.graph.as_constant(parameter.default));
        (self.bindings, self.parameters) =
            defaults.map(|value| value.map_or((Binding::Derived, f64::NAN), |value| (Binding::Fixed, value))).unzip();
        for (position, (name, setting)) in settings.iter().enumerate() {
            let index = parameter_index(&self.model, name)?;
            require!(
                settings[..position].iter().all(|earlier| earlier.0 != *name),
                "`{name}` is set twice",
                "set or sweep it once"
            );
            let values = match setting {
                Setting::Fixed(value) => std::slice::from_ref(value),
                Setting::PerPath(values) | Setting::Cycled(values) | Setting::Swept(values) => values,
            };
            require!(!values.is_empty(), "`{name}` is given no values", "give at least one");
            for &value in values {
                require!(value.is_finite(), "`{name}` is set to {value}", "give a finite number");
            }
            if let Setting::Fixed(value) = *setting {
                (self.bindings[index], self.parameters[index]) = (Binding::Fixed, value);
            } else {
                values.iter().try_for_each(|&value| T::checked(value).map(drop))?;
                self.bindings[index] = Binding::Varied(self.varied.len() as u32);
                let is_swept = matches!(setting, Setting::Swept(_));
                let (name, values, repeats) = (name.clone(), values.to_vec(), matches!(setting, Setting::Cycled(_)));
                self.varied.push(Varied { name, values, is_swept, repeats, period: u64::MAX, stride: 1 });
            }
        }
        Ok(())
    }

    fn count_rows(&mut self, asked: Option<u64>) -> Result<()> {
        let mut is_random = self.draws.noises > 0;
        for (state, given) in self.model.equations().states.iter().zip(self.given_states()) {
            let name = &state.name;
            require!(
                given || state.start.is_some(),
                "the state `{name}` has no start",
                "add `start {name} = ...` to the model, or give starting values (--start)"
            );
            is_random |= !given && !matches!(state.start, Some(Start::Value(_)));
        }
        let start_rows = self.start.as_ref().map(|start| ("starting rows".into(), start.0.nrows()));
        let per_path = self.varied.iter().filter(|varied| !varied.is_swept && !varied.repeats);
        let lengths = start_rows
            .into_iter()
            .chain(per_path.map(|varied| (format!("values of `{}`", varied.name), varied.values.len())));
        let lengths: Vec<(String, usize)> = lengths.collect();
        let implied = lengths.iter().map(|length| length.1 as u64).max();
        let dealt = self.varied.iter().filter(|varied| varied.repeats).map(|varied| varied.values.len() as u64).max();
        let paths = asked.or(implied).unwrap_or(dealt.unwrap_or(1).max(if is_random { DEFAULT_PATHS } else { 1 }));
        require!(paths > 0, "a run needs at least one path", "ask for 1 path or more");
        for (what, length) in lengths {
            require!(
                length == 1 || length as u64 == self.part.as_ref().map_or(paths, |part| part.end - part.start),
                "there are {length} {what} for {paths} paths",
                "give one for each path, or one for all"
            );
        }
        self.varied.iter_mut().filter(|varied| !varied.is_swept).for_each(|varied| varied.period = paths);
        let mut rows = paths;
        for varied in self.varied.iter_mut().rev().filter(|varied| varied.is_swept) {
            varied.stride = rows;
            rows = rows.saturating_mul(varied.values.len() as u64);
        }
        require!(
            rows <= MAX_PATHS,
            "the run has more than the limit of {MAX_PATHS} paths",
            "ask for fewer paths or swept values"
        );
        (self.paths, self.groups) = (paths, rows / paths);
        Ok(())
    }

    fn choose_summarised(&mut self, at_most: usize) -> Result<()> {
        let (saves, groups, quantities) = (self.saves.len(), self.groups, self.quantities());
        let times = saves.min(at_most);
        require!(
            groups.saturating_mul(times as u64).saturating_mul(quantities as u64) <= MAX_SUMMARIES,
            "statistics of {quantities} quantities at {times} times for {groups} parameter sets pass the limit of {MAX_SUMMARIES} summaries",
            "save fewer times (such as every:100), or sweep fewer values"
        );
        self.summarised = spread(times, saves as u64 - 1).map(|save| save as usize).collect();
        Ok(())
    }

    /// Large enough to spread each block's overhead, small enough to stay in cache and to balance the threads.
    fn choose_block_size(&self, asked: Option<usize>) -> u64 {
        if self.device.is_some() && asked.is_none() {
            // Each of the host's threads has a block on the GPU, of at most about 128 MB.
            let rows = self.quantities() * if self.adaptive.is_some() { 16 } else { 1 } + self.varied.len() + 6;
            return ((1 << 23) / rows as u64).next_power_of_two().max(LEAF);
        }
        let automatic = || {
            let threads =
                self.threads.unwrap_or_else(|| if self.rows() <= LEAF { 1 } else { rayon::current_num_threads() });
            let by_cache = (1 << 16) / (self.quantities() + self.draws.noises) as u64;
            (self.rows() / (32 * threads as u64)).min(by_cache).min(if self.field.is_some() { 512 } else { 2048 })
        };
        asked.map_or_else(automatic, |size| size as u64).clamp(LEAF, 1 << 16).next_power_of_two()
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

fn parameter_index(model: &Model, name: &str) -> Result<usize> {
    let known = model.parameter_names();
    known.iter().position(|&parameter| parameter == name).ok_or_else(|| {
        let help = if model.state_names().contains(&name) {
            format!(
                "`{name}` is a state; to vary its start, write `{name}0 = 1; start {name} = {name}0` and set `{name}0`"
            )
        } else {
            unknown_name_help(name, "parameters", &known)
        };
        Error::input(format!("the model has no parameter `{name}`"), help)
    })
}

fn starting_columns<'a, T: Real>(start: &GivenStart<'a, T>, model: &Model) -> Result<(Matrix<'a, T>, Vec<usize>)> {
    let known = model.state_names();
    let mut unused: FxHashMap<&str, usize> = known.iter().copied().zip(0..).collect();
    let mut state = |name: &String| {
        unused.remove(name.as_str()).ok_or_else(|| match known.contains(&name.as_str()) {
            true => Error::input(format!("`{name}` is given two starts"), "remove one column"),
            false => {
                Error::input(format!("the model has no state `{name}`"), unknown_name_help(name, "states", &known))
            }
        })
    };
    let states: Vec<usize> = match &start.names {
        Some(names) => names.iter().map(&mut state).collect::<Result<_>>()?,
        None => (0..known.len()).collect(),
    };
    let ((rows, columns), needed) = (start.values.dim(), states.len());
    require!(rows > 0, "there are no starting rows", "give one for each path");
    require!(
        columns == needed,
        "the starting values have {columns} columns for {needed} states",
        "give one row for each path and one column for each state"
    );
    if let Some(((row, column), value)) = start.values.indexed_iter().find(|cell| !cell.1.is_finite()) {
        let message = format!("path {row} would start with {} = {value}", known[states[column]]);
        return Err(Error::input(message, "give finite starting values"));
    }
    Ok((start.values, states))
}
