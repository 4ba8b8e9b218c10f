//! The audit. Each seed's noise is drawn once and given to every field, method and step count, and three things are
//! measured apart: the solver's error, the model's error, and how the samples' distribution compares with exact ones.

mod distribution;
mod learning;
mod reference;
mod report;
mod verdict;

use itoflow::{Field, Gaussian, Method, Mixture, Progress, Result, Stream, Target, readable, require};
use ndarray::{Array2, ArrayView2, Axis, s};
use serde::Serialize;

pub use self::distribution::{DistributionTest, Features, Gaps, LEVEL};
pub use self::learning::{Distances, Learning};
pub use self::reference::Reference;
pub use self::report::{AuditReport, Control, Converged, Distribution, Exact, Moments, Row};
pub use self::verdict::{Source, Verdict};
use crate::diffusion::{Path, Sampler, Scheme, Spacing};
use crate::{Flow, Frame, streams};

/// The most values in memory: seeds × samples × coordinates × (settings + 6).
const MAX_VALUES: f64 = 1.5e9;
const PREVIEW: usize = 2000;

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Audit {
    pub methods: Vec<Scheme>,
    pub grids: Vec<Spacing>,
    pub steps: Vec<u64>,
    /// Budgets of network calls. If there are any, they take the place of the steps.
    pub nfe: Vec<u64>,
    /// The teacher's, if there is no model to take it from.
    #[serde(skip_deserializing)]
    pub path: Path,
    pub seeds: Vec<u64>,
    /// For each seed.
    pub samples: u64,
    /// Whether to fill [`AuditReport::arrays`].
    #[serde(skip)]
    pub keep_samples: bool,
}

impl Default for Audit {
    fn default() -> Self {
        let methods = vec![Method::Euler.into(), Method::Heun.into()];
        Self {
            methods,
            grids: vec![Spacing::Uniform],
            nfe: Vec::new(),
            path: Path::default(),
            steps: vec![1, 10, 20, 40],
            seeds: vec![0, 1, 2],
            samples: 5000,
            keep_samples: false,
        }
    }
}

/// The root mean square Euclidean distance between paired rows.
fn distance(a: ArrayView2<f64>, b: ArrayView2<f64>) -> f64 {
    (ndarray::Zip::from(a).and(b).fold(0.0, |sum, a, b| sum + (a - b) * (a - b)) / a.nrows() as f64).sqrt()
}

/// The mean and the standard deviation. One NaN makes both NaN.
fn over_seeds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let values: ndarray::Array1<f64> = values.collect();
    (values.mean().unwrap_or(f64::NAN), if values.len() > 1 { values.std(1.0) } else { f64::NAN })
}

/// One field, with every seed's starting points one after another.
struct Runner<'a> {
    name: &'static str,
    flow: &'a Flow,
    starts: ArrayView2<'a, f64>,
    progress: &'a Progress,
}

impl Runner<'_> {
    /// The samples, and the seconds that they took.
    fn solve(&self, starts: ArrayView2<f64>, sampler: &Sampler) -> Result<(Array2<f64>, f64)> {
        let solution = self.flow.sampling(sampler.clone())?.simulate().start(starts).progress(self.progress).solve()?;
        Ok((solution.states.index_axis_move(Axis(0), 0), solution.report.seconds))
    }
}

/// Compares sets of samples, each holding every seed's, with the target.
struct Judge<'a> {
    audit: &'a Audit,
    test: DistributionTest,
}

impl Judge<'_> {
    fn by_seed<'s>(&self, samples: &'s Array2<f64>) -> impl Iterator<Item = ArrayView2<'s, f64>> + use<'s> {
        samples.axis_chunks_iter(Axis(0), self.audit.samples as usize)
    }

    /// Also returns each seed's features.
    fn describe(&self, samples: &Array2<f64>) -> Result<(Distribution, Vec<Features>)> {
        let features: Vec<Features> =
            self.by_seed(samples).map(|part| self.test.features(part)).collect::<Result<_>>()?;
        let pooled = features[1..].iter().fold(features[0].clone(), Features::merge);
        let variance = |part: ArrayView2<f64>| part.var_axis(Axis(0), 1.0).mean().unwrap_or(f64::NAN);
        let ((var, var_sd), p_value) = (over_seeds(self.by_seed(samples).map(variance)), self.test.p_value(&pooled));
        let moments = Moments {
            mean: samples.mean_axis(Axis(0)).unwrap_or_default().to_vec(),
            var,
            var_sd,
            within_mode_spread: if pooled.shares.is_empty() { f64::NAN } else { pooled.spread.sqrt() },
            shares: pooled.shares.to_vec(),
        };
        let gaps = Gaps::average(&features.iter().map(|each| self.test.gaps(each)).collect::<Vec<_>>());
        Ok((Distribution { samples: moments, gaps, p_value, matches_target: p_value > LEVEL }, features))
    }

    /// How far apart two sets from the same noise are, in units of sampling noise.
    fn effect(&self, a: &[Features], b: &[Features]) -> f64 {
        let gaps: Vec<_> = a.iter().zip(b).map(|(a, b)| self.test.between(a, b)).collect();
        self.test.in_noise_units(&Gaps::average(&gaps), self.audit.samples)
    }

    fn keep(&self, report: &mut AuditReport, name: String, samples: &Array2<f64>) {
        let shape = [self.audit.seeds.len(), self.audit.samples as usize, samples.ncols()];
        if self.audit.keep_samples {
            report.arrays.extend(samples.to_shape(&shape[..]).map(|array| (name.clone(), array.into_owned())));
        }
        report.previews.push((name, samples.slice(s![..shape[1].min(PREVIEW), ..shape[2].min(2)]).to_owned()));
    }

    /// Adds a field's rows and reference to the report, and returns its converged samples and their features.
    fn examine(&self, runner: &Runner, width: f64, report: &mut AuditReport) -> Result<(Array2<f64>, Vec<Features>)> {
        let (field, audit) = (runner.name, self.audit);
        let settings = audit.samplers(runner.flow.path());
        let run = |(method, _, sampler): &(Scheme, Spacing, Sampler)| {
            // A first run compiles, which is no part of the time that is reported.
            runner.solve(
                runner.starts.slice(s![..64, ..]),
                &Sampler::with_steps(runner.flow.path(), *method, Spacing::Uniform, 1),
            )?;
            runner.solve(runner.starts, sampler)
        };
        let runs: Vec<_> = settings.iter().map(run).collect::<Result<_>>()?;
        let (reference, fine) = runner.reference(&runs.iter().map(|run| &run.0).collect::<Vec<_>>(), width)?;
        let (converged, fine_features) = self.describe(&fine)?;
        let first_row = report.rows.len();
        for ((method, grid, sampler), (samples, seconds)) in settings.into_iter().zip(runs) {
            // A stochastic sampler does not follow the flow, so only its distribution can be judged.
            let if_paired = |value: f64| if method.is_stochastic() { f64::NAN } else { value };
            let (solver_error, solver_error_sd) =
                over_seeds(self.by_seed(&samples).zip(self.by_seed(&fine)).map(|(a, b)| if_paired(distance(a, b))));
            let (Distribution { samples: moments, gaps, p_value, matches_target }, features) =
                self.describe(&samples)?;
            let (seconds, solver_effect) =
                (seconds / audit.seeds.len() as f64, if_paired(self.effect(&features, &fine_features)));
            let (label, steps, nfe) = (sampler.to_string(), sampler.steps(runner.flow.path()).1 as u64, sampler.nfe());
            let row = Row {
                field,
                method,
                grid,
                label,
                steps,
                nfe,
                seconds,
                solver_error,
                solver_error_sd,
                order: None,
                solver_effect,
                matches_target,
                samples: moments,
                gaps,
                p_value,
            };
            self.keep(report, row.key(), &samples);
            report.rows.push(row);
        }
        observe_orders(&mut report.rows[first_row..], reference.moved);
        if !reference.settled {
            let moved = readable(reference.moved, 2);
            report.warnings.push(match reference.moved.is_nan() {
                true => format!("the {field}'s flow is not finite, so it has no reference; check the field for NaN"),
                false => format!("the {field}'s reference would not settle: at {} steps it still moved by {moved}, so errors near that are unreliable", reference.steps),
            });
        }
        self.keep(report, format!("{field}_reference"), &fine);
        report.references.push(reference);
        report.converged.push(Converged { field, distribution: converged });
        Ok((fine, fine_features))
    }
}

/// Errors at or below the reference's own `floor` show no order.
fn observe_orders(rows: &mut [Row], floor: f64) {
    for k in 0..rows.len() {
        let row = &rows[k];
        let coarser = rows
            .iter()
            .filter(|other| other.label == row.label && other.steps < row.steps)
            .max_by_key(|other| other.steps);
        let order = coarser
            .map(|other| (other.solver_error / row.solver_error).ln() / (row.steps as f64 / other.steps as f64).ln());
        rows[k].order = order.filter(|order| order.is_finite() && row.solver_error > floor);
    }
}

impl Audit {
    /// Audits the target's teacher, if it is a mixture, and the model, if there is one.
    pub fn run(&self, target: &Target, model: Option<&Flow>) -> Result<AuditReport> {
        self.run_watched(target, model, &Progress::new())
    }

    fn samplers(&self, path: &Path) -> Vec<(Scheme, Spacing, Sampler)> {
        let mut all = Vec::new();
        for (&method, grid) in self.methods.iter().flat_map(|method| self.grids.iter().map(move |grid| (method, grid)))
        {
            let by_steps = |steps| Sampler::with_steps(path, method, grid.clone(), steps);
            let own: Vec<Sampler> = match grid {
                Spacing::Given(times) => vec![by_steps(times.len() as u64)],
                _ if self.nfe.is_empty() => self.steps.iter().copied().map(by_steps).collect(),
                _ => self.nfe.iter().map(|&nfe| Sampler::Stock { method, grid: grid.clone(), nfe }).collect(),
            };
            all.extend(own.into_iter().map(|sampler| (method, grid.clone(), sampler)));
        }
        all
    }

    fn check(&self, target: &Target, model: Option<&Flow>) -> Result<usize> {
        let (dimension, samples) = (target.sampler()?.names().len(), self.samples);
        require!(
            model.is_some() || target.mixture().is_some(),
            "this target is a set of samples, so it has no exact teacher to audit",
            "give a --model as well"
        );
        let own = model.map_or(dimension, Field::<f64>::dimension);
        require!(
            own == dimension,
            "the model has {own} coordinates and the target has {dimension}",
            "give the --target that it was trained on"
        );
        let samplers = self.samplers(model.map_or(&self.path, Flow::path));
        require!(
            !(samplers.is_empty() || self.seeds.is_empty()),
            "the audit has nothing to run",
            "give at least one method, step count and seed"
        );
        require!(
            samplers.len() <= 1000 && self.seeds.len() <= 1000,
            "the audit has over 1,000 settings or seeds",
            "give fewer"
        );
        fn is_distinct<V: PartialEq>(values: &[V]) -> bool {
            (0..values.len()).all(|k| !values[..k].contains(&values[k]))
        }
        require!(
            is_distinct(&samplers) && is_distinct(&self.seeds),
            "a method, grid, step count or seed is given twice",
            "give each once"
        );
        require!(samples >= 100, "{samples} samples are too few to audit", "ask for at least 100");
        let arrays = samplers.len() as f64 * if self.keep_samples { 5.0 } else { 1.0 } + 6.0;
        let values = arrays * self.seeds.len() as f64 * samples as f64 * dimension as f64;
        require!(
            values <= MAX_VALUES,
            "the audit would hold more than the limit of {MAX_VALUES:e} values",
            "ask for fewer samples, seeds or settings"
        );
        itoflow::require_memory(8.0 * values, "the audit", "ask for fewer samples, seeds or settings")?;
        Ok(dimension)
    }

    pub fn run_watched(&self, target: &Target, model: Option<&Flow>, progress: &Progress) -> Result<AuditReport> {
        let dimension = self.check(target, model)?;
        let frame = model.map_or_else(|| Frame::identity(dimension), |model| model.frame().clone());
        let path = model.map_or(&self.path, Flow::path);
        let (target, notes) = prepare(target, model, &frame)?;
        let judge = Judge {
            audit: self,
            test: DistributionTest::new(&target, self.samples * self.seeds.len() as u64, progress)?,
        };
        let for_each_seed = |draw: &dyn Fn(u64) -> Result<Array2<f64>>| {
            let parts: Vec<_> = self.seeds.iter().map(|&seed| draw(seed)).collect::<Result<_>>()?;
            ndarray::concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())
                .map_err(|error| itoflow::Error::Other(error.to_string()))
        };
        let noise = for_each_seed(&|seed| Stream::START_NORMALS.normals(seed, 0..self.samples, dimension))?;
        let exact = for_each_seed(&|seed| {
            target.sampler()?.sample(seed, streams::AUDIT_DRAWS..streams::AUDIT_DRAWS + self.samples)
        })?;
        let (starts, spread) = (frame.to_data(noise.view()), Frame::of_samples(exact.view()));
        let mut report = AuditReport {
            settings: Self { path: path.clone(), ..self.clone() },
            names: target.names(),
            exact: Exact {
                samples: judge.describe(&exact)?.0.samples,
                gaps: judge.test.exact_gaps(self.samples),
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
            notes,
        };
        judge.keep(&mut report, "target".into(), &exact);
        judge.keep(&mut report, "noise".into(), &noise);

        // Without a mixture the controls use a Gaussian's teacher, on which one step does the same.
        let stand_in = || Gaussian::diagonal(&spread.shift.to_vec(), &spread.scale.to_vec()).map(Mixture::from);
        let mixture = target.mixture().cloned().map_or_else(stand_in, Ok)?;
        let control = Flow::teacher_in(&mixture, frame.clone(), Path::default())?;
        let teacher = Flow::teacher_in(&mixture, frame, path.clone())?;
        let runner = |name, flow| Runner { name, flow, starts: starts.view(), progress };
        for (method, does) in
            [(Method::Euler, "sends every point to the target's mean"), (Method::Heun, "halves the noise")]
        {
            let (found, _) = judge.describe(
                &runner("teacher", &control)
                    .solve(starts.view(), &Sampler::with_steps(control.path(), method.into(), Spacing::Uniform, 1))?
                    .0,
            )?;
            report.controls.push(Control { method, does, var: found.samples.var, flagged: !found.matches_target });
            report.warnings.extend(found.matches_target.then(|| {
                format!("one {method} step was not flagged: there are too few samples, or the target is that very law")
            }));
        }

        let width = spread.scale.pow2().sum().sqrt();
        let taught =
            target.mixture().map(|_| judge.examine(&runner("teacher", &teacher), width, &mut report)).transpose()?;
        if let Some(model) = model {
            let (samples, features) = judge.examine(&runner("model", model), width, &mut report)?;
            report.learning_effect = Some(match &taught {
                Some((_, taught)) => judge.effect(&features, taught),
                None => judge.test.in_noise_units(&report.converged[0].distribution.gaps, self.samples),
            });
            let measure = |(mixture, (taught, _)): (_, &(_, _))| {
                Learning::measure(mixture, [&teacher, model], [taught, &samples], self.seeds[0], progress)
            };
            report.learning = target.mixture().zip(taught.as_ref()).map(measure).transpose()?;
        }
        report.verdict = Verdict::of(&report);
        Ok(report)
    }
}

/// The target to compare with, and what the reader should know about the comparison.
fn prepare(target: &Target, model: Option<&Flow>, frame: &Frame) -> Result<(Target, Vec<String>)> {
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
    let Target::Data(data) = target else { return Ok((target.clone(), notes)) };
    let held_out = model.and_then(Flow::training).map(|record| record.held_out_rows(data)).transpose()?.flatten();
    notes.push(match &held_out {
        Some(rows) => format!("Samples are compared with the {} rows that training held out.", rows.rows().nrows()),
        None => format!(
            "Samples are compared with all {} rows; the model should not have been trained on them.",
            data.rows().nrows()
        ),
    });
    Ok((Target::Data(held_out.unwrap_or_else(|| data.clone())), notes))
}
