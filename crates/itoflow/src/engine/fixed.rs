//! Takes fixed steps with a compiled kernel.

use itoflow_kernel::{Call, Program, Row, TILE, Workspace};
use rayon::prelude::*;

use super::barriers::TIME_ROW;
use super::block::Tile;
use super::{Block, Engine};
use crate::plan::Plan;
use crate::{Real, Result};

/// So many operations on a tile take much longer than handing it to another thread.
const WORTH_SHARING: u64 = 100_000;

impl<T: Real> Engine<T> {
    /// `outputs` takes those of each step in turn, for a block of one tile.
    pub(super) fn advance_compiled(
        &self,
        program: &Program<T>,
        plan: &Plan<T>,
        block: &mut Block<T>,
        until: u64,
        outputs: &mut [Row<T>],
    ) -> Result<()> {
        let (width, began, operations) = (program.per_step_width(), block.step, program.graph().len() as u64);
        // The steps that share one table of per-step values, and one look at whether the run is cancelled.
        let window = 1u64 << ((1 << 20) / operations).clamp(1, 1024).ilog2();
        while block.step < until {
            let first = block.step / window * window;
            let end = until.min(first + window);
            if width > 0 && block.step_table_start != Some(first) {
                block.ticks.clear();
                block.ticks.extend((first..plan.grid.steps().min(first + window)).map(|step| plan.grid.tick(step)));
                program.per_step(&self.parameters, &block.ticks, &mut block.step_table);
                block.step_table_start = Some(first);
            }
            // Noise made far ahead for one tile would be pushed out of the cache by the others' before it is used.
            let horizon = if block.tiles.len() > 1 { end } else { u64::MAX };
            let advance = |tile: &mut Tile<T>, paths: &[u64], workspace: &mut Workspace<T>, outputs: &mut [Row<T>]| {
                let stop_times =
                    block.layout.can_stop().then(|| &tile.values[block.layout.states + TIME_ROW][..paths.len()]);
                let has_ended = stop_times.is_some_and(|times| times.iter().all(|time| time.is_finite()));
                let mut step = if has_ended { end } else { block.step };
                while step < end {
                    let (steps, stream) =
                        tile.noise.from(step..horizon, self.kernels.normals.as_ref(), plan, paths, workspace);
                    let steps = steps.min(end - step);
                    let call = Call {
                        iterations: steps as usize,
                        lanes: paths.len(),
                        constants: &self.step_constants,
                        per_step: &block.step_table[(step - first) as usize * width..],
                        columns: &tile.parameters,
                        states: &mut tile.values,
                        stream,
                        outputs: &mut outputs[(step - began) as usize * program.outputs().len()..],
                    };
                    program.run(call, workspace)?;
                    step += steps;
                }
                Ok::<_, crate::Error>(())
            };
            // A large model may have too few paths to give each thread a block.
            let is_heavy = block.tiles.len() > 1 && (end - block.step) * operations >= WORTH_SHARING;
            if is_heavy && plan.rows().div_ceil(plan.block_size) < rayon::current_num_threads() as u64 {
                let tiles = block.tiles.par_iter_mut().zip(block.paths.par_chunks(TILE));
                tiles.try_for_each_init(Workspace::default, |own, (tile, paths)| advance(tile, paths, own, &mut []))?;
            } else {
                for (tile, paths) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)) {
                    advance(tile, paths, &mut block.workspace, outputs)?;
                    plan.progress().check()?;
                }
            }
            block.count_steps(plan, end)?;
        }
        Ok(())
    }
}
