//! `itoflow run`.

use clap::Args;
use itoflow::{Model, Result};

use crate::arguments::SimulationFlags;
use crate::console::Status;
use crate::output::Finished;
use crate::values::Dtype;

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
    pub fn simulate(&self) -> Result<Finished> {
        let model = Model::resolve(&self.model)?;
        let plot = self.flags.output.plot();
        let report = match self.flags.dtype {
            Dtype::F64 => self.flags.carry_out(model.simulate_as::<f64>(), &model, &plot),
            Dtype::F32 => self.flags.carry_out(model.simulate_as::<f32>(), &model, &plot),
        };
        Ok(Finished { report: report?, plot })
    }

    pub fn execute(&self) -> Result<Status> {
        self.flags.files().reads("the model", [&self.model]).check()?;
        self.flags.output.present(|| self.simulate())
    }
}
