//! The errors of a report's means, and the words for those that are withheld.

use super::report::Report;
use crate::plan::Plan;
use crate::{Field, Real, Result};

impl Report {
    /// Whether errors were estimated, for any group.
    pub fn has_errors(&self) -> bool {
        self.groups.iter().any(|group| !group.margins.is_empty())
    }

    /// For each reason to withhold an error: where it applies, and on a `help:` line what to do.
    pub fn error_warnings(&self) -> Vec<String> {
        Vec::new()
    }

    pub(super) fn is_of(&self, plan: &Plan) -> bool {
        self.seed == plan.seed
    }

    pub(super) fn add_errors<T: Real>(&mut self, _: &Plan, _: Option<&dyn Field<T>>, _: usize) -> Result<()> {
        Ok(())
    }
}
