//! The flags that describe a simulation.

use std::path::PathBuf;

use clap::Args;
use itoflow::files::{StartFile, parse_count, parse_number};
use itoflow::{Method, Model, Real, Report, Result, Save, Simulation};
use itoflow_flows::diffusion;
use itoflow_reports::figure::Plot;

use crate::output::OutputFlags;
use crate::overwrite::Files;
use crate::values::{Assignment, Dtype, parse_setting, parse_sweep, read_grid};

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
    pub set: Vec<Assignment<f64>>,
    /// Run every path for each value; several sweeps give every combination
    #[arg(long, value_name = "NAME=A,B,C|NAME=LO:HI:N", value_parser = parse_sweep)]
    pub sweep: Vec<Assignment<Vec<f64>>>,
    /// Deal these values out to the paths in turn
    #[arg(long, value_name = "NAME=A,B,C|NAME=LO:HI:N", value_parser = parse_sweep)]
    pub spread: Vec<Assignment<Vec<f64>>>,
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
    pub fn files(&self) -> Files<'_> {
        self.output.files().reads("--start", &self.start).reads("--grid", &self.grid)
    }

    /// Runs `simulation` as these flags say.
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
        let mut run = simulation
            .seed(self.seed)
            .given(self.to, Simulation::to)
            .given(self.from, Simulation::from)
            .given(self.steps, Simulation::steps)
            .given(self.dt, Simulation::dt)
            .given(self.tol, Simulation::tolerance)
            .given(grid, Simulation::grid)
            .given(self.method, Simulation::method)
            .given(self.paths, Simulation::paths)
            .given(self.save.clone(), Simulation::save)
            .given(self.threads, |run, threads| run.threads(threads as usize))
            .given(itoflow::device::named(&self.device)?, |run, device| run.on(device));
        for Assignment { name, value } in &self.set {
            run = run.set(name, *value);
        }
        for Assignment { name, value: values } in &self.sweep {
            run = run.sweep(name, values.iter().copied());
        }
        for Assignment { name, value: values } in &self.spread {
            run = run.spread(name, values.iter().copied());
        }
        Ok(run.given(start, |run, start| start.apply(run)))
    }
}

/// Lets a flag that may be absent stand in a chain of options.
pub trait Given: Sized {
    /// Calls `set` if there is a value.
    fn given<V>(self, value: Option<V>, set: impl FnOnce(Self, V) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<T: Real> Given for Simulation<'_, T> {}

/// What a flow's network is.
#[derive(Args)]
pub struct PathFlags {
    /// The teacher's or the .onnx network's path: straight, linear, cosine or exploding
    #[arg(long, default_value = "straight")]
    pub schedule: String,
    /// What it predicts: velocity, noise, data, v, score, flow or edm
    #[arg(long, default_value = "velocity")]
    pub predicts: String,
}

impl PathFlags {
    pub fn path(&self) -> Result<diffusion::Path> {
        diffusion::Path::new(self.schedule.parse()?, self.predicts.parse()?)
    }
}
