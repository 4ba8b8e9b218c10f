//! Replays one failed path to find when it failed and which operation did it.

use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary};
use itoflow_kernel::{Program, Row};

use super::{Block, Engine, instant};
use crate::method::adaptive::{max_adaptive_steps, slot};
use crate::plan::Plan;
use crate::{Failure, Outcome, Precision, Real, Result, readable};

/// An operation that gave a value that is not finite from operands that were.
struct Culprit {
    node: Node,
    op: Op,
    operands: Vec<f64>,
    result: f64,
}

fn first_lanes<T: Real>(rows: &[Row<T>]) -> Vec<f64> {
    rows.iter().map(|row| row[0].widen()).collect()
}

fn is_finite<T: Real>(block: &Block<T>) -> bool {
    block.tiles[0].values[..block.layout.states].iter().all(|row| row[0].is_finite())
}

impl<T: Real> Engine<T> {
    /// Explains the failure of `row`, which was first noticed after `noticed` steps.
    pub fn explain(&self, plan: &Plan<T>, row: u64, noticed: u64) -> Result<Failure> {
        let mut block = Block::default();
        self.start(plan, &mut block, row..row + 1)?;
        let (kernels, layout) = (&*self.kernels, block.layout);
        let step = kernels.step.as_ref().map(|(program, tried)| (program, &tried[..]));
        let starts_well = is_finite(&block);
        if starts_well && plan.adaptive.is_some() {
            self.advance(plan, &mut block, noticed)?;
        }
        let outcome =
            block.outcomes().first().copied().filter(|outcome| outcome.is_failure()).unwrap_or(Outcome::NotFinite);
        let (program, tick, draws, when) = if !starts_well {
            let (program, when) = (&kernels.start.program, "at its start".to_string());
            (
                Some((program, &program.next_states()[..layout.states])),
                instant(plan.grid.time(0)),
                first_lanes(&block.draws),
                when,
            )
        } else if !is_finite(&block) {
            let time = plan.grid.time(0) + plan.grid.tick(0).step.signum() * block.walker_slot(slot::ELAPSED)[0];
            (step, instant(time), Vec::new(), format!("at t = {}", readable(time, 10)))
        } else if self.replay_to_failing_step(plan, &mut block, noticed)? {
            let (tick, normals) = (plan.grid.tick(block.step), kernels.normals.as_ref());
            let (_, draws) =
                block.tiles[0].noise.from(block.step..u64::MAX, normals, plan, &block.paths, &mut block.workspace);
            let when = format!("in the step from t = {} to {}", readable(tick.time, 10), readable(tick.next_time, 10));
            (step, tick, first_lanes(draws), when)
        } else {
            let (time, program) =
                (plan.grid.time(noticed), kernels.observe.as_ref().map(|program| (program, program.outputs())));
            (program, instant(time), Vec::new(), format!("in an observable at t = {}", readable(time, 10)))
        };
        let states = first_lanes(&block.tiles[0].values[..layout.observables]);
        let columns = first_lanes(&block.tiles[0].parameters);
        let input = |input| match input {
            Input::Parameter(index) => self.parameters[index as usize],
            Input::PathParameter(index) => columns[index as usize],
            Input::State(index) => states[index as usize],
            // The graph may name draws that the method does not take.
            Input::Noise(index) => draws.get(index as usize).copied().unwrap_or(0.0),
            _ => tick.input(input).unwrap_or(f64::NAN),
        };
        let culprit = program
            .filter(|_| outcome == Outcome::NotFinite)
            .and_then(|(program, roots)| find_culprit(program, roots, input));
        let (cause, help) = match &culprit {
            Some(culprit) => culprit.describe(T::PRECISION),
            None if outcome == Outcome::BlewUp => (
                "its steps shrank to nothing".into(),
                "the solution blows up here, or the equations are singular; end the run before this time",
            ),
            None if outcome == Outcome::Stiff => {
                let (size, limit) = (readable(block.walker_slot(slot::STEP)[0], 2), max_adaptive_steps(T::PRECISION));
                (format!("its steps of {size} would pass the limit of {limit:e}"), STIFFNESS)
            }
            None if plan.field.is_some() => {
                ("the field's value was not finite".into(), "call the field on these states to see why")
            }
            None => ("a value was not finite".into(), GROWTH),
        };

        let mut message = format!("path {} failed {when}: {cause}", row % plan.paths);
        let span =
            program.zip(culprit.as_ref()).and_then(|((program, _), culprit)| program.graph().origin(culprit.node));
        if let (Some(span), Some(source)) = (span, &plan.model.equations().source) {
            message = span.annotate(source, &message);
        }
        let last_states = &states[if layout.observables > layout.walker { layout.walker + slot::STATES } else { 0 }..];
        let known = plan
            .model
            .state_names()
            .into_iter()
            .zip(last_states.iter().copied())
            .filter(|state| state.1.is_finite())
            .take(8);
        let varied = plan.varied.iter().map(|varied| (varied.name.as_str(), varied.at(plan.source_row(row))));
        let values: Vec<_> =
            known.chain(varied).map(|(name, value)| format!("{name} = {}", readable(value, 6))).collect();
        if !values.is_empty() {
            message += &format!("\nnote: it had {}", values.join(", "));
        }
        message += &format!("\nhelp: {help}");
        Ok(Failure {
            path: row,
            outcome,
            time: tick.next_time,
            operation: culprit.map(|culprit| culprit.name()),
            message,
        })
    }

    /// Leaves the block just before the step that makes a state non-finite, or at `until` if there is none.
    /// Such a state never turns finite again, so long strides can come first.
    fn replay_to_failing_step(&self, plan: &Plan<T>, block: &mut Block<T>, until: u64) -> Result<bool> {
        for stride in [1024, 1] {
            while block.step < until {
                let before = (block.step, block.tiles[0].values.clone());
                self.advance(plan, block, until.min(block.step + stride))?;
                if !is_finite(block) {
                    (block.step, block.tiles[0].values) = before;
                    break;
                }
            }
        }
        Ok(block.step < until)
    }
}

/// Follows values that are not finite back from the program's results to where they arose.
fn find_culprit<T: Real>(program: &Program<T>, roots: &[Node], input: impl Fn(Input) -> f64) -> Option<Culprit> {
    let graph: &Graph = program.graph();
    let values =
        graph.evaluate(
            input,
            |node, value| if graph.dependence(node).is_uniform() { value } else { T::PRECISION.round(value) },
        );
    let is_bad = |node: &Node| !values[node.index()].is_finite();
    let mut node = roots.iter().copied().find(is_bad)?;
    loop {
        let op = graph.op(node);
        let source = match op {
            Op::Select(condition, a, b) => Some(if values[condition.index()] != 0.0 { a } else { b }),
            _ => op.operands().find(is_bad),
        };
        match source {
            Some(operand) => node = operand,
            None => {
                return Some(Culprit {
                    node,
                    op,
                    operands: op.operands().map(|a| values[a.index()]).collect(),
                    result: values[node.index()],
                });
            }
        }
    }
}

const STIFFNESS: &str = "the equations are stiff or slide along a jump, or the span is very long; every method here is \
                         explicit, so shorten the span, remove the fast part, or give fixed steps";
const GROWTH: &str = "the solution may truly blow up; if it should not, take more steps";

impl Culprit {
    fn name(&self) -> &'static str {
        match self.op {
            Op::Unary(op, _) => op.name(),
            Op::Binary(op, ..) => op.name(),
            _ => "+",
        }
    }

    /// The cause and the remedy.
    fn describe(&self, precision: Precision) -> (String, &'static str) {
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
            _ => return (format!("{written} overflows {}", precision.name()), GROWTH),
        };
        (format!("{written} is {}", if self.result.is_nan() { "not a number" } else { "infinite" }), help)
    }
}
