//! What an audit finds. Each value is a mean over the seeds unless it says otherwise.

use itoflow::Method;
use ndarray::{Array2, ArrayD};
use serde::Serialize;

use super::distribution::Gaps;
use super::learning::Learning;
use super::reference::Reference;
use super::settings::Audit;
use crate::diffusion::{Scheme, Spacing};

/// Solver error, learning error and sampling noise, each measured apart.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditReport {
    /// With the path that was used.
    pub settings: Audit,
    /// Of the coordinates.
    pub names: Vec<String>,
    /// For each field (the teacher, then the model), method and step count.
    pub rows: Vec<Row>,
    /// One for each field.
    pub references: Vec<Reference>,
    /// Each field's reference samples.
    pub converged: Vec<Converged>,
    /// `None` without both a teacher and a model.
    pub learning: Option<Learning>,
    /// How far the model's converged samples are from the teacher's, or else from the data, in units of sampling noise.
    pub learning_effect: Option<f64>,
    /// What exact samples of the same size give.
    pub exact: Exact,
    /// Samplers that are known to be wrong. An audit that does not flag them has too few samples to tell anything.
    pub controls: Vec<Control>,
    /// Which error dominates, and what to do about it.
    pub verdict: Verdict,
    /// What the reader should know about the comparison.
    pub notes: Vec<String>,
    /// Reasons to doubt it.
    pub warnings: Vec<String>,
    /// The first seed's first samples of the target, of each row and of each converged flow.
    #[serde(skip)]
    pub previews: Vec<(String, Array2<f64>)>,
    /// If they were asked for: the noise, and the samples of each row and reference, by seed.
    #[serde(skip)]
    pub arrays: Vec<(String, ArrayD<f64>)>,
}

/// How one sampler did on one field.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// `"teacher"` or `"model"`.
    pub field: &'static str,
    /// How each step was taken.
    pub method: Scheme,
    /// Where each step started.
    pub grid: Spacing,
    /// The method, and the grid unless it is uniform.
    #[serde(skip)]
    pub label: String,
    /// From noise to data.
    pub steps: u64,
    /// Network calls for each sample.
    pub nfe: u64,
    /// For one seed's samples.
    pub seconds: f64,
    /// The root mean square distance to the same field's reference from the same noise. NaN for a stochastic method.
    pub solver_error: f64,
    /// Its standard deviation over the seeds.
    pub solver_error_sd: f64,
    /// Observed between this step count and the next lower one.
    pub order: Option<f64>,
    /// How far the solver moves the distribution's statistics, in units of sampling noise.
    pub solver_effect: f64,
    /// Whether the p-value is above [`LEVEL`](super::LEVEL).
    pub matches_target: bool,
    /// What the samples are like.
    #[serde(flatten)]
    pub samples: Moments,
    /// How far the samples are from the target.
    pub gaps: Gaps,
    /// Of all seeds' samples together.
    pub p_value: f64,
}

impl Row {
    /// Its name among the report's arrays.
    pub fn key(&self) -> String {
        format!("{} {} {}", self.field, self.label, self.steps).replace(' ', "_")
    }

    /// As in "heun with 20 steps".
    pub fn setting(&self) -> String {
        format!("{} with {} step{}", self.label, self.steps, if self.steps == 1 { "" } else { "s" })
    }
}

/// A summary of some samples.
#[derive(Clone, Debug, Serialize)]
pub struct Moments {
    /// Of each coordinate.
    pub mean: Vec<f64>,
    /// Averaged over the coordinates.
    pub var: f64,
    /// Its standard deviation over the seeds.
    pub var_sd: f64,
    /// Empty unless the target is a mixture.
    pub shares: Vec<f64>,
    /// The root mean square distance from the modes' centres, as a multiple of the right one.
    pub within_mode_spread: f64,
}

/// Some samples, tested against the target.
#[derive(Clone, Debug, Serialize)]
pub struct Distribution {
    /// What the samples are like.
    #[serde(flatten)]
    pub samples: Moments,
    /// How far the samples are from the target.
    pub gaps: Gaps,
    /// Of all seeds' samples together.
    pub p_value: f64,
    /// Whether the p-value is above [`LEVEL`](super::LEVEL).
    pub matches_target: bool,
}

/// A field's samples with no solver error in them.
#[derive(Clone, Debug, Serialize)]
pub struct Converged {
    /// `"teacher"` or `"model"`.
    pub field: &'static str,
    /// Of the reference's samples.
    #[serde(flatten)]
    pub distribution: Distribution,
}

/// Samples drawn from the target itself, which show what sampling noise alone does.
#[derive(Clone, Debug, Serialize)]
pub struct Exact {
    /// What they are like.
    #[serde(flatten)]
    pub samples: Moments,
    /// Averaged over many such sets.
    pub gaps: Gaps,
    /// The chance that they are rejected.
    pub level: f64,
}

/// One step of a method, which is known to give wrong samples.
#[derive(Clone, Debug, Serialize)]
pub struct Control {
    /// Euler's or Heun's.
    pub method: Method,
    /// What one step of the method does to the teacher's flow.
    pub does: &'static str,
    /// Of its samples, averaged over the coordinates.
    pub var: f64,
    /// Whether the test rejected them, as it should.
    pub flagged: bool,
}

/// A kind of error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Too few steps.
    Solver,
    /// A field that is not the right one.
    Learning,
    /// Too few samples to see either of those.
    #[default]
    SamplingNoise,
}

/// The audit's conclusion.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    /// At the most accurate setting that was tried, for the model if there is one.
    pub dominant: Source,
    /// The position among the rows of the cheapest one whose solver error no longer matters.
    pub cheapest: Option<usize>,
    /// The conclusion and its advice, in a few sentences.
    pub text: String,
}
