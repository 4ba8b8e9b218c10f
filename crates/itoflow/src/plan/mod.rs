//! An immutable description of one run, with every default filled in. It runs nothing.
//!
//! A plan is drafted once from a [`Simulation`]. The pilot and the studies of accuracy derive their own from it.

mod sizing;
mod stepping;
mod suitability;

use itoflow_kernel::{MAX_DRAWS, Target};

pub use self::sizing::MAX_SUMMARIES;
pub use self::stepping::SAVED_INTERVALS;
pub(crate) use self::stepping::{Adaptive, Control};
use crate::base::nth_spread;
use crate::base::saves::Timeline;
use crate::compile::draws::{Draw, Draws};
use crate::compile::recipe::{Motion, Recipe, RunInput};
use crate::method::Scheme;
use crate::problem::Problem;
use crate::problem::model::Hazards;
use crate::problem::simulation::{LabelledRequest, Machine, Solver};
use crate::{Backend, Grid, Method, Precision, Progress, Real, Result, Save, Simulation, require};

/// The most threads that a run may ask for.
pub const MAX_THREADS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Plan<'a> {
    pub problem: Problem<'a>,
    pub precision: Precision,
    pub solver: Solver<'a>,
    pub control: Control,
    pub timeline: Timeline,
    pub seed: u64,
    /// Each step's noise is made of this many equal parts, so that it follows the path of a finer grid.
    pub refinement: u64,
    /// If fixed steps are cut at switches and thin features, into how many parts each stretch of those is divided.
    pub cut: Option<u64>,
    /// At how many of the saves statistics are taken.
    pub summarised_times: usize,
    pub glimpses: Vec<LabelledRequest>,
    pub backend: Backend,
    pub machine: Machine<'a>,
}

impl<'a> Plan<'a> {
    /// An SDE's steps may still have to be chosen.
    pub fn draft<T: Real>(simulation: &Simulation<'a, T>) -> Result<Self> {
        let Simulation { timing, output, machine, .. } = simulation;
        let problem = Problem::new(simulation)?;
        let tolerance = stepping::tolerance(timing, &problem, T::PRECISION)?;
        let solver = stepping::solver(timing, &problem, tolerance)?;
        let timeline = stepping::timeline(timing, &output.save, tolerance.is_some())?;
        let control = stepping::control(timing, output, &timeline, tolerance);
        let plan = Self {
            precision: T::PRECISION,
            seed: simulation.sample.seed,
            refinement: 1,
            cut: None,
            summarised_times: output.summarised_times.unwrap_or(usize::MAX),
            glimpses: output.glimpses.clone(),
            backend: machine.backend.map_or_else(Backend::from_environment, Ok)?,
            machine: *machine,
            problem,
            solver,
            control,
            timeline,
        };
        plan.check_machine()?;
        plan.check_barriers()?;
        plan.objection(solver.scheme())?.map_or(Ok(()), Err)?;
        plan.with_enough_draws()
    }

    fn with_enough_draws(self) -> Result<Self> {
        let steps = self.timeline.steps().saturating_mul(self.refinement);
        let noises = self.problem.noises();
        let most = self.draws().sets().iter().map(|set| set.rows.len() as u64).max().unwrap_or(0);
        require!(
            steps.saturating_mul(most) <= MAX_DRAWS,
            "{steps} steps of {noises} noises need more than the {MAX_DRAWS} random numbers that a path has",
            "take fewer steps"
        );
        Ok(self)
    }

    /// With fixed steps through these times.
    pub fn on(&self, timeline: Timeline) -> Result<Self> {
        Self { control: Control::Fixed, timeline, ..self.clone() }.with_enough_draws()
    }

    /// With so many equal steps, and nothing saved but the end.
    pub fn with_steps(&self, steps: u64) -> Result<Self> {
        self.on(Timeline::new(Grid::uniform(self.grid().start(), self.grid().end(), steps)?, &Save::Final)?)
    }

    /// With the pilot's first grid cut into so many parts. A plan that needs no pilot stays as it is.
    pub fn refined(&self, factor: u64) -> Result<Self> {
        let Control::Undecided { save } = &self.control else { return Ok(self.clone()) };
        let grid = Grid::uniform(self.grid().start(), self.grid().end(), SAVED_INTERVALS * factor)?;
        self.on(Timeline::new(grid, &save.on_finer_grid(factor))?)
    }

    /// On the Brownian paths of a run with so many times its steps.
    pub fn following_finer(&self, refinement: u64) -> Result<Self> {
        let refinement = if self.problem.noises() == 0 { 1 } else { refinement };
        Self { refinement, ..self.clone() }.with_enough_draws()
    }

    /// With its fixed steps cut wherever they would pass over something, and each such stretch divided so many times
    /// more finely than it is now. If there is nothing to pass over, or no graph to find it in, it stays as it is.
    pub fn cutting(&self, parts: u64) -> Self {
        let can_cut = self.has_compiled_fixed_steps() && self.problem.model.hazards() != Hazards::None;
        Self { cut: can_cut.then(|| parts * self.cut.unwrap_or(1)), ..self.clone() }
    }

    pub fn by(&self, method: Method) -> Self {
        Self { solver: Solver::Listed(method), ..self.clone() }
    }

    /// A run of so many paths in each group that is wanted only for their values, on the host.
    pub fn as_probe(&self, paths: u64) -> Self {
        Self {
            problem: Problem { rows: self.problem.rows.thinned(paths), ..self.problem.clone() },
            summarised_times: 0,
            glimpses: Vec::new(),
            machine: Machine { device: None, ..self.machine },
            ..self.clone()
        }
    }

    pub fn scheme(&self) -> &'a dyn Scheme {
        self.solver.scheme()
    }

    pub fn grid(&self) -> &Grid {
        &self.timeline.grid
    }

    /// In each group.
    pub fn paths(&self) -> u64 {
        self.problem.rows.paths
    }

    /// The paths of all groups.
    pub fn rows(&self) -> u64 {
        self.problem.rows.total()
    }

    /// The saves at which statistics are taken: evenly spread, and ending with the last.
    pub fn summarised(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.summarised_times.min(self.timeline.saves())).map(|k| self.summarised_save(k).unwrap_or_default())
    }

    /// The one with this position among them, if there are so many.
    #[inline]
    pub fn summarised_save(&self, position: usize) -> Option<usize> {
        let saves = self.timeline.saves();
        let count = self.summarised_times.min(saves);
        (position < count).then(|| nth_spread(position as u64, count as u64 - 1, saves as u64 - 1) as usize)
    }

    /// The summaries of each group: one for each summarised time and quantity.
    pub fn cells(&self) -> usize {
        self.summarised().len() * self.problem.quantities()
    }

    /// The random numbers of one step.
    pub fn draws(&self) -> Draws {
        let noises = self.problem.noises();
        if noises == 0 {
            return Draws::default();
        }
        Draws::default()
            .and(Draw::Increments, noises)
            .and(Draw::Areas, if self.scheme().needs().areas { noises } else { 0 })
            .and(Draw::Barriers, Draw::PER_BARRIER * self.problem.equations().barriers.len())
    }

    pub fn motion(&self) -> Motion {
        match self.adaptive() {
            _ if self.problem.field.is_some() => Motion::ByField,
            Some(adaptive) => Motion::Adaptive { is_dense: adaptive.is_dense },
            None => Motion::Fixed {
                is_uniform: self.grid().uniform_step().is_some() && self.cut.is_none(),
                is_traced: self.traced_stride().is_some(),
                is_cut: self.cut.is_some(),
            },
        }
    }

    pub fn recipe(&self) -> Recipe {
        Recipe {
            target: Target::new(self.backend, self.rows()),
            is_on_device: self.machine.device.is_some(),
            bindings: self.problem.parameters.bindings.clone(),
            given_states: self.problem.given_states(),
            method: self.solver.method(),
            motion: self.motion(),
            draws: self.draws(),
        }
    }

    /// The values of the programs' `Parameter` inputs.
    pub fn inputs(&self) -> Vec<f64> {
        RunInput::after(&self.problem.parameters.values, |input| match input {
            RunInput::Step => self.grid().uniform_step().unwrap_or(0.0),
            RunInput::From => self.grid().start(),
            RunInput::To => self.grid().end(),
            RunInput::Tolerance => self.adaptive().map_or(0.0, |adaptive| adaptive.tolerance),
            RunInput::Parts => self.cut.unwrap_or(1) as f64,
        })
    }

    pub fn progress(&self) -> &'a Progress {
        static UNWATCHED: Progress = Progress::new();
        self.machine.progress.unwrap_or(&UNWATCHED)
    }
}
