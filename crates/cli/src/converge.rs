//! `itoflow converge`.

use clap::Args;
use itoflow::{Convergence, ConvergenceStudy, Method, Model, Real, Result};
use itoflow_reports::figure::convergence_figure;
use itoflow_reports::{json, text};

use crate::arguments::SimulationFlags;
use crate::console::{Status, print, warn};
use crate::values::Dtype;
use crate::watch::watch;

/// Measure each method's order and step-size error on a model; --steps gives the coarsest grid
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow converge 'dx = 0.5*x*dt + x*dW; start x = 1' --to 1 --plot orders.png")]
pub struct Arguments {
    /// A .sde file, or the equations themselves
    model: String,
    /// [default: all that suit the model]
    #[arg(long, value_delimiter = ',', conflicts_with = "method")]
    methods: Vec<Method>,
    /// How many grids, each with twice the steps of the last
    #[arg(long, value_name = "N", default_value_t = ConvergenceStudy::default().levels)]
    levels: u32,
    #[command(flatten)]
    flags: SimulationFlags,
}

impl Arguments {
    fn study<T: Real>(&self, model: &Model) -> Result<Convergence> {
        let study = ConvergenceStudy {
            methods: self.methods.iter().copied().chain(self.flags.method).collect(),
            levels: self.levels,
        };
        let start = self.flags.read_start::<T>(model)?;
        let simulation = self.flags.apply(model.simulate_as(), start.as_ref())?;
        watch(|progress| simulation.progress(progress).converge(&study))
    }

    pub fn execute(&self) -> Result<Status> {
        let output = &self.flags.output;
        let model = Model::resolve(&self.model)?;
        itoflow::require!(
            output.out.is_none() && self.flags.save.is_none(),
            "a study compares final values and keeps no paths",
            "leave out --out and --save"
        );
        self.flags.files().reads("the model", [&self.model]).check()?;
        let pictures = output.reserve_pictures()?;
        let found = match self.flags.dtype {
            Dtype::F64 => self.study::<f64>(&model)?,
            Dtype::F32 => self.study::<f32>(&model)?,
        };
        print(|out| {
            if output.json {
                json::write(out, &found)
            } else {
                text::write_blocks(out, &text::convergence_blocks(&found))
            }
        })?;
        for picture in pictures {
            picture.draw(|format| convergence_figure(&found).encode(format))?;
        }
        warn(&found.warnings);
        Ok(Status::Success)
    }
}
