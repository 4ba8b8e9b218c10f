//! The self-check as a table.

use std::io::{self, Write};

use itoflow::check::{Check, Checks, Verdict};

use super::layout::{Table, number};

pub fn check_table(checks: &Checks) -> Table {
    let row = |check: &Check| {
        let verdict = match check.verdict {
            Verdict::Pass => "pass",
            Verdict::Fail => "FAIL",
            Verdict::Skip => "skipped",
        };
        let numbers = [number(check.theory, 5), number(check.measured, 5), number(check.tolerance, 2)];
        [&[check.name.clone()], &numbers[..], &[verdict.into()]].concat()
    };
    Table::new(1, ["check", "theory", "measured", "tolerance", "verdict"], checks.checks.iter().map(row))
}

pub fn write_checks(out: &mut impl Write, checks: &Checks) -> io::Result<()> {
    let [passed, failed, skipped] = [Verdict::Pass, Verdict::Fail, Verdict::Skip].map(|verdict| checks.count(verdict));
    writeln!(out, "{}\n{passed} passed, {failed} failed, {skipped} skipped.", check_table(checks))?;
    checks.likely_bug.map_or(Ok(()), |bug| writeln!(out, "The likely bug: {bug}."))
}
