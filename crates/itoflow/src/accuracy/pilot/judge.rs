//! Compares the statistics of two runs on the same noise with the standard errors that the whole run will have.

use ndarray::{ArrayView1, s};

use crate::accuracy::difference::{Comparison, Estimate, Statistic};
use crate::accuracy::probe::Probe;
use crate::plan::Plan;

/// A quantity with no noise has no standard error, so it gets this fraction of its largest mean.
const NOISELESS: f64 = 1e-3;
/// Paths that still fail with so many steps are taken to fail with any.
const STEPS_TO_EXCUSE_FAILURES: u64 = 1000;
/// Nothing is said of a quantity that fewer paths have.
const FEWEST_VALUES: usize = 30;

/// One statistic of one quantity at one time.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub group: usize,
    pub quantity: usize,
    pub save: usize,
    pub statistic: Statistic,
}

/// A cell's bias beside what it may have.
#[derive(Clone, Copy)]
pub(super) struct Excess {
    pub cell: Cell,
    pub bias: BiasRange,
    /// Zero for failures that more steps may cure.
    pub allowed: f64,
    pub ratio: f64,
}

/// What one grid has shown.
pub(super) struct Verdict {
    /// `None` if there was nothing to judge.
    pub worst: Option<Excess>,
    /// By how many times some bias is certain to be too large.
    pub certain_ratio: f64,
}

impl Verdict {
    /// The largest bias, as a share of what is allowed.
    pub fn ratio(&self) -> f64 {
        self.worst.map_or(0.0, |worst| worst.ratio)
    }
}

/// A coarse run and a better one, of the same plan's paths and saves.
pub(super) struct Pair<'a> {
    pub plan: &'a Plan<'a>,
    /// How many paths each group of the whole run has.
    pub whole_paths: u64,
    /// A few paths at a few times all along the run.
    pub sketch: &'a Probe,
    pub coarse: &'a Probe,
    pub fine: &'a Probe,
}

impl Pair<'_> {
    fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for group in 0..self.plan.problem.rows.groups as usize {
            for quantity in 0..self.plan.problem.quantities() {
                for save in 0..self.plan.timeline.saves() {
                    cells.extend(Statistic::ALL.map(|statistic| Cell { group, quantity, save, statistic }));
                }
            }
        }
        cells
    }

    fn values<'p>(&self, probe: &'p Probe, cell: Cell) -> ArrayView1<'p, f64> {
        let paths = self.plan.paths() as usize;
        probe.values.slice(s![cell.save, cell.group * paths..(cell.group + 1) * paths, cell.quantity])
    }

    fn compare(&self, cell: Cell) -> Comparison {
        cell.statistic.compare(self.values(self.coarse, cell), self.values(self.fine, cell))
    }

    /// Where the fine run has twice the steps. `bounds` holds, for each cell, the most that its bias could be on the
    /// grid before, and is brought up to date.
    pub fn judge(&self, bounds: &mut Vec<f64>) -> Verdict {
        let cells = self.cells();
        bounds.resize(cells.len(), f64::INFINITY);
        let mut verdict = Verdict { worst: None, certain_ratio: 0.0 };
        for (cell, bound) in cells.into_iter().zip(bounds) {
            let comparison = self.compare(cell);
            let bias = BiasRange::new(comparison.change, *bound);
            *bound = if self.coarse.instability.is_none() { bias.most } else { f64::INFINITY };
            let Some(excess) = self.excess(cell, comparison, bias) else { continue };
            if excess.allowed > 0.0 {
                verdict.certain_ratio = verdict.certain_ratio.max(bias.least / excess.allowed);
            }
            if verdict.worst.is_none_or(|worst| excess.ratio > worst.ratio) {
                verdict.worst = Some(excess);
            }
        }
        verdict
    }

    /// Whether the two runs certainly differ by more than the whole run could hide.
    pub fn differs(&self) -> bool {
        self.cells().into_iter().any(|cell| {
            let comparison @ Comparison { change, .. } = self.compare(cell);
            let least = change.value.abs() - 3.0 * change.stderr;
            // A share that is all or nothing has no standard error.
            let floor = if cell.statistic == Statistic::Presence { Some(0.0) } else { None };
            self.allowed(cell, comparison).or(floor).is_some_and(|allowed| least > allowed)
        })
    }

    /// Whether some quantity's paths lie about as far from their twins as from each other. A few paths that are far off
    /// show here long before they certainly move a statistic.
    pub fn have_parted(&self) -> bool {
        self.cells().into_iter().filter(|cell| cell.statistic == Statistic::Mean).any(|cell| {
            let comparison @ Comparison { fine, change } = self.compare(cell);
            change.stderr > 0.5 * fine.stderr
                && self.allowed(cell, comparison).is_some_and(|allowed| change.stderr > allowed)
        })
    }

    /// Whether many paths fail, and hardly fewer with twice the steps. Then it is the equations that do.
    pub fn blows_up(&self) -> bool {
        let failed_share = |probe: &Probe| {
            let last = probe.values.slice(s![-1, .., 0]);
            last.iter().filter(|value| !value.is_finite()).count() as f64 / last.len() as f64
        };
        let share = failed_share(self.fine);
        let is_settled = self.plan.timeline.steps() >= STEPS_TO_EXCUSE_FAILURES && self.coarse.instability.is_none();
        is_settled && share >= 0.01 && share >= 0.9 * failed_share(self.coarse)
    }

    /// `None` if nothing can or need be said of the cell.
    fn excess(&self, cell: Cell, comparison: Comparison, bias: BiasRange) -> Option<Excess> {
        let Comparison { fine, change } = comparison;
        let can_fail = !self.plan.problem.is_stop_time(cell.quantity) && self.plan.timeline.save_step(cell.save) > 0;
        if cell.statistic == Statistic::Presence && can_fail && (fine.value < 1.0 || change.value != 0.0) {
            let may_be_cured = self.plan.timeline.steps() < STEPS_TO_EXCUSE_FAILURES;
            return may_be_cured.then_some(Excess { cell, bias, allowed: 0.0, ratio: f64::INFINITY });
        }
        let allowed = self.allowed(cell, comparison)?;
        let ratio = if bias.most.is_nan() { f64::INFINITY } else { bias.most / allowed.max(f64::MIN_POSITIVE) };
        Some(Excess { cell, bias, allowed, ratio })
    }

    /// The bias that a statistic may have.
    fn allowed(&self, cell: Cell, Comparison { fine, change }: Comparison) -> Option<f64> {
        if self.values(self.fine, cell).iter().filter(|x| x.is_finite()).count() < FEWEST_VALUES {
            return None;
        }
        let size = self.fine.largest_of_first_path(cell.group, self.plan.problem.rows.groups, cell.quantity);
        if cell.statistic == Statistic::Mean && fine.stderr <= 1e-14 * size {
            // No share of a value that may well be zero could ever be met.
            let may_be_zero = size <= 2.0 * change.value.abs();
            let on_the_way =
                self.sketch.largest_of_first_path(cell.group, self.plan.problem.rows.groups, cell.quantity);
            return Some(NOISELESS * if may_be_zero { size.max(on_the_way) } else { size });
        }
        let scale = (self.plan.paths() as f64 / self.whole_paths as f64).sqrt();
        (fine.stderr > 0.0).then_some(fine.stderr * scale)
    }
}

impl Probe {
    /// The largest size of a quantity over the saves, on the first path of one of so many groups.
    fn largest_of_first_path(&self, group: usize, groups: u64, quantity: usize) -> f64 {
        let row = group * (self.values.shape()[1] / groups as usize);
        self.values.slice(s![.., row, quantity]).fold(0.0, |most: f64, x| most.max(x.abs()))
    }
}

/// What the coarse grid's bias can be.
#[derive(Clone, Copy)]
pub(super) struct BiasRange {
    least: f64,
    pub most: f64,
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
