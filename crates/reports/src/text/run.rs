//! A report as tables for people to read.

use std::io::{self, Write};

use itoflow::support::readable;
use itoflow::{Doubt, ErrorSource, Precision, QUANTILE_LEVELS, Report, STOP_TIME, Summary, Verdict};

use super::digits::{rounded, with_error};
use crate::layout::{Table, counted, number};

/// The most saved times that a table shows.
pub const MAX_TIMES: usize = 21;
/// The most swept values.
pub const MAX_GROUPS: usize = 51;
/// Up to so many quantities of a single path stand side by side.
const MAX_COLUMNS: usize = 8;
/// Or so many, if each has an error beside it.
const MAX_COLUMNS_WITH_ERRORS: usize = 4;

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

/// What the reader must be told: the first failed path, steps that are unstable, and errors that are withheld.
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
    let mut warnings: Vec<String> = report.first_failure.iter().map(failure).collect();
    warnings.extend(report.instability.iter().map(ToString::to_string));
    warnings.extend(report.error_warnings());
    warnings
}

/// How the run went, and its statistics at some of the saved times and swept values.
pub fn write_run(out: &mut impl Write, report: &Report) -> io::Result<()> {
    write_heading(out, report)?;
    writeln!(out)?;
    let tables = Tables::of(report);
    if report.paths == 1 {
        tables.write_values(out)?;
        tables.write_legend(out)?;
    } else {
        tables.write_moments(out)?;
        tables.write_legend(out)?;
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
        let value = |summary: &Summary| self.mean(summary);
        let most_columns = if self.sources().is_empty() { MAX_COLUMNS } else { MAX_COLUMNS_WITH_ERRORS };
        if self.report.names.len() > most_columns {
            return self.write_long(out, &["value".into()], |summary| vec![value(summary)]);
        }
        let row = |entry: &Entry| [entry.labels.clone(), entry.summaries.iter().map(value).collect()].concat();
        let rows = self.entries.iter().map(row);
        write!(out, "{}", Table::new(self.report.swept.len() + 1, self.header(&self.report.names), rows))
    }

    fn write_moments(&self, out: &mut impl Write) -> io::Result<()> {
        let has_counts = self.report.failed > 0 || self.report.stopped > 0;
        let has_several_sources = self.sources().len() > 1;
        let mut columns = vec![if self.report.has_errors() { "mean ± error" } else { "mean ± stderr" }];
        columns.extend(has_several_sources.then_some("mostly from"));
        columns.extend(["variance", "skewness", "kurtosis", "min", "max"]);
        columns.extend(has_counts.then_some("paths"));
        self.write_long(out, &columns.into_iter().map(String::from).collect::<Vec<_>>(), |summary| {
            let mut cells = vec![self.mean(summary)];
            cells.extend(has_several_sources.then(|| self.shown_source(summary).map_or("-", source_name).into()));
            cells.extend(higher_moments(summary));
            cells.extend([summary.min, summary.max].map(|value| self.located(value, summary)));
            cells.extend(has_counts.then(|| summary.count.to_string()));
            cells
        })
    }

    /// What dominates an error that the table shows.
    fn shown_source(&self, summary: &Summary) -> Option<ErrorSource> {
        let Verdict::Mostly(source) = summary.verdict else { return None };
        self.mean(summary).contains('±').then_some(source)
    }

    /// Those of all the errors that it shows, each once.
    fn sources(&self) -> Vec<ErrorSource> {
        let mut sources = Vec::new();
        for summary in self.entries.iter().flat_map(|entry| &entry.summaries) {
            sources.extend(self.shown_source(summary).filter(|source| !sources.contains(source)));
        }
        sources
    }

    /// Says what the errors are, and how to make them smaller.
    fn write_legend(&self, out: &mut impl Write) -> io::Result<()> {
        let sources = self.sources();
        let meaning = if self.report.paths == 1 { "the global error" } else { "a 95% interval for the true mean" };
        let remedy = |source| remedy(source, self.report);
        match sources[..] {
            [] => Ok(()),
            [source] => writeln!(out, "\n± is {meaning}, mostly from {}: {}.", source_name(source), remedy(source)),
            _ => {
                writeln!(out, "\n± is {meaning}.")?;
                let line = |&source| writeln!(out, "Where it is from {}, {}.", source_name(source), remedy(source));
                sources.iter().try_for_each(line)
            }
        }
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

    /// The mean and its error, to the last digit that says anything.
    fn mean(&self, summary: &Summary) -> String {
        let Summary { mean, stderr, .. } = *summary;
        let digits = self.exact_digits();
        match summary.verdict {
            _ if summary.count == 0 => "-".into(),
            Verdict::Withheld(Doubt::HeavyTail | Doubt::Parted | Doubt::Unstable) => "?".into(),
            // One random path is shown as what it is, and not as a mean.
            Verdict::Withheld(Doubt::TooFewPaths) if self.report.paths == 1 => number(mean, digits),
            Verdict::Withheld(_) if stderr > 0.0 => format!("{} ± ?", rounded(mean, 2.0 * stderr)),
            Verdict::Withheld(_) => format!("{} ± ?", number(mean, 3)),
            _ => with_error(mean, summary.error.unwrap_or(stderr), digits),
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

fn source_name(source: ErrorSource) -> &'static str {
    match source {
        ErrorSource::Sampling => "sampling",
        ErrorSource::Steps => "the steps",
        ErrorSource::UnresolvedSteps => "possible bias",
        ErrorSource::Rounding => "rounding",
        ErrorSource::FailedPaths => "failed paths",
    }
}

fn remedy(source: ErrorSource, report: &Report) -> &'static str {
    match source {
        ErrorSource::Sampling => "four times the paths would halve it",
        ErrorSource::Steps if report.tolerance.is_some() => "a tighter tolerance would shrink it",
        ErrorSource::Steps => "shorter steps would shrink it",
        ErrorSource::UnresolvedSteps => "none was clearly seen, and more paths would rule more of it out",
        ErrorSource::Rounding if report.precision == Precision::F32 => "f64 would shrink it",
        ErrorSource::Rounding => "fewer steps of a higher order would shrink it",
        ErrorSource::FailedPaths => "mend what makes them fail",
    }
}

/// The variance, the skewness and the kurtosis. Those of a random sample end about where its noise begins.
fn higher_moments(summary: &Summary) -> [String; 3] {
    let Summary { var, skewness, kurtosis, .. } = *summary;
    let count = summary.count as f64;
    let is_sampled = summary.error.is_none_or(|error| error >= summary.stderr);
    // The standard error of a variance, which is kept above zero for a law of two values.
    let noise = var * ((kurtosis - 1.0).max(0.1) / count).sqrt();
    let variance = if is_sampled && noise.is_normal() { rounded(var, noise) } else { number(var, 5) };
    let decimals = if is_sampled { (count.log10() / 2.0).clamp(1.0, 3.0) as usize } else { 3 };
    let shape = |value: f64| if value.is_finite() { format!("{value:.decimals$}") } else { "-".into() };
    [variance, shape(skewness), shape(kurtosis)]
}
