//! Chooses the method, the grid and the tolerance where the caller did not.

use super::Plan;
use crate::base::saves::Timeline;
use crate::problem::Problem;
use crate::problem::simulation::{Output, Solver, StepOption, Timing};
use crate::{Error, Grid, Method, Precision, Result, Save, require};

/// With no fixed steps, `Save::All` gives this many equal intervals.
pub const SAVED_INTERVALS: u64 = 100;
/// An adaptive run's grid holds only the times at which it may be looked at. Figures divide it evenly.
const LOOKS: u64 = 60 * SAVED_INTERVALS;
/// At this tolerance and below, the higher order pays.
const TIGHT: f64 = 1e-9;

/// Who chooses the steps.
#[derive(Clone, Debug)]
pub(crate) enum Control {
    /// They are those of the grid.
    Fixed,
    /// A pilot has yet to. The grid is the coarsest that it will try.
    Undecided {
        save: Save,
    },
    Adaptive(Adaptive),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Adaptive {
    pub tolerance: f64,
    /// Whether the states are wanted anywhere but at the two ends.
    pub is_dense: bool,
}

/// `None` unless the steps are adaptive.
pub(super) fn tolerance(timing: &Timing, problem: &Problem, precision: Precision) -> Result<Option<f64>> {
    let default = if precision == Precision::F64 { 1e-8 } else { 1e-5 };
    let least = if precision == Precision::F64 { 1e-14 } else { 1e-7 };
    let tolerance = match timing.steps {
        Some(StepOption::Tolerance(tolerance)) => tolerance,
        None if problem.noises() == 0 => timing.default_tolerance.max(default),
        _ => return Ok(None),
    };
    require!(
        problem.noises() == 0,
        "a tolerance is for ODEs, and this model has noise",
        "give no step option, and the steps are chosen to keep the bias below the standard error"
    );
    let precision = precision.name();
    require!(
        (least..=0.1).contains(&tolerance),
        "the tolerance {tolerance:e} is not usable in {precision}",
        "give one from {least:e} to 0.1"
    );
    Ok(Some(tolerance))
}

pub(super) fn solver<'a>(timing: &Timing<'a>, problem: &Problem, tolerance: Option<f64>) -> Result<Solver<'a>> {
    let default = match tolerance {
        Some(tolerance) if tolerance <= TIGHT => Method::Dop853,
        Some(_) => Method::Tsit5,
        None if problem.noises() == 0 => Method::Rk4,
        None if timing.steps.is_none() && problem.has_additive_noise() => Method::Sra1,
        None => Method::Euler,
    };
    let solver = timing.solver.unwrap_or(Solver::Listed(default));
    let name = solver.scheme().name();
    require!(
        tolerance.is_none() || solver.scheme().embedded().is_some(),
        "{name} has no error estimate, so it needs a step option",
        "give --steps N, --dt H or --grid LIST, or use tsit5 or dop853"
    );
    Ok(solver)
}

pub(super) fn timeline(timing: &Timing, save: &Save, is_adaptive: bool) -> Result<Timeline> {
    let from = timing.from.unwrap_or(0.0);
    let to = || timing.to.ok_or_else(|| Error::input("the run has no end time", "give one, as in --to 1"));
    match &timing.steps {
        None | Some(StepOption::Tolerance(_)) => {
            let steps = if is_adaptive { LOOKS } else { SAVED_INTERVALS };
            Timeline::new(Grid::uniform(from, to()?, steps)?, &save.on_finer_grid(steps / SAVED_INTERVALS))
        }
        Some(StepOption::Count(steps)) => Timeline::new(Grid::uniform(from, to()?, *steps)?, save),
        Some(StepOption::MaxSize(dt)) => Timeline::new(Grid::with_max_step(from, to()?, *dt)?, save),
        Some(StepOption::Grid(grid)) => {
            let first = grid.start();
            let last = grid.end();
            require!(
                timing.from.is_none_or(|from| from == first) && timing.to.is_none_or(|to| to == last),
                "the grid runs from {first} to {last}, which is not the span that was asked for",
                "a grid needs no --from or --to"
            );
            Timeline::new(grid.clone(), save)
        }
    }
}

pub(super) fn control(timing: &Timing, output: &Output, timeline: &Timeline, tolerance: Option<f64>) -> Control {
    match tolerance {
        Some(tolerance) => {
            let is_glimpsed = output.glimpses.iter().any(|glimpse| glimpse.request.times > 1);
            let is_dense = is_glimpsed || timeline.has_inner_saves();
            Control::Adaptive(Adaptive { tolerance, is_dense })
        }
        None if timing.steps.is_none() => Control::Undecided { save: output.save.clone() },
        None => Control::Fixed,
    }
}

impl Plan<'_> {
    pub fn adaptive(&self) -> Option<Adaptive> {
        match self.control {
            Control::Adaptive(adaptive) => Some(adaptive),
            _ => None,
        }
    }

    pub fn needs_pilot(&self) -> bool {
        matches!(self.control, Control::Undecided { .. })
    }

    pub fn has_compiled_fixed_steps(&self) -> bool {
        self.adaptive().is_none() && self.problem.field.is_none()
    }
}

/// What a path took, on average.
pub(crate) struct Effort {
    pub steps: f64,
    /// Of the field.
    pub evaluations: f64,
}

impl Plan<'_> {
    /// Given the adaptive steps of all paths, and how many paths stopped.
    pub fn effort(&self, attempts: u64, stopped: u64) -> Effort {
        let rows = self.rows() as f64;
        let scheme = self.scheme();
        if let (Some(adaptive), Some(embedded)) = (self.adaptive(), scheme.embedded()) {
            let steps = attempts as f64 / rows;
            // The slope at a step's end is the next one's first, so a path takes one more at its very start.
            return Effort {
                steps,
                evaluations: 1.0 + steps * embedded.evaluations_per_attempt(adaptive.is_dense) as f64,
            };
        }
        let steps = self.timeline.steps();
        let to_locate = if self.problem.noises() == 0 { self.precision.bisections() + 1 } else { 0 };
        let locating = stopped as f64 / rows * to_locate as f64 * scheme.evaluations_per_step() as f64;
        Effort { steps: steps as f64, evaluations: scheme.evaluations(steps) as f64 + locating }
    }
}
