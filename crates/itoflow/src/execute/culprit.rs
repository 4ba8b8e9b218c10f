//! Finds the operation that first gave a value that is not finite, and says what to do about it.

use itoflow_graph::{Binary, Input, Node, Op, Span, Unary};
use itoflow_kernel::Program;

use crate::{Precision, Real, readable};

/// Why a path failed.
pub(super) struct Cause {
    pub what: String,
    pub help: &'static str,
}

/// An operation that gave a value that is not finite from operands that were.
pub(super) struct Culprit {
    /// Where it stands in the model's text.
    pub origin: Option<Span>,
    op: Op,
    operands: Vec<f64>,
    result: f64,
}

/// Follows values that are not finite back from the program's results to where they arose.
pub(super) fn find_culprit<T: Real>(
    program: &Program<T>,
    roots: &[Node],
    input: impl Fn(Input) -> f64,
) -> Option<Culprit> {
    let graph = program.graph();
    // Shared values are computed in f64.
    let round = |node, value| if graph.dependence(node).is_uniform() { value } else { T::PRECISION.round(value) };
    let values = graph.evaluate(input, round);
    let is_bad = |node: &Node| !values[node.index()].is_finite();
    let mut node = roots.iter().copied().find(is_bad)?;
    loop {
        let op = graph.op(node);
        let source = match op {
            Op::Select(condition, a, b) => Some(if values[condition.index()] != 0.0 { a } else { b }),
            _ => op.operands().find(is_bad),
        };
        let Some(operand) = source else {
            let operands = op.operands().map(|operand| values[operand.index()]).collect();
            return Some(Culprit { origin: graph.origin(node), op, operands, result: values[node.index()] });
        };
        node = operand;
    }
}

pub(super) const GROWTH: &str = "the solution may truly blow up; if it should not, take more steps";

impl Culprit {
    pub fn name(&self) -> &'static str {
        match self.op {
            Op::Unary(op, _) => op.name(),
            Op::Binary(op, ..) => op.name(),
            _ => "+",
        }
    }

    pub fn describe(&self, precision: Precision) -> Cause {
        // Adaptive steps carry their first slope in, so the operation behind that one is not in the program.
        if matches!(self.op, Op::Input(_)) {
            return Cause {
                what: "the equations have no finite value here".into(),
                help: "look for 0/0, log(0) or the like, and guard it with where(...)",
            };
        }
        let shown: Vec<_> = self.operands.iter().map(|&value| readable(value, 4)).collect();
        let written = match self.op {
            Op::Unary(..) => format!("{}({})", self.name(), shown[0]),
            Op::Binary(Binary::Pow, ..) => format!("pow({})", shown.join(", ")),
            Op::Binary(..) => shown.join(&format!(" {} ", self.name())),
            _ => "the update".into(),
        };
        let help = match self.op {
            Op::Unary(Unary::Sqrt, _) => "if steps can overshoot below zero, write sqrt(max(x, 0))",
            Op::Unary(Unary::Log, _) => "keep the argument positive, for instance with max(x, 1e-30)",
            Op::Binary(Binary::Pow, ..) if self.operands[0] <= 0.0 => {
                "keep the base positive, for instance with max(x, 0) or abs(x)"
            }
            Op::Binary(Binary::Div, ..) if self.operands[1] == 0.0 => {
                "keep the divisor away from zero, or guard it with where(...)"
            }
            _ => return Cause { what: format!("{written} overflows {}", precision.name()), help: GROWTH },
        };
        let result = if self.result.is_nan() { "not a number" } else { "infinite" };
        Cause { what: format!("{written} is {result}"), help }
    }
}
