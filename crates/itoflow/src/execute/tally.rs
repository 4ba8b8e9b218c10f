//! How paths have fared: which failed and when, which stopped, and how many steps they tried.

use crate::Outcome;
use crate::base::outcome::Endings;

/// Which values can fail a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checked {
    /// At a time that is not saved.
    States,
    StatesAndObservables,
}

/// How some paths fared.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub endings: Endings,
    /// The adaptive steps of all the paths, rejected ones included.
    pub attempts: u64,
    pub first_failure: Option<FailedRow>,
}

impl Tally {
    /// With that of later rows.
    pub fn merge(self, later: Self) -> Self {
        Self {
            endings: self.endings.merge(later.endings),
            attempts: self.attempts + later.attempts,
            first_failure: self.first_failure.or(later.first_failure),
        }
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct FailedRow {
    pub row: u64,
    /// After how many steps it was first seen to have failed.
    pub noticed: u64,
}

/// For each of some paths, the step at which it was first seen to have failed. It stays empty until one has.
#[derive(Default)]
pub(super) struct Failures(pub Vec<Option<u64>>);

impl Failures {
    pub fn note(&mut self, position: usize, paths: usize, step: u64) {
        self.0.resize(paths, None);
        self.0[position].get_or_insert(step);
    }

    /// Completes the outcomes that the paths know themselves, which may be none.
    pub fn add_to(&self, mut outcomes: Vec<Outcome>) -> Vec<Outcome> {
        outcomes.resize(outcomes.len().max(self.0.len()), Outcome::Finished);
        for (outcome, noticed) in outcomes.iter_mut().zip(&self.0) {
            if noticed.is_some() && !outcome.is_failure() {
                *outcome = Outcome::NotFinite;
            }
        }
        outcomes
    }

    /// Of paths from this row on, with these outcomes and attempts.
    pub fn tally(&self, first_row: u64, outcomes: &[Outcome], attempts: &[f64]) -> Tally {
        let failed_row = |(row, noticed): (u64, &Option<u64>)| noticed.map(|noticed| FailedRow { row, noticed });
        Tally {
            endings: Endings::of(outcomes),
            attempts: attempts.iter().sum::<f64>() as u64,
            first_failure: (first_row..).zip(&self.0).find_map(failed_row),
        }
    }
}
