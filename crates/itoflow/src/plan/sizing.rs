//! How large a run is: its work, its summaries and its blocks.

use itoflow_graph::Node;

use super::Plan;
use crate::base::statistics::{LEAF, Sketches};
use crate::base::threads;
use crate::compile::step_instructions;
use crate::problem::simulation::Machine;
use crate::{Result, require, require_memory};

/// The most summaries in one report: swept values × times × states and observables.
pub const MAX_SUMMARIES: u64 = 20_000_000;

/// What a normal draw and one value's share of a summary cost, in instructions.
const DRAW_COST: u64 = 40;
const SUMMARY_COST: u64 = 100;
/// What looking ahead adds to a step, besides the model's own arithmetic.
const CUT_COST: u64 = 150;

/// So many rows of a trace, of which one lane is used, stay in the cache.
const TRACED_ROWS: usize = 512;
const LONGEST_TRACED_STRIDE: u64 = 16;

impl Plan<'_> {
    /// Refuses statistics that would pass the limit or not fit in memory.
    pub fn check_summaries(&self) -> Result<()> {
        let groups = self.problem.rows.groups;
        let quantities = self.problem.quantities();
        let times = self.summarised().len();
        // A single path's summary is only its value.
        let limit = MAX_SUMMARIES * if self.paths() == 1 { 16 } else { 1 };
        require!(
            groups <= MAX_SUMMARIES && groups.saturating_mul(times as u64).saturating_mul(quantities as u64) <= limit,
            "statistics of {quantities} quantities at {times} times for {groups} parameter sets pass the limit of {limit} summaries",
            "save fewer times (such as every:100), or sweep fewer values"
        );
        let cells = self.cells() as f64;
        let bytes = if self.paths() == 1 {
            groups as f64 * (8.0 * cells + 150.0) + 16.0 * times as f64
        } else {
            let open_at_once = groups.min(self.threads() as u64) as f64;
            groups as f64 * (128.0 * cells + 150.0) + Sketches::bytes(cells, self.paths()) * open_at_once
        };
        require_memory(bytes, "taking statistics at every saved time", "save fewer times (such as every:100)")
    }

    fn threads(&self) -> usize {
        self.machine.threads.unwrap_or_else(|| if self.rows() <= LEAF { 1 } else { threads::available() })
    }

    /// About how many instructions one path's step takes, with its random numbers.
    pub fn step_cost(&self) -> u64 {
        let equations = self.problem.equations();
        let drifts: Vec<Node> = equations.states.iter().map(|state| state.drift).collect();
        let arithmetic = step_instructions(equations, &equations.graph, &drifts, self.scheme(), self.motion());
        let plain = arithmetic + DRAW_COST * self.draws().total() as u64;
        if self.cut.is_some() { 2 * plain + CUT_COST } else { plain }
    }

    /// Whether the steps cost no more than statistics at every saved time would.
    pub fn is_cheap_to_repeat(&self) -> bool {
        let is_known = self.has_compiled_fixed_steps() && !self.needs_pilot() && self.machine.device.is_none();
        let saves = self.timeline.saves();
        let summaries = SUMMARY_COST as f64 * saves as f64 * self.problem.quantities() as f64;
        is_known && saves > 1 && self.step_cost() as f64 * self.timeline.steps() as f64 <= summaries
    }

    /// The paths that a thread takes at a time: enough to spread a block's overhead, and few enough to stay in cache
    /// and to balance the threads.
    pub fn block_size(&self) -> u64 {
        let quantities = self.problem.quantities();
        let paths = match self.machine.block_size {
            Some(asked) => asked as u64,
            None if self.machine.device.is_some() => {
                // Each of the host's threads has a block on the GPU, of at most about 128 MB.
                let copies = if self.adaptive().is_some() { 16 } else { 1 };
                let rows = quantities * copies + self.problem.parameters.varied.len() + 6;
                return ((1 << 23) / rows as u64).next_power_of_two().max(LEAF);
            }
            None => {
                let by_balance = self.rows() / (32 * self.threads() as u64);
                let by_cache = (1 << 16) / (quantities + self.problem.noises()) as u64;
                let most = if self.problem.field.is_some() { 512 } else { 2048 };
                by_balance.min(by_cache).min(most)
            }
        };
        paths.clamp(LEAF, 1 << 16).next_power_of_two()
    }

    /// A block writes one piece of a file for each saved time, and small pieces are slow.
    pub fn with_long_writes(&self) -> Self {
        let is_free = self.machine.block_size.is_none() && self.problem.field.is_none() && self.timeline.saves() > 1;
        let wanted = ((1 << 14) / self.problem.quantities() as u64).min(self.rows() / (4 * self.threads() as u64));
        if !is_free || wanted <= self.block_size() {
            return self.clone();
        }
        Self { machine: Machine { block_size: Some(wanted as usize), ..self.machine }, ..self.clone() }
    }

    /// The steps between saves, if the run is one path that is saved so often that it should be traced.
    pub fn traced_stride(&self) -> Option<u64> {
        let is_plain =
            self.has_compiled_fixed_steps() && self.machine.device.is_none() && !self.problem.equations().can_stop();
        let suits = is_plain && self.cut.is_none() && self.rows() == 1 && self.timeline.saves() > TRACED_ROWS;
        self.timeline.stride().filter(|&stride| suits && stride <= LONGEST_TRACED_STRIDE.min(self.traced_steps()))
    }

    /// The most steps in one trace.
    pub fn traced_steps(&self) -> u64 {
        (TRACED_ROWS / self.problem.quantities()) as u64
    }
}
