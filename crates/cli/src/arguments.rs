//! The flags that describe a simulation.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use itoflow::files::{StartFile, parse_count, parse_list, parse_number};
use itoflow::{Error, Grid, MAX_SUMMARIES, Method, Model, Real, Report, Result, Save, Simulation};
use itoflow_flows::diffusion;
use itoflow_reports::figure::Plot;

use crate::output::OutputFlags;

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    #[value(alias = "float64")]
    F64,
    #[value(alias = "float32")]
    F32,
}

#[derive(Args)]
pub struct SimulationFlags {
    /// The end time; below --from, the run goes backward
    #[arg(long, value_name = "T", value_parser = parse_number, allow_hyphen_values = true)]
    pub to: Option<f64>,
    /// The starting time [default: 0]
    #[arg(long, value_name = "T0", value_parser = parse_number, allow_hyphen_values = true)]
    pub from: Option<f64>,
    /// Take N equal steps
    #[arg(long, value_name = "N", group = "stepping", value_parser = parse_count, allow_hyphen_values = true)]
    pub steps: Option<u64>,
    /// Take the fewest equal steps no longer than H
    #[arg(long, value_name = "H", group = "stepping", value_parser = parse_number, allow_hyphen_values = true)]
    pub dt: Option<f64>,
    /// Step through these times, such as 0,0.1,0.5,1, or those in a text or .npy file
    #[arg(long, value_name = "LIST|FILE", group = "stepping", allow_hyphen_values = true)]
    pub grid: Option<String>,
    /// Adaptive steps for an ODE, with this relative error in each [default with no step option: 1e-8]
    #[arg(long, value_name = "E", group = "stepping", value_parser = parse_number, allow_hyphen_values = true)]
    pub tol: Option<f64>,
    /// euler, heun, midpoint, rk4, tsit5, dop853, milstein or sra1 [default with fixed steps: euler or rk4]
    #[arg(long, value_name = "M")]
    pub method: Option<Method>,
    /// How many paths, such as 1e6 [default: 10000 if anything is random, else 1]
    #[arg(long, value_name = "N", value_parser = parse_count, allow_hyphen_values = true)]
    pub paths: Option<u64>,
    /// The same seed gives the same bits on any machine
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_count, allow_hyphen_values = true)]
    pub seed: u64,
    /// Override a parameter (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    pub set: Vec<(String, f64)>,
    /// Run every path for each value; several sweeps give every combination
    #[arg(long, value_name = "NAME=A,B,C|NAME=LO:HI:N", value_parser = parse_sweep)]
    pub sweep: Vec<(String, Vec<f64>)>,
    /// Deal these values out to the paths in turn
    #[arg(long, value_name = "NAME=A,B,C|NAME=LO:HI:N", value_parser = parse_sweep)]
    pub spread: Vec<(String, Vec<f64>)>,
    /// Starting values in CSV or .npy: one row per path, one column per state
    #[arg(long, value_name = "FILE")]
    pub start: Option<PathBuf>,
    /// When to keep results [default: the final time]
    #[arg(long, value_name = "all|every:K|T1,T2,...", allow_hyphen_values = true)]
    pub save: Option<Save>,
    /// The precision of the paths
    #[arg(long, value_enum, default_value = "f64", ignore_case = true)]
    pub dtype: Dtype,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    pub device: String,
    /// How many threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = parse_count, allow_hyphen_values = true)]
    pub threads: Option<u64>,
    #[command(flatten)]
    pub output: OutputFlags,
}

impl SimulationFlags {
    pub fn carry_out<T: Real>(&self, simulation: Simulation<T>, model: &Model, plot: &Plot) -> Result<Report> {
        let start = self.read_start(model)?;
        self.output.carry_out(self.apply(simulation, start.as_ref())?, plot)
    }

    pub fn read_start<T: Real>(&self, model: &Model) -> Result<Option<StartFile<T>>> {
        self.start.as_ref().map(|path| StartFile::read(path, model)).transpose()
    }

    /// `simulation` with every flag that was given.
    pub fn apply<'a, T: Real>(
        &self,
        simulation: Simulation<'a, T>,
        start: Option<&'a StartFile<T>>,
    ) -> Result<Simulation<'a, T>> {
        let grid = self.grid.as_deref().map(read_grid).transpose()?;
        let mut run = simulation.seed(self.seed);
        run = self.to.into_iter().fold(run, Simulation::to);
        run = self.from.into_iter().fold(run, Simulation::from);
        run = self.steps.into_iter().fold(run, Simulation::steps);
        run = self.dt.into_iter().fold(run, Simulation::dt);
        run = self.tol.into_iter().fold(run, Simulation::tolerance);
        run = itoflow::device::named(&self.device)?.into_iter().fold(run, |run, device| run.on(device));
        run = grid.into_iter().fold(run, Simulation::grid);
        run = self.method.into_iter().fold(run, Simulation::method);
        run = self.paths.into_iter().fold(run, Simulation::paths);
        run = self.save.iter().cloned().fold(run, Simulation::save);
        run = self.threads.into_iter().fold(run, |run, threads| run.threads(threads as usize));
        run = self.set.iter().fold(run, |run, (name, value)| run.set(name, *value));
        run = self.sweep.iter().fold(run, |run, (name, values)| run.sweep(name, values.iter().copied()));
        run = self.spread.iter().fold(run, |run, (name, values)| run.spread(name, values.iter().copied()));
        Ok(start.into_iter().fold(run, |run, start| start.apply(run)))
    }
}

fn read_grid(argument: &str) -> Result<Grid> {
    match parse_list(argument) {
        Err(_) if Path::new(argument).exists() || !argument.contains(',') => Grid::read(argument),
        list => Grid::from_points(list?),
    }
}

pub fn parse_range(text: &str) -> Result<(f64, f64)> {
    match text.split(':').map(parse_number).collect::<Result<Vec<_>>>()?[..] {
        [low, high] if low < high && (high - low).is_normal() => Ok((low, high)),
        _ => Err(Error::input("a range is a low end and a high end", "write -15:15")),
    }
}

fn split_assignment<'a>(text: &'a str, example: &str) -> Result<(String, &'a str)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Error::input("expected a name, `=` and a value", format!("write {example}")))?;
    Ok((name.trim().into(), value))
}

fn parse_setting(text: &str) -> Result<(String, f64)> {
    let (name, value) = split_assignment(text, "theta=0.5")?;
    Ok((name, parse_number(value)?))
}

fn parse_sweep(text: &str) -> Result<(String, Vec<f64>)> {
    const EXAMPLE: &str = "theta=0.5,1,2, or theta=0:1:11 for 11 values from 0 to 1";
    let (name, values) = split_assignment(text, EXAMPLE)?;
    let (low, high, count) = match values.split(':').collect::<Vec<_>>()[..] {
        [list] => return Ok((name, parse_list(list)?)),
        [low, high, count] => (parse_number(low)?, parse_number(high)?, parse_count(count)?),
        _ => return Err(Error::input("a range has three parts", format!("write {EXAMPLE}"))),
    };
    if !(1..=MAX_SUMMARIES).contains(&count) {
        return Err(Error::input(format!("a range has from 1 to {MAX_SUMMARIES} values"), format!("write {EXAMPLE}")));
    }
    let value = |k: u64| match k {
        0 => low,
        _ if k == count - 1 => high,
        _ => low + (high - low) * k as f64 / (count - 1) as f64,
    };
    Ok((name, (0..count).map(value).collect()))
}

/// What a flow's network is.
#[derive(Args)]
pub struct PathFlags {
    /// The teacher's or the .onnx network's path: straight, linear, cosine or exploding
    #[arg(long, default_value = "straight")]
    pub schedule: String,
    /// What it predicts: velocity, noise, data, v or score
    #[arg(long, default_value = "velocity")]
    pub predicts: String,
}

impl PathFlags {
    pub fn path(&self) -> Result<diffusion::Path> {
        diffusion::Path::new(self.schedule.parse()?, self.predicts.parse()?)
    }
}
