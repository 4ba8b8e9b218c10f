//! `itoflow demo`. Each figure is made by parsing the very command that is printed under it.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, Parser};
use itoflow::check::Checks;
use itoflow::files::Replacement;
use itoflow::{Error, Result};
use itoflow_flows::Flow;
use itoflow_reports::figure::Format;
use itoflow_reports::page::{self, Block};
use itoflow_reports::{audit, text};
use serde::Deserialize;

use crate::arguments::SimulationFlags;
use crate::console::{Status, print};
use crate::output::Finished;

/// Make every built-in experiment into one HTML page
#[derive(Args)]
pub struct Arguments {
    /// The folder for index.html
    #[arg(long, value_name = "DIR", default_value = "itoflow-demo")]
    out: PathBuf,
}

/// The commands that have something to show.
#[derive(Parser)]
enum Action {
    Run(crate::run::Arguments),
    Langevin(crate::langevin::Arguments),
    Density(crate::density::Arguments),
    Check(crate::check::Arguments),
    Train(crate::train::Arguments),
    Audit(crate::audit::Arguments),
}

#[derive(Deserialize)]
struct Script {
    title: String,
    introduction: String,
    experiment: Vec<Experiment>,
}

#[derive(Deserialize)]
struct Experiment {
    heading: Option<String>,
    shows: String,
    command: String,
}

impl Arguments {
    pub fn execute(&self) -> Result<Status> {
        let path = self.out.join("index.html");
        std::fs::create_dir_all(&self.out).map_err(|error| {
            Error::input(format!("could not make the folder {}: {error}", self.out.display()), "choose another --out")
        })?;
        let file = Replacement::new(&path)?;
        let script: Script = toml::from_str(include_str!("script.toml")).map_err(broken)?;
        let mut blocks = vec![Block::Text(script.introduction)];
        let mut trained = None;
        for experiment in script.experiment {
            blocks.extend(experiment.heading.clone().map(Block::Heading));
            blocks.push(Block::Text(experiment.shows.clone()));
            blocks.extend(experiment.perform(&mut trained)?);
            blocks.push(Block::Command(experiment.command));
        }
        file.commit_with(page::html(&script.title, &blocks)?.as_bytes())?;
        print(|out| writeln!(out, "Open {} in a browser.", path.display())).map(|()| Status::Success)
    }
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::Other(format!("the demo's script is broken: {error}"))
}

impl Experiment {
    /// `trained` stands in for the model file that one command would write and the next would read.
    fn perform(&self, trained: &mut Option<Flow>) -> Result<Vec<Block>> {
        let words = shell_words::split(&self.command).map_err(broken)?;
        match Action::try_parse_from(words).map_err(broken)? {
            Action::Run(arguments) => self.pictures(&arguments.flags, arguments.simulate()?),
            Action::Langevin(arguments) => self.pictures(&arguments.flags, arguments.simulate()?),
            Action::Density(arguments) => Ok(vec![Block::figure(&self.shows, &arguments.figure()?)?]),
            Action::Check(arguments) => Ok(vec![Block::Table(text::check_table(&Checks::of_engine(arguments.seed)?))]),
            Action::Train(arguments) => {
                let network = arguments.train()?;
                let summary = Block::Text(text::training_summary(&network));
                *trained = Some(network.try_into()?);
                Ok(vec![summary])
            }
            Action::Audit(arguments) => audit::highlights(&arguments.audit(trained.as_ref())?),
        }
    }

    fn pictures(&self, flags: &SimulationFlags, Finished { report, plot }: Finished) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for path in &flags.output.pictures {
            let format = Format::of(path)?;
            let media = if format == Format::Gif { "image/gif" } else { "image/png" };
            blocks.push(Block::image(&self.shows, media, &plot.encode(&report, format)?));
        }
        let verdicts = plot.mixing.iter().map(text::mixing_verdict).chain(text::run_warnings(&report));
        blocks.extend(verdicts.map(Block::Verdict));
        Ok(blocks)
    }
}
