//! Prints the manual's table of how often the reported error covers the exact mean.
//!
//! `cargo run --release --example coverage -- [SEEDS] [PART OF A NAME]`. It fails if any model falls short.

#[path = "../crates/itoflow/tests/suite/known.rs"]
mod known;

use std::process::ExitCode;

use itoflow::support::readable;
use known::{Coverage, Kind, Known};

const DEFAULT_SEEDS: u64 = 200;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let seeds = arguments.next().map_or(Ok(DEFAULT_SEEDS), |text| text.parse())?;
    let wanted = arguments.next().unwrap_or_default();
    println!("| Model | Settings | Kind | Covered | Withheld | Missed | Missed by 1.96 stderr | Error | Width |");
    println!("|---|---|---|--:|--:|--:|--:|--:|--:|");
    let mut status = ExitCode::SUCCESS;
    for model in known::models().iter().filter(|model| model.name.contains(&wanted)) {
        let coverage = model.coverage(seeds)?;
        println!("{}", row(model, &coverage));
        if 10 * coverage.missed > seeds || (model.kind != Kind::Nasty && coverage.withheld > 0) {
            eprintln!("{} falls short", model.name);
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn row(model: &Known, coverage: &Coverage) -> String {
    let or_dash = |value: Option<f64>| value.map_or("-".into(), |value| readable(value, 2));
    let is_sampled = coverage.median_width().is_some() || coverage.median_error().is_none();
    let cells = [
        model.name.into(),
        model.settings(),
        format!("{:?}", model.kind).to_lowercase(),
        coverage.covered.to_string(),
        coverage.withheld.to_string(),
        coverage.missed.to_string(),
        if is_sampled { coverage.missed_by_stderr.to_string() } else { "-".into() },
        or_dash(coverage.median_error()),
        or_dash(coverage.median_width()),
    ];
    format!("| {} |", cells.join(" | "))
}
