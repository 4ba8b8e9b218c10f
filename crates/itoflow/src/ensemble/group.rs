//! The statistics of the paths that share their swept values.

use crate::Summary;
use crate::base::memory::with_room;
use crate::base::outcome::Endings;
use crate::base::statistics::Margin;
use crate::plan::Plan;
use crate::problem::parameters::Variation;

/// The paths that share their swept values.
#[derive(Clone, Debug)]
pub struct Group {
    /// In the order of [`crate::Report::swept`].
    pub values: Vec<f64>,
    /// How many of its paths failed.
    pub failed: u64,
    /// How many met a `stop`.
    pub stopped: u64,
    pub(crate) cells: Cells,
    /// If its errors were estimated.
    pub(crate) margins: Option<Box<Margins>>,
    quantities: usize,
}

/// The errors of a group's means, by time and then by name.
#[derive(Clone, Debug)]
pub(crate) struct Margins {
    /// So many times in turn share their errors, so that a path saved at every step needs few. The last has its own.
    stride: usize,
    all: Vec<Margin>,
}

impl Margins {
    pub fn new(stride: usize, all: Vec<Margin>) -> Self {
        Self { stride, all }
    }

    pub fn all(&self) -> &[Margin] {
        &self.all
    }
}

/// By time, then by name.
#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Summaries(Vec<Summary>),
    /// A single path's values, which take a sixteenth of the room.
    Values(Vec<f64>),
}

impl Cells {
    /// None yet, for a group of so many paths.
    pub fn with_room(paths: u64, cells: usize) -> Self {
        if paths == 1 { Self::Values(with_room(cells)) } else { Self::Summaries(with_room(cells)) }
    }

    /// Adds the cell with these values, one for each path.
    pub fn push(&mut self, values: &mut [f64]) {
        match self {
            Self::Summaries(summaries) => summaries.push(Summary::of(values)),
            Self::Values(all) => all.push(values[0]),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Summaries(summaries) => summaries.len(),
            Self::Values(values) => values.len(),
        }
    }
}

impl Group {
    /// The plan's group with this number.
    pub(crate) fn new(plan: &Plan, index: u64, endings: Endings, cells: Cells) -> Self {
        let problem = &plan.problem;
        let swept = problem.parameters.of_kind(Variation::Swept);
        Self {
            values: swept.map(|varied| problem.value_of(varied, index * plan.paths())).collect(),
            ..Self::unswept(endings, cells, problem.quantities())
        }
    }

    pub(crate) fn unswept(endings: Endings, cells: Cells, quantities: usize) -> Self {
        let Endings { failed, stopped } = endings;
        Self { values: Vec::new(), failed, stopped, cells, margins: None, quantities }
    }

    /// The summaries, time by time, of the quantity with this position in [`crate::Report::names`].
    pub fn series(&self, quantity: usize) -> impl DoubleEndedIterator<Item = Summary> + ExactSizeIterator + Clone {
        (quantity..self.cells.len()).step_by(self.quantities).map(|cell| self.cell(cell))
    }

    /// The summaries of all quantities at the time with this position in [`crate::Report::times`].
    pub fn at(&self, time: usize) -> Vec<Summary> {
        (0..self.quantities).map(|quantity| self.summary(time, quantity)).collect()
    }

    #[inline]
    pub(crate) fn cell(&self, index: usize) -> Summary {
        let summary = match &self.cells {
            Cells::Summaries(summaries) => summaries[index],
            Cells::Values(values) => Summary::of_one(values[index]),
        };
        self.margins.as_ref().map_or(summary, |margins| summary.with_margin(self.margin(margins, index)))
    }

    fn margin(&self, margins: &Margins, cell: usize) -> Margin {
        let cells_from_end = self.cells.len() - cell;
        if cells_from_end <= self.quantities {
            return margins.all[margins.all.len() - cells_from_end];
        }
        margins.all[cell / self.quantities / margins.stride * self.quantities + cell % self.quantities]
    }

    pub(crate) fn summary(&self, time: usize, quantity: usize) -> Summary {
        self.cell(time * self.quantities + quantity)
    }

    pub(crate) fn quantities(&self) -> usize {
        self.quantities
    }

    /// The positions of the times whose errors are not those of the time before.
    pub(crate) fn times_with_own_errors(&self) -> impl Iterator<Item = usize> {
        let last = self.cells.len() / self.quantities - 1;
        self.margins.iter().flat_map(move |margins| (0..last).step_by(margins.stride).chain([last]))
    }
}
