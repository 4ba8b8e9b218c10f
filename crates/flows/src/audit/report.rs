//! What an audit finds. Each value is a mean over the seeds unless it says otherwise.

use itoflow::Method;
use ndarray::{Array2, ArrayD};
use serde::Serialize;

use super::{Audit, Gaps, Learning, Reference, Verdict};
use crate::diffusion::{Scheme, Spacing};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditReport {
    pub settings: Audit,
    pub names: Vec<String>,
    /// For each field (the teacher, then the model), method and step count.
    pub rows: Vec<Row>,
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
    pub verdict: Verdict,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The first seed's first samples of the target, of each row and of each converged flow.
    #[serde(skip)]
    pub previews: Vec<(String, Array2<f64>)>,
    /// If they were asked for: the noise, and the samples of each row and reference, by seed.
    #[serde(skip)]
    pub arrays: Vec<(String, ArrayD<f64>)>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    pub field: &'static str,
    pub method: Scheme,
    pub grid: Spacing,
    /// The method, and the grid unless it is uniform.
    #[serde(skip)]
    pub label: String,
    pub steps: u64,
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
    pub matches_target: bool,
    #[serde(flatten)]
    pub samples: Moments,
    pub gaps: Gaps,
    pub p_value: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Moments {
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

#[derive(Clone, Debug, Serialize)]
pub struct Distribution {
    #[serde(flatten)]
    pub samples: Moments,
    pub gaps: Gaps,
    /// Of all seeds' samples together.
    pub p_value: f64,
    pub matches_target: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Converged {
    pub field: &'static str,
    #[serde(flatten)]
    pub distribution: Distribution,
}

#[derive(Clone, Debug, Serialize)]
pub struct Exact {
    #[serde(flatten)]
    pub samples: Moments,
    pub gaps: Gaps,
    /// The chance that they are rejected.
    pub level: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Control {
    pub method: Method,
    /// What one step of the method does to the teacher's flow.
    pub does: &'static str,
    pub var: f64,
    pub flagged: bool,
}
