//! `itoflow density`.

use std::path::PathBuf;

use clap::Args;
use itoflow::files::Replacement;
use itoflow::{Result, Target};
use itoflow_reports::figure::{Figure, Format, Span, density_figure};

use crate::Status;
use crate::arguments::parse_range;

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
        let resolve = |text: &String| Target::resolve(text).and_then(|target| Ok((target.names(), target.density()?)));
        let resolved: Vec<_> = self.targets.iter().map(resolve).collect::<Result<_>>()?;
        let titles = self.targets.iter().map(|text| text.chars().take(40).collect());
        let titled = titles.zip(&resolved).map(|(title, (names, density))| (title, names.clone(), density.as_ref()));
        density_figure(&titled.collect::<Vec<_>>(), self.range)
    }

    pub fn execute(&self) -> Result<Status> {
        let (format, file) = (Format::of(&self.plot)?, Replacement::new(&self.plot)?);
        file.commit_with(&self.figure()?.encode(format)?).map(|()| Status::Success)
    }
}
