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

/// Reads `NAME=LO:HI:N`.
fn range(text: &str) -> Result<(&str, impl Iterator<Item = f64>)> {
    let [name, low, high, count] = text.split(['=', ':']).collect::<Vec<_>>()[..] else { return Err(usage()) };
    let (low, high, count) = (parse_number(low)?, parse_number(high)?, parse_count(count)?);
    Ok((name, (0..count).map(move |k| low + (high - low) * k as f64 / (count - 1) as f64)))
}

fn configure<'a, T: Real>(run: Simulation<'a, T>, settings: &Settings) -> Result<Simulation<'a, T>> {
    settings.iter().try_fold(run, |run, (&key, value)| {
        Ok(match key {
            "to" => run.to(parse_number(value)?),
            "steps" => run.steps(parse_count(value)?),
            "tol" => run.tolerance(parse_number(value)?),
            "paths" => run.paths(parse_count(value)?),
            "method" => run.method(value.parse()?),
            "save" => run.save(value.parse()?),
            "summaries" => run.summarise_at_most(parse_count(value)? as usize),
            "spread" => range(value).map(|(name, values)| run.spread(name, values))?,
            "sweep" => range(value).map(|(name, values)| run.sweep(name, values))?,
            _ => run,
        })
    })
}

fn time<T: Real>(file: &str, settings: &Settings) -> Result<(f64, f64)> {
    let began = Instant::now();
    let langevin = file.ends_with(".json").then(|| Langevin::new(Mixture::read(file)?, 1.0)).transpose()?;
    let model = langevin.as_ref().map_or_else(|| Model::read(file), |langevin| Ok(langevin.model().clone()))?;
    let start = settings.get("start").map(|path| StartFile::read(path, &model)).transpose()?;
    let run = configure(langevin.as_ref().map_or_else(|| model.simulate_as::<T>(), Langevin::simulate), settings)?;
    let run = start.iter().fold(run, |run, start| start.apply(run));
    let report = match settings.get("out") {
        Some(&"memory") => run.solve()?.report,
        Some(path) => run.write(path)?,
        None => run.run()?,
    };
    let seconds = began.elapsed().as_secs_f64();
    let means = report.groups.iter().map(|group| group.at(report.times.len() - 1)[0].mean);
    Ok((seconds, means.sum::<f64>() / report.groups.len() as f64))
}

fn usage() -> Error {
    Error::input("wrong arguments", "run bench/run")
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (file, settings) = arguments.split_first().ok_or_else(usage)?;
    let settings: Settings = settings.iter().filter_map(|setting| setting.split_once('=')).collect();
    let (began, time) = (Instant::now(), if settings.get("dtype") == Some(&"f32") { time::<f32> } else { time::<f64> });
    for _ in (0..MOST_RUNS).take_while(|_| began.elapsed() < ENOUGH) {
        let (seconds, mean) = time(file, &settings)?;
        println!("{seconds} {mean}");
    }
    Ok(())
}
