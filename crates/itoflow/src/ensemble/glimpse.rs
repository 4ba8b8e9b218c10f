//! The first paths of a run at evenly spread times, kept on the side for figures and diagnostics. Taking a glimpse
//! changes no result, and its cost does not grow with the run.

use std::ops::Range;
use std::sync::Mutex;

use ndarray::{Array4, s};

use super::lock;
use crate::Real;
use crate::engine::Block;
use crate::plan::Plan;

/// A glimpse takes fewer paths than were asked for rather than hold more values than this.
const MAX_VALUES: usize = 1 << 23;
/// Up to so many saved times are glimpsed as well.
const MAX_SAVES: usize = 8;

/// The counts are upper bounds.
#[derive(Clone, Debug)]
pub struct GlimpseRequest {
    pub paths: u64,
    /// From the start to the end. One is the end alone.
    pub times: usize,
    /// Of the swept values, evenly spread.
    pub groups: usize,
    /// Positions in [`crate::Report::names`].
    pub quantities: Vec<usize>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Glimpse {
    pub label: &'static str,
    pub times: Vec<f64>,
    /// Positions in [`crate::Report::groups`].
    pub groups: Vec<usize>,
    pub quantities: Vec<usize>,
    /// Of shape (groups, times, paths, quantities).
    pub values: Array4<f64>,
}

impl Glimpse {
    /// The position of the time that is nearest to this one.
    pub fn nearest(&self, time: f64) -> usize {
        let distance = |k: usize| (self.times[k] - time).abs();
        (0..self.times.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }
}

/// `count` of the numbers from 0 to `last`, evenly spread and ending with `last`.
pub(crate) fn spread(count: usize, last: u64) -> impl ExactSizeIterator<Item = u64> {
    let gaps = (count.max(1) as u128 - 1).min(last.into());
    let index = move |k: u128| if gaps == last.into() { Some(k) } else { (k * u128::from(last)).checked_div(gaps) };
    (0..gaps as usize + 1).map(move |k| index(k as u128).map_or(last, |index| index as u64))
}

/// A glimpse that is being filled in.
pub(super) struct Recorder {
    pub steps: Vec<u64>,
    /// The rows that are kept of each group.
    pub rows: Vec<Range<u64>>,
    glimpse: Mutex<Glimpse>,
}

impl Recorder {
    pub fn new<T: Real>(label: &'static str, request: &GlimpseRequest, plan: &Plan<T>) -> Self {
        let mut steps: Vec<u64> = spread(request.times, plan.grid.steps()).collect();
        if request.times > 1 && plan.saves.len() <= MAX_SAVES {
            steps.extend((0..plan.saves.len()).map(|save| plan.saves.step(save)));
            steps.sort_unstable();
            steps.dedup();
        }
        let groups: Vec<usize> = spread(request.groups, plan.groups - 1).map(|group| group as usize).collect();
        let quantities: Vec<usize> = request.quantities.iter().copied().filter(|&k| k < plan.quantities()).collect();
        let fitting = MAX_VALUES / (steps.len() * groups.len() * quantities.len()).max(1);
        let paths = request.paths.min(plan.paths).min(fitting as u64).max(1);
        let rows = groups.iter().map(|&group| group as u64 * plan.paths).map(|first| first..first + paths).collect();
        Self::of(label, plan, steps, groups, rows, quantities)
    }

    /// The states of single rows from all over the run, at the starts of some steps. Its groups are those rows.
    pub fn probing<T: Real>(plan: &Plan<T>, (rows, steps): (usize, usize)) -> Self {
        let (rows, steps) = (spread(rows, plan.rows() - 1), spread(steps, plan.grid.steps() - 1).collect());
        let (groups, rows) = rows.map(|row| (row as usize, row..row + 1)).unzip();
        Self::of("", plan, steps, groups, rows, (0..plan.states()).collect())
    }

    fn of<T: Real>(
        label: &'static str,
        plan: &Plan<T>,
        steps: Vec<u64>,
        groups: Vec<usize>,
        rows: Vec<Range<u64>>,
        quantities: Vec<usize>,
    ) -> Self {
        let paths = rows[0].end - rows[0].start;
        let values = Array4::zeros((groups.len(), steps.len(), paths as usize, quantities.len()));
        let times = steps.iter().map(|&step| plan.grid.time(step)).collect();
        Self { steps, rows, glimpse: Mutex::new(Glimpse { label, times, groups, quantities, values }) }
    }

    fn groups_among(&self, rows: &Range<u64>) -> Range<usize> {
        self.rows.partition_point(|kept| kept.end <= rows.start)
            ..self.rows.partition_point(|kept| kept.start < rows.end)
    }

    /// The steps at which a block of these rows must be recorded.
    pub fn steps_for(&self, rows: &Range<u64>) -> &[u64] {
        if self.groups_among(rows).is_empty() { &[] } else { &self.steps }
    }

    pub fn record<T: Real>(&self, block: &Block<T>) {
        let Ok(time) = self.steps.binary_search(&block.step) else { return };
        let Glimpse { quantities, values, .. } = &mut *lock(&self.glimpse);
        for group in self.groups_among(&block.rows) {
            let kept = &self.rows[group];
            let first = kept.start.max(block.rows.start);
            for (column, &quantity) in quantities.iter().enumerate() {
                let cells = values.slice_mut(s![group, time, (first - kept.start) as usize.., column]);
                let found = block.quantity(quantity).flatten().skip((first - block.rows.start) as usize);
                cells.into_iter().zip(found).for_each(|(cell, value)| *cell = value.widen());
            }
        }
    }

    pub fn finish(self) -> Glimpse {
        self.glimpse.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
