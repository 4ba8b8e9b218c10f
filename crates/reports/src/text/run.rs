//! A report as tables for people to read.

use std::io::{self, Write};

use itoflow::support::readable;
use itoflow::{Precision, QUANTILE_LEVELS, Report, STOP_TIME, Summary};

use crate::layout::{Table, counted, number};

/// The most saved times that a table shows.
pub const MAX_TIMES: usize = 21;
/// The most swept values.
const MAX_GROUPS: usize = 51;
/// Up to so many quantities of a single path stand side by side.
const MAX_COLUMNS: usize = 8;

/// At most so many of some positions, evenly spread.
fn spread(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let shown = count.min(most);
    (0..shown).map(move |k| k * (count - 1) / (shown - 1).max(1))
}

/// The summaries of one swept value at one time.
struct Entry {
    labels: Vec<String>,
    summaries: Vec<Summary>,
}

/// What the reader must be told: the first failed path, and steps that are unstable.
pub fn run_warnings(report: &Report) -> Vec<String> {
    let failed = report.failed;
    // A run on another library's arrays has no groups of statistics.
    let all = report.paths * report.groups.len().max(1) as u64;
    let failure = |first| {
        format!(
            "{failed} of {all} paths turned non-finite or could not go on; \
             the statistics leave those values out\n{first}"
        )
    };
    report.first_failure.iter().map(failure).chain(report.instability.iter().map(ToString::to_string)).collect()
}

/// How the run went, and its statistics at some of the saved times and swept values.
pub fn write_run(out: &mut impl Write, report: &Report) -> io::Result<()> {
    write_heading(out, report)?;
    writeln!(out)?;
    let tables = Tables::of(report);
    if report.paths == 1 {
        tables.write_values(out)?;
    } else {
        tables.write_moments(out)?;
        writeln!(out)?;
        tables.write_quantiles(out)?;
    }
    write_omission(out, report.groups.len().min(MAX_GROUPS), report.groups.len(), "swept values")?;
    write_omission(out, report.times.len().min(MAX_TIMES), report.saved_times().len(), "saved times")
}

fn write_omission(out: &mut impl Write, shown: usize, all: usize, what: &str) -> io::Result<()> {
    if shown < all {
        writeln!(out, "\nThis shows {shown} of {all} {what}; --json and --out have them all.")?;
    }
    Ok(())
}

fn write_heading(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let counts = [
        counted(report.steps.round() as u64, "step"),
        counted(report.nfe.round() as u64, "evaluation"),
        counted(report.paths, "path"),
    ]
    .join(", ");
    let precision = report.precision.name();
    let seconds = readable(report.seconds, 2);
    let tolerance = report.tolerance.map_or(String::new(), |tolerance| format!(" at tolerance {tolerance:e}"));
    writeln!(out, "{}{tolerance}, {counts}, seed {}, {precision}, {seconds} s", report.method_name(), report.seed)?;
    if let Some(choice) = &report.choice {
        writeln!(out, "A pilot run chose the steps: {choice}.")?;
    }
    if let Some(found) = &report.instability {
        writeln!(
            out,
            "UNSTABLE: these numbers are not an answer. Take steps below {}.",
            readable(found.largest_stable_step, 4)
        )?;
    }
    if report.quantity(STOP_TIME).is_ok() {
        let never = report.paths * report.groups.len() as u64 - report.stopped - report.failed;
        writeln!(
            out,
            "{} stopped and {} never did; {STOP_TIME} covers only the first kind.",
            counted(report.stopped, "path"),
            counted(never, "path")
        )?;
    }
    Ok(())
}

struct Tables<'a> {
    report: &'a Report,
    entries: Vec<Entry>,
}

impl<'a> Tables<'a> {
    fn of(report: &'a Report) -> Self {
        let mut entries = Vec::new();
        for group in spread(report.groups.len(), MAX_GROUPS).map(|k| &report.groups[k]) {
            for time in spread(report.times.len(), MAX_TIMES) {
                let labels = group.values.iter().chain([&report.times[time]]).map(|&value| readable(value, 10));
                entries.push(Entry { labels: labels.collect(), summaries: group.at(time) });
            }
        }
        Self { report, entries }
    }

    /// The headings of an entry's labels, and then these.
    fn header(&self, columns: &[String]) -> Vec<String> {
        [&self.report.swept[..], &["t".into()], columns].concat()
    }

    /// One row for each entry and quantity.
    fn write_long(
        &self,
        out: &mut impl Write,
        columns: &[String],
        cells: impl Fn(&Summary) -> Vec<String>,
    ) -> io::Result<()> {
        let mut rows = vec![self.header(&[&[String::new()], columns].concat())];
        for entry in &self.entries {
            for (name, summary) in self.report.names.iter().zip(&entry.summaries) {
                rows.push([entry.labels.clone(), vec![name.clone()], cells(summary)].concat());
            }
        }
        write!(out, "{}", Table { rows, labels: self.report.swept.len() + 2 })
    }

    fn write_values(&self, out: &mut impl Write) -> io::Result<()> {
        let value = |summary: &Summary| number(summary.mean, self.exact_digits());
        if self.report.names.len() > MAX_COLUMNS {
            return self.write_long(out, &["value".into()], |summary| vec![value(summary)]);
        }
        let row = |entry: &Entry| [entry.labels.clone(), entry.summaries.iter().map(value).collect()].concat();
        let rows = self.entries.iter().map(row);
        write!(out, "{}", Table::new(self.report.swept.len() + 1, self.header(&self.report.names), rows))
    }

    fn write_moments(&self, out: &mut impl Write) -> io::Result<()> {
        let has_counts = self.report.failed > 0 || self.report.stopped > 0;
        let columns = ["mean ± stderr", "variance", "skewness", "kurtosis", "min", "max"]
            .into_iter()
            .chain(has_counts.then_some("paths"));
        self.write_long(out, &columns.map(String::from).collect::<Vec<_>>(), |summary| {
            let shape = |value: f64| if value.is_finite() { format!("{value:.3}") } else { "-".into() };
            let cells = [self.mean(summary), number(summary.var, 5), shape(summary.skewness), shape(summary.kurtosis)];
            let extremes = [summary.min, summary.max].map(|value| self.located(value, summary));
            cells.into_iter().chain(extremes).chain(has_counts.then(|| summary.count.to_string())).collect()
        })
    }

    fn write_quantiles(&self, out: &mut impl Write) -> io::Result<()> {
        let columns: Vec<_> =
            QUANTILE_LEVELS.iter().map(|level| format!("{:.0}%", 100.0 * level)).chain(["within".into()]).collect();
        self.write_long(out, &columns, |summary| {
            let bound = if summary.quantile_error == 0.0 { "exact".into() } else { number(summary.quantile_error, 2) };
            summary.quantiles.iter().map(|&value| self.located(value, summary)).chain([bound]).collect()
        })
    }

    fn exact_digits(&self) -> usize {
        if self.report.precision == Precision::F64 { 10 } else { 7 }
    }

    /// The mean, to the second digit of its standard error.
    fn mean(&self, summary: &Summary) -> String {
        let Summary { mean, stderr, .. } = *summary;
        match 1.0 - stderr.log10().floor() {
            _ if summary.count == 0 => "-".into(),
            decimals @ 0.0..=8.0 if mean.abs() < 1e15 => format!("{mean:.0$} ± {stderr:.0$}", decimals as usize),
            _ => format!("{} ± {}", number(mean, self.digits(mean, stderr, 2)), number(stderr, 2)),
        }
    }

    /// A value with enough digits to place it within the distribution, however far that is from zero.
    fn located(&self, value: f64, summary: &Summary) -> String {
        let [_, _, lower_quartile, median, upper_quartile, _, _] = summary.quantiles;
        let middle_half = upper_quartile - lower_quartile;
        let spread = if middle_half > 0.0 { middle_half } else { summary.max - summary.min };
        number(value, self.digits(median, spread, 4).max(5))
    }

    /// The significant digits of `value` that reach `extra` digits into `unit`.
    fn digits(&self, value: f64, unit: f64, extra: usize) -> usize {
        if unit > 0.0 {
            ((value.abs().log10().floor() - unit.log10().floor()).max(0.0) as usize + extra).min(17)
        } else {
            self.exact_digits()
        }
    }
}
