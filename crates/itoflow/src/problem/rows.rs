//! The rows of a run: all the paths of the first swept value, then those of the second, and so on.

use std::ops::Range;

use super::parameters::{Parameters, Variation};
use crate::{Result, require};

/// The most paths in one run, over all swept values.
pub const MAX_PATHS: u64 = 1_000_000_000_000_000;
/// For a run in which anything is random.
pub const DEFAULT_PATHS: u64 = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct Rows {
    /// In each group.
    pub paths: u64,
    /// One for each combination of swept values.
    pub groups: u64,
    selection: Selection,
}

/// How rows find their starts and parameters in what the caller gave.
#[derive(Clone, Copy)]
enum Selection {
    /// The caller gave those of the rows from this one on.
    From(u64),
    /// The paths stand for so many, over which they are evenly spread.
    Thinned(u64),
}

/// What decides the number of paths, besides the parameters.
pub(super) struct Demand {
    pub paths: Option<u64>,
    /// The rows that are run, if not all.
    pub part: Option<Range<u64>>,
    pub starting_rows: Option<usize>,
    pub is_random: bool,
}

impl Rows {
    pub(super) fn count(demand: &Demand, parameters: &Parameters) -> Result<Self> {
        let lengths = |variation| parameters.of_kind(variation).map(|varied| varied.values.len() as u64);
        let implied = lengths(Variation::PerPath).chain(demand.starting_rows.map(|rows| rows as u64)).max();
        let enough = lengths(Variation::Cycled).fold(if demand.is_random { DEFAULT_PATHS } else { 1 }, u64::max);
        let paths = demand.paths.or(implied).unwrap_or(enough);
        require!(paths > 0, "a run needs at least one path", "ask for 1 path or more");

        let part = demand.part.clone().unwrap_or(0..paths);
        let check = |length: usize, what: &str| {
            require!(
                length == 1 || length as u64 == part.end - part.start,
                "there are {length} {what} for {paths} paths",
                "give one for each path, or one for all"
            );
            Ok(())
        };
        if let Some(rows) = demand.starting_rows {
            check(rows, "starting rows")?;
        }
        for varied in parameters.of_kind(Variation::PerPath) {
            check(varied.values.len(), &format!("values of `{}`", varied.name))?;
        }

        let groups = lengths(Variation::Swept).fold(1, u64::saturating_mul);
        require!(
            groups.saturating_mul(paths) <= MAX_PATHS,
            "the run has more than the limit of {MAX_PATHS} paths",
            "ask for fewer paths or swept values"
        );
        Ok(Self { paths, groups, selection: Selection::From(part.start) })
    }

    /// So many paths in each group in place of these, with their starts and parameters evenly spread over them.
    pub fn thinned(self, paths: u64) -> Self {
        let whole = match self.selection {
            Selection::From(_) => self.paths,
            Selection::Thinned(whole) => whole,
        };
        let selection = if paths == whole { Selection::From(0) } else { Selection::Thinned(whole) };
        Self { paths, selection, ..self }
    }

    pub fn total(self) -> u64 {
        self.groups * self.paths
    }

    /// The row of the caller's whose start and parameters a row takes.
    #[inline]
    pub fn source(self, row: u64) -> u64 {
        match self.selection {
            Selection::From(first) => row - first,
            Selection::Thinned(whole) => {
                let path = u128::from(row % self.paths) * u128::from(whole - 1) / u128::from((self.paths - 1).max(1));
                row / self.paths * whole + path as u64
            }
        }
    }
}
