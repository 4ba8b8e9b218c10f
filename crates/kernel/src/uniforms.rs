//! Values that all paths share. The host computes them in f64, once per run or once per step, and rounds them last.

use itoflow_graph::{Dependence, Graph, Input, Node, Op};
use rustc_hash::FxHashMap;

use crate::error::KernelError;
use crate::real::Real;
use crate::tape::Source;

/// Each node is computed for a run of so many ticks at once.
const RUN: usize = 64;

/// One node's values in such a run.
type Column = [f64; RUN];

/// One step of a time grid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tick {
    /// When the step starts.
    pub time: f64,
    /// Its signed length.
    pub step: f64,
    /// When it ends, which may differ from the sum of those two by rounding.
    pub next_time: f64,
}

impl Tick {
    /// The value of a time input, or `None` for any other.
    pub fn input(&self, input: Input) -> Option<f64> {
        match input {
            Input::Time => Some(self.time),
            Input::Step => Some(self.step),
            Input::NextTime => Some(self.next_time),
            _ => None,
        }
    }
}

/// What a kernel wants of a shared value `d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    Inverse,
    /// `1/d` is the sum of these two, which have its sign, so `x*high + x*low` also gets zeros and infinities right.
    InverseHigh,
    InverseLow,
}

/// A shared value, in the form that a kernel reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub node: Node,
    pub part: Part,
    pub negated: bool,
}

impl Slot {
    /// What the slot holds if its node has this value.
    #[inline]
    fn of<T: Real>(self, value: f64) -> T {
        let d = T::narrow(if self.negated { -value } else { value });
        if self.part == Part::Whole {
            return d;
        }
        let inverse = d.recip();
        if self.part == Part::Inverse {
            return inverse;
        }
        if !inverse.is_normal() {
            return if self.part == Part::InverseHigh || !inverse.is_finite() { inverse } else { T::zero() * inverse };
        }
        let high = inverse * (T::one() - T::epsilon());
        if self.part == Part::InverseHigh { high } else { (-high).mul_add(d, T::one()) * inverse }
    }
}

/// The slots that a kernel reads.
#[derive(Default)]
pub(crate) struct Slots {
    constants: Vec<Slot>,
    per_step: Vec<Slot>,
    known: FxHashMap<Slot, Source>,
}

impl Slots {
    pub fn source(&mut self, graph: &Graph, slot: Slot) -> Source {
        *self.known.entry(slot).or_insert_with(|| {
            if graph.dependence(slot.node) == Dependence::NONE {
                self.constants.push(slot);
                Source::Constant(self.constants.len() as u32 - 1)
            } else {
                self.per_step.push(slot);
                Source::PerStep(self.per_step.len() as u32 - 1)
            }
        })
    }
}

/// The part of a graph that computes a kernel's slots.
pub(crate) struct Uniforms {
    graph: Graph,
    constants: Vec<Slot>,
    per_step: Vec<Slot>,
    /// The nodes that `per_step` needs, operands first.
    timed: Vec<Node>,
}

impl Uniforms {
    pub fn new(source: &Graph, slots: &Slots) -> Self {
        let mut graph = Graph::default();
        let mut import = |slots: &[Slot]| -> Vec<Slot> {
            let nodes = graph.import(source, &nodes_of(slots), |_, _| None);
            slots.iter().zip(nodes).map(|(&slot, node)| Slot { node, ..slot }).collect()
        };
        let constants = import(&slots.constants);
        let per_step = import(&slots.per_step);
        let timed = graph.reachable(&nodes_of(&per_step));
        Self { graph, constants, per_step, timed }
    }

    pub fn per_step_width(&self) -> usize {
        self.per_step.len()
    }

    pub fn constants<T: Real>(&self, parameters: &[f64]) -> Result<Vec<T>, KernelError> {
        let values = self.graph.evaluate(|input| parameter(input, parameters), |_, value| value);
        let constant = |slot: &Slot| T::checked(values[slot.node.index()]).map(|value| slot.of(value.widen()));
        self.constants.iter().map(constant).collect()
    }

    /// Replaces `table` with one group of values for each tick.
    pub fn per_step<T: Real>(&self, parameters: &[f64], ticks: &[Tick], table: &mut Vec<T>) {
        let width = self.per_step.len();
        table.resize(width * ticks.len(), T::zero());
        if width == 0 {
            return;
        }
        let mut columns = vec![[0.0; RUN]; self.graph.len()];
        for (run, (ticks, table)) in ticks.chunks(RUN).zip(table.chunks_mut(RUN * width)).enumerate() {
            for &node in &self.timed {
                let is_timeless = self.graph.dependence(node) == Dependence::NONE;
                if run == 0 || !is_timeless {
                    self.compute(node, parameters, ticks, &mut columns);
                }
            }
            for (index, slot) in self.per_step.iter().enumerate() {
                let cells = table[index..].iter_mut().step_by(width);
                for (cell, &value) in cells.zip(&columns[slot.node.index()]) {
                    *cell = slot.of(value);
                }
            }
        }
    }

    /// Fills a node's column from those of its operands.
    #[inline]
    fn compute(&self, node: Node, parameters: &[f64], ticks: &[Tick], columns: &mut [Column]) {
        let (operands, rest) = columns.split_at_mut(node.index());
        let column = &mut rest[0];
        let op = self.graph.op(node);
        let value = |at: usize| {
            let input = |input| ticks[at].input(input).unwrap_or_else(|| parameter(input, parameters));
            op.apply(|operand| operands[operand.index()][at], input)
        };
        if self.graph.dependence(node) == Dependence::NONE {
            column.fill(value(0));
        } else if let Op::Binary(op, a, b) = op {
            // A loop of its own lets the compiler vectorise the common case.
            let pairs = operands[a.index()].iter().zip(&operands[b.index()]);
            for (cell, (&a, &b)) in column[..ticks.len()].iter_mut().zip(pairs) {
                *cell = op.apply(a, b);
            }
        } else {
            for (at, cell) in column[..ticks.len()].iter_mut().enumerate() {
                *cell = value(at);
            }
        }
    }
}

fn nodes_of(slots: &[Slot]) -> Vec<Node> {
    slots.iter().map(|slot| slot.node).collect()
}

fn parameter(input: Input, parameters: &[f64]) -> f64 {
    match input {
        Input::Parameter(index) => parameters[index as usize],
        _ => f64::NAN,
    }
}
