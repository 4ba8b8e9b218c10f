//! The points of a grid at which results are kept.

use std::str::FromStr;

use super::grid::{Grid, Point};
use super::numbers::{parse_count, parse_list};
use crate::{Error, Result, require};

/// When to keep results.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Save {
    /// At the end alone.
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
    pub(crate) fn on_finer_grid(&self, parts: u64) -> Self {
        match self {
            Self::All => Self::Every(parts),
            Self::Every(stride) => Self::Every(stride.saturating_mul(parts)),
            other => other.clone(),
        }
    }
}

impl FromStr for Save {
    type Err = Error;

    /// Reads `all`, `final`, `every:K` or `T1,T2,...`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Some(stride) = text.strip_prefix("every:") {
            return parse_count(stride).map(Self::Every);
        }
        match text.as_str() {
            "all" => Ok(Self::All),
            "final" => Ok(Self::Final),
            _ => parse_list(&text).map(Self::At).map_err(|_| {
                Error::input(
                    format!("`{text}` does not say when to save"),
                    "write all, every:K or a list of times such as 0.5,1",
                )
            }),
        }
    }
}

/// A grid with the points at which results are kept, which are called saves and numbered from 0.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub grid: Grid,
    saves: Saves,
}

#[derive(Clone, Debug)]
enum Saves {
    Every(u64),
    /// Each with its time as it was asked for.
    Listed(Vec<Point>),
}

impl Timeline {
    /// Finds the save times on the grid, and makes a grid point of any that falls between two.
    pub fn new(mut grid: Grid, save: &Save) -> Result<Self> {
        let saves = match save {
            Save::Final => Saves::Listed(vec![Point { index: grid.steps(), time: grid.end() }]),
            Save::All => Saves::Every(1),
            &Save::Every(stride) => {
                require!(stride > 0, "results cannot be saved every 0 steps", "use every:1 or more");
                Saves::Every(stride)
            }
            Save::At(times) => {
                require!(!times.is_empty(), "the list of save times is empty", "list at least one");
                let direction = (grid.end() - grid.start()).signum();
                let mut times = times.clone();
                times.sort_by(|a, b| (direction * a).total_cmp(&(direction * b)));
                times.dedup();
                let points = times.into_iter().map(|time| Ok(Point { index: grid.include(time)?, time }));
                Saves::Listed(points.collect::<Result<_>>()?)
            }
        };
        Ok(Self { grid, saves })
    }

    /// The same saves, with every step cut into so many equal parts.
    pub fn subdivided(&self, parts: u64) -> Result<Self> {
        let saves = match &self.saves {
            Saves::Every(stride) => Saves::Every(stride.saturating_mul(parts)),
            Saves::Listed(points) => {
                Saves::Listed(points.iter().map(|&point| Point { index: point.index * parts, ..point }).collect())
            }
        };
        Ok(Self { grid: self.grid.subdivided(parts)?, saves })
    }

    pub fn steps(&self) -> u64 {
        self.grid.steps()
    }

    pub fn saves(&self) -> usize {
        match &self.saves {
            Saves::Every(stride) => self.steps().div_ceil(*stride) as usize + 1,
            Saves::Listed(points) => points.len(),
        }
    }

    /// The steps between saves, if they are regular.
    pub fn stride(&self) -> Option<u64> {
        match self.saves {
            Saves::Every(stride) => Some(stride),
            Saves::Listed(_) => None,
        }
    }

    /// How many steps come before a save.
    #[inline]
    pub fn save_step(&self, save: usize) -> u64 {
        match &self.saves {
            Saves::Every(stride) => (save as u64).saturating_mul(*stride).min(self.steps()),
            Saves::Listed(points) => points[save].index,
        }
    }

    #[inline]
    pub fn save_time(&self, save: usize) -> f64 {
        match &self.saves {
            Saves::Every(_) => self.grid.time(self.save_step(save)),
            Saves::Listed(points) => points[save].time,
        }
    }

    pub fn save_times(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.saves()).map(|save| self.save_time(save))
    }

    /// Whether anything is saved between the start and the end.
    pub fn has_inner_saves(&self) -> bool {
        (0..self.saves()).any(|save| !self.save_step(save).is_multiple_of(self.steps()))
    }
}
