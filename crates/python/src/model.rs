//! Models from text and from traced functions.

use itoflow::{Builder, Calculus, Error};
use pyo3::prelude::*;

use crate::errors::IntoPyResult;
use crate::trace::{Replay, Trace};

/// An entry of the diffusion matrix that is not zero.
#[derive(FromPyObject)]
struct NoiseEntry {
    state: usize,
    noise: usize,
    line: usize,
}

/// Equations, with the kernels compiled from them so far.
#[pyclass(frozen)]
pub struct Model(pub itoflow::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        itoflow::Model::parse(text).map(Self).py()
    }

    #[staticmethod]
    fn read_text(path: std::path::PathBuf) -> PyResult<String> {
        itoflow::files::read_text(&path, itoflow::limits::MAX_TEXT_BYTES as u64).py()
    }

    fn states(&self) -> usize {
        self.0.state_names().len()
    }

    /// The drifts, the noises and the observables are given by their lines in `trace`.
    #[staticmethod]
    fn traced(
        trace: Trace,
        drifts: Vec<usize>,
        noises: Vec<NoiseEntry>,
        observables: Vec<(String, usize)>,
        is_stratonovich: bool,
    ) -> PyResult<Self> {
        let builder = Builder::new();
        let Replay { states, values } = trace.replay(&builder).py()?;
        let noise_count = noises.iter().map(|entry| entry.noise + 1).max().unwrap_or(0);
        let motions: Vec<_> = (0..noise_count).map(|noise| builder.brownian(&format!("dW{noise}"))).collect();
        let mut changes: Vec<_> = drifts.iter().map(|&line| values[line] * builder.dt()).collect();
        for NoiseEntry { state, noise, line } in noises {
            changes[state] = changes[state] + values[line] * motions[noise];
        }
        for (state, change) in states.into_iter().zip(changes) {
            builder.sde(state, change);
        }
        for (name, line) in observables {
            builder.observe(&name, values[line]);
        }
        builder.calculus(if is_stratonovich { Calculus::Stratonovich } else { Calculus::Ito });
        let equations = builder.finish().map_err(Error::from).py()?;
        Ok(Self(equations.into()))
    }
}
