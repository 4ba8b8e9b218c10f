//! How much work the error may take. Work is counted in instructions on one lane, as [`Plan::step_cost`] counts it.

use itoflow_kernel::TILE;

use super::anchors::Anchors;
use super::{Finished, reference};
use crate::plan::Plan;

/// Any run may spend this much, which takes a few milliseconds.
const ALLOWANCE: f64 = 2.5e8;
/// A larger one may spend this share of its own work.
const SHARE: f64 = 0.06;
/// What it costs to keep and compare one value of one path.
const VALUE_COST: f64 = 600.0;
/// Compiling an instruction costs as much as running it so many times.
const COMPILING_COST: f64 = 50_000.0;
/// Fewer paths than this take no less time, since each instruction waits for the last.
const FEWEST_LANES: u64 = 16;
/// The most values of one plan that are held at once.
const MOST_VALUES: usize = 1 << 21;
/// A run of fewer paths than this learns its spread and its tails from so many, if that is cheap.
const TELLING_PATHS: u64 = 4096;
/// How much dearer an adaptive path is taken to be at the tighter tolerance.
const TIGHTER_COST: f64 = 3.0;

/// How many times a run takes each instruction of a step.
fn repetitions(plan: &Plan, steps: f64) -> f64 {
    steps * plan.rows().max(FEWEST_LANES) as f64
}

/// Whether a plan of so many steps runs for longer than another kernel for it would take to compile.
pub(super) fn repays_compiling(plan: &Plan, steps: f64) -> bool {
    repetitions(plan, steps) > COMPILING_COST
}

/// Whether solving all of a run's paths on finer steps would pass the allowance.
pub(super) fn is_long(plan: &Plan) -> bool {
    let steps = plan.timeline.steps() as f64 * reference::parts(plan) as f64;
    repetitions(plan, steps) * plan.step_cost() as f64 > ALLOWANCE
}

/// Whether a probe of a run on a device is large enough to go there too. Its bits are the same either way.
pub(super) fn is_for_device(run: &Finished) -> bool {
    SHARE * repetitions(run.plan, run.steps) * run.plan.step_cost() as f64 > 100.0 * ALLOWANCE
}

/// The most rows whose values are held at once.
pub(super) fn most_rows(anchors: &Anchors) -> u64 {
    (MOST_VALUES / anchors.most_cells).max(FEWEST_LANES as usize) as u64
}

/// How many paths of each group are solved twice.
pub(super) struct Sample {
    pub paths: u64,
    /// How many times the budget that takes, since fewer would say nothing.
    pub excess: f64,
}

impl Sample {
    pub fn new(run: &Finished, anchors: &Anchors) -> Self {
        let plan = run.plan;
        let groups = plan.problem.rows.groups;
        let affordable = match plan.problem.field {
            // Nothing says what a field costs, so it gets its share and no allowance.
            Some(_) => SHARE * plan.paths() as f64 / (1.0 + cost_of_better(plan)),
            None => {
                let path = run.steps * plan.step_cost() as f64;
                // The coarse path draws the fine one's noise too, and noise is most of a simple step.
                let coarse = if plan.problem.noises() > 0 { reference::parts(plan) as f64 } else { 1.0 };
                let pair = path * (coarse + cost_of_better(plan)) + VALUE_COST * anchors.most_cells as f64;
                (SHARE * plan.paths() as f64 * path).max(ALLOWANCE / groups as f64) / pair
            }
        };
        let can_add_paths = plan.problem.field.is_none() && run.natures.is_any_random();
        let telling = if can_add_paths { TELLING_PATHS.min(most_rows(anchors)) } else { 0 };
        let fewest = (TILE as u64 / groups).min(plan.paths()).max(FEWEST_LANES);
        let paths = whole_tiles(affordable as u64).max(fewest).min(plan.paths().max(telling));
        Self { paths, excess: paths as f64 / affordable }
    }
}

fn cost_of_better(plan: &Plan) -> f64 {
    if plan.adaptive().is_some() {
        return TIGHTER_COST;
    }
    let cutting = plan.cutting(1).step_cost().max(1) as f64 / plan.step_cost().max(1) as f64;
    reference::parts(plan) as f64 * cutting
}

/// Part of a tile costs as much as all of it.
fn whole_tiles(paths: u64) -> u64 {
    let tile = TILE as u64;
    if paths < tile { paths } else { paths / tile * tile }
}
