//! Compares a field's samples with its own reference and with the target, and enters what it finds in the report.

use itoflow::Result;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::distance::distance;
use super::distribution::{DistributionTest, Features, Gaps, LEVEL};
use super::reference::{Refined, Runner, Timed};
use super::report::{AuditReport, Converged, Distribution, Moments, Row};
use super::settings::{Audit, Setting};

/// So many samples of each set are kept for figures.
const PREVIEW: usize = 2000;

/// A value that each seed gives once. One NaN makes both fields NaN.
struct OverSeeds {
    mean: f64,
    /// NaN for a single seed.
    sd: f64,
}

impl OverSeeds {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let values: Array1<f64> = values.collect();
        Self { mean: values.mean().unwrap_or(f64::NAN), sd: if values.len() > 1 { values.std(1.0) } else { f64::NAN } }
    }
}

/// What one set of samples is like.
pub(super) struct Description {
    pub distribution: Distribution,
    /// Of each seed's samples.
    pub features: Vec<Features>,
}

/// A field's converged samples.
pub(super) struct Examined {
    pub samples: Array2<f64>,
    pub description: Description,
}

/// Each set of samples that it is given holds every seed's, one after another.
pub(super) struct Judge<'a> {
    pub audit: &'a Audit,
    pub test: DistributionTest,
}

impl Judge<'_> {
    fn by_seed<'s>(&self, samples: &'s Array2<f64>) -> impl Iterator<Item = ArrayView2<'s, f64>> + use<'s> {
        samples.axis_chunks_iter(Axis(0), self.audit.samples as usize)
    }

    pub fn describe(&self, samples: &Array2<f64>) -> Result<Description> {
        let features: Vec<Features> =
            self.by_seed(samples).map(|part| self.test.features(part)).collect::<Result<_>>()?;
        let pooled = features[1..].iter().fold(features[0].clone(), Features::merge);
        let variance = |part: ArrayView2<f64>| part.var_axis(Axis(0), 1.0).mean().unwrap_or(f64::NAN);
        let variance = OverSeeds::of(self.by_seed(samples).map(variance));
        let moments = Moments {
            mean: samples.mean_axis(Axis(0)).unwrap_or_default().to_vec(),
            var: variance.mean,
            var_sd: variance.sd,
            within_mode_spread: if pooled.shares.is_empty() { f64::NAN } else { pooled.spread.sqrt() },
            shares: pooled.shares.to_vec(),
        };
        let gaps: Vec<Gaps> = features.iter().map(|each| self.test.gaps(each)).collect();
        let p_value = self.test.p_value(&pooled);
        let distribution =
            Distribution { samples: moments, gaps: Gaps::average(&gaps), p_value, matches_target: p_value > LEVEL };
        Ok(Description { distribution, features })
    }

    /// How far apart two sets from the same noise are, in units of sampling noise.
    pub fn effect(&self, a: &Description, b: &Description) -> f64 {
        let gaps: Vec<_> = a.features.iter().zip(&b.features).map(|(a, b)| self.test.between(a, b)).collect();
        self.test.in_noise_units(&Gaps::average(&gaps), self.audit.samples)
    }

    /// Adds a preview of the samples to the report, and all of them if they were asked for.
    pub fn keep(&self, report: &mut AuditReport, name: String, samples: &Array2<f64>) {
        let rows = self.audit.samples as usize;
        if self.audit.keep_samples {
            let by_seed = samples.to_shape(vec![self.audit.seeds.len(), rows, samples.ncols()]);
            report.arrays.extend(by_seed.map(|array| (name.clone(), array.into_owned())));
        }
        let preview = samples.slice(s![..rows.min(PREVIEW), ..samples.ncols().min(2)]);
        report.previews.push((name, preview.to_owned()));
    }

    fn row(&self, runner: &Runner, setting: Setting, run: &Timed, converged: &Examined) -> Result<Row> {
        let Setting { method, grid, sampler } = setting;
        // A stochastic sampler does not follow the flow, so only its distribution can be judged.
        let if_paired = |value: f64| if method.is_stochastic() { f64::NAN } else { value };
        let pairs = self.by_seed(&run.samples).zip(self.by_seed(&converged.samples));
        let error = OverSeeds::of(pairs.map(|(a, b)| if_paired(distance(a, b))));
        let description = self.describe(&run.samples)?;
        let solver_effect = if_paired(self.effect(&description, &converged.description));
        let Distribution { samples, gaps, p_value, matches_target } = description.distribution;
        Ok(Row {
            field: runner.name,
            method,
            grid,
            label: sampler.to_string(),
            steps: sampler.steps(runner.flow.path()) as u64,
            nfe: sampler.nfe(),
            seconds: run.seconds / self.audit.seeds.len() as f64,
            solver_error: error.mean,
            solver_error_sd: error.sd,
            order: None,
            solver_effect,
            matches_target,
            samples,
            gaps,
            p_value,
        })
    }

    /// Adds a field's rows and reference to the report. `width` is the size of the target.
    pub fn examine(&self, runner: &Runner, width: f64, report: &mut AuditReport) -> Result<Examined> {
        let settings = self.audit.settings(runner.flow.path());
        let mut runs = Vec::new();
        for setting in &settings {
            runner.warm_up(setting.method)?;
            runs.push(runner.solve(runner.starts, &setting.sampler)?);
        }
        let Refined { reference, samples } = runner.reference(&runs, width)?;
        let converged = Examined { description: self.describe(&samples)?, samples };

        let mut rows = Vec::new();
        for (setting, run) in settings.into_iter().zip(runs) {
            let row = self.row(runner, setting, &run, &converged)?;
            self.keep(report, row.key(), &run.samples);
            rows.push(row);
        }
        observe_orders(&mut rows, reference.moved);
        report.rows.extend(rows);
        report.warnings.extend(reference.doubt());
        report.references.push(reference);
        report
            .converged
            .push(Converged { field: runner.name, distribution: converged.description.distribution.clone() });
        self.keep(report, format!("{}_reference", runner.name), &converged.samples);
        Ok(converged)
    }
}

/// Errors at or below the reference's own `floor` show no order.
fn observe_orders(rows: &mut [Row], floor: f64) {
    for k in 0..rows.len() {
        let row = &rows[k];
        let coarser = rows.iter().filter(|other| other.label == row.label && other.steps < row.steps);
        let Some(nearest) = coarser.max_by_key(|other| other.steps) else { continue };
        let order = (nearest.solver_error / row.solver_error).ln() / (row.steps as f64 / nearest.steps as f64).ln();
        rows[k].order = (order.is_finite() && row.solver_error > floor).then_some(order);
    }
}
