//! The Rust side of the benchmarks: `workloads MODEL [KEY=VALUE]...`, with the keys of `configure` and `time`.
//!
//! A model is a `.sde` file, or a mixture file for Langevin dynamics. Each run starts from the file and compiles it.
//! Prints the seconds of each run and the mean of the first state.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itoflow::files::{StartFile, parse_count, parse_number};
use itoflow::{Error, Langevin, Mixture, Model, Real, Result, Simulation};

const MOST_RUNS: usize = 4;
const ENOUGH: Duration = Duration::from_secs(2);

type Settings<'a> = HashMap<&'a str, &'a str>;

/// Evenly spaced values of a parameter.
struct Range<'a> {
    name: &'a str,
    low: f64,
    high: f64,
    count: u64,
}

impl<'a> Range<'a> {
    /// Reads `NAME=LO:HI:N`.
    fn parse(text: &'a str) -> Result<Self> {
        let [name, low, high, count] = text.split(['=', ':']).collect::<Vec<_>>()[..] else { return Err(usage()) };
        Ok(Self { name, low: parse_number(low)?, high: parse_number(high)?, count: parse_count(count)? })
    }

    fn values(&self) -> impl Iterator<Item = f64> + use<> {
        let Self { low, high, count, .. } = *self;
        (0..count).map(move |k| low + (high - low) * k as f64 / (count - 1) as f64)
    }
}

struct Timing {
    seconds: f64,
    /// Of the first state, at the end, over all swept values.
    mean: f64,
}

fn configure<'a, T: Real>(mut run: Simulation<'a, T>, settings: &Settings) -> Result<Simulation<'a, T>> {
    for (&key, value) in settings {
        run = match key {
            "to" => run.to(parse_number(value)?),
            "steps" => run.steps(parse_count(value)?),
            "tol" => run.tolerance(parse_number(value)?),
            "paths" => run.paths(parse_count(value)?),
            "method" => run.method(value.parse()?),
            "save" => run.save(value.parse()?),
            "summaries" => run.summarise_at_most(parse_count(value)? as usize),
            "spread" => Range::parse(value).map(|range| run.spread(range.name, range.values()))?,
            "sweep" => Range::parse(value).map(|range| run.sweep(range.name, range.values()))?,
            _ => run,
        };
    }
    Ok(run)
}

fn time<T: Real>(file: &str, settings: &Settings) -> Result<Timing> {
    let began = Instant::now();
    let langevin = if file.ends_with(".json") { Some(Langevin::new(Mixture::read(file)?, 1.0)?) } else { None };
    let model = match &langevin {
        Some(langevin) => langevin.model().clone(),
        None => Model::read(file)?,
    };
    let start = settings.get("start").map(|path| StartFile::read(path, &model)).transpose()?;
    let run = match &langevin {
        Some(langevin) => langevin.simulate(),
        None => model.simulate_as::<T>(),
    };
    let mut run = configure(run, settings)?;
    if let Some(start) = &start {
        run = start.apply(run);
    }
    let report = match settings.get("out") {
        Some(&"memory") => run.solve()?.report,
        Some(path) => run.write(path)?,
        None => run.run()?,
    };
    let seconds = began.elapsed().as_secs_f64();
    let means = report.groups.iter().map(|group| group.at(report.times.len() - 1)[0].mean);
    Ok(Timing { seconds, mean: means.sum::<f64>() / report.groups.len() as f64 })
}

fn usage() -> Error {
    Error::input("wrong arguments", "run bench/run")
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (file, settings) = arguments.split_first().ok_or_else(usage)?;
    let settings: Settings = settings.iter().filter_map(|setting| setting.split_once('=')).collect();
    let time = if settings.get("dtype") == Some(&"f32") { time::<f32> } else { time::<f64> };
    let began = Instant::now();
    for _ in (0..MOST_RUNS).take_while(|_| began.elapsed() < ENOUGH) {
        let Timing { seconds, mean } = time(file, &settings)?;
        println!("{seconds} {mean}");
    }
    Ok(())
}
