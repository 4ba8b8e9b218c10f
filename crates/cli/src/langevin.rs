//! `itoflow langevin`.

use clap::Args;
use itoflow::files::parse_number;
use itoflow::{Langevin, Real, Report, Result, Simulation, Target};
use itoflow_reports::figure::Plot;

use crate::arguments::{Given, SimulationFlags};
use crate::console::Status;
use crate::output::Finished;
use crate::values::Dtype;

/// Run Langevin dynamics toward a density, and say whether it has mixed
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow langevin '-(x^2 - 1)^2' --to 50 --steps 5000 --plot well.png")]
pub struct Arguments {
    /// four-clusters, five-modes, scattered-five, a mixture file (.json), or a log density (typed, or in a .sde file)
    #[arg(default_value = "four-clusters", allow_hyphen_values = true)]
    target: String,
    /// The noise strength in dX = ½σ² score dt + σ dW
    #[arg(long, default_value = "1", value_parser = parse_number, allow_hyphen_values = true)]
    sigma: f64,
    /// The mean of the normal start, in each coordinate [default: a mixture's own, else 0]
    #[arg(long, value_name = "M", value_parser = parse_number, allow_hyphen_values = true)]
    start_mean: Option<f64>,
    /// Its standard deviation [default: a mixture's own, else 1]
    #[arg(long, value_name = "S", value_parser = parse_number, allow_hyphen_values = true)]
    start_sd: Option<f64>,
    #[command(flatten)]
    pub flags: SimulationFlags,
}

impl Arguments {
    pub fn simulate(&self) -> Result<Finished> {
        let density = Target::resolve(&self.target)?.density()?;
        let langevin = Langevin::starting_from(density.clone(), self.sigma, self.start_mean, self.start_sd)?;
        let plot = Plot { density: Some(density), ..self.flags.output.plot() };
        let report = match self.flags.dtype {
            Dtype::F64 => self.simulate_as::<f64>(&langevin, &plot)?,
            Dtype::F32 => self.simulate_as::<f32>(&langevin, &plot)?,
        };
        let mixing = langevin.mixing(&report)?;
        Ok(Finished { report, plot: Plot { mixing, ..plot } })
    }

    fn simulate_as<T: Real>(&self, langevin: &Langevin, plot: &Plot) -> Result<Report> {
        let end = self.flags.grid.is_none().then(|| self.flags.from.unwrap_or(0.0) + langevin.settling_time());
        let simulation = langevin.simulate::<T>().given(end, Simulation::to);
        self.flags.carry_out(simulation, langevin.model(), plot)
    }

    pub fn execute(&self) -> Result<Status> {
        self.flags.files().reads("the target", [&self.target]).check()?;
        self.flags.output.present(|| self.simulate())
    }
}
