//! `itoflow train`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use itoflow::files::{Replacement, extension, parse_count, parse_number};
use itoflow::support::readable;
use itoflow::{Result, Target, require};
use itoflow_flows::{Network, Training};
use itoflow_reports::{json, text};

use crate::console::{Status, print};
use crate::overwrite::Files;
use crate::watch::watch;

/// Train a flow by flow matching
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow train moons --out moons.safetensors")]
pub struct Arguments {
    /// A built-in mixture, checkerboard, moons, a mixture file (.json), or samples in CSV or .npy
    #[arg(default_value = "four-clusters")]
    target: String,
    /// The .safetensors file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The size of each hidden layer
    #[arg(long, default_value_t = Training::default().width)]
    width: usize,
    /// The number of hidden layers
    #[arg(long, default_value_t = Training::default().depth)]
    depth: usize,
    #[arg(long, value_name = "N", default_value_t = Training::default().steps, value_parser = parse_count)]
    steps: u64,
    #[arg(long, value_name = "N", default_value_t = Training::default().batch, value_parser = parse_count)]
    batch: u64,
    /// Adam's peak rate, which decays to zero
    #[arg(long, alias = "lr", default_value_t = Training::default().rate, value_parser = parse_number)]
    rate: f64,
    /// The fraction of a data set to keep for testing
    #[arg(long, value_name = "FRACTION", default_value_t = Training::default().held_out, value_parser = parse_number)]
    held_out: f64,
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_count)]
    seed: u64,
    /// Print JSON in place of the summary
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn train(&self) -> Result<Network> {
        let Self { width, depth, steps, batch, rate, held_out, seed, .. } = *self;
        let training = Training { width, depth, steps, batch, rate, held_out, seed };
        let target = Target::resolve(&self.target)?;
        watch(|progress| training.run(&target, &self.target, progress))
    }

    pub fn execute(&self) -> Result<Status> {
        let name = self.out.display();
        require!(extension(&self.out) == "safetensors", "{name} is no name for a model", "end it in .safetensors");
        Files::default().reads("the target", [&self.target]).writes("--out", [&self.out]).check()?;
        let file = Replacement::new(&self.out)?;
        let began = Instant::now();
        let network = self.train()?;
        file.commit_with(&network.to_bytes()?)?;
        let seconds = readable(began.elapsed().as_secs_f64(), 2);
        print(|out| match self.json {
            true => json::write(out, &network.training),
            false => writeln!(
                out,
                "{}\nWrote {name} after {seconds} s. Test it with `itoflow audit --model {name}`.",
                text::training_summary(&network)
            ),
        })?;
        Ok(Status::Success)
    }
}
