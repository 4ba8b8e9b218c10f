//! Takes fixed steps with a compiled kernel.

use std::ops::Range;

use itoflow_kernel::{Call, Row, TILE, Tick, Workspace};
use rayon::prelude::*;

use super::block::Tile;
use super::cuts::{finish_step, has_finished_step};
use super::engine::{Engine, Ready};
use super::host::{Host, HostMemory};
use crate::base::threads;
use crate::{Real, Result};

/// So many operations on a tile take much longer than handing it to another thread.
const WORTH_SHARING: u64 = 100_000;

/// The values that all paths share in a window of steps.
pub(super) struct StepTable<T> {
    /// The window's first step, once it has been filled.
    first: Option<u64>,
    ticks: Vec<Tick>,
    values: Vec<T>,
}

impl<T> Default for StepTable<T> {
    fn default() -> Self {
        Self { first: None, ticks: Vec::new(), values: Vec::new() }
    }
}

impl<T: Real> StepTable<T> {
    /// The values from `step` on, in a window that it may already hold.
    fn from(&mut self, engine: &Engine<T>, ready: Ready<T>, window: Range<u64>, step: u64) -> &[T] {
        let width = ready.program.per_step_width();
        if width > 0 && self.first != Some(window.start) {
            let grid = engine.plan.grid();
            self.ticks.clear();
            self.ticks.extend((window.start..window.end.min(grid.steps())).map(|step| grid.tick(step)));
            ready.program.per_step(&engine.inputs, &self.ticks, &mut self.values);
            self.first = Some(window.start);
        }
        &self.values[(step - window.start) as usize * width..]
    }
}

/// Some steps within one window, which each tile takes in turn.
struct Stretch<'a, T: Real> {
    engine: &'a Engine<'a, T>,
    ready: Ready<'a, T>,
    steps: Range<u64>,
    shared: &'a [T],
    /// How far ahead noise may be made.
    horizon: u64,
}

impl<T: Real> Stretch<'_, T> {
    fn take(
        &self,
        tile: &mut Tile<T>,
        paths: &[u64],
        workspace: &mut Workspace<T>,
        outputs: &mut [Row<T>],
    ) -> Result<()> {
        let stop_times = self.engine.layout().path.passage.map(|passage| &tile.values[passage.time.row][..paths.len()]);
        if stop_times.is_some_and(|times| times.iter().all(|time| time.is_finite())) {
            return Ok(());
        }
        if self.engine.layout().path.cut.is_some() {
            return self.take_cut(tile, paths, workspace);
        }
        self.take_whole(self.steps.clone(), tile, paths, workspace, outputs)
    }

    fn take_whole(
        &self,
        steps: Range<u64>,
        tile: &mut Tile<T>,
        paths: &[u64],
        workspace: &mut Workspace<T>,
        outputs: &mut [Row<T>],
    ) -> Result<()> {
        let program = self.ready.program;
        let source = self.engine.noise();
        let mut step = steps.start;
        while step < steps.end {
            let noise = source.as_ref().map(|source| tile.noise.from(source, step..self.horizon, paths, workspace));
            let end = noise.as_ref().map_or(steps.end, |noise| noise.end.min(steps.end));
            let taken = (step - self.steps.start) as usize;
            let call = Call {
                iterations: (end - step) as usize,
                lanes: paths.len(),
                constants: self.ready.constants,
                per_step: &self.shared[taken * program.per_step_width()..],
                columns: &tile.parameters,
                states: &mut tile.values,
                stream: noise.map_or(&[], |noise| noise.rows),
                outputs: &mut outputs[taken * program.outputs().len()..],
            };
            program.run(call, workspace)?;
            step = end;
        }
        Ok(())
    }

    /// Most steps are not cut, so longer and longer runs of them are tried at once, and undone if any was.
    fn take_cut(&self, tile: &mut Tile<T>, paths: &[u64], workspace: &mut Workspace<T>) -> Result<()> {
        let mut before = Vec::new();
        let mut whole_in_a_row = 0;
        let mut step = self.steps.start;
        while step < self.steps.end {
            let end = self.steps.end.min(step + (whole_in_a_row / 2).max(1));
            if end - step > 1 {
                before.clone_from(&tile.values);
            }
            self.take_whole(step..end, tile, paths, workspace, &mut [])?;
            if has_finished_step(self.engine, tile, paths.len()) {
                whole_in_a_row += end - step;
                step = end;
                continue;
            }
            whole_in_a_row = 0;
            if end - step > 1 {
                tile.values.clone_from(&before);
            } else {
                finish_step(self.engine, self.ready, step, tile, paths, workspace)?;
                step = end;
            }
        }
        Ok(())
    }
}

impl<T: Real> Host<'_, T> {
    /// `outputs` takes those of each step in turn, for a block of one tile.
    pub(super) fn take_fixed_steps(&mut self, ready: Ready<T>, until: u64, outputs: &mut [Row<T>]) -> Result<()> {
        let engine = self.engine;
        let began = self.memory.block.step;
        let operations = ready.program.graph().len() as u64;
        // The steps that share one table of per-step values, and one look at whether the run is cancelled.
        let window = 1u64 << ((1 << 20) / operations).clamp(1, 1024).ilog2();
        while self.memory.block.step < until {
            let HostMemory { block, workspace, step_table, .. } = self.memory;
            let first = block.step / window * window;
            let end = until.min(first + window);
            let has_many_tiles = block.tiles.len() > 1;
            let stretch = Stretch {
                engine,
                ready,
                steps: block.step..end,
                shared: step_table.from(engine, ready, first..first + window, block.step),
                // Noise made far ahead for one tile would be pushed out of the cache by the others' before it is used.
                horizon: if has_many_tiles { end } else { u64::MAX },
            };
            if has_many_tiles && (end - block.step) * operations >= WORTH_SHARING && has_idle_threads(engine) {
                let tiles = block.tiles.par_iter_mut().zip(block.paths.par_chunks(TILE));
                let take = |own: &mut _, (tile, paths)| stretch.take(tile, paths, own, &mut []);
                threads::install(None, || tiles.try_for_each_init(Workspace::default, take))?;
            } else {
                let outputs = &mut outputs[(block.step - began) as usize * ready.program.outputs().len()..];
                for (tile, paths) in block.tiles_mut() {
                    stretch.take(tile, paths, workspace, outputs)?;
                    engine.plan.progress().check()?;
                }
            }
            self.count_steps(end)?;
        }
        Ok(())
    }
}

/// A large model may have too few paths to give each thread a block.
fn has_idle_threads<T: Real>(engine: &Engine<T>) -> bool {
    engine.plan.rows().div_ceil(engine.plan.block_size()) < threads::available() as u64
}
