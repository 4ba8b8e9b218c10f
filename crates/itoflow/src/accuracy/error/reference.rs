//! The plans that a run is compared with: on finer steps, at a tighter tolerance, or on far fewer steps.

use itoflow_graph::Dependence;

use super::anchors::{Anchors, require_room_for};
use super::budget;
use crate::plan::{Adaptive, Control, Plan};
use crate::{Grid, Method, Precision, Result, readable};

/// Twice the change from cutting each step into so many bounds the bias down to weak order ½.
const PARTS: u64 = 4;
/// A grid of fewer steps says little of a finer one.
pub(super) const FEWEST_STEPS: u64 = 8;
/// At this tolerance and below, the higher order takes fewer evaluations.
const TIGHT: f64 = 1e-9;

/// Compiled equations are checked in f64, which shows what f32 loses. A field has only the one type.
pub(super) fn precision(plan: &Plan) -> Precision {
    if plan.problem.field.is_some() { plan.precision } else { Precision::F64 }
}

/// With every step divided into so many, and cut wherever it would pass over something. Its Brownian paths are those of
/// `plan.following_finer(parts)`.
pub(super) fn finer<'a>(plan: &Plan<'a>, parts: u64) -> Result<Plan<'a>> {
    let mut timeline = plan.timeline.clone();
    if parts > 1 {
        if plan.grid().uniform_step().is_none() {
            require_room_for(timeline.steps().saturating_mul(parts))?;
        }
        timeline = timeline.subdivided(parts)?;
    }
    Ok(Plan { precision: precision(plan), ..plan.on(timeline)?.cutting(parts) })
}

/// Into how many parts [`better`] divides each step, which is 1 if they are adaptive.
///
/// An opaque field's steps cannot be cut, so its forcing is missed by both grids if its period divides the finer step.
/// Periods are round numbers, so that step is made one that is not.
pub(super) fn parts(plan: &Plan) -> u64 {
    if plan.adaptive().is_some() {
        return 1;
    }
    if plan.problem.field.is_none() {
        return PARTS;
    }
    let seventh = plan.grid().tick(0).step / 7.0;
    if readable(seventh, 6) == readable(seventh, 12) { 11 } else { 7 }
}

/// Whether the equations are known not to depend on time.
pub(super) fn is_autonomous(plan: &Plan) -> bool {
    let equations = plan.problem.equations();
    let mut roots = equations.terms().chain(equations.barriers.iter().map(|barrier| barrier.gap));
    plan.problem.field.is_none() && !roots.any(|root| equations.graph.dependence(root).includes(Dependence::TIME))
}

/// A far more accurate plan than one that takes so many steps.
pub(super) fn better<'a>(plan: &Plan<'a>, steps: f64) -> Result<Plan<'a>> {
    match plan.adaptive() {
        Some(adaptive) => Ok(tighter(plan, adaptive, steps)),
        None => finer(plan, parts(plan)),
    }
}

fn tighter<'a>(plan: &Plan<'a>, adaptive: Adaptive, steps: f64) -> Plan<'a> {
    let precision = precision(plan);
    let is_opaque = plan.problem.field.is_some();
    let least = if precision == Precision::F64 { 1e-14 } else { 1e-7 };
    // A field's own arithmetic may be rough, and steps must not chase its rounding.
    let gain = if is_opaque { 100.0 } else { 1000.0 };
    let tolerance = (adaptive.tolerance / gain).max(least);
    let tighter = Plan { precision, control: Control::Adaptive(Adaptive { tolerance, ..adaptive }), ..plan.clone() };

    let is_at_floor = !is_clearly_better(&tighter, plan);
    if is_at_floor && plan.solver.method() == Some(Method::Dop853) {
        return tighter.by(Method::Tsit5);
    }
    // Another pair also looks at other times, where an opaque field may have hidden something.
    let is_worth_it = tolerance <= TIGHT && budget::repays_compiling(plan, steps);
    if is_at_floor || is_opaque || is_worth_it { tighter.by(Method::Dop853) } else { tighter }
}

/// It is not where a tolerance is already near the least that the arithmetic allows.
pub(super) fn is_clearly_better(better: &Plan, plan: &Plan) -> bool {
    let tolerances = better.adaptive().zip(plan.adaptive());
    tolerances.is_none_or(|(better, own)| 30.0 * better.tolerance <= own.tolerance)
}

/// The share of a value's size that an adaptive plan may be out by, even where it agrees with another.
pub(super) fn resolution(plan: &Plan) -> f64 {
    plan.adaptive().map_or(0.0, |adaptive| 4.0 * adaptive.tolerance)
}

/// Equal steps that are longer than a run's.
#[derive(Clone, Copy)]
pub(super) struct Coarsening {
    /// The span is cut into so many equal stretches, each of which ends at any anchor that it holds.
    stretches: u64,
    pub steps_per_stretch: u64,
}

impl Coarsening {
    /// Steps about so many times as long. `None` if those would be too few, or not clearly longer.
    pub fn new(plan: &Plan, anchors: &Anchors, factor: u64) -> Option<Self> {
        let grid = plan.grid();
        // Anchors between the points of a grid make it uneven, and so slower.
        let can_meet_anchors = grid.uniform_step().is_some() && anchors.spacing >= 8 * factor;
        let stretch = if can_meet_anchors { anchors.spacing } else { grid.steps() };
        // The one step more keeps the two grids from sharing a period.
        let coarsening = Self { stretches: grid.steps() / stretch, steps_per_stretch: stretch / factor + 1 };
        // Anchors become points of the grid, and must not make it the run's own again.
        if !plan.has_compiled_fixed_steps() || coarsening.steps() < FEWEST_STEPS.max(4 * anchors.len() as u64) {
            return None;
        }
        let longest_step = match grid.uniform_step() {
            Some(step) => step.abs(),
            None => (0..grid.steps()).map(|index| grid.tick(index).step.abs()).fold(0.0, f64::max),
        };
        (1.5 * longest_step * coarsening.steps() as f64 <= grid.elapsed(grid.steps())).then_some(coarsening)
    }

    pub fn steps(self) -> u64 {
        self.stretches * self.steps_per_stretch
    }

    /// With steps that are barely shorter.
    pub fn twin(self) -> Self {
        Self { steps_per_stretch: self.steps_per_stretch + 1, ..self }
    }

    /// For so many paths in each group.
    pub fn probe<'a>(self, plan: &Plan<'a>, anchors: &Anchors, paths: u64) -> Result<Plan<'a>> {
        let grid = Grid::uniform(plan.grid().start(), plan.grid().end(), self.steps())?;
        plan.as_probe(paths).on(anchors.timeline(grid)?)
    }
}
