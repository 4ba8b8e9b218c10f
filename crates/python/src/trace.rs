//! What a traced Python function computed: how to write it into a graph, and its values at given points.

use std::hash::{DefaultHasher, Hash, Hasher};

use itoflow::{Builder, Error, Expr};
use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary, special_function};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::IntoPyResult;

/// One line of a trace: an operation, its number if it is a constant or an input, and the lines that are its operands.
#[derive(Clone, FromPyObject)]
struct Line(String, f64, Vec<usize>);

/// What a traced function computed. Its inputs are `t`, `state` and `parameter` lines.
#[derive(Clone, FromPyObject)]
pub struct Trace {
    states: Vec<String>,
    parameters: Vec<String>,
    lines: Vec<Line>,
}

/// A trace, written into a builder.
pub struct Replay<'a> {
    /// In the order of the function's `x`.
    pub states: Vec<Expr<'a>>,
    /// The value of each line.
    pub values: Vec<Expr<'a>>,
}

impl Trace {
    /// Declares the states and the parameters, which are 1 until a run sets them, and writes every line.
    pub fn replay<'a>(&self, builder: &'a Builder) -> itoflow::Result<Replay<'a>> {
        let states: Vec<_> = self.states.iter().map(|name| builder.state(name)).collect();
        let parameters: Vec<_> = self.parameters.iter().map(|name| builder.define(name, 1.0)).collect();
        let mut values: Vec<Expr> = Vec::with_capacity(self.lines.len());
        for Line(op, number, operands) in &self.lines {
            let operands: Vec<_> = operands.iter().map(|&line| values[line]).collect();
            values.push(match op.as_str() {
                "number" => builder.constant(*number),
                "t" => builder.time(),
                "state" => states[*number as usize],
                "parameter" => parameters[*number as usize],
                name => special_function(name, &operands)
                    .or_else(|| builder.apply(name, &operands))
                    .ok_or_else(|| Error::Other(format!("a trace holds the unknown operation {name}")))?,
            });
        }
        Ok(Replay { states, values })
    }
}

/// Computes some lines of a trace without compiling it, so that they can be compared with the function itself.
#[pyclass(frozen)]
pub struct Evaluator {
    graph: Graph,
    outputs: Vec<Node>,
    /// By node: whether NumPy might round it another way.
    is_rounded: Vec<bool>,
}

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The inputs of a trace.
struct Point<'a> {
    time: f64,
    states: &'a [f64],
    parameters: &'a [f64],
}

/// The most that a trial moves a value by, relative to its size. It is some hundred ulps.
const DISTURBANCE: f64 = 5e-14;
/// No remainder of a number below this is out of reach, unless its divisor is tiny.
const HUGE: f64 = 1e24;

#[pymethods]
impl Evaluator {
    #[new]
    fn new(trace: Trace, lines: Vec<usize>) -> PyResult<Self> {
        let builder = Builder::new();
        let replay = trace.replay(&builder).py()?;
        for &state in &replay.states {
            builder.ode(state, 0.0);
        }
        let graph = builder.finish().map_err(Error::from).py()?.graph;
        let mut is_rounded = vec![false; graph.len()];
        for value in &replay.values {
            is_rounded[value.node().index()] = can_round(graph.op(value.node()));
        }
        let outputs = lines.iter().map(|&line| replay.values[line].node()).collect();
        Ok(Self { graph, outputs, is_rounded })
    }

    /// Whether each of the lines has the value in `expected`, to nearly all digits.
    fn gives(
        &self,
        time: f64,
        states: PyReadonlyArray1<f64>,
        parameters: Vec<f64>,
        expected: PyReadonlyArray1<f64>,
    ) -> PyResult<bool> {
        let point = Point { time, states: states.as_slice()?, parameters: &parameters };
        let values = self.evaluate(&point, None);
        let expected = expected.as_slice()?;
        let is_close = |(node, &right): (&Node, &f64)| (values[node.index()] - right).abs() <= 1e-10 * right.abs();
        Ok(self.outputs.len() == expected.len() && self.outputs.iter().zip(expected).all(is_close))
    }

    /// The values of the lines, and how far rounding can move each. That is far where a sum cancels or a jump is near.
    /// Each trial evaluates the point again with other roundings.
    fn values_and_doubts<'py>(
        &self,
        py: Python<'py>,
        time: f64,
        states: PyReadonlyArray1<f64>,
        parameters: Vec<f64>,
        trials: u64,
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let point = Point { time, states: states.as_slice()?, parameters: &parameters };
        let all_values = self.evaluate(&point, None);
        let values: Vec<f64> = self.outputs.iter().map(|node| all_values[node.index()]).collect();
        let met_huge = all_values.iter().any(|value| value.is_finite() && value.abs() > HUGE);
        let mut doubts: Vec<f64> =
            values.iter().map(|value| if value.is_nan() && met_huge { f64::INFINITY } else { 0.0 }).collect();
        for trial in 0..trials {
            let disturbed = self.evaluate(&point, Some(trial));
            for (k, node) in self.outputs.iter().enumerate() {
                doubts[k] = doubts[k].max(distance(values[k], disturbed[node.index()]));
            }
        }
        Ok((values.into_pyarray(py), doubts.into_pyarray(py)))
    }
}

impl Evaluator {
    /// The value of every node. In a trial, each rounded one is disturbed.
    fn evaluate(&self, point: &Point, trial: Option<u64>) -> Vec<f64> {
        let input = |input| match input {
            Input::State(index) => point.states[index as usize],
            _ => point.time,
        };
        let adjust = |node: Node, value: f64| match (self.graph.op(node), trial) {
            (Op::Named(index, _), _) => point.parameters[index as usize],
            (Op::Input(_), _) if value.is_sign_positive() => value,
            // The graph takes `x + 0` for `x`, so its zeros need not have NumPy's signs.
            (_, Some(trial)) if value == 0.0 => 0.0 * scatter(node, trial),
            (_, Some(trial)) if self.is_rounded[node.index()] => value * (1.0 + DISTURBANCE * scatter(node, trial)),
            _ => value,
        };
        self.graph.evaluate(input, adjust)
    }
}

fn can_round(op: Op) -> bool {
    match op {
        Op::Const(_) | Op::Input(_) | Op::Named(..) => false,
        Op::Unary(op, _) => !matches!(op, Unary::Neg | Unary::Abs | Unary::Sign | Unary::Floor),
        Op::Binary(op, ..) => !matches!(op, Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual),
        _ => true,
    }
}

/// A number in `[-1, 1]` that looks random.
fn scatter(node: Node, trial: u64) -> f64 {
    let mut hasher = DefaultHasher::new();
    (node, trial).hash(&mut hasher);
    hasher.finish() as i64 as f64 / i64::MAX as f64
}

/// Infinite between a number and what is not one.
fn distance(a: f64, b: f64) -> f64 {
    match (a.is_finite(), b.is_finite()) {
        (true, true) => (a - b).abs(),
        (false, false) => 0.0,
        _ => f64::INFINITY,
    }
}
