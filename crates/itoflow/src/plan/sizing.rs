//! How much of a run is held at once: its summaries and its blocks.

use itoflow_graph::{Graph, Node};
use itoflow_kernel::instruction_count;

use super::Plan;
use crate::ensemble::{Sketches, spread};
use crate::memory::{collected, require_memory};
use crate::statistics::LEAF;
use crate::{Real, Result, Simulation, require};

/// The most summaries in one report: swept values × times × states and observables.
pub const MAX_SUMMARIES: u64 = 20_000_000;

impl<T: Real> Plan<'_, T> {
    /// A block writes one piece of a file for each saved time, and small pieces are slow.
    pub fn with_long_writes(self, simulation: &Simulation<T>) -> Self {
        let wanted = ((1 << 14) / self.quantities() as u64).min(self.rows() / (4 * self.threads() as u64));
        let is_free = simulation.block_size.is_none() && self.field.is_none() && self.saves.len() > 1;
        Self { block_size: self.block_size.max(if is_free { wanted.next_power_of_two() } else { 0 }), ..self }
    }

    fn threads(&self) -> usize {
        self.threads.unwrap_or_else(|| if self.rows() <= LEAF { 1 } else { crate::threads::available() })
    }

    pub(super) fn choose_summarised(&mut self, at_most: usize) -> Result<()> {
        let (saves, groups, quantities) = (self.saves.len(), self.groups, self.quantities());
        let times = saves.min(at_most);
        // A single path's summary is only its value.
        let limit = MAX_SUMMARIES * if self.paths == 1 { 16 } else { 1 };
        require!(
            groups <= MAX_SUMMARIES && groups.saturating_mul(times as u64).saturating_mul(quantities as u64) <= limit,
            "statistics of {quantities} quantities at {times} times for {groups} parameter sets pass the limit of {limit} summaries",
            "save fewer times (such as every:100), or sweep fewer values"
        );
        let cells = times as f64 * quantities as f64;
        let bytes = match self.paths {
            1 => groups as f64 * (8.0 * cells + 150.0) + 16.0 * times as f64,
            _ => {
                groups as f64 * (128.0 * cells + 150.0)
                    + Sketches::bytes(cells, self.paths) * groups.min(self.threads() as u64) as f64
            }
        };
        require_memory(bytes, "taking statistics at every saved time", "save fewer times (such as every:100)")?;
        self.summarised = collected(spread(times, saves as u64 - 1).map(|save| save as usize));
        Ok(())
    }

    /// About how many instructions a step and its observables take, given the drifts in some calculus.
    pub fn instructions(&self, graph: &Graph, drifts: &[Node]) -> u64 {
        let equations = self.model.equations();
        let field: Vec<Node> =
            drifts.iter().copied().chain(equations.states.iter().filter_map(|state| state.noise)).collect();
        let observables: Vec<Node> = equations.observables.iter().map(|observable| observable.value).collect();
        let stages =
            if self.field.is_some() { 0 } else { self.method.evaluations_per_attempt(self.adaptive.is_some()) };
        let combining = stages * (stages + 1) / 2 * self.states() as u64;
        stages * instruction_count(graph, &field) + combining + instruction_count(graph, &observables)
    }

    /// Whether the steps cost no more than statistics at every saved time would.
    pub fn is_cheap_to_repeat(&self) -> bool {
        // In instructions.
        const DRAW: u64 = 40;
        const SUMMARY: u64 = 100;
        let is_known = self.has_compiled_fixed_steps() && !self.needs_pilot && self.device.is_none();
        is_known && self.saves.len() > 1 && {
            let equations = self.model.equations();
            let drifts: Vec<Node> = equations.states.iter().map(|state| state.drift).collect();
            let step = self.instructions(&equations.graph, &drifts) + DRAW * self.draws.per_step() as u64;
            step as f64 * self.grid.steps() as f64
                <= SUMMARY as f64 * self.saves.len() as f64 * self.quantities() as f64
        }
    }

    /// Large enough to spread each block's overhead, small enough to stay in cache and to balance the threads.
    pub(super) fn choose_block_size(&self, asked: Option<usize>) -> u64 {
        if self.device.is_some() && asked.is_none() {
            // Each of the host's threads has a block on the GPU, of at most about 128 MB.
            let rows = self.quantities() * if self.adaptive.is_some() { 16 } else { 1 } + self.varied.len() + 6;
            return ((1 << 23) / rows as u64).next_power_of_two().max(LEAF);
        }
        let automatic = || {
            let by_cache = (1 << 16) / (self.quantities() + self.draws.noises) as u64;
            (self.rows() / (32 * self.threads() as u64)).min(by_cache).min(if self.field.is_some() {
                512
            } else {
                2048
            })
        };
        asked.map_or_else(automatic, |size| size as u64).clamp(LEAF, 1 << 16).next_power_of_two()
    }
}
