//! `itoflow run`.

use clap::Args;
use itoflow::{Model, Report, Result};
use itoflow_reports::figure::Plot;

use crate::Status;
use crate::arguments::{Dtype, SimulationFlags};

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

impl Arguments {
    pub fn simulate(&self) -> Result<(Report, Plot)> {
        let (model, plot) = (Model::resolve(&self.model)?, self.flags.output.plot());
        let report = match self.flags.dtype {
            Dtype::F64 => self.flags.carry_out(model.simulate_as::<f64>(), &model, &plot),
            Dtype::F32 => self.flags.carry_out(model.simulate_as::<f32>(), &model, &plot),
        };
        Ok((report?, plot))
    }

    pub fn execute(&self) -> Result<Status> {
        self.flags.output.present(|| self.simulate())
    }
}
