//! A plan with its compiled programs, and the constants that they take in this run.

use std::sync::Arc;

use itoflow_graph::Input;
use itoflow_kernel::{Distribution, Program};

use super::noise::NoiseSource;
use crate::base::grid::instant;
use crate::compile::draws::Draws;
use crate::compile::layout::Layout;
use crate::compile::recipe::Motion;
use crate::compile::{Compiled, Kernels, Task};
use crate::plan::Plan;
use crate::{Backend, Error, Field, Real, Result, require};

pub(crate) struct Engine<'a, T: Real> {
    pub plan: Plan<'a>,
    /// If the plan's paths are moved by one.
    pub field: Option<&'a dyn Field<T>>,
    pub kernels: Arc<Kernels<T>>,
    /// The values of the programs' `Parameter` inputs.
    pub(super) inputs: Vec<f64>,
    /// For each program.
    constants: Vec<Vec<T>>,
}

/// A program that is ready to run.
#[derive(Clone, Copy)]
pub(super) struct Ready<'a, T: Real> {
    pub compiled: &'a Compiled<T>,
    pub program: &'a Program<T>,
    pub constants: &'a [T],
}

impl<'a, T: Real> Engine<'a, T> {
    pub fn new(plan: Plan<'a>, field: Option<&'a dyn Field<T>>) -> Result<Self> {
        let recipe = plan.recipe();
        let compile = || Kernels::new(plan.problem.equations(), plan.scheme(), recipe.clone(), plan.progress());
        // Nothing tells two schemes of the caller's own apart, so their steps are not kept.
        let kernels = if recipe.method.is_some() || recipe.motion == Motion::ByField {
            plan.problem.model.cached(|kernels: &Kernels<T>| kernels.recipe == recipe, compile)?
        } else {
            Arc::new(compile()?)
        };
        let inputs = plan.inputs();
        let constants = kernels.programs.iter().map(|compiled| compiled.program.constants(&inputs));
        let constants = constants.collect::<Result<_, _>>()?;
        let engine = Self { plan, field, kernels, inputs, constants };
        engine.check_spreads()?;
        Ok(engine)
    }

    /// The one that runs, which is the portable one if the system denies executable memory.
    pub fn backend(&self) -> Backend {
        let mut backends = self.programs().map(|ready| ready.program.backend());
        backends.find(|&backend| backend != self.plan.backend).unwrap_or(self.plan.backend)
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.kernels.layout
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = Ready<'_, T>> {
        let programs = self.kernels.programs.iter().zip(&self.constants);
        programs.map(|(compiled, constants)| Ready { compiled, program: &compiled.program, constants })
    }

    /// `None` if this run has no need of it.
    pub(super) fn program(&self, task: Task) -> Option<Ready<'_, T>> {
        self.programs().find(|ready| ready.compiled.task == task)
    }

    /// Where the steps' random numbers come from, if they take any.
    pub(super) fn noise(&self) -> Option<NoiseSource<'_, T>> {
        let draws: &Draws = &self.kernels.recipe.draws;
        let generator = self.kernels.generator(Distribution::Normal).filter(|_| draws.total() > 0)?;
        Some(NoiseSource::new(&self.plan, draws, generator))
    }

    /// Refuses a negative standard deviation or a reversed interval, where all paths share it.
    fn check_spreads(&self) -> Result<()> {
        let Some(start) = self.program(Task::Start).filter(|_| !self.kernels.spreads.is_empty()) else { return Ok(()) };
        let graph = start.program.graph();
        let tick = instant(self.plan.grid().start());
        let input = |input| match input {
            Input::Parameter(index) => self.inputs[index as usize],
            _ => tick.input(input).unwrap_or(f64::NAN),
        };
        let values = graph.evaluate(input, |_, value| value);
        for spread in &self.kernels.spreads {
            let name = &self.plan.problem.equations().states[spread.state].name;
            let value = values[spread.node.index()];
            require!(
                !(graph.dependence(spread.node).is_uniform() && value < 0.0),
                "the start of `{name}` has a negative spread ({value})",
                "write `normal(mean, sd)` with sd ≥ 0, or `uniform(lo, hi)` with lo ≤ hi"
            );
        }
        Ok(())
    }

    /// What follows the steps toward each point of the grid, and how many iterations of each.
    pub(super) fn finishing_programs(&self) -> impl Iterator<Item = (Ready<'_, T>, usize)> {
        let tasks = [(Task::Bisect, T::PRECISION.bisections()), (Task::Settle, 1), (Task::Interpolate, 1)];
        tasks.into_iter().filter_map(|(task, iterations)| Some((self.program(task)?, iterations)))
    }
}

pub(super) fn beyond_a_wall(path: u64) -> Error {
    Error::input(format!("path {path} starts on the wrong side of a wall"), "start on the side that `reflect` allows")
}
