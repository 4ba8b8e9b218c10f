//! `itoflow run`.

use std::path::Path;

use clap::Args;
use itoflow::{Model, Real, Report, Result, Simulation};

use crate::arguments::{Dtype, SimulationFlags};
use crate::watch::watch;
use crate::{Status, json, print, summary, tell};

/// Simulate a model and summarise its paths
#[derive(Args)]
#[command(
    after_help = "Example:\n  itoflow run 'dx = -0.7*x*dt + 1.5*dW; start x = 2' --to 5 --steps 1000 --paths 1e6"
)]
pub struct Arguments {
    /// A .sde file, or the equations themselves
    model: String,
    #[command(flatten)]
    flags: SimulationFlags,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let Arguments { model, flags } = arguments;
    let looks_like_a_name = !model.is_empty() && (model.ends_with(".sde") || !model.contains(['=', '\'', '~']));
    let model = if Path::new(model).exists() || looks_like_a_name { Model::read(model)? } else { Model::parse(model)? };
    match flags.dtype {
        Dtype::F64 => run_as::<f64>(&model, flags),
        Dtype::F32 => run_as::<f32>(&model, flags),
    }
}

fn run_as<T: Real>(model: &Model, flags: &SimulationFlags) -> Result<Status> {
    let start = flags.read_start::<T>(model)?;
    let report = carry_out(flags.apply(model.simulate_as(), start.as_ref())?, flags)?;
    let warnings = failure_warning(&report).into_iter().collect::<Vec<_>>();
    print(|out| {
        if flags.json { json::write(out, &json::Run::new(&report, &warnings)) } else { summary::write(out, &report) }
    })?;
    Ok(conclude(&report, &warnings))
}

pub fn carry_out<T: Real>(simulation: Simulation<T>, flags: &SimulationFlags) -> Result<Report> {
    let simulation = if flags.json { simulation } else { simulation.summarise_at_most(summary::MAX_TIMES) };
    watch(|progress| {
        let simulation = simulation.progress(progress);
        flags.out.as_ref().map_or_else(|| simulation.run(), |path| simulation.write(path))
    })
}

pub fn failure_warning(report: &Report) -> Option<String> {
    let (failed, all) = (report.failed, report.paths * report.groups.len() as u64);
    let first = report.first_failure.as_ref()?;
    Some(format!("{failed} of {all} paths turned non-finite; the statistics leave those values out\n{first}"))
}

pub fn conclude(report: &Report, warnings: &[String]) -> Status {
    warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    if report.failed > 0 { Status::PathsFailed } else { Status::Success }
}
