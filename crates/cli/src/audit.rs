//! `itoflow audit`.

use std::path::PathBuf;

use clap::Args;
use itoflow::files::{Replacement, extension, npz_bytes, parse_count};
use itoflow::{Error, Result, Target, require};
use itoflow_flows::audit::Row;
use itoflow_flows::diffusion::{Scheme, Spacing};
use itoflow_flows::{Audit, AuditReport, Flow};
use itoflow_reports::page::{self, Block};
use itoflow_reports::{audit, json, text};
use serde::Serialize;

use crate::arguments::PathFlags;
use crate::console::{Status, print, warn};
use crate::overwrite::Files;
use crate::watch::watch;

/// Split a flow sampler's error into solver error, learning error and sampling noise
#[derive(Args)]
#[command(after_help = "Example:\n  itoflow audit --model model.safetensors --report audit.html")]
pub struct Arguments {
    /// As for `train` [default: what the model was trained on, or four-clusters]
    #[arg(long)]
    target: Option<String>,
    /// A .safetensors file from `train`, or an .onnx network with inputs x and t
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    #[arg(long, value_delimiter = ',', default_values_t = Audit::default().methods)]
    methods: Vec<Scheme>,
    /// uniform, logsnr or karras
    #[arg(long, value_delimiter = ',', default_values_t = Audit::default().grids)]
    grids: Vec<Spacing>,
    /// One more grid: the time at which each step starts
    #[arg(long, value_name = "LIST")]
    grid: Option<Spacing>,
    #[command(flatten)]
    path: PathFlags,
    /// Budgets of network calls, in place of --steps
    #[arg(long, value_delimiter = ',', conflicts_with = "steps", value_parser = parse_count)]
    nfe: Vec<u64>,
    #[arg(long, value_delimiter = ',', default_values_t = Audit::default().steps, value_parser = parse_count)]
    steps: Vec<u64>,
    /// Sampling seeds
    #[arg(long, value_delimiter = ',', default_values_t = Audit::default().seeds, value_parser = parse_count)]
    seeds: Vec<u64>,
    /// For each seed
    #[arg(long, value_name = "N", default_value_t = Audit::default().samples, value_parser = parse_count)]
    samples: u64,
    /// Write one self-contained .html page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the shared noise and all samples to a .npz file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Output<'a> {
    version: &'static str,
    command: &'a str,
    target: &'a str,
    model: Option<String>,
    training: Option<&'a itoflow_flows::TrainingRecord>,
    #[serde(flatten)]
    report: &'a AuditReport,
}

/// The file, if one was asked for and its extension is `kind`.
fn reserve(path: &Option<PathBuf>, kind: &str) -> Result<Option<Replacement>> {
    let Some(path) = path else { return Ok(None) };
    let name = path.display();
    require!(extension(path) == kind, "{name} is no name for this file", "end it in .{kind}");
    Replacement::new(path).map(Some)
}

impl Arguments {
    fn target_name<'a>(&'a self, model: Option<&'a Flow>) -> &'a str {
        let recorded = model.and_then(Flow::training).map(|record| record.target.as_str());
        self.target.as_deref().or(recorded).unwrap_or("four-clusters")
    }

    pub fn audit(&self, model: Option<&Flow>) -> Result<AuditReport> {
        let target = Target::resolve(self.target_name(model)).map_err(|error| match self.target {
            Some(_) => error,
            None => error.about("the target that the model was trained on (give another with --target)"),
        })?;
        let audit = Audit {
            methods: self.methods.clone(),
            grids: self.grids.iter().chain(&self.grid).cloned().collect(),
            steps: self.steps.clone(),
            nfe: self.nfe.clone(),
            path: self.path.path()?,
            seeds: self.seeds.clone(),
            samples: self.samples,
            keep_samples: self.out.is_some(),
        };
        watch(|progress| audit.run_watched(&target, model, progress))
    }

    /// The command line that repeats this audit, with every default spelled out.
    fn command(&self, target: &str, model: Option<&str>) -> String {
        fn list(values: &[impl ToString]) -> String {
            values.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
        }
        let files = shell_words::join(
            ["--target", target].into_iter().chain(model.into_iter().flat_map(|model| ["--model", model])),
        );
        let budgets = if self.nfe.is_empty() {
            format!("--steps {}", list(&self.steps))
        } else {
            format!("--nfe {}", list(&self.nfe))
        };
        let grids = list(&self.grids) + &self.grid.as_ref().map_or(String::new(), |grid| format!(" --grid {grid}"));
        let methods = list(&self.methods);
        let seeds = list(&self.seeds);
        let samples = self.samples;
        let PathFlags { schedule, predicts } = &self.path;
        format!(
            "itoflow audit {files} --schedule {schedule} --predicts {predicts} --methods {methods} \
             --grids {grids} {budgets} --seeds {seeds} --samples {samples}"
        )
    }

    pub fn execute(&self) -> Result<Status> {
        let flow = self.model.as_ref().map(|file| Flow::read(file)?.on_path(self.path.path()?)).transpose()?;
        let target = self.target_name(flow.as_ref());
        Files::default()
            .reads("--model", &self.model)
            .reads("the target", [target])
            .writes("--report", &self.report)
            .writes("--out", &self.out)
            .check()?;
        let page_file = reserve(&self.report, "html")?;
        let arrays_file = reserve(&self.out, "npz")?;
        let report = self.audit(flow.as_ref())?;

        let model = self.model.as_ref().map(|path| path.display().to_string());
        let command = self.command(target, model.as_deref());
        let title = format!("Audit of {} on {target}", model.as_deref().unwrap_or("the exact flow"));
        let training = flow.as_ref().and_then(Flow::training);
        let output =
            Output { version: env!("CARGO_PKG_VERSION"), command: &command, target, model, training, report: &report };
        let tables = audit::tables(&report);
        print(|out| match self.json {
            true => json::write(out, &output),
            false => text::write_blocks(out, &[&[Block::Text(format!("{title}."))], &tables[..]].concat()),
        })?;
        if let Some(file) = page_file {
            let blocks = [audit::highlights(&report)?, tables, vec![Block::Command(command)]].concat();
            file.commit_with(page::html(&title, &blocks)?.as_bytes())?;
        }
        if let Some(file) = arrays_file {
            file.commit_with(&npz_bytes(&report.arrays).map_err(|error| Error::Other(error.to_string()))?)?;
        }
        warn(&report.warnings);
        Ok(if report.rows.iter().all(stayed_finite) { Status::Success } else { Status::PathsFailed })
    }
}

/// A stochastic sampler has no solver error, so its samples' variance tells.
fn stayed_finite(row: &Row) -> bool {
    row.solver_error.is_finite() || (row.method.is_stochastic() && row.samples.var.is_finite())
}
