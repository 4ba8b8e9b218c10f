//! The self-check as a table.

use itoflow::check::{Check, Checks, Verdict};

use crate::layout::{Table, number};

/// One row for each check.
pub fn check_table(checks: &Checks) -> Table {
    let row = |check: &Check| {
        let verdict = match check.verdict {
            Verdict::Pass => "pass",
            Verdict::Fail => "FAIL",
            Verdict::Skip => "skipped",
        };
        [
            check.name.clone(),
            number(check.theory, 5),
            number(check.measured, 5),
            number(check.tolerance, 2),
            verdict.into(),
        ]
    };
    Table::new(1, ["check", "theory", "measured", "tolerance", "verdict"], checks.checks.iter().map(row))
}

/// The counts of each verdict, and the bug that the failures point to.
pub fn check_verdict(checks: &Checks) -> String {
    let [passed, failed, skipped] = [Verdict::Pass, Verdict::Fail, Verdict::Skip].map(|verdict| checks.count(verdict));
    let bug = checks.likely_bug.map_or(String::new(), |bug| format!(" The likely bug: {bug}."));
    format!("{passed} passed, {failed} failed, {skipped} skipped.{bug}")
}
