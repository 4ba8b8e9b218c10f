//! An expression graph in which equal subexpressions are one node.
//!
//! A node's operands always come before it, so every pass is a loop and deep expressions cannot overflow the stack.

use std::collections::BinaryHeap;
use std::ops::BitOr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{ModelError, Span};
use crate::limits::{MAX_NODES, too_many};
use crate::op::{Binary, Input, Node, Op, Unary};

/// The kinds of input that a value depends on, which decide how often it must be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependence(u8);

impl Dependence {
    /// Only numbers and parameters: fixed for the run.
    pub const NONE: Self = Self(0);
    /// The time or the step.
    pub const TIME: Self = Self(1);
    /// A number that is fixed for each path.
    pub const PATH: Self = Self(2);
    /// One of the states.
    pub const STATE: Self = Self(4);
    /// A step's random numbers.
    pub const NOISE: Self = Self(8);

    /// Whether it has any of the kinds in `other`.
    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether all paths share the value.
    pub fn is_uniform(self) -> bool {
        self == Self::NONE || self == Self::TIME
    }
}

impl BitOr for Dependence {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Debug)]
struct Entry {
    op: Op,
    dependence: Dependence,
    origin: Option<Span>,
}

/// Operations on real numbers. Nodes are only ever added, so a [`Node`] stays valid in every later copy.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    entries: Vec<Entry>,
    known: FxHashMap<Op, Node>,
    current_origin: Option<Span>,
    /// How many nodes compute something.
    operations: usize,
}

impl Graph {
    /// The number of nodes, which is one more than the highest [`Node::index`].
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether no node has been added.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How the node is computed, after any simplification.
    pub fn op(&self, node: Node) -> Op {
        self.entries[node.index()].op
    }

    /// The kinds of input that reach the node, through any number of operations.
    pub fn dependence(&self, node: Node) -> Dependence {
        self.entries[node.index()].dependence
    }

    /// Where in the model's text the node was first written.
    pub fn origin(&self, node: Node) -> Option<Span> {
        self.entries[node.index()].origin
    }

    pub(crate) fn current_origin(&self) -> Option<Span> {
        self.current_origin
    }

    pub(crate) fn operations(&self) -> usize {
        self.operations
    }

    pub(crate) fn check_size(&self) -> Result<(), ModelError> {
        if self.operations <= MAX_NODES { Ok(()) } else { Err(too_many(MAX_NODES, "operations")) }
    }

    /// Sets the origin of the nodes added from now on.
    pub fn set_origin(&mut self, origin: Option<Span>) {
        self.current_origin = origin;
    }

    /// The value, if the node is a plain number. A parameter is not.
    pub fn as_constant(&self, node: Node) -> Option<f64> {
        match self.op(node) {
            Op::Const(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// [`Self::add`] for a plain number.
    pub fn constant(&mut self, value: f64) -> Node {
        self.add(Op::Const(value.to_bits()))
    }

    /// [`Self::add`] for a value from outside.
    pub fn input(&mut self, input: Input) -> Node {
        self.add(Op::Input(input))
    }

    /// [`Self::add`] for a function of one node.
    pub fn unary(&mut self, op: Unary, a: Node) -> Node {
        self.add(Op::Unary(op, a))
    }

    /// [`Self::add`] for a function of two nodes.
    pub fn binary(&mut self, op: Binary, a: Node, b: Node) -> Node {
        self.add(Op::Binary(op, a, b))
    }

    /// The node for `op`, which is new only if no equal or simpler one exists.
    pub fn add(&mut self, op: Op) -> Node {
        if let Some(simpler) = self.simplify(op) {
            return simpler;
        }
        if let Some(&node) = self.known.get(&op) {
            return node;
        }
        let dependence = match op {
            Op::Input(Input::Time | Input::NextTime | Input::Step) => Dependence::TIME,
            Op::Input(Input::PathParameter(_)) => Dependence::PATH,
            Op::Input(Input::State(_)) => Dependence::STATE,
            Op::Input(Input::Noise(_)) => Dependence::NOISE,
            _ => op.operands().fold(Dependence::NONE, |all, operand| all | self.dependence(operand)),
        };
        let node = Node::new(self.entries.len());
        self.operations += usize::from(op.computes());
        self.entries.push(Entry { op, dependence, origin: self.current_origin });
        self.known.insert(op, node);
        node
    }

    /// Only rewrites that hold for every operand, infinity and NaN included: `0 * x` stays.
    fn simplify(&mut self, op: Op) -> Option<Node> {
        if !op.computes() {
            return None;
        }
        if op.operands().all(|operand| self.as_constant(operand).is_some()) {
            let value = op.apply(|operand| self.as_constant(operand).unwrap_or(f64::NAN), |_| f64::NAN);
            // `sqrt(-1)` stays as written, so that a failure can name it.
            return value.is_finite().then(|| self.constant(value));
        }
        let is = |node, value| self.as_constant(node) == Some(value);
        match op {
            Op::Unary(Unary::Neg, a) => match self.op(a) {
                Op::Unary(Unary::Neg, inner) => Some(inner),
                _ => None,
            },
            Op::Binary(Binary::Add | Binary::Sub, a, b) if is(b, 0.0) => Some(a),
            Op::Binary(Binary::Add, a, b) if is(a, 0.0) => Some(b),
            Op::Binary(Binary::Mul | Binary::Div | Binary::Pow, a, b) if is(b, 1.0) => Some(a),
            Op::Binary(Binary::Mul, a, b) if is(a, 1.0) => Some(b),
            Op::Binary(Binary::Mul, a, b) if is(a, -1.0) => Some(self.unary(Unary::Neg, b)),
            Op::Binary(Binary::Mul, a, b) if is(b, -1.0) => Some(self.unary(Unary::Neg, a)),
            Op::Binary(Binary::Pow, _, b) if is(b, 0.0) => Some(self.constant(1.0)),
            Op::Binary(Binary::Pow, a, b) if is(b, 2.0) => Some(self.binary(Binary::Mul, a, a)),
            Op::MulAdd(a, b, c) if is(a, 1.0) => Some(self.binary(Binary::Add, b, c)),
            Op::Select(_, a, b) if a == b => Some(a),
            Op::Select(condition, a, b) => self.as_constant(condition).map(|value| if value != 0.0 { a } else { b }),
            _ => None,
        }
    }

    /// The nodes that `roots` need, operands first.
    pub fn reachable(&self, roots: &[Node]) -> Vec<Node> {
        self.reachable_where(roots, |_| true)
    }

    /// Like [`Self::reachable`], looking only at the operands of nodes that `descend` accepts.
    pub fn reachable_where(&self, roots: &[Node], descend: impl Fn(Node) -> bool) -> Vec<Node> {
        let mut seen: FxHashSet<Node> = roots.iter().copied().collect();
        let mut pending: BinaryHeap<Node> = seen.iter().copied().collect();
        let mut order = Vec::new();
        while let Some(node) = pending.pop() {
            order.push(node);
            if descend(node) {
                pending.extend(self.op(node).operands().filter(|&operand| seen.insert(operand)));
            }
        }
        order.reverse();
        order
    }

    /// Copies `roots` from `source` into this graph. `replace` may stand a node of this graph in for any operation.
    /// The marks that only differentiation needs are dropped, so equal values behind different names are shared.
    pub fn import(
        &mut self,
        source: &Graph,
        roots: &[Node],
        mut replace: impl FnMut(&mut Graph, Op) -> Option<Node>,
    ) -> Vec<Node> {
        let mut copies = FxHashMap::default();
        for node in source.reachable(roots) {
            self.set_origin(source.origin(node));
            let copy = replace(self, source.op(node)).unwrap_or_else(|| {
                match source.op(node).map(|operand| copies[&operand]) {
                    Op::Named(_, inner) | Op::Unary(Unary::Detach, inner) => inner,
                    op => self.add(op),
                }
            });
            copies.insert(node, copy);
        }
        self.set_origin(None);
        roots.iter().map(|root| copies[root]).collect()
    }

    /// The plain evaluator: the value of every node, by index. `round` is applied to each result.
    pub fn evaluate(&self, input: impl Fn(Input) -> f64, round: impl Fn(Node, f64) -> f64) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.len());
        for entry in &self.entries {
            let value = entry.op.apply(|operand| values[operand.index()], &input);
            values.push(round(Node::new(values.len()), value));
        }
        values
    }
}
