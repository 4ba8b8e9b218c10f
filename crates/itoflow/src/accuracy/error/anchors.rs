//! The times at which a run is compared with another. They are those of its statistics, unless it has very many.

use std::ops::RangeInclusive;

use crate::base::memory::require_memory;
use crate::base::saves::Timeline;
use crate::base::statistics::Margin;
use crate::ensemble::group::{Group, Margins};
use crate::plan::Plan;
use crate::{Doubt, Grid, Result, Save};

const MOST_ANCHORS: usize = 2048;
/// A model with very many quantities gets fewer, down to [`FEWEST_ANCHORS`].
const MOST_CELLS: usize = 1 << 18;
const FEWEST_ANCHORS: usize = 32;

pub(super) struct Anchors {
    /// Every so many of the summarised times is one, and so is the last.
    stride: usize,
    /// The position of each among the summarised times.
    pub positions: Vec<usize>,
    /// The save of each, in the run's own timeline.
    pub saves: Vec<usize>,
    /// The save of each, in [`Self::timeline`].
    pub probe_saves: Vec<usize>,
    /// The time of the start, and then of each anchor that is not there.
    times: Vec<f64>,
    /// The most steps of the run that divide the way to every anchor, and to the end.
    pub spacing: u64,
    /// The most values that a path has at anchors, at however many of the saves statistics are taken.
    pub most_cells: usize,
}

impl Anchors {
    pub fn new(plan: &Plan, quantities: usize) -> Self {
        let most = (MOST_CELLS / quantities).clamp(FEWEST_ANCHORS, MOST_ANCHORS);
        let last = plan.summarised().len() - 1;
        let stride = round_up(last.div_ceil(most));
        let positions: Vec<usize> = (0..last).step_by(stride).chain([last]).collect();
        let saves: Vec<usize> = positions.iter().filter_map(|&position| plan.summarised_save(position)).collect();
        let mut times = vec![plan.grid().start()];
        let mut probe_saves = Vec::new();
        let mut spacing = plan.timeline.steps();
        for &save in &saves {
            let step = plan.timeline.save_step(save);
            spacing = greatest_common_divisor(spacing, step);
            let time = plan.grid().time(step);
            if times.last() != Some(&time) {
                times.push(time);
            }
            probe_saves.push(times.len() - 1);
        }
        let most_cells = (plan.timeline.saves().min(most) + 1) * quantities;
        Self { stride, positions, saves, probe_saves, times, spacing, most_cells }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// A grid that saves at the start and at the anchors.
    pub fn timeline(&self, grid: Grid) -> Result<Timeline> {
        Timeline::new(grid, &Save::At(self.times.clone()))
    }

    /// The run's own plan, with so many paths in each group and only those saves.
    pub fn probe<'a>(&self, plan: &Plan<'a>, paths: u64) -> Result<Plan<'a>> {
        let grid = match plan.grid().uniform_step() {
            Some(_) => plan.grid().clone(),
            // Saves are found on a grid that has had none put into it, so its points are listed afresh.
            None => {
                require_room_for(plan.timeline.steps())?;
                plan.grid().subdivided(1)?
            }
        };
        Ok(Plan { timeline: self.timeline(grid)?, ..plan.as_probe(paths) })
    }

    /// The anchors that speak for the summarised time with this position. Where times lie between anchors, several do,
    /// since an error that swings may be passing through zero at any one.
    pub fn around(&self, position: usize) -> RangeInclusive<usize> {
        let last = self.len() - 1;
        match position / self.stride {
            _ if position == self.positions[last] => last..=last,
            anchor if self.stride == 1 => anchor..=anchor,
            anchor => anchor.saturating_sub(1)..=(anchor + 2).min(last),
        }
    }

    /// Errors that are given by anchor and then by quantity. Each holds until the next anchor.
    pub fn margins(&self, by_anchor: Vec<Margin>) -> Margins {
        Margins::new(self.stride, by_anchor)
    }

    /// With every error of a group withheld.
    pub fn margins_of_doubt(&self, group: &Group, doubt: Doubt) -> Margins {
        self.margins(vec![Margin::Withheld(doubt); self.len() * group.quantities()])
    }
}

/// To 1, 2 or 5 times a power of ten, which is likely to divide the number of saves.
fn round_up(count: usize) -> usize {
    let power = 10usize.pow(count.max(1).ilog10());
    [1, 2, 5].into_iter().map(|digit| digit * power).find(|&round| round >= count).unwrap_or(10 * power)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// An uneven grid is held point by point, and twice over while it is made.
pub(super) fn require_room_for(points: u64) -> Result<()> {
    require_memory(16.0 * points as f64, "checking the steps", "take equal steps, and save only at their ends")
}
