//! Our side of the benchmark: `workloads MODEL DTYPE PATHS STEPS TO METHOD [PARAMETER LOW HIGH]`.
//!
//! Each run starts from the text, compiles it, and returns every path's final state as well as the statistics.
//! Prints the seconds of each run and the mean of the first state.

use std::time::Instant;

use itoflow::files::{parse_count, parse_number};
use itoflow::{Error, Model, Real, Result};

const RUNS: usize = 4;

fn time<T: Real>(text: &str, settings: &[String]) -> Result<()> {
    let [paths, steps, to, method, spread @ ..] = settings else { return Err(usage()) };
    let paths = parse_count(paths)?;
    for _ in 0..RUNS {
        let began = Instant::now();
        let model = Model::parse(text)?;
        let mut run = model
            .simulate_as::<T>()
            .paths(paths)
            .steps(parse_count(steps)?)
            .to(parse_number(to)?)
            .method(method.parse()?);
        if let [parameter, low, high] = spread {
            let (low, high) = (parse_number(low)?, parse_number(high)?);
            run = run.set_per_path(parameter, (0..paths).map(|k| low + (high - low) * k as f64 / (paths - 1) as f64));
        }
        let report = run.solve()?.report;
        println!("{} {}", began.elapsed().as_secs_f64(), report.last(&report.names[0])?.mean);
    }
    Ok(())
}

fn usage() -> Error {
    Error::input("wrong arguments", "run bench/run")
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, dtype, settings @ ..] = &arguments[..] else { return Err(usage()) };
    let text = itoflow::files::read_text(model.as_ref(), itoflow::MAX_TEXT_BYTES as u64)?;
    if dtype == "f32" { time::<f32>(&text, settings) } else { time::<f64>(&text, settings) }
}
