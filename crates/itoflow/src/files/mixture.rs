//! The mixture file, a small piece of JSON.

use std::path::Path;

use itoflow_graph::unknown_name_help;
use ndarray::Array2;
use serde_json::{Map, Value};

use crate::require;
use crate::storage::read_text;
use crate::{Error, Gaussian, Mixture, Result};

/// The newest `format_version` of a mixture file. A file that gives none has version 1.
pub const MIXTURE_FORMAT_VERSION: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;
const KEYS: [&str; 6] = ["format_version", "comment", "weights", "means", "sd", "covariances"];
const EXAMPLE: &str = r#"write {"means": [[-2, 0], [2, 0]], "sd": 0.5, "weights": [0.3, 0.7]}"#;

impl Mixture {
    /// Reads a file for [`Self::from_json`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(path.as_ref(), MAX_BYTES)?).map_err(|error| error.about(path.as_ref().display()))
    }

    /// An object with `means`, either `sd` or `covariances`, and `weights` unless they are equal.
    pub fn from_json(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace('−', "-");
        let object: Map<String, Value> = serde_json::from_str(&text)
            .map_err(|error| Error::input(format!("this is not a JSON object: {error}"), EXAMPLE))?;
        // scikit-learn ends these names with an underscore.
        let object: Map<_, _> =
            object.into_iter().map(|(key, value)| (key.to_lowercase().trim_end_matches('_').into(), value)).collect();
        check_keys(&object)?;
        let means = object.get("means").and_then(Value::as_array);
        let means = means.ok_or_else(|| Error::input("there is no list of `means`", EXAMPLE))?;
        for key in ["weights", "sd", "covariances"] {
            let modes = means.len();
            let entries = object.get(key).and_then(Value::as_array).map_or(modes, Vec::len);
            require!(
                entries == modes,
                "there are {modes} means and {entries} entries in `{key}`",
                "give one for each mean"
            );
        }
        require!(
            object.contains_key("sd") != object.contains_key("covariances"),
            "a mixture needs either `sd` or `covariances`",
            "{EXAMPLE}"
        );
        let mut components = Vec::new();
        for (k, mean) in means.iter().enumerate() {
            components.push(component(&object, k, mean).map_err(|error| error.about(format!("component {}", k + 1)))?);
        }
        Self::new(components)
    }
}

/// Refuses another version, and keys that this one does not have.
fn check_keys(object: &Map<String, Value>) -> Result<()> {
    let version = object.get("format_version").cloned().unwrap_or(1.into());
    require!(
        version.as_f64() == Some(MIXTURE_FORMAT_VERSION as f64),
        "the format version is {version}, and this itoflow reads {MIXTURE_FORMAT_VERSION}",
        "upgrade itoflow, or write the version as a plain number"
    );
    if let Some(key) = object.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(Error::input(format!("unknown key `{key}`"), unknown_name_help(key, "keys", &KEYS)));
    }
    Ok(())
}

/// The weight and the Gaussian of component `k`.
fn component(object: &Map<String, Value>, k: usize, mean: &Value) -> Result<(f64, Gaussian)> {
    // What is not a list holds for every component.
    let entry = |key: &str| object.get(key).map(|value| value.get(k).unwrap_or(value));
    let mean = numbers(mean, "mean")?;
    let gaussian = match entry("sd").map(|sd| numbers(sd, "sd")).transpose()?.as_deref() {
        Some(&[sd]) => Gaussian::isotropic(&mean, sd),
        Some(sds) => Gaussian::diagonal(&mean, sds),
        None => Gaussian::new(&mean, &matrix(entry("covariances").unwrap_or(&Value::Null))?),
    };
    let weight = entry("weights").map_or(Some(1.0), Value::as_f64);
    let weight = weight.ok_or_else(|| Error::input("the weight is not a number", EXAMPLE))?;
    Ok((weight, gaussian?))
}

/// A number or a list of them.
fn numbers(value: &Value, what: &str) -> Result<Vec<f64>> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let numbers = list.iter().map(Value::as_f64).collect::<Option<_>>();
    numbers.ok_or_else(|| Error::input(format!("the {what} is not a number or a list of numbers"), EXAMPLE))
}

fn matrix(value: &Value) -> Result<Array2<f64>> {
    let rows = serde_json::from_value::<Vec<Vec<f64>>>(value.clone()).ok();
    let square = rows.filter(|rows| rows.iter().all(|row| row.len() == rows.len()));
    square.map(|rows| Array2::from_shape_fn((rows.len(), rows.len()), |(i, j)| rows[i][j])).ok_or_else(|| {
        Error::input("the covariance is not a square matrix", "give each component a list of rows, or use `sd`")
    })
}
