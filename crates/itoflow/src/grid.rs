//! Time grids, and the points of a grid at which results are kept.

use std::str::FromStr;

use itoflow_kernel::Tick;

use crate::require;
use crate::{Error, Result};

/// The most steps in one run.
pub const MAX_STEPS: u64 = 10_000_000_000;

/// The times of a fixed-step run: finite, strictly increasing or strictly decreasing, and at least two.
#[derive(Clone, Debug)]
pub struct Grid {
    base: Base,
    /// Save times that fall between points of the base, each with its index in the whole grid.
    inserted: Vec<(u64, f64)>,
}

#[derive(Clone, Debug)]
enum Base {
    /// Each time is computed from its index, so the clock cannot drift and the grid takes no memory.
    Uniform {
        from: f64,
        to: f64,
        steps: u64,
    },
    Points(Vec<f64>),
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
        Self::uniform(from, to, ((((to - from).abs() - rounding(from, to)) / dt.abs()).ceil() as u64).max(1))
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
        Ok(Self { base: Base::Points(points), inserted: Vec::new() })
    }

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
        self.point(index).0
    }

    /// A time, and whether it belongs to the base.
    #[inline]
    fn point(&self, index: u64) -> (f64, bool) {
        match self.inserted.binary_search_by_key(&index, |point| point.0) {
            Ok(found) => (self.inserted[found].1, false),
            Err(earlier) => (self.base.time(index - earlier as u64), true),
        }
    }

    /// The step size, if all steps have the same.
    pub(crate) fn uniform_step(&self) -> Option<f64> {
        self.base.uniform_step().filter(|_| self.inserted.is_empty())
    }

    #[inline]
    pub(crate) fn tick(&self, index: u64) -> Tick {
        let ((time, starts_on_base), (next_time, ends_on_base)) = (self.point(index), self.point(index + 1));
        let step = self.base.uniform_step().filter(|_| starts_on_base && ends_on_base).unwrap_or(next_time - time);
        Tick { time, step, next_time }
    }

    /// Finds the save times on the grid, and makes a grid point of any that falls between two.
    pub(crate) fn place(&mut self, save: &Save) -> Result<Saves> {
        let steps = self.steps();
        match *save {
            Save::Final => Ok(Saves::Listed(vec![(steps, self.time(steps))])),
            Save::All => Ok(Saves::Every { stride: 1, steps }),
            Save::Every(stride) => {
                require!(stride > 0, "results cannot be saved every 0 steps", "use every:1 or more");
                Ok(Saves::Every { stride, steps })
            }
            Save::At(ref times) => self.insert(times.clone()).map(Saves::Listed),
        }
    }

    fn insert(&mut self, mut times: Vec<f64>) -> Result<Vec<(u64, f64)>> {
        require!(!times.is_empty(), "the list of save times is empty", "list at least one");
        let steps = self.base.steps();
        let (from, to) = (self.base.time(0), self.base.time(steps));
        let direction = (to - from).signum();
        times.sort_by(|a, b| (direction * a).total_cmp(&(direction * b)));
        let mut saves: Vec<(u64, f64)> = Vec::new();
        times.dedup();
        for time in times {
            // An uneven grid can be far finer near zero than the rounding of its ends.
            let slack = if self.base.uniform_step().is_some() { rounding(from, to) } else { rounding(time, time) };
            let is_before = |point: f64| direction * (time - point) > slack;
            require!(
                time.is_finite() && !is_before(to) && direction * (from - time) <= slack,
                "the save time {time} is outside the run, which goes from {from} to {to}",
                "save within that span, or lengthen the run"
            );
            let (mut low, mut high) = (0, steps);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if is_before(self.base.time(middle)) { (middle + 1, high) } else { (low, middle) };
            }
            let index = low + self.inserted.len() as u64;
            if (self.base.time(low) - time).abs() > slack {
                self.inserted.push((index, time));
            }
            saves.push((index, time));
        }
        Ok(saves)
    }
}

/// When to keep results.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Save {
    #[default]
    Final,
    /// At every grid point, the start included.
    All,
    /// At the start, after every so many steps, and at the end.
    Every(u64),
    /// At these times, in the order that the run reaches them.
    At(Vec<f64>),
}

impl Save {
    /// The same times, on a grid whose every step has been cut into so many.
    pub(crate) fn on_finer_grid(self, parts: u64) -> Self {
        match self {
            Self::All => Self::Every(parts),
            Self::Every(stride) => Self::Every(stride.saturating_mul(parts)),
            other => other,
        }
    }
}

impl FromStr for Save {
    type Err = Error;

    /// Reads `all`, `final`, `every:K` or `T1,T2,...`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        match (text.as_str(), text.strip_prefix("every:")) {
            ("all", _) => Ok(Self::All),
            ("final", _) => Ok(Self::Final),
            (_, Some(stride)) => crate::files::parse_count(stride).map(Self::Every),
            _ => crate::files::parse_list(&text).map(Self::At).map_err(|_| {
                Error::input(
                    format!("`{text}` does not say when to save"),
                    "write all, every:K or a list of times such as 0.5,1",
                )
            }),
        }
    }
}

/// Save points on a particular grid.
#[derive(Clone, Debug)]
pub(crate) enum Saves {
    Every {
        stride: u64,
        steps: u64,
    },
    /// Each one's index in the grid, and its time as it was asked for.
    Listed(Vec<(u64, f64)>),
}

impl Saves {
    pub fn len(&self) -> usize {
        match self {
            Self::Every { stride, steps } => steps.div_ceil(*stride) as usize + 1,
            Self::Listed(saves) => saves.len(),
        }
    }

    /// How many steps come before a save.
    #[inline]
    pub fn step(&self, save: usize) -> u64 {
        match self {
            Self::Every { stride, steps } => (save as u64).saturating_mul(*stride).min(*steps),
            Self::Listed(saves) => saves[save].0,
        }
    }

    #[inline]
    pub fn time(&self, save: usize, grid: &Grid) -> f64 {
        match self {
            Self::Every { .. } => grid.time(self.step(save)),
            Self::Listed(saves) => saves[save].1,
        }
    }
}
