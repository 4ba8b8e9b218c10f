//! `itoflow run`, and the part of it that other commands share.

use std::path::Path;

use clap::Args;
use itoflow::files::Replacement;
use itoflow::{Model, Real, Report, Result, Simulation};
use itoflow_reports::figure::{Format, Plot};
use itoflow_reports::{json, text};

use crate::arguments::{Dtype, SimulationFlags};
use crate::watch::watch;
use crate::{Status, print, tell};

/// Simulate a model and summarise its paths
#[derive(Args)]
#[command(
    after_help = "Example:\n  itoflow run 'dx = -0.7*x*dt + 1.5*dW; start x = 2' --to 5 --steps 1000 --paths 1e6"
)]
pub struct Arguments {
    /// A .sde file, or the equations themselves
    model: String,
    #[command(flatten)]
    pub flags: SimulationFlags,
}

pub fn read_model(model: &str) -> Result<Model> {
    let looks_like_a_name = !model.is_empty() && (model.ends_with(".sde") || !model.contains(['=', '\'', '~']));
    if Path::new(model).exists() || looks_like_a_name { Model::read(model) } else { Model::parse(model) }
}

impl Arguments {
    pub fn simulate(&self) -> Result<(Report, Plot)> {
        let (model, plot) = (read_model(&self.model)?, Plot { range: self.flags.range, ..Plot::default() });
        let report = match self.flags.dtype {
            Dtype::F64 => carry_out(model.simulate_as::<f64>(), &model, &self.flags, &plot),
            Dtype::F32 => carry_out(model.simulate_as::<f32>(), &model, &self.flags, &plot),
        };
        Ok((report?, plot))
    }

    pub fn execute(&self) -> Result<Status> {
        let pictures = Pictures::reserve(&self.flags)?;
        let (report, plot) = self.simulate()?;
        let warnings = text::run_warnings(&report);
        print(|out| match self.flags.json {
            true => json::write(out, &json::Run::new(&report, &warnings)),
            false => text::write_run(out, &report),
        })?;
        pictures.draw(&plot, &report)?;
        Ok(conclude(&report, &warnings))
    }
}

pub fn carry_out<T: Real>(
    simulation: Simulation<T>,
    model: &Model,
    flags: &SimulationFlags,
    plot: &Plot,
) -> Result<Report> {
    let start = flags.read_start::<T>(model)?;
    let simulation = flags.apply(simulation, start.as_ref())?;
    let simulation = if flags.json { simulation } else { simulation.summarise_at_most(text::MAX_TIMES) };
    let simulation = if flags.plot.is_empty() { simulation } else { plot.prepare(simulation)? };
    watch(|progress| {
        let simulation = simulation.progress(progress);
        flags.out.as_ref().map_or_else(|| simulation.run(), |path| simulation.write(path))
    })
}

/// The files of `--plot`, which are known to be writable before the run starts.
pub struct Pictures(Vec<(Format, Replacement)>);

impl Pictures {
    pub fn reserve(flags: &SimulationFlags) -> Result<Self> {
        flags.plot.iter().map(|path| Ok((Format::of(path)?, Replacement::new(path)?))).collect::<Result<_>>().map(Self)
    }

    pub fn draw(self, plot: &Plot, report: &Report) -> Result<()> {
        self.0.into_iter().try_for_each(|(format, file)| file.commit_with(&plot.encode(report, format)?))
    }
}

pub fn conclude(report: &Report, warnings: &[String]) -> Status {
    warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    if report.failed > 0 { Status::PathsFailed } else { Status::Success }
}
