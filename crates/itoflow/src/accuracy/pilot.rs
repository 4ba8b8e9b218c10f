//! Chooses an SDE's steps. A few paths are run on a grid and on its halving with the same noise, and the grid is
//! doubled until the bias of every reported mean and variance is below the standard error that the run will have.

use std::fmt;

use ndarray::{ArrayView1, s};

use super::difference::{Comparison, Estimate, Statistic};
use super::probe::Probe;
use super::stability::Instability;
use crate::plan::{Plan, SAVED_INTERVALS};
use crate::{Error, Field, Real, Result, readable};

/// The most steps that the pilot will choose.
pub const MAX_CHOSEN_STEPS: u64 = SAVED_INTERVALS << 11;
/// The most values that one pilot run keeps.
const MAX_VALUES: u64 = 1 << 23;
/// A quantity with no noise has no standard error, so it gets this fraction of its largest mean.
const NOISELESS: f64 = 1e-3;
/// Paths that still fail with so many steps are taken to fail with any.
const STEPS_TO_EXCUSE_FAILURES: u64 = 1000;
/// Nothing is said of a quantity that fewer paths have.
const FEWEST_VALUES: usize = 30;

/// The steps that a pilot chose, and the statistic whose bias came nearest to what is allowed.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct StepChoice {
    /// For each path.
    pub steps: u64,
    /// How many times finer that is than the first grid that was tried.
    pub factor: u64,
    /// How many paths the pilot ran.
    pub pilot_paths: u64,
    /// The name of a state or an observable.
    pub quantity: String,
    /// Its `mean`, `variance` or `count`.
    pub statistic: String,
    /// The saved time at which that was taken.
    pub time: f64,
    /// An estimated upper bound.
    pub bias: f64,
    /// The statistic's standard error in the whole run.
    pub allowed: f64,
}

impl fmt::Display for StepChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, statistic, quantity, .. } = self;
        let time = readable(self.time, 6);
        let [bias, allowed] = [self.bias, self.allowed].map(|value| readable(value, 2));
        write!(
            f,
            "with {steps} steps, the worst estimated bias is {bias} against a standard error of {allowed} (the {statistic} of {quantity} at t = {time})"
        )
    }
}

/// One statistic of one quantity at one time.
#[derive(Clone, Copy)]
struct Cell {
    group: usize,
    quantity: usize,
    save: usize,
    statistic: Statistic,
}

/// A cell's bias beside what it may have.
#[derive(Clone, Copy)]
struct Excess {
    cell: Cell,
    bias: BiasRange,
    /// Zero for failures that more steps may cure.
    allowed: f64,
    ratio: f64,
}

/// What one grid has shown.
struct Verdict {
    /// `None` if there was nothing to judge.
    worst: Option<Excess>,
    is_hopeless: bool,
    instability: Option<Instability>,
}

/// `None` if the plan has its steps already.
pub(crate) fn choose<T: Real>(draft: &Plan, field: Option<&dyn Field<T>>) -> Result<Option<StepChoice>> {
    if !draft.needs_pilot() {
        return Ok(None);
    }
    let mut pilot = Pilot::new(draft);
    let mut factor = 1;
    loop {
        let plan = draft.refined(factor)?.as_probe(pilot.paths);
        let coarse = Probe::run(plan.following_finer(2)?, field)?;
        let fine = Probe::run(plan.on(plan.timeline.subdivided(2)?)?, field)?;
        let verdict = pilot.judge(&plan, factor, coarse, &fine);
        let choice = pilot.describe(&plan, factor, verdict.worst);
        if verdict.instability.is_none() && verdict.worst.is_none_or(|worst| worst.ratio <= 1.0) {
            return Ok(Some(choice));
        }
        if let Some(why) = reason_to_give_up(&plan, &verdict, &choice) {
            let message = format!(
                "the bias cannot be brought below the standard error within the limit of {MAX_CHOSEN_STEPS} steps: {why}"
            );
            return Err(Error::input(
                message,
                "choose the steps yourself with --steps (see `converge`), or ask for fewer paths",
            ));
        }
        factor *= 2;
    }
}

fn reason_to_give_up(plan: &Plan, verdict: &Verdict, choice: &StepChoice) -> Option<String> {
    let is_last = SAVED_INTERVALS * choice.factor >= MAX_CHOSEN_STEPS;
    let Some(instability) = &verdict.instability else {
        return (is_last || verdict.is_hopeless).then(|| choice.to_string());
    };
    let stable_steps = plan.grid().elapsed(plan.timeline.steps()) / instability.largest_stable_step;
    (is_last || stable_steps > 64.0 * MAX_CHOSEN_STEPS as f64).then(|| instability.to_string())
}

struct Pilot<'a> {
    draft: &'a Plan<'a>,
    /// In each group.
    paths: u64,
    /// For each cell, the most that its bias could be on the last grid.
    bounds: Vec<f64>,
}

impl<'a> Pilot<'a> {
    fn new(draft: &'a Plan<'a>) -> Self {
        let values = draft.problem.rows.groups * (draft.timeline.saves() * draft.problem.quantities()) as u64;
        let paths = (draft.paths() / 16).clamp(2000, 50_000).min(MAX_VALUES / values).max(100);
        Self { draft, paths, bounds: Vec::new() }
    }

    fn cells(&self, plan: &Plan) -> Vec<Cell> {
        let mut cells = Vec::new();
        for group in 0..plan.problem.rows.groups as usize {
            for quantity in 0..plan.problem.quantities() {
                for save in 0..plan.timeline.saves() {
                    cells.extend(Statistic::ALL.map(|statistic| Cell { group, quantity, save, statistic }));
                }
            }
        }
        cells
    }

    fn values<'p>(&self, probe: &'p Probe, cell: Cell) -> ArrayView1<'p, f64> {
        let first = cell.group * self.paths as usize;
        probe.values.slice(s![cell.save, first..first + self.paths as usize, cell.quantity])
    }

    fn judge(&mut self, plan: &Plan, factor: u64, coarse: Probe, fine: &Probe) -> Verdict {
        let cells = self.cells(plan);
        self.bounds.resize(cells.len(), f64::INFINITY);
        // No method here has a weak order above 2.
        let most_to_gain = (MAX_CHOSEN_STEPS as f64 / plan.timeline.steps() as f64).powi(2);
        let mut worst: Option<Excess> = None;
        let mut is_hopeless = false;
        for (index, cell) in cells.into_iter().enumerate() {
            let comparison = cell.statistic.compare(self.values(&coarse, cell), self.values(fine, cell));
            let bias = BiasRange::new(comparison.change, self.bounds[index]);
            self.bounds[index] = if coarse.instability.is_none() { bias.most } else { f64::INFINITY };
            let Some(excess) = self.excess(plan, cell, &comparison, bias, fine) else { continue };
            is_hopeless |= factor >= 4 && excess.allowed > 0.0 && bias.least / excess.allowed > most_to_gain;
            if worst.is_none_or(|worst| excess.ratio > worst.ratio) {
                worst = Some(excess);
            }
        }
        Verdict { worst, is_hopeless, instability: coarse.instability }
    }

    /// `None` if nothing can or need be said of the cell.
    fn excess(
        &self,
        plan: &Plan,
        cell: Cell,
        comparison: &Comparison,
        bias: BiasRange,
        fine: &Probe,
    ) -> Option<Excess> {
        let Comparison { fine: whole, change } = *comparison;
        let can_fail = !plan.problem.is_stop_time(cell.quantity);
        if cell.statistic == Statistic::Presence && can_fail && (whole.value < 1.0 || change.value != 0.0) {
            let may_be_cured = plan.timeline.steps() < STEPS_TO_EXCUSE_FAILURES;
            return may_be_cured.then_some(Excess { cell, bias, allowed: 0.0, ratio: f64::INFINITY });
        }
        let first_path = fine.values.slice(s![.., cell.group * self.paths as usize, cell.quantity]);
        let size = first_path.fold(0.0, |most: f64, x| most.max(x.abs()));
        let allowed = if cell.statistic == Statistic::Mean && whole.stderr <= 1e-14 * size {
            NOISELESS * size
        } else if whole.stderr > 0.0
            && self.values(fine, cell).iter().filter(|x| x.is_finite()).count() >= FEWEST_VALUES
        {
            whole.stderr * (self.paths as f64 / self.draft.paths() as f64).sqrt()
        } else {
            return None;
        };
        let ratio = if bias.most.is_nan() { f64::INFINITY } else { bias.most / allowed.max(f64::MIN_POSITIVE) };
        Some(Excess { cell, bias, allowed, ratio })
    }

    fn describe(&self, plan: &Plan, factor: u64, worst: Option<Excess>) -> StepChoice {
        let first = Cell { group: 0, quantity: 0, save: 0, statistic: Statistic::Mean };
        let cell = worst.map_or(first, |worst| worst.cell);
        StepChoice {
            steps: plan.timeline.steps(),
            factor,
            pilot_paths: self.paths,
            quantity: plan.problem.names().swap_remove(cell.quantity),
            statistic: cell.statistic.name().into(),
            time: plan.timeline.save_time(cell.save),
            bias: worst.map_or(f64::NAN, |worst| worst.bias.most),
            allowed: worst.map_or(f64::NAN, |worst| worst.allowed),
        }
    }
}

/// What the coarse grid's bias can be.
#[derive(Clone, Copy)]
struct BiasRange {
    least: f64,
    most: f64,
}

impl BiasRange {
    /// At weak order 1 it is twice the change from halving. A coarser grid sees its bias through less noise, so half
    /// its bound is used unless this grid contradicts that.
    fn new(change: Estimate, coarser_bound: f64) -> Self {
        let least = 2.0 * (change.value.abs() - 3.0 * change.stderr);
        let most = 2.0 * (change.value.abs() + 2.0 * change.stderr);
        let inherited = coarser_bound / 2.0;
        Self { least, most: if least <= inherited { most.min(inherited) } else { most } }
    }
}
