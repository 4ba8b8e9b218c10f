//! Settings on their way from Python, and finished reports on their way to it.

use itoflow::files::Replacement;
use itoflow_reports::figure::{Figure, Format};
use itoflow_reports::page::{self, Block};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::IntoPyResult;

pub fn json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

pub fn from_json<V: serde::de::DeserializeOwned>(text: &str) -> PyResult<V> {
    serde_json::from_str(text).map_err(|error| {
        PyValueError::new_err(error.to_string().split(" at line ").next().unwrap_or_default().to_string())
    })
}

/// What a writer of `itoflow_reports` writes.
pub fn text(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> PyResult<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

/// A finding in every form that the command offers.
#[pyclass(frozen, get_all)]
pub struct Document {
    pub json: String,
    pub text: String,
    pub html: String,
    /// As PNG and as SVG.
    pub figure: Option<(Vec<u8>, String)>,
}

impl Document {
    /// The terminal leaves out the `highlights`.
    pub fn new(
        title: &str,
        data: &impl serde::Serialize,
        highlights: Vec<Block>,
        tables: Vec<Block>,
        figure: Option<Figure>,
    ) -> PyResult<Self> {
        Ok(Self {
            json: json(data)?,
            text: text(|out| itoflow_reports::text::write_blocks(out, &tables))?,
            html: page::html(title, &[highlights, tables].concat()).py()?,
            figure: figure.map(|figure| Ok((figure.png()?, figure.svg()?))).transpose().py()?,
        })
    }
}

#[pymethods]
impl Document {
    /// Leaves any old file whole unless it succeeds.
    #[staticmethod]
    fn write(path: std::path::PathBuf, contents: &[u8]) -> PyResult<()> {
        Replacement::new(&path).and_then(|file| file.commit_with(contents)).py()
    }
}

pub fn format(extension: &str) -> PyResult<Format> {
    Format::of(std::path::Path::new(&format!("picture.{extension}"))).py()
}
