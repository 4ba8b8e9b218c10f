//! A report as JSON, written straight from the summaries. A number that is undefined or too large is `null`.

use std::io::{self, Write};

use itoflow::{Group, Mixing, QUANTILE_LEVELS, Report, Summary};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// Writes any value as one line.
pub fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// An array of whatever the iterator gives.
pub struct List<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// An object of whatever pairs the iterator gives.
pub struct Object<I>(pub I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// A run as `--json` prints it.
pub struct Run<'a> {
    report: &'a Report,
    warnings: &'a [String],
    mixing: &'a [Mixing],
}

impl<'a> Run<'a> {
    /// The warnings are printed as they are given.
    pub fn new(report: &'a Report, warnings: &'a [String]) -> Self {
        Self { report, warnings, mixing: &[] }
    }

    /// With the verdict on each group of a Langevin run.
    pub fn with_mixing(self, mixing: &'a [Mixing]) -> Self {
        Self { mixing, ..self }
    }
}

impl Serialize for Run<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let report = self.report;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("method", report.method_name())?;
        map.serialize_entry("paths", &report.paths)?;
        for (key, mean) in [("steps", report.steps), ("nfe", report.nfe)] {
            if mean.fract() == 0.0 {
                map.serialize_entry(key, &(mean as u64))?;
            } else {
                map.serialize_entry(key, &mean)?;
            }
        }
        for (key, count) in [("failed", report.failed), ("stopped", report.stopped), ("seed", report.seed)] {
            map.serialize_entry(key, &count)?;
        }
        if let Some(tolerance) = &report.tolerance {
            map.serialize_entry("tol", tolerance)?;
        }
        if let Some(choice) = &report.choice {
            map.serialize_entry("step_choice", choice)?;
        }
        if let Some(found) = &report.instability {
            map.serialize_entry("instability", found)?;
        }
        map.serialize_entry("dtype", report.precision.name())?;
        map.serialize_entry("backend", if report.is_on_gpu { "cuda" } else { report.backend.name() })?;
        map.serialize_entry("seconds", &report.seconds)?;
        map.serialize_entry("warnings", self.warnings)?;
        map.serialize_entry("times", &report.times)?;
        if report.swept.is_empty() {
            map.serialize_entry("stats", &stats(report, &report.groups[0]))?;
            if let Some(mixing) = self.mixing.first() {
                map.serialize_entry("mixing", mixing)?;
            }
        } else {
            let groups = (0..).zip(&report.groups).map(|(k, group)| swept(report, group, self.mixing.get(k)));
            map.serialize_entry("sweep", &List(groups))?;
        }
        map.end()
    }
}

/// One entry of `sweep`.
fn swept(report: &Report, group: &Group, mixing: Option<&Mixing>) -> impl Serialize {
    #[derive(Serialize)]
    struct Swept<P, S, M> {
        params: P,
        failed: u64,
        stopped: u64,
        stats: S,
        #[serde(skip_serializing_if = "Option::is_none")]
        mixing: Option<M>,
    }
    Swept {
        params: Object(report.swept.iter().zip(&group.values)),
        failed: group.failed,
        stopped: group.stopped,
        stats: stats(report, group),
        mixing,
    }
}

/// The statistics of each quantity, by its name.
fn stats(report: &Report, group: &Group) -> impl Serialize {
    Object(report.names.iter().enumerate().map(|(quantity, name)| (name, Series(group.series(quantity)))))
}

/// A quantity's summaries through time, as one list for each statistic.
struct Series<I>(I);

impl<I: Iterator<Item = Summary> + Clone> Serialize for Series<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let each = |statistic: fn(Summary) -> f64| List(self.0.clone().map(statistic));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("count", &List(self.0.clone().map(|summary| summary.count)))?;
        map.serialize_entry("mean", &each(|summary| summary.mean))?;
        map.serialize_entry("error", &List(self.0.clone().map(|summary| summary.error)))?;
        map.serialize_entry("stderr", &each(|summary| summary.stderr))?;
        map.serialize_entry("var", &each(|summary| summary.var))?;
        map.serialize_entry("skewness", &each(|summary| summary.skewness))?;
        map.serialize_entry("kurtosis", &each(|summary| summary.kurtosis))?;
        map.serialize_entry("min", &each(|summary| summary.min))?;
        map.serialize_entry("max", &each(|summary| summary.max))?;
        let quantile =
            |(index, level): (usize, &f64)| (*level, List(self.0.clone().map(move |summary| summary.quantiles[index])));
        map.serialize_entry("quantiles", &Object(QUANTILE_LEVELS.iter().enumerate().map(quantile)))?;
        map.serialize_entry("quantile_error", &each(|summary| summary.quantile_error))?;
        map.end()
    }
}
