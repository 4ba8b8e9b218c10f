//! A target as users name it.

use std::path::Path;
use std::sync::Arc;

use itoflow_graph::closest;

use super::{Checkerboard, DataSet, Density, LogDensity, Mixture, Moons, Sampler};
use crate::storage::{extension, read_text};
use crate::{Error, Result};

use itoflow_graph::MAX_TEXT_BYTES;

/// What Langevin dynamics or a flow aims at.
#[derive(Clone)]
pub enum Target {
    /// It has both a density and exact samples.
    Mixture(Mixture),
    /// It has only a density.
    LogDensity(LogDensity),
    /// A finite set of samples.
    Data(DataSet),
    /// Fresh samples without end, and no density.
    Source(Arc<dyn Sampler>),
}

const SOURCES: [&str; 2] = ["checkerboard", "moons"];
const TABLES: [&str; 6] = ["csv", "tsv", "npy", "npz", "xlsx", "xls"];

impl Target {
    /// A built-in name, a mixture file (`.json`), a table of samples, or a log density as text or in a `.sde` file.
    pub fn resolve(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let path = Path::new(text);
        if let Some(mixture) = Mixture::named(&name) {
            return Ok(Self::Mixture(mixture));
        }
        let built_in = [&Mixture::NAMES[..], &SOURCES].concat();
        // A log density has more to it than letters and hyphens.
        let is_word =
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "-./".contains(c));
        match (name.as_str(), extension(path).as_str()) {
            ("checkerboard", _) => Ok(Self::Source(Arc::new(Checkerboard))),
            ("moons", _) => Ok(Self::Source(Arc::new(Moons))),
            (_, "json") => Mixture::read(path).map(Self::Mixture),
            (_, "sde") => LogDensity::parse(&read_text(path, MAX_TEXT_BYTES as u64)?).map(Self::LogDensity),
            (_, kind) if TABLES.contains(&kind) || path.is_file() => DataSet::read(path).map(Self::Data),
            _ if is_word => {
                let listed = format!("name a file, type a log density, or choose from {}", built_in.join(", "));
                let help = closest(&name, built_in).map_or(listed, |meant| format!("did you mean `{meant}`?"));
                Err(Error::input(format!("`{text}` is neither a built-in target nor a file"), help))
            }
            _ => LogDensity::parse(text).map(Self::LogDensity),
        }
    }

    /// Its density, or an error that says what to give instead.
    pub fn density(&self) -> Result<Arc<dyn Density>> {
        match self {
            Self::Mixture(mixture) => Ok(Arc::new(mixture.clone())),
            Self::LogDensity(density) => Ok(Arc::new(density.clone())),
            Self::Data(_) | Self::Source(_) => Err(Error::input(
                "this target is a set of samples, which has no density",
                "give a mixture (.json) or a log density (typed, or in a .sde file), or `train` a flow on the samples",
            )),
        }
    }

    /// Its exact samples, or an error that says how to get some.
    pub fn sampler(&self) -> Result<&dyn Sampler> {
        match self {
            Self::Mixture(mixture) => Ok(mixture),
            Self::Data(data) => Ok(data),
            Self::Source(source) => Ok(source.as_ref()),
            Self::LogDensity(_) => Err(Error::input(
                "a typed log density cannot be sampled exactly",
                "draw from it with `langevin --out samples.npy`, and give that file",
            )),
        }
    }

    /// The mixture, if it is one.
    pub fn mixture(&self) -> Option<&Mixture> {
        if let Self::Mixture(mixture) = self { Some(mixture) } else { None }
    }

    /// The name of each coordinate.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::LogDensity(density) => density.names().into_iter().map(String::from).collect(),
            _ => self.sampler().map(Sampler::names).unwrap_or_default(),
        }
    }
}
