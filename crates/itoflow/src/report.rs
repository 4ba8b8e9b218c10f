//! What a run returns.

use std::fmt;

use itoflow_graph::unknown_name_help;
use ndarray::{Array3, ArrayView2, Axis};

use crate::grid::Saves;
use crate::{Backend, Error, Glimpse, Grid, Instability, Method, Precision, Result, StepChoice, Summary};

/// The statistics of a run, and how it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    pub method: Method,
    /// The name of a diffusion sampler that took the method's place.
    pub sampler: Option<String>,
    pub precision: Precision,
    /// Of the host.
    pub backend: Backend,
    pub is_on_gpu: bool,
    /// In each group.
    pub paths: u64,
    /// For each path. If they are adaptive, this is the mean and counts rejected ones too.
    pub steps: f64,
    /// Field evaluations, likewise.
    pub nfe: f64,
    /// If the steps were adaptive.
    pub tolerance: Option<f64>,
    /// If a pilot chose the steps.
    pub choice: Option<StepChoice>,
    /// If fixed steps were found to be past the method's stability limit.
    pub instability: Option<Instability>,
    /// The paths of all groups that met a `stop`.
    pub stopped: u64,
    pub seed: u64,
    /// The whole run, compilation included.
    pub seconds: f64,
    /// The paths of all groups that had a value that is not finite, or could not go on.
    pub failed: u64,
    /// What happened to the first of those.
    pub first_failure: Option<Failure>,
    /// The times at which statistics were taken.
    pub times: Vec<f64>,
    pub(crate) saves: (Saves, Grid),
    /// The states, then the observables.
    pub names: Vec<String>,
    /// How many of the names are states.
    pub states: usize,
    /// The value of each parameter that all paths share and that no other defines.
    pub parameters: Vec<(String, f64)>,
    /// The names of the swept parameters.
    pub swept: Vec<String>,
    /// One for each combination of swept values, and so just one if nothing is swept.
    pub groups: Vec<Group>,
    pub(crate) glimpses: Vec<Glimpse>,
}

/// The paths that share their swept values.
#[derive(Clone, Debug)]
pub struct Group {
    /// In the order of [`Report::swept`].
    pub values: Vec<f64>,
    pub failed: u64,
    pub stopped: u64,
    pub(crate) cells: Cells,
    pub(crate) quantities: usize,
}

/// By time, then by name.
#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Summaries(Vec<Summary>),
    /// A single path's values, which take a sixteenth of the room.
    Values(Vec<f64>),
}

impl Cells {
    /// Adds the cell with these values, one for each path.
    pub fn push(&mut self, values: &mut [f64]) {
        match self {
            Self::Summaries(summaries) => summaries.push(Summary::of(values)),
            Self::Values(all) => all.push(values[0]),
        }
    }
}

impl Group {
    /// The summaries, time by time, of the quantity with this position in [`Report::names`].
    pub fn series(&self, quantity: usize) -> impl DoubleEndedIterator<Item = Summary> + ExactSizeIterator + Clone {
        let cells = match &self.cells {
            Cells::Summaries(summaries) => summaries.len(),
            Cells::Values(values) => values.len(),
        };
        (quantity..cells).step_by(self.quantities).map(|cell| self.cell(cell))
    }

    /// The summaries of all quantities at the time with this position in [`Report::times`].
    pub fn at(&self, time: usize) -> Vec<Summary> {
        (0..self.quantities).map(|quantity| self.cell(time * self.quantities + quantity)).collect()
    }

    #[inline]
    fn cell(&self, index: usize) -> Summary {
        match &self.cells {
            Cells::Summaries(summaries) => summaries[index],
            Cells::Values(values) => Summary::of_one(values[index]),
        }
    }
}

impl Report {
    pub fn method_name(&self) -> &str {
        self.sampler.as_deref().unwrap_or(self.method.name())
    }

    /// These are more than [`Self::times`] if statistics were asked for at only some.
    pub fn saved_times(&self) -> impl ExactSizeIterator<Item = f64> {
        let (saves, grid) = &self.saves;
        (0..saves.len()).map(|save| saves.time(save, grid))
    }

    /// What [`crate::Simulation::glimpse`] kept under this label.
    pub fn glimpse(&self, label: &str) -> Option<&Glimpse> {
        self.glimpses.iter().find(|glimpse| glimpse.label == label)
    }

    /// The position of a state or observable in [`Self::names`].
    pub fn quantity(&self, name: &str) -> Result<usize> {
        self.names.iter().position(|known| known == name).ok_or_else(|| {
            let known: Vec<_> = self.names.iter().map(String::as_str).collect();
            Error::input(format!("nothing named `{name}` was reported"), unknown_name_help(name, "names", &known))
        })
    }

    /// The summaries of a state or observable, one for each of [`Self::times`].
    pub fn series(&self, name: &str) -> Result<Vec<Summary>> {
        match &self.groups[..] {
            [group] => Ok(group.series(self.quantity(name)?).collect()),
            _ => Err(Error::input("a sweep has statistics for each swept value", "read them from `groups`")),
        }
    }

    /// The summary of a state or observable at the last saved time.
    pub fn last(&self, name: &str) -> Result<Summary> {
        Ok(self.series(name)?[self.times.len() - 1])
    }
}

/// A report, and every path's values at the saved times.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<T> {
    pub times: Vec<f64>,
    /// Of shape (times, paths, states). With a sweep, the paths of each group follow those of the one before. A path
    /// that has failed is NaN.
    pub states: Array3<T>,
    /// Of shape (times, paths, observables).
    pub observables: Array3<T>,
    /// One for each path.
    pub outcomes: Vec<Outcome>,
    pub report: Report,
}

impl<T> Solution<T> {
    /// The states at the last saved time, one row for each path.
    pub fn last(&self) -> ArrayView2<'_, T> {
        self.states.index_axis(Axis(0), self.times.len() - 1)
    }
}

/// How a path ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Outcome {
    Finished,
    Stopped,
    NotFinite,
    /// Its adaptive steps shrank to nothing.
    BlewUp,
    /// Its adaptive steps would have been too many.
    Stiff,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Finished, Self::Stopped, Self::NotFinite, Self::BlewUp, Self::Stiff];

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Finished | Self::Stopped)
    }

    /// As a kernel holds it.
    pub(crate) fn number(self) -> f64 {
        f64::from(self as u8)
    }

    pub(crate) fn from_number(number: f64) -> Self {
        Self::ALL[number as usize]
    }
}

/// When and why a path failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Its position among the paths of all groups.
    pub path: u64,
    pub outcome: Outcome,
    /// The first grid time at which it was not finite, or the last time that adaptive steps reached.
    pub time: f64,
    /// The function or operator that did it, as the language spells it, where that is known.
    pub operation: Option<&'static str>,
    pub(crate) message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// A number for people to read, rounded to so many significant digits and with no trailing zeros.
pub fn readable(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.0$e}", digits.max(1) - 1)
        .parse()
        .ok()
        .filter(|rounded: &f64| rounded.is_finite())
        .unwrap_or(value);
    let is_plain = rounded == 0.0 || (1e-4..10f64.powi(digits.max(6) as i32)).contains(&rounded.abs());
    if is_plain { format!("{}", rounded + 0.0) } else { format!("{rounded:e}") }
}
