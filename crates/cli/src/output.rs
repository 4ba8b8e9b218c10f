//! What becomes of a run: its table or JSON, its file, its pictures and its exit status.

use std::path::PathBuf;

use clap::Args;
use itoflow::files::Replacement;
use itoflow::{Real, Report, Result, Simulation};
use itoflow_reports::figure::{Format, Plot};
use itoflow_reports::{json, text};

use crate::arguments::parse_range;
use crate::watch::watch;
use crate::{Status, print, warn};

#[derive(Args)]
pub struct OutputFlags {
    /// Write every path at the saved times to a .npy, .npz or .csv file
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Draw the run in a .png or .svg file, or animate it in a .gif (repeatable)
    #[arg(long = "plot", value_name = "FILE")]
    pub pictures: Vec<PathBuf>,
    /// The ends of the plot's axes, other than time
    #[arg(long, value_name = "LO:HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<(f64, f64)>,
    /// Print JSON in place of the table
    #[arg(long)]
    pub json: bool,
}

impl OutputFlags {
    pub fn plot(&self) -> Plot {
        Plot { range: self.range, ..Plot::default() }
    }

    pub fn carry_out<T: Real>(&self, simulation: Simulation<T>, plot: &Plot) -> Result<Report> {
        let simulation = if self.json { simulation } else { simulation.summarise_at_most(text::MAX_TIMES) };
        let simulation = if self.pictures.is_empty() { simulation } else { plot.prepare(simulation)? };
        watch(|progress| {
            let simulation = simulation.progress(progress);
            self.out.as_ref().map_or_else(|| simulation.run(), |path| simulation.write(path))
        })
    }

    /// Checks before the run that they can be written.
    pub fn reserve_pictures(&self) -> Result<Vec<(Format, Replacement)>> {
        self.pictures.iter().map(|path| Ok((Format::of(path)?, Replacement::new(path)?))).collect()
    }

    pub fn present(&self, simulate: impl FnOnce() -> Result<(Report, Plot)>) -> Result<Status> {
        let pictures = self.reserve_pictures()?;
        let (report, plot) = simulate()?;
        let mut warnings = text::run_warnings(&report);
        if self.json {
            let doubtful = plot.mixing.iter().filter(|mixing| !mixing.mixed || mixing.bias.is_some());
            warnings.extend(doubtful.take(1).map(text::mixing_verdict));
            print(|out| json::write(out, &json::Run::new(&report, &warnings).with_mixing(&plot.mixing)))?;
        } else {
            let mixture = plot.density.as_ref().and_then(|density| density.as_mixture());
            print(|out| {
                text::write_run(out, &report).and_then(|()| text::write_mixing(out, &report, mixture, &plot.mixing))
            })?;
        }
        pictures.into_iter().try_for_each(|(format, file)| file.commit_with(&plot.encode(&report, format)?))?;
        warn(&warnings);
        Ok(if report.failed > 0 { Status::PathsFailed } else { Status::Success })
    }
}
