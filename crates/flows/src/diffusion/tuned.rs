//! A tuned sampler, and its file.

use std::path::Path as FilePath;

use itoflow::{Error, Result, require};
use serde::{Deserialize, Serialize};

use super::path::Path;
use super::sampler::Sampler;
use super::schedule::Schedule;

/// Of the JSON file of a [`Tuned`].
pub const SAMPLER_FORMAT_VERSION: u64 = 1;

/// A sampler for one schedule, and how it did on noise that it was not fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// A file of any version but [`SAMPLER_FORMAT_VERSION`] is refused.
    pub format_version: u64,
    /// The one in whose time the sampler's times are.
    pub schedule: Schedule,
    /// The best stock sampler, if fitting did not beat it.
    pub sampler: Sampler,
    /// The root mean square difference from the reference, number by number.
    pub error: f64,
    /// The best published sampler with the same budget.
    pub best_stock: Sampler,
    /// On the same noise as `error`.
    pub best_stock_error: f64,
    /// The rows of noise that the weights were fitted to.
    pub fitted_samples: usize,
    /// The rows of noise that the errors were measured on.
    pub held_out_samples: usize,
}

impl Tuned {
    /// Reads the text of a file that was serialised from this type.
    pub fn from_json(text: &str) -> Result<Self> {
        let foreign =
            |error| Error::input(format!("this is not a tuned sampler ({error})"), "give a file that `tune` wrote");
        let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(foreign)?;
        let version = json["format_version"].as_u64().unwrap_or(SAMPLER_FORMAT_VERSION);
        require!(
            version == SAMPLER_FORMAT_VERSION,
            "the format version is {version}, and this itoflow reads {SAMPLER_FORMAT_VERSION}",
            "upgrade itoflow"
        );
        serde_json::from_value(json).map_err(foreign)
    }

    /// Reads a JSON file of up to 16 MiB.
    pub fn read(path: &FilePath) -> Result<Self> {
        Self::from_json(&itoflow::files::read_text(path, 16 << 20)?).map_err(|error| error.about(path.display()))
    }

    /// The sampler, unless it was tuned for another schedule.
    pub fn sampler_for(&self, path: &Path) -> Result<&Sampler> {
        require!(
            self.schedule == *path.schedule(),
            "the sampler was tuned for another schedule",
            "tune one for this model"
        );
        Ok(&self.sampler)
    }
}
