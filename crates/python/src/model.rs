//! Models from text and from traced functions.

use itoflow::{Builder, Calculus, Error, Expr};
use pyo3::prelude::*;

use crate::bridge::IntoPyResult;

/// One line of a trace: an operation, its number if it is a constant, and the lines that are its operands.
#[derive(Clone, FromPyObject)]
pub struct Line(String, f64, Vec<usize>);

/// What a traced function computed. Its inputs are `t`, `state` and `parameter` lines.
#[derive(Clone, FromPyObject)]
pub struct Trace {
    pub states: Vec<String>,
    parameters: Vec<String>,
    lines: Vec<Line>,
}

impl Trace {
    /// The states, and the value of each line. Parameters are 1 until a run sets them.
    pub fn replay<'a>(&self, m: &'a Builder) -> itoflow::Result<(Vec<Expr<'a>>, Vec<Expr<'a>>)> {
        let states: Vec<_> = self.states.iter().map(|name| m.state(name)).collect();
        let parameters: Vec<_> = self.parameters.iter().map(|name| m.define(name, 1.0)).collect();
        let mut values: Vec<Expr> = Vec::with_capacity(self.lines.len());
        for Line(op, number, operands) in &self.lines {
            values.push(match (op.as_str(), &operands.iter().map(|&line| values[line]).collect::<Vec<_>>()[..]) {
                ("number", []) => m.constant(*number),
                ("t", []) => m.time(),
                ("state", []) => states[*number as usize],
                ("parameter", []) => parameters[*number as usize],
                (name, operands) => m
                    .apply(name, operands)
                    .ok_or_else(|| Error::Other(format!("a trace holds the unknown operation {name}")))?,
            });
        }
        Ok((states, values))
    }
}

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
        itoflow::files::read_text(&path, itoflow::MAX_TEXT_BYTES as u64).py()
    }

    fn states(&self) -> usize {
        self.0.state_names().len()
    }

    /// `noises` are the entries of the diffusion matrix that are not zero: their state, their noise and their line.
    #[staticmethod]
    fn traced(
        trace: Trace,
        drifts: Vec<usize>,
        noises: Vec<(usize, usize, usize)>,
        observables: Vec<(String, usize)>,
        is_stratonovich: bool,
    ) -> PyResult<Self> {
        let m = Builder::new();
        let (states, values) = trace.replay(&m).py()?;
        let motions: Vec<_> = (0..noises.iter().map(|entry| entry.1 + 1).max().unwrap_or(0))
            .map(|j| m.brownian(&format!("dW{j}")))
            .collect();
        let mut changes: Vec<_> = drifts.iter().map(|&line| values[line] * m.dt()).collect();
        for (state, noise, line) in noises {
            changes[state] = changes[state] + values[line] * motions[noise];
        }
        states.into_iter().zip(changes).for_each(|(state, change)| m.sde(state, change));
        observables.iter().for_each(|(name, line)| m.observe(name, values[*line]));
        m.calculus(if is_stratonovich { Calculus::Stratonovich } else { Calculus::Ito });
        m.finish().map(|equations| Self(equations.into())).map_err(Error::from).py()
    }
}
