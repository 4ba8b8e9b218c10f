//! The course of an audit: the shared noise, the controls, the teacher, the model and the verdict.

use itoflow::{Error, Gaussian, Method, Mixture, Progress, Result, Stream, Target};
use ndarray::{Array2, Axis};

use super::distribution::{DistributionTest, LEVEL};
use super::judge::Judge;
use super::learning::{Learning, Solved};
use super::reference::Runner;
use super::report::{AuditReport, Control, Exact, Verdict};
use super::settings::Audit;
use crate::diffusion::{Path, Sampler, Spacing};
use crate::flow::Flow;
use crate::frame::Frame;
use crate::streams;

impl Audit {
    /// Audits the target's teacher, if it is a mixture, and the model, if there is one.
    pub fn run(&self, target: &Target, model: Option<&Flow>) -> Result<AuditReport> {
        self.run_watched(target, model, &Progress::new())
    }

    /// [`Self::run`], with progress that another thread can watch or cancel.
    pub fn run_watched(&self, target: &Target, model: Option<&Flow>, progress: &Progress) -> Result<AuditReport> {
        let dimension = self.check(target, model)?;
        let frame = model.map_or_else(|| Frame::identity(dimension), |model| model.frame().clone());
        let path = self.path_of(model);
        let Comparison { target, notes } = Comparison::new(target, model, &frame)?;
        let test = DistributionTest::new(&target, self.samples * self.seeds.len() as u64, progress)?;
        let judge = Judge { audit: self, test };

        let noise = self.for_each_seed(|seed| Stream::START_NORMALS.normals(seed, 0..self.samples, dimension))?;
        let draws = streams::AUDIT_DRAWS..streams::AUDIT_DRAWS + self.samples;
        let exact = self.for_each_seed(|seed| target.sampler()?.sample(seed, draws.clone()))?;
        let mut report = AuditReport { notes, ..blank_report(&judge, path, &target, &exact)? };
        judge.keep(&mut report, "target".into(), &exact);
        judge.keep(&mut report, "noise".into(), &noise);

        let starts = frame.to_data(noise.view());
        let runner = |name, flow| Runner { name, flow, starts: starts.view(), progress };
        let spread = Frame::of_samples(exact.view());
        let mixture = match target.mixture() {
            Some(mixture) => mixture.clone(),
            // The controls then use a Gaussian's teacher, on which one step does the same.
            None => Mixture::from(Gaussian::diagonal(&spread.shift.to_vec(), &spread.scale.to_vec())?),
        };
        let control = Flow::teacher_in(&mixture, frame.clone(), Path::default())?;
        run_controls(&judge, &runner("teacher", &control), &mut report)?;

        let teacher = Flow::teacher_in(&mixture, frame, path.clone())?;
        let width = spread.scale.pow2().sum().sqrt();
        let taught =
            target.mixture().map(|_| judge.examine(&runner("teacher", &teacher), width, &mut report)).transpose()?;
        if let Some(model) = model {
            let learned = judge.examine(&runner("model", model), width, &mut report)?;
            report.learning_effect = Some(match &taught {
                Some(taught) => judge.effect(&learned.description, &taught.description),
                None => judge.test.in_noise_units(&learned.description.distribution.gaps, self.samples),
            });
            if let Some(taught) = &taught {
                let teacher = Solved { flow: &teacher, samples: &taught.samples };
                let model = Solved { flow: model, samples: &learned.samples };
                report.learning = Some(Learning::measure(&mixture, teacher, model, self.seeds[0], progress)?);
            }
        }
        report.verdict = Verdict::of(&report);
        Ok(report)
    }

    /// Every seed's rows, one after another.
    fn for_each_seed(&self, draw: impl Fn(u64) -> Result<Array2<f64>>) -> Result<Array2<f64>> {
        let parts: Vec<_> = self.seeds.iter().map(|&seed| draw(seed)).collect::<Result<_>>()?;
        let views: Vec<_> = parts.iter().map(|part| part.view()).collect();
        ndarray::concatenate(Axis(0), &views).map_err(|error| Error::Other(error.to_string()))
    }
}

/// A report that says only what exact samples are like.
fn blank_report(judge: &Judge, path: &Path, target: &Target, exact: &Array2<f64>) -> Result<AuditReport> {
    Ok(AuditReport {
        settings: Audit { path: path.clone(), ..judge.audit.clone() },
        names: target.names(),
        exact: Exact {
            samples: judge.describe(exact)?.distribution.samples,
            gaps: judge.test.exact_gaps(judge.audit.samples),
            level: LEVEL,
        },
        rows: Vec::new(),
        references: Vec::new(),
        converged: Vec::new(),
        learning: None,
        learning_effect: None,
        controls: Vec::new(),
        verdict: Verdict::default(),
        warnings: Vec::new(),
        previews: Vec::new(),
        arrays: Vec::new(),
        notes: Vec::new(),
    })
}

/// Judges two samplers that are known to be wrong on a teacher of the straight bridge.
fn run_controls(judge: &Judge, teacher: &Runner, report: &mut AuditReport) -> Result<()> {
    let controls = [(Method::Euler, "sends every point to the target's mean"), (Method::Heun, "halves the noise")];
    for (method, does) in controls {
        let one_step = Sampler::with_steps(teacher.flow.path(), method.into(), Spacing::Uniform, 1);
        let found = judge.describe(&teacher.solve(teacher.starts, &one_step)?.samples)?.distribution;
        report.controls.push(Control { method, does, var: found.samples.var, flagged: !found.matches_target });
        if found.matches_target {
            report.warnings.push(format!(
                "one {method} step was not flagged: there are too few samples, or the target is that very law"
            ));
        }
    }
    Ok(())
}

/// The target to compare with, and what the reader should know about the comparison.
struct Comparison {
    target: Target,
    notes: Vec<String>,
}

impl Comparison {
    fn new(target: &Target, model: Option<&Flow>, frame: &Frame) -> Result<Self> {
        let mut notes = vec!["The seeds are sampling seeds of one frozen field, not repeated training.".to_string()];
        if !frame.is_identity() {
            notes.push("The model was trained on standardised data, so every flow here starts from a normal law with the data's means and variances.".into());
        }
        if target.mixture().is_none() {
            notes.push(
            "This target has no exact teacher, so learning error shows only in the converged samples' distribution."
                .into(),
        );
        }
        let Target::Data(data) = target else { return Ok(Self { target: target.clone(), notes }) };
        let held_out = model.and_then(Flow::training).map(|record| record.held_out_rows(data)).transpose()?.flatten();
        notes.push(match &held_out {
            Some(rows) => format!("Samples are compared with the {} rows that training held out.", rows.rows().nrows()),
            None => format!(
                "Samples are compared with all {} rows; the model should not have been trained on them.",
                data.rows().nrows()
            ),
        });
        Ok(Self { target: Target::Data(held_out.unwrap_or_else(|| data.clone())), notes })
    }
}
