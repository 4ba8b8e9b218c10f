//! Runs adaptive paths, which finish at different times. A tile runs as it stands while most of its lanes are busy;
//! the stragglers of all tiles are then packed together, again and again.

use itoflow_kernel::{Call, Row, TILE, Workspace};

use super::block::Tile;
use super::engine::Ready;
use super::host::{Host, HostMemory};
use crate::base::grid::instant;
use crate::compile::layout::Slot;
use crate::method::walker::Walker;
use crate::{Progress, Real, Result};

const MOST_ITERATIONS: usize = 32;
/// A tile runs until no more than this share of its lanes is busy, and a packed one until this.
const SHARE_LEFT_IN_PLACE: f64 = 0.6;
const SHARE_LEFT_PACKED: f64 = 0.4;

/// Where a path lives in its block.
#[derive(Clone, Copy)]
struct Home {
    tile: usize,
    lane: usize,
}

/// The way to one elapsed time.
struct Leg<'a, T: Real> {
    ready: Ready<'a, T>,
    walker: &'a Walker<Slot>,
    until: T,
    shared: &'a [T],
    progress: &'a Progress,
}

impl<T: Real> Leg<'_, T> {
    fn is_busy(&self, tile: &Tile<T>, lane: usize) -> bool {
        tile.values[self.walker.elapsed.row][lane] < self.until && tile.values[self.walker.outcome.row][lane].is_zero()
    }

    fn steps_left(&self, tile: &Tile<T>, lane: usize) -> f64 {
        let time_left = self.until - tile.values[self.walker.elapsed.row][lane];
        (time_left / tile.values[self.walker.step.row][lane]).widen().min(1e3)
    }

    /// Runs until no more than a share of the lanes are busy.
    fn thin_out(&self, tile: &mut Tile<T>, lanes: usize, share_left: f64, workspace: &mut Workspace<T>) -> Result<()> {
        loop {
            self.progress.check()?;
            let mut busy = 0.0;
            let mut steps_left = 0.0;
            for lane in (0..lanes).filter(|&lane| self.is_busy(tile, lane)) {
                busy += 1.0;
                steps_left += self.steps_left(tile, lane);
            }
            if busy <= share_left * lanes as f64 {
                return Ok(());
            }
            let call = Call {
                iterations: ((0.6 * steps_left / busy) as usize).clamp(1, MOST_ITERATIONS),
                lanes,
                constants: self.ready.constants,
                per_step: self.shared,
                columns: &tile.parameters,
                states: &mut tile.values,
                ..Call::default()
            };
            self.ready.program.run(call, workspace)?;
        }
    }
}

impl<T: Real> Host<'_, T> {
    /// Takes every path to this elapsed time or past it, unless it ends before.
    pub(super) fn walk(&mut self, ready: Ready<T>, until: f64) -> Result<()> {
        let engine = self.engine;
        let layout = engine.layout();
        let Some(walker) = &layout.path.walker else { return Ok(()) };
        let HostMemory { block, workspace, instant_table, packed, .. } = self.memory;
        ready.program.per_step(&engine.inputs, &[instant(until); MOST_ITERATIONS], instant_table);
        let leg =
            Leg { ready, walker, until: T::narrow(until), shared: instant_table, progress: engine.plan.progress() };

        let mut waiting = Vec::new();
        for (index, (tile, paths)) in block.tiles_mut().enumerate() {
            leg.thin_out(tile, paths.len(), SHARE_LEFT_IN_PLACE, workspace)?;
            waiting.extend(
                (0..paths.len()).filter(|&lane| leg.is_busy(tile, lane)).map(|lane| Home { tile: index, lane }),
            );
        }
        // A step does not touch the states at the last point of the grid.
        let moving_rows = layout.states().rows().end..layout.carried();
        while !waiting.is_empty() {
            let packed = packed.get_or_insert_with(|| Tile::new(layout, &engine.plan.problem));
            let homes = waiting.split_off(waiting.len().saturating_sub(TILE));
            for (k, row) in packed.parameters.iter_mut().enumerate() {
                gather(row, &homes, |tile| &block.tiles[tile].parameters[k]);
            }
            for k in moving_rows.clone() {
                gather(&mut packed.values[k], &homes, |tile| &block.tiles[tile].values[k]);
            }
            leg.thin_out(packed, homes.len(), SHARE_LEFT_PACKED, workspace)?;
            for k in moving_rows.clone() {
                for (&value, home) in packed.values[k].iter().zip(&homes) {
                    block.tiles[home.tile].values[k][home.lane] = value;
                }
            }
            waiting.extend((0..homes.len()).filter(|&lane| leg.is_busy(packed, lane)).map(|lane| homes[lane]));
        }
        Ok(())
    }
}

/// Spare lanes repeat the first.
fn gather<'a, T: Real>(row: &mut Row<T>, homes: &[Home], row_of_tile: impl Fn(usize) -> &'a Row<T>) {
    for (cell, home) in row.iter_mut().zip(homes.iter().chain(std::iter::repeat(&homes[0]))) {
        *cell = row_of_tile(home.tile)[home.lane];
    }
}
