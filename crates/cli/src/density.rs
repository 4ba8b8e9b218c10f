//! `itoflow density`.

use std::path::PathBuf;

use clap::Args;
use itoflow::{Result, Target};
use itoflow_reports::figure::{Figure, Span, density_figure};

use crate::console::Status;
use crate::output::Picture;
use crate::overwrite::Files;
use crate::values::parse_range;

/// So many characters of a target fit above its panel.
const MAX_TITLE: usize = 40;

/// Draw log densities in one or two dimensions
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow density five-modes 'logp = -(x^2 + y^2)/20' --plot densities.png")]
pub struct Arguments {
    /// Targets, as for `langevin`; write `logp = -...` for one that starts with a minus
    #[arg(required = true)]
    targets: Vec<String>,
    /// The .png or .svg file to write
    #[arg(long, value_name = "FILE")]
    plot: PathBuf,
    /// The ends of each axis
    #[arg(long, value_name = "LO:HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<Span>,
}

impl Arguments {
    pub fn figure(&self) -> Result<Figure> {
        let targets: Vec<Target> = self.targets.iter().map(|text| Target::resolve(text)).collect::<Result<_>>()?;
        let densities: Vec<_> = targets.iter().map(Target::density).collect::<Result<_>>()?;
        let mut panels = Vec::new();
        for (k, text) in self.targets.iter().enumerate() {
            let title = text.chars().take(MAX_TITLE).collect();
            panels.push((title, targets[k].names(), densities[k].as_ref()));
        }
        density_figure(&panels, self.range)
    }

    pub fn execute(&self) -> Result<Status> {
        Files::default().reads("the target", &self.targets).writes("--plot", [&self.plot]).check()?;
        Picture::reserve(&self.plot)?.draw(|format| self.figure()?.encode(format))?;
        Ok(Status::Success)
    }
}
