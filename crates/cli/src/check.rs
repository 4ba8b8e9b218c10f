//! `itoflow check`.

use std::io::Write;

use clap::Args;
use itoflow::Result;
use itoflow::check::Checks;
use itoflow::files::parse_count;
use itoflow_reports::{json, text};

use crate::console::{Status, print};

/// Test the engine against closed forms, on this machine
#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_count)]
    pub seed: u64,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(&self) -> Result<Status> {
        let checks = Checks::of_engine(self.seed)?;
        print(|out| {
            if self.json {
                json::write(out, &checks)
            } else {
                writeln!(out, "{}\n{}", text::check_table(&checks), text::check_verdict(&checks))
            }
        })?;
        Ok(if checks.passed() { Status::Success } else { Status::Other })
    }
}
