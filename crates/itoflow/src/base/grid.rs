//! The times at which a run steps.

use std::sync::Arc;

use itoflow_kernel::Tick;

use crate::{Result, require};

/// The most steps in one run.
pub const MAX_STEPS: u64 = 10_000_000_000;

/// The times of a fixed-step run: finite, strictly increasing or strictly decreasing, and at least two.
#[derive(Clone, Debug)]
pub struct Grid {
    base: Base,
    /// Save times that fall between points of the base.
    inserted: Vec<Point>,
}

/// A time, and its index in the whole grid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub index: u64,
    pub time: f64,
}

#[derive(Clone, Debug)]
enum Base {
    /// Each time is computed from its index, so the clock cannot drift and the grid takes no memory.
    Uniform {
        from: f64,
        to: f64,
        steps: u64,
    },
    Points(Arc<[f64]>),
}

impl Base {
    fn steps(&self) -> u64 {
        match self {
            Self::Uniform { steps, .. } => *steps,
            Self::Points(points) => points.len() as u64 - 1,
        }
    }

    #[inline]
    fn time(&self, index: u64) -> f64 {
        match *self {
            Self::Uniform { to, steps, .. } if index == steps => to,
            Self::Uniform { from, to, steps } => from + (to - from) * index as f64 / steps as f64,
            Self::Points(ref points) => points[index as usize],
        }
    }

    fn uniform_step(&self) -> Option<f64> {
        match *self {
            Self::Uniform { from, to, steps } => Some((to - from) / steps as f64),
            Self::Points(_) => None,
        }
    }
}

/// Times closer than this differ only by rounding.
fn rounding(from: f64, to: f64) -> f64 {
    4.0 * f64::EPSILON * from.abs().max(to.abs())
}

fn check_span(from: f64, to: f64) -> Result<()> {
    require!(
        ((to - from) * MAX_STEPS as f64).is_finite(),
        "the time span from {from:?} to {to:?} is not usable",
        "give finite times below 1e298"
    );
    require!(from != to, "the run starts and ends at t = {from}", "make the end time differ from the start time");
    Ok(())
}

impl Grid {
    /// Equal steps. If `to` is below `from`, time runs backward.
    pub fn uniform(from: f64, to: f64, steps: u64) -> Result<Self> {
        check_span(from, to)?;
        require!(steps > 0, "a run needs at least one step", "ask for 1 step or more");
        require!(
            steps <= MAX_STEPS,
            "the run would take more than the limit of {MAX_STEPS} steps",
            "take larger steps"
        );
        require!(
            (to - from).abs() / steps as f64 > rounding(from, to),
            "{steps} steps from {from:?} to {to:?} are too small to tell their times apart",
            "take fewer steps, or measure time from nearer the start"
        );
        Ok(Self { base: Base::Uniform { from, to, steps }, inserted: Vec::new() })
    }

    /// The fewest equal steps that are no longer than `dt`, allowing for rounding.
    pub fn with_max_step(from: f64, to: f64, dt: f64) -> Result<Self> {
        check_span(from, to)?;
        require!(
            dt.is_finite() && (dt > 0.0 || (dt < 0.0 && to < from)),
            "the step size {dt} is not usable",
            "give a positive number"
        );
        let span = (to - from).abs() - rounding(from, to);
        let steps = (span / dt.abs()).ceil() as u64;
        Self::uniform(from, to, steps.max(1))
    }

    /// Steps of any sizes, through these times.
    pub fn from_points(points: impl Into<Vec<f64>>) -> Result<Self> {
        let points: Vec<f64> = points.into();
        require!(points.len() >= 2, "a grid needs at least two times", "list the start, the end and any times between");
        for &time in &points {
            require!(time.is_finite(), "the grid holds {time}", "give finite times");
        }
        for (before, after) in points.iter().zip(&points[1..]) {
            require!(before != after, "the grid repeats the time {after}", "remove one of the two");
            require!(
                (after > before) == (points[1] > points[0]),
                "the grid turns around between {before} and {after}",
                "sort its times, up or down"
            );
        }
        check_span(points[0], points[points.len() - 1])?;
        Ok(Self { base: Base::Points(points.into()), inserted: Vec::new() })
    }

    /// One fewer than there are times.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.base.steps() + self.inserted.len() as u64
    }

    /// The time after `index` steps.
    ///
    /// # Panics
    /// If `index` is more than [`Self::steps`].
    #[inline]
    pub fn time(&self, index: u64) -> f64 {
        assert!(index <= self.steps());
        match self.find_inserted(index) {
            Ok(found) => self.inserted[found].time,
            Err(earlier) => self.base.time(index - earlier as u64),
        }
    }

    /// A point's position among the inserted ones, or else how many of those come before it.
    #[inline]
    fn find_inserted(&self, index: u64) -> Result<usize, usize> {
        self.inserted.binary_search_by_key(&index, |point| point.index)
    }

    /// The step size, if all steps have the same.
    pub(crate) fn uniform_step(&self) -> Option<f64> {
        self.base.uniform_step().filter(|_| self.inserted.is_empty())
    }

    /// The step that starts at a point.
    #[inline]
    pub(crate) fn tick(&self, index: u64) -> Tick {
        let time = self.time(index);
        let next_time = self.time(index + 1);
        let is_whole = self.find_inserted(index).is_err() && self.find_inserted(index + 1).is_err();
        let step = self.base.uniform_step().filter(|_| is_whole).unwrap_or(next_time - time);
        Tick { time, step, next_time }
    }

    /// The first time.
    pub(crate) fn start(&self) -> f64 {
        self.base.time(0)
    }

    /// The last time.
    pub(crate) fn end(&self) -> f64 {
        self.base.time(self.base.steps())
    }

    /// How long after the start a point is, whichever way time runs.
    pub(crate) fn elapsed(&self, index: u64) -> f64 {
        (self.time(index) - self.start()).abs()
    }

    /// With every step cut into so many equal parts.
    pub(crate) fn subdivided(&self, parts: u64) -> Result<Self> {
        let steps = self.steps().saturating_mul(parts);
        if self.uniform_step().is_some() {
            return Self::uniform(self.start(), self.end(), steps);
        }
        let point = |index: u64| {
            let before = self.time(index / parts);
            let after = self.time(index.div_ceil(parts));
            let share = (index % parts) as f64 / parts as f64;
            before * (1.0 - share) + after * share
        };
        Self::from_points((0..=steps).map(point).collect::<Vec<_>>())
    }

    /// The index of a time, which becomes a point of the grid if it falls between two. Times must be asked for in the
    /// order in which the run reaches them.
    pub(super) fn include(&mut self, time: f64) -> Result<u64> {
        let from = self.start();
        let to = self.end();
        let direction = (to - from).signum();
        // An uneven grid can be far finer near zero than the rounding of its ends.
        let slack = if self.base.uniform_step().is_some() { rounding(from, to) } else { rounding(time, time) };
        let is_before = |point: f64| direction * (time - point) > slack;
        require!(
            time.is_finite() && !is_before(to) && direction * (from - time) <= slack,
            "the save time {time} is outside the run, which goes from {from} to {to}",
            "save within that span, or lengthen the run"
        );
        let mut candidates = 0..self.base.steps();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if is_before(self.base.time(middle)) {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        let index = candidates.start + self.inserted.len() as u64;
        if (self.base.time(candidates.start) - time).abs() > slack {
            self.inserted.push(Point { index, time });
        }
        Ok(index)
    }
}

/// A step of no length, for programs that look at one time.
pub(crate) fn instant(time: f64) -> Tick {
    Tick { time, step: 0.0, next_time: time }
}
