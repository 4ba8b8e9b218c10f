//! The first paths of a run at evenly spread times, kept on the side for figures and diagnostics. Taking a glimpse
//! changes no result, and its cost does not grow with the run.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::{Array4, s};

use crate::base::{lock, spread};
use crate::execute::Tiled;
use crate::plan::Plan;
use crate::problem::simulation::LabelledRequest;
use crate::{Real, Result};

/// A glimpse takes fewer paths than were asked for rather than hold more values than this.
const MAX_VALUES: usize = 1 << 23;
/// Up to so many saved times are glimpsed as well.
const MAX_SAVES: usize = 8;

/// What a [`crate::GlimpseRequest`] kept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Glimpse {
    /// As it was asked for.
    pub label: &'static str,
    /// In the order that the run reached them.
    pub times: Vec<f64>,
    /// Positions in [`crate::Report::groups`].
    pub groups: Vec<usize>,
    /// Positions in [`crate::Report::names`].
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

/// A glimpse that is being filled in.
pub(crate) struct Recorder {
    label: &'static str,
    /// Increasing points of the grid.
    pub steps: Vec<u64>,
    /// Increasing ranges of one length, each within a group.
    pub rows: Vec<Range<u64>>,
    quantities: Vec<usize>,
    values: Mutex<Array4<f64>>,
}

impl Recorder {
    pub fn new(label: &'static str, steps: Vec<u64>, rows: Vec<Range<u64>>, quantities: Vec<usize>) -> Self {
        let paths = (rows[0].end - rows[0].start) as usize;
        let values = Mutex::new(Array4::zeros((rows.len(), steps.len(), paths, quantities.len())));
        Self { label, steps, rows, quantities, values }
    }

    pub fn requested(plan: &Plan, LabelledRequest { label, request }: &LabelledRequest) -> Self {
        let timeline = &plan.timeline;
        let mut steps: Vec<u64> = spread(request.times, timeline.steps()).collect();
        if request.times > 1 && timeline.saves() <= MAX_SAVES {
            steps.extend((0..timeline.saves()).map(|save| timeline.save_step(save)));
            steps.sort_unstable();
            steps.dedup();
        }
        let groups = spread(request.groups, plan.problem.rows.groups - 1);
        let mut quantities = request.quantities.clone();
        quantities.retain(|&quantity| quantity < plan.problem.quantities());
        let fitting = MAX_VALUES / (steps.len() * groups.len() * quantities.len()).max(1);
        let paths = request.paths.min(plan.paths()).min(fitting as u64).max(1);
        let rows = groups.map(|group| group * plan.paths()).map(|first| first..first + paths).collect();
        Self::new(label, steps, rows, quantities)
    }

    /// The positions of its ranges that overlap these rows.
    fn ranges_among(&self, rows: &Range<u64>) -> Range<usize> {
        let first = self.rows.partition_point(|kept| kept.end <= rows.start);
        first..self.rows.partition_point(|kept| kept.start < rows.end)
    }

    /// The steps at which a block of these rows must be recorded.
    pub(super) fn steps_for(&self, rows: &Range<u64>) -> &[u64] {
        if self.ranges_among(rows).is_empty() { &[] } else { &self.steps }
    }

    /// Keeps what it wants of some paths, which are these rows at this step.
    pub(super) fn record<T: Real>(&self, step: u64, rows: &Range<u64>, paths: &mut impl Tiled<T>) -> Result<()> {
        let Ok(time) = self.steps.binary_search(&step) else { return Ok(()) };
        for range in self.ranges_among(rows) {
            let kept = &self.rows[range];
            let first = kept.start.max(rows.start);
            let block = paths.view(first..kept.end.min(rows.end))?;
            let mut values = lock(&self.values);
            for (column, &quantity) in self.quantities.iter().enumerate() {
                let cells = values.slice_mut(s![range, time, (first - kept.start) as usize.., column]);
                let found = block.quantity(quantity).flatten().skip((first - block.rows.start) as usize);
                for (cell, value) in cells.into_iter().zip(found) {
                    *cell = value.widen();
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, plan: &Plan) -> Glimpse {
        Glimpse {
            label: self.label,
            times: self.steps.iter().map(|&step| plan.grid().time(step)).collect(),
            groups: self.rows.iter().map(|rows| (rows.start / plan.paths()) as usize).collect(),
            quantities: self.quantities,
            values: self.values.into_inner().unwrap_or_else(PoisonError::into_inner),
        }
    }
}
