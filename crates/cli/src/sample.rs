//! `itoflow sample`.

use std::path::PathBuf;

use clap::Args;
use itoflow::files::{StartFile, parse_count, parse_number};
use itoflow::{Field, Real, Report, Result, Save, Simulation, Target, require};
use itoflow_flows::diffusion::{Scheme, Spacing, Tuned};
use itoflow_flows::{Flow, Sampling};
use itoflow_reports::figure::Plot;

use crate::arguments::{Given, PathFlags};
use crate::console::Status;
use crate::output::{Finished, OutputFlags};
use crate::values::Dtype;

/// Draw from a trained flow, or from a mixture's exact one
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow sample --model moons.safetensors --out samples.npy --plot samples.png")]
pub struct Arguments {
    /// The mixture whose exact flow to use if there is no model [default: four-clusters]
    #[arg(long)]
    target: Option<String>,
    /// A .safetensors file from `train`, or an .onnx network with inputs x and t
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// How many [default: 10000, or one for each row of --start]
    #[arg(long, alias = "paths", value_name = "N", value_parser = parse_count)]
    samples: Option<u64>,
    /// The standard normal noise to start from, in CSV or .npy
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    #[command(flatten)]
    path: PathFlags,
    /// One of run's ODE methods, ddim, dpm++, unipc, or sde with an optional strength, as in sde:0.5
    #[arg(long, value_name = "M")]
    method: Option<Scheme>,
    /// [default: adaptive steps on the straight bridge, else 20 calls of unipc on the Karras grid]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    steps: Option<u64>,
    /// The exact number of network calls, in place of --steps
    #[arg(long, value_name = "N", conflicts_with = "steps", value_parser = parse_count)]
    nfe: Option<u64>,
    /// uniform, logsnr, karras, or the time at which each step starts
    #[arg(long)]
    grid: Option<Spacing>,
    /// A tuned sampler's .json file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "steps", "nfe", "grid"])]
    sampler: Option<PathBuf>,
    /// The relative error of each adaptive step [default: 1e-5 for a network, 1e-8 for the teacher]
    #[arg(long, value_name = "E", conflicts_with = "steps", value_parser = parse_number)]
    tol: Option<f64>,
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_count)]
    seed: u64,
    /// When to keep results [default: t = 1]
    #[arg(long, value_name = "all|every:K|T1,T2,...")]
    save: Option<Save>,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: String,
    /// The precision of the paths
    #[arg(long, value_enum, default_value = "f64", ignore_case = true)]
    dtype: Dtype,
    #[command(flatten)]
    pub output: OutputFlags,
}

impl Arguments {
    pub fn execute(&self) -> Result<Status> {
        self.output
            .files()
            .reads("--target", &self.target)
            .reads("--model", &self.model)
            .reads("--start", &self.start)
            .reads("--sampler", &self.sampler)
            .check()?;
        self.output.present(|| self.simulate())
    }

    fn simulate(&self) -> Result<Finished> {
        let name = self.target.as_deref().or(self.model.is_none().then_some("four-clusters"));
        let target = name.map(Target::resolve).transpose()?;
        let flow = match (&self.model, &target) {
            (Some(path), _) => Flow::read(path)?.on_path(self.path.path()?)?,
            (None, target) => Flow::teacher_of(target.as_ref().expect("there is a default target"), self.path.path()?)?,
        };
        let own = Field::<f64>::dimension(&flow);
        let wanted = target.as_ref().map_or(own, |target| target.names().len());
        require!(own == wanted, "the model has {own} coordinates and the target has {wanted}", "leave out --target");
        let plot = Plot { density: target.and_then(|target| target.density().ok()), ..self.output.plot() };
        let report = match self.dtype {
            Dtype::F64 => self.simulate_as::<f64>(&flow, &plot)?,
            Dtype::F32 => self.simulate_as::<f32>(&flow, &plot)?,
        };
        Ok(Finished { report, plot })
    }

    /// The noise of `--start`, in the flow's own coordinates.
    fn read_start<T: Real>(&self, flow: &Flow) -> Result<Option<StartFile<T>>> {
        let Some(path) = &self.start else { return Ok(None) };
        let names = flow.model().state_names();
        let frame = flow.frame();
        let to_data = |name: &str, noise: f64| match names.iter().position(|&known| known == name) {
            Some(j) => frame.shift[j] + frame.scale[j] * noise,
            None => noise,
        };
        Ok(Some(StartFile::read(path, flow.model())?.map(to_data)))
    }

    fn simulate_as<T: Real>(&self, flow: &Flow, plot: &Plot) -> Result<Report> {
        let start = self.read_start::<T>(flow)?;
        let sampler = match &self.sampler {
            Some(file) => Some(Tuned::read(file)?.sampler_for(flow.path())?.clone()),
            None => flow.choose_sampler(self.method, self.grid.clone(), self.steps, self.nfe)?,
        };
        let sampling = sampler.map(|sampler| flow.sampling(sampler)).transpose()?;
        require!(
            sampling.is_none() || self.tol.is_none(),
            "--tol is for adaptive steps on the straight bridge",
            "leave it out, and give --nfe"
        );
        require!(
            self.save.is_none() || sampling.as_ref().is_none_or(Sampling::has_trajectories),
            "this sampler gives only the final samples",
            "leave out --save"
        );
        let run = match (&sampling, self.method) {
            (Some(sampling), _) => sampling.simulate(),
            (None, Some(Scheme::RungeKutta(method))) => flow.simulate().method(method),
            (None, _) => flow.simulate(),
        };
        let run = run
            .seed(self.seed)
            .given(self.tol, Simulation::tolerance)
            .given(self.samples, Simulation::paths)
            .given(self.save.clone(), Simulation::save)
            .given(itoflow::device::named(&self.device)?, |run, device| run.on(device))
            .given(start.as_ref(), |run, start| start.apply(run));
        self.output.carry_out(run, plot)
    }
}
