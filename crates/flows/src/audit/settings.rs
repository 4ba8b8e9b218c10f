//! What an audit is asked to run, and whether that can be done.

use itoflow::{Field, Method, Result, Target, require};
use serde::{Deserialize, Serialize};

use crate::diffusion::{Path, Sampler, Scheme, Spacing};
use crate::flow::Flow;

/// The most values in memory: seeds × samples × coordinates × (settings + 6).
const MAX_VALUES: f64 = 1.5e9;

/// The samplers to try, and how many samples to judge them by.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// Each is run on each grid.
    pub methods: Vec<Scheme>,
    /// A named grid is run at each step count, and a given one at its own.
    pub grids: Vec<Spacing>,
    /// The step counts to compare.
    pub steps: Vec<u64>,
    /// Budgets of network calls. If there are any, they take the place of the steps.
    pub nfe: Vec<u64>,
    /// The teacher's, if there is no model to take it from.
    #[serde(skip_deserializing)]
    pub path: Path,
    /// Each draws one set of noise, which every sampler gets.
    pub seeds: Vec<u64>,
    /// For each seed.
    pub samples: u64,
    /// Whether to fill [`crate::AuditReport::arrays`].
    #[serde(skip)]
    pub keep_samples: bool,
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            methods: vec![Method::Euler.into(), Method::Heun.into()],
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

/// One stock sampler, with the choices that it was made from.
#[derive(PartialEq)]
pub(super) struct Setting {
    pub method: Scheme,
    pub grid: Spacing,
    pub sampler: Sampler,
}

fn is_distinct<V: PartialEq>(values: &[V]) -> bool {
    (0..values.len()).all(|k| !values[..k].contains(&values[k]))
}

impl Audit {
    /// The model's path, which the teacher then shares.
    pub(super) fn path_of<'a>(&'a self, model: Option<&'a Flow>) -> &'a Path {
        model.map_or(&self.path, Flow::path)
    }

    /// Every method on every grid at every budget.
    pub(super) fn settings(&self, path: &Path) -> Vec<Setting> {
        let mut all = Vec::new();
        for &method in &self.methods {
            let calls = |&steps: &u64| Sampler::with_steps(path, method, Spacing::Uniform, steps).nfe();
            let budgets = if self.nfe.is_empty() { self.steps.iter().map(calls).collect() } else { self.nfe.clone() };
            for grid in &self.grids {
                for sampler in Sampler::for_budgets(path, method, grid, &budgets) {
                    all.push(Setting { method, grid: grid.clone(), sampler });
                }
            }
        }
        all
    }

    /// Returns the number of coordinates.
    pub(super) fn check(&self, target: &Target, model: Option<&Flow>) -> Result<usize> {
        let dimension = target.sampler()?.names().len();
        let samples = self.samples;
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
        let samplers = self.settings(self.path_of(model));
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
        itoflow::support::require_memory(8.0 * values, "the audit", "ask for fewer samples, seeds or settings")?;
        Ok(dimension)
    }
}
