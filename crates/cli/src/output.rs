//! What becomes of a run: its table or JSON, its file, its pictures and its exit status.

use std::path::{Path, PathBuf};

use clap::Args;
use itoflow::files::Replacement;
use itoflow::{Real, Report, Result, Simulation};
use itoflow_reports::figure::{Format, Plot, Span};
use itoflow_reports::{json, text};

use crate::console::{Status, print, warn};
use crate::overwrite::Files;
use crate::values::parse_range;
use crate::watch::watch;

/// A finished run, and how to draw it.
pub struct Finished {
    pub report: Report,
    pub plot: Plot,
}

/// A picture's file, reserved before the work.
pub struct Picture {
    format: Format,
    file: Replacement,
}

impl Picture {
    pub fn reserve(path: &Path) -> Result<Self> {
        Ok(Self { format: Format::of(path)?, file: Replacement::new(path)? })
    }

    pub fn draw(self, encode: impl FnOnce(Format) -> Result<Vec<u8>>) -> Result<()> {
        self.file.commit_with(&encode(self.format)?)
    }
}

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
    range: Option<Span>,
    /// Print JSON in place of the table
    #[arg(long)]
    pub json: bool,
}

impl OutputFlags {
    pub fn files(&self) -> Files<'_> {
        Files::default().writes("--out", &self.out).writes("--plot", &self.pictures)
    }

    pub fn plot(&self) -> Plot {
        Plot { range: self.range, ..Plot::default() }
    }

    /// Runs the simulation under a progress bar, keeping what the outputs need.
    pub fn carry_out<T: Real>(&self, simulation: Simulation<T>, plot: &Plot) -> Result<Report> {
        let simulation = match self.json {
            true => simulation,
            false => simulation.summarise_at_most(text::MAX_TIMES).errors_for_at_most(text::MAX_GROUPS),
        };
        let simulation = if self.pictures.is_empty() { simulation } else { plot.prepare(simulation)? };
        watch(|progress| {
            let simulation = simulation.progress(progress);
            match &self.out {
                Some(path) => simulation.write(path),
                None => simulation.run(),
            }
        })
    }

    /// Checks before the run that they can be written.
    pub fn reserve_pictures(&self) -> Result<Vec<Picture>> {
        self.pictures.iter().map(|path| Picture::reserve(path)).collect()
    }

    /// Calls `simulate`, prints its results and draws its pictures.
    pub fn present(&self, simulate: impl FnOnce() -> Result<Finished>) -> Result<Status> {
        let pictures = self.reserve_pictures()?;
        let Finished { report, plot } = simulate()?;
        let mut warnings = text::run_warnings(&report);
        if self.json {
            let doubtful = plot.mixing.iter().find(|mixing| !mixing.mixed || mixing.bias.is_some());
            warnings.extend(doubtful.map(text::mixing_verdict));
            print(|out| json::write(out, &json::Run::new(&report, &warnings).with_mixing(&plot.mixing)))?;
        } else {
            let mixture = plot.density.as_ref().and_then(|density| density.as_mixture());
            print(|out| {
                text::write_run(out, &report).and_then(|()| text::write_mixing(out, &report, mixture, &plot.mixing))
            })?;
        }
        for picture in pictures {
            picture.draw(|format| plot.encode(&report, format))?;
        }
        warn(&warnings);
        Ok(if report.failed > 0 { Status::PathsFailed } else { Status::Success })
    }
}
