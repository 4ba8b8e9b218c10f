//! The settings of training, and the record of them that a model file keeps.

use itoflow::{DataSet, Result, require};
use serde::{Deserialize, Serialize};

use crate::streams;

const FEWEST_ROWS: usize = 20;

/// The size of a network, and how to train it by flow matching.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Training {
    /// Of each hidden layer.
    pub width: usize,
    /// The number of hidden layers.
    pub depth: usize,
    /// Of the optimiser.
    pub steps: u64,
    /// The points of each step.
    pub batch: u64,
    /// Adam's peak rate. It rises over the first 2% of the steps and falls to zero along a cosine.
    pub rate: f64,
    /// The fraction of a data set that is never trained on.
    pub held_out: f64,
    /// Of the first weights, the batches and the held-out rows.
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self { width: 128, depth: 3, steps: 8000, batch: 512, rate: 0.005, held_out: 0.1, seed: 0 }
    }
}

/// How a network was trained. Losses are mean squares per coordinate, in standard units; even the exact field has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainingRecord {
    /// What would train it again.
    #[serde(flatten)]
    pub settings: Training,
    /// As the user named it.
    pub target: String,
    /// A hash of the data set, by which the audit knows which of its rows were held out.
    pub data_hash: Option<String>,
    /// The step whose weights were kept.
    pub kept_step: u64,
    /// Of the kept weights, on the data that they were trained on.
    pub training_loss: f64,
    /// The same on the held-out rows, or on fresh samples if the target is not a data set.
    pub held_out_loss: f64,
}

pub(crate) fn hash(data: &DataSet) -> String {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    data.rows().iter().for_each(|value| hasher.update(&value.to_le_bytes()));
    format!("{:016x}", hasher.digest())
}

impl TrainingRecord {
    /// The rows that training never saw, if this is the data set that it used.
    pub fn held_out_rows(&self, data: &DataSet) -> Result<Option<DataSet>> {
        if self.data_hash != Some(hash(data)) {
            return Ok(None);
        }
        Ok(Some(self.settings.split(data)?.held_out))
    }
}

/// A data set in two parts.
pub(crate) struct Split {
    /// The rows to train on.
    pub kept: DataSet,
    pub held_out: DataSet,
}

impl Training {
    /// At random by the seed, with at least one row in each part.
    pub(crate) fn split(&self, data: &DataSet) -> Result<Split> {
        let count = data.rows().nrows();
        require!(
            count >= FEWEST_ROWS,
            "the data has {count} rows",
            "give at least {FEWEST_ROWS} samples, one to a row"
        );
        let keys = streams::SPLIT.uniforms(self.seed, 0..count as u64, 1)?;
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&a, &b| keys[[a, 0]].total_cmp(&keys[[b, 0]]));
        let wanted = (self.held_out * count as f64).round() as usize;
        let (held_out, kept) = order.split_at(wanted.clamp(1, count - 1));
        Ok(Split { kept: data.select(kept), held_out: data.select(held_out) })
    }
}
