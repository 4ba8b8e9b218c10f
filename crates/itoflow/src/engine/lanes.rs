//! Runs adaptive paths, which finish at different times. A tile runs as it stands while most of its lanes are busy;
//! the stragglers of all tiles are then packed together, again and again.

use itoflow_kernel::{Call, Program, TILE};

use super::block::Tile;
use super::{Block, Engine, instant};
use crate::method::adaptive::slot;
use crate::plan::Plan;
use crate::{Real, Result};

const MOST_ITERATIONS: usize = 32;

impl<T: Real> Engine<T> {
    /// Takes every path to this elapsed time or past it, unless it ends before.
    pub(super) fn walk(&self, program: &Program<T>, plan: &Plan<T>, block: &mut Block<T>, until: f64) -> Result<()> {
        program.per_step(&self.parameters, &[instant(until); MOST_ITERATIONS], &mut block.step_table);
        let (layout, until) = (block.layout, T::narrow(until));
        let own = |tile: &Tile<T>, slot: usize, lane: usize| tile.values[layout.walker + slot][lane];
        let is_busy =
            |tile: &Tile<T>, lane| own(tile, slot::ELAPSED, lane) < until && own(tile, slot::OUTCOME, lane).is_zero();
        // Runs until no more than a fraction of the lanes are busy.
        let mut thin_out = |tile: &mut Tile<T>, lanes: usize, left: f64| loop {
            let steps_left =
                |lane| ((until - own(tile, slot::ELAPSED, lane)) / own(tile, slot::STEP, lane)).widen().min(1e3);
            let (busy, steps) = (0..lanes)
                .filter(|&lane| is_busy(tile, lane))
                .fold((0.0, 0.0), |sum, lane| (sum.0 + 1.0, sum.1 + steps_left(lane)));
            if busy <= left * lanes as f64 {
                return plan.progress().check();
            }
            let iterations = ((0.6 * steps / busy) as usize).clamp(1, MOST_ITERATIONS);
            let (constants, per_step) = (&self.step_constants, &block.step_table);
            let call = Call {
                iterations,
                lanes,
                constants,
                per_step,
                columns: &tile.parameters,
                states: &mut tile.values,
                ..Call::default()
            };
            program.run(call, &mut block.workspace)?;
            plan.progress().check()?;
        };

        let mut waiting = Vec::new();
        for (index, (tile, paths)) in block.tiles.iter_mut().zip(block.paths.chunks(TILE)).enumerate() {
            thin_out(tile, paths.len(), 0.6)?;
            waiting.extend((0..paths.len()).filter(|&lane| is_busy(tile, lane)).map(|lane| (index, lane)));
        }
        while !waiting.is_empty() {
            let packed = block.packed.get_or_insert_with(|| block.tiles[0].blank());
            let homes = waiting.split_off(waiting.len().saturating_sub(TILE));
            // Spare lanes repeat the first.
            let sources = || homes.iter().chain(std::iter::repeat(&homes[0]));
            for (k, row) in packed.parameters.iter_mut().enumerate() {
                row.iter_mut()
                    .zip(sources())
                    .for_each(|(cell, &(tile, lane))| *cell = block.tiles[tile].parameters[k][lane]);
            }
            for k in layout.states..layout.observables {
                packed.values[k]
                    .iter_mut()
                    .zip(sources())
                    .for_each(|(cell, &(tile, lane))| *cell = block.tiles[tile].values[k][lane]);
            }
            thin_out(packed, homes.len(), 0.4)?;
            for k in layout.states..layout.observables {
                packed.values[k]
                    .iter()
                    .zip(&homes)
                    .for_each(|(&cell, &(tile, lane))| block.tiles[tile].values[k][lane] = cell);
            }
            waiting.extend(homes.iter().enumerate().filter(|&(lane, _)| is_busy(packed, lane)).map(|(_, &home)| home));
        }
        Ok(())
    }
}
