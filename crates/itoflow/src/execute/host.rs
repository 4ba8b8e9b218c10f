//! A block of paths on the processor.

use std::ops::Range;

use itoflow_kernel::{Call, Row, Streams, Workspace};

use super::block::{Block, Tile};
use super::engine::{Engine, Ready, beyond_a_wall};
use super::executor::{Executor, Tiled};
use super::field::FieldPaths;
use super::fixed::StepTable;
use super::tally::{Checked, Failures, Tally};
use super::trace::Trace;
use crate::base::grid::instant;
use crate::compile::Task;
use crate::compile::recipe::Motion;
use crate::method::walker::WalkerPart;
use crate::{Outcome, Real, Result};

/// All the memory of a [`Host`], which one thread reuses from block to block.
pub(crate) struct HostMemory<T> {
    pub block: Block<T>,
    pub(super) failures: Failures,
    pub(super) workspace: Workspace<T>,
    /// The random numbers of the last tile's start.
    pub(super) start_draws: Vec<Row<T>>,
    /// The shared values of a program that looks at one time.
    pub(super) instant_table: Vec<T>,
    pub(super) step_table: StepTable<T>,
    /// Where the stragglers of an adaptive run are gathered.
    pub(super) packed: Option<Tile<T>>,
    /// If a field moves the paths, and has begun to.
    pub(super) field_paths: Option<FieldPaths<T>>,
    pub(super) trace: Trace<T>,
}

impl<T: Real> HostMemory<T> {
    pub fn new(engine: &Engine<T>) -> Self {
        Self {
            block: Block::empty(engine.layout().clone()),
            failures: Failures::default(),
            workspace: Workspace::default(),
            start_draws: Vec::new(),
            instant_table: Vec::new(),
            step_table: StepTable::default(),
            packed: None,
            field_paths: None,
            trace: Trace::default(),
        }
    }
}

pub(crate) struct Host<'a, T: Real> {
    pub(super) engine: &'a Engine<'a, T>,
    pub(super) memory: &'a mut HostMemory<T>,
}

impl<'a, T: Real> Host<'a, T> {
    /// Goes on with the paths that are in this memory.
    pub fn resume(engine: &'a Engine<'a, T>, memory: &'a mut HostMemory<T>) -> Self {
        Self { engine, memory }
    }

    /// These rows of the plan, at their start.
    pub fn start(engine: &'a Engine<'a, T>, memory: &'a mut HostMemory<T>, rows: Range<u64>) -> Result<Self> {
        memory.block.load(&engine.plan.problem, rows);
        memory.failures = Failures::default();
        memory.field_paths = None;
        let mut host = Self { engine, memory };
        if let Some(start) = engine.program(Task::Start) {
            host.run_start(start)?;
        }
        Ok(host)
    }

    fn run_start(&mut self, start: Ready<T>) -> Result<()> {
        let Engine { plan, kernels, inputs, .. } = self.engine;
        let HostMemory { block, workspace, start_draws, instant_table, .. } = self.memory;
        start.program.per_step(inputs, &[instant(plan.grid().start())], instant_table);
        start_draws.resize(start.compiled.draws.total(), Row::default());
        let has_walls = !start.program.outputs().is_empty();
        let mut is_outside = [Row::default()];
        for (tile, paths) in block.tiles_mut() {
            for set in start.compiled.draws.sets() {
                let Some(generator) = kernels.generator(set.draw.distribution()) else { continue };
                let streams = Streams::new(plan.seed, set.draw.stream().0, paths);
                generator.fill(&streams, 0, &mut start_draws[set.rows.clone()], workspace);
            }
            let call = Call {
                iterations: 1,
                lanes: paths.len(),
                constants: start.constants,
                per_step: instant_table,
                columns: &tile.parameters,
                states: &mut tile.values,
                stream: start_draws,
                outputs: &mut is_outside,
            };
            start.program.run(call, workspace)?;
            if has_walls && let Some(lane) = is_outside[0][..paths.len()].iter().position(|flag| !flag.is_zero()) {
                return Err(beyond_a_wall(paths[lane]));
            }
        }
        Ok(())
    }

    /// Runs a program that draws nothing, on each tile that `is_wanted`. Its outputs are the observables.
    fn run_at(
        &mut self,
        ready: Ready<T>,
        time: f64,
        iterations: usize,
        is_wanted: impl Fn(&Tile<T>, usize) -> bool,
    ) -> Result<()> {
        let HostMemory { block, workspace, instant_table, .. } = self.memory;
        ready.program.per_step(&self.engine.inputs, &[instant(time)], instant_table);
        let carried = block.layout.carried();
        for (tile, paths) in block.tiles_mut().filter(|(tile, paths)| is_wanted(tile, paths.len())) {
            let (states, outputs) = tile.values.split_at_mut(carried);
            let call = Call {
                iterations,
                lanes: paths.len(),
                constants: ready.constants,
                per_step: instant_table,
                columns: &tile.parameters,
                states,
                stream: &[],
                outputs,
            };
            ready.program.run(call, workspace)?;
        }
        Ok(())
    }

    /// Locates the crossings that the steps have met, and brings adaptive paths back to the grid.
    fn finish_steps(&mut self, elapsed: f64) -> Result<()> {
        let passage = self.engine.layout().path.passage;
        for (ready, iterations) in self.engine.finishing_programs() {
            let bracket = passage.filter(|_| ready.compiled.task != Task::Interpolate).map(|passage| passage.width.row);
            let is_wanted = |tile: &Tile<T>, lanes: usize| {
                bracket.is_none_or(|row| tile.values[row][..lanes].iter().any(|width| !width.is_zero()))
            };
            self.run_at(ready, elapsed, iterations, is_wanted)?;
        }
        Ok(())
    }

    /// Records that the block has reached this point of the grid.
    pub(super) fn count_steps(&mut self, step: u64) -> Result<()> {
        let block = &mut self.memory.block;
        let work = (step - block.step) * block.len() as u64;
        block.step = step;
        self.engine.plan.progress().advance(work)
    }

    /// One of the numbers of each path's walker, or nothing if the steps are fixed.
    pub(super) fn walker_numbers(&self, part: WalkerPart) -> Vec<f64> {
        match (&self.engine.layout().path.walker, &self.memory.field_paths) {
            (Some(walker), _) => self.memory.block.numbers(*part.of(walker)),
            (None, Some(paths)) => paths.walker_numbers(part),
            (None, None) => Vec::new(),
        }
    }
}

impl<T: Real> Executor for Host<'_, T> {
    fn advance(&mut self, until: u64) -> Result<()> {
        if until == self.memory.block.step {
            return Ok(());
        }
        let (Some(step), motion) = (self.engine.program(Task::Step), self.engine.kernels.recipe.motion) else {
            return self.advance_by_field(until);
        };
        let elapsed = self.engine.plan.grid().elapsed(until);
        if matches!(motion, Motion::Adaptive { .. }) {
            self.walk(step, elapsed)?;
            self.count_steps(until)?;
        } else {
            self.take_fixed_steps(step, until, &mut [])?;
        }
        self.finish_steps(elapsed)
    }

    fn observe(&mut self, time: f64) -> Result<()> {
        match self.engine.program(Task::Observe) {
            Some(observe) => self.run_at(observe, time, 1, |_, _| true),
            None => Ok(()),
        }
    }

    fn mark_failures(&mut self, checked: Checked) -> Result<()> {
        let HostMemory { block, failures, .. } = self.memory;
        let paths = block.len();
        let step = block.step;
        block.mark_failures(checked, |position| failures.note(position, paths, step));
        Ok(())
    }

    fn tally(&mut self) -> Result<Tally> {
        let outcomes = self.outcomes()?;
        Ok(self.memory.failures.tally(
            self.memory.block.rows.start,
            &outcomes,
            &self.walker_numbers(WalkerPart::Attempts),
        ))
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        let own = match self.memory.field_paths {
            Some(_) => self.walker_numbers(WalkerPart::Outcome).into_iter().map(Outcome::from_number).collect(),
            None => self.memory.block.outcomes(),
        };
        Ok(self.memory.failures.add_to(own))
    }
}

impl<T: Real> Tiled<T> for Host<'_, T> {
    fn view(&mut self, _: Range<u64>) -> Result<&Block<T>> {
        Ok(&self.memory.block)
    }

    fn trace(&mut self, limit: u64) -> Result<Option<&Trace<T>>> {
        Ok(self.take_trace(limit)?.then_some(&self.memory.trace))
    }
}
