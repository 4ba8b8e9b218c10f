//! Evaluates part of a graph many times over, on plain numbers or on intervals.

use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::op::{Binary, Input, Node, Op, Unary};

/// What an [`Evaluator`] computes with: `f64` or [`Interval`](crate::Interval).
pub trait Value: Copy {
    /// The value that is exactly this number.
    fn constant(value: f64) -> Self;
    /// The result of [`Op::Unary`].
    fn unary(op: Unary, a: Self) -> Self;
    /// The result of [`Op::Binary`], for operands that vary independently.
    fn binary(op: Binary, a: Self, b: Self) -> Self;
    /// `a * a`, where both factors are known to be the same number.
    fn square(a: Self) -> Self;
    /// The result of [`Op::Select`].
    fn select(condition: Self, then: Self, otherwise: Self) -> Self;
    /// The result of [`Op::MulAdd`].
    fn mul_add(a: Self, b: Self, c: Self) -> Self;
}

impl Value for f64 {
    #[inline]
    fn constant(value: f64) -> Self {
        value
    }

    #[inline]
    fn unary(op: Unary, a: Self) -> Self {
        op.apply(a)
    }

    #[inline]
    fn binary(op: Binary, a: Self, b: Self) -> Self {
        op.apply(a, b)
    }

    #[inline]
    fn square(a: Self) -> Self {
        a * a
    }

    #[inline]
    fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        if condition != 0.0 { then } else { otherwise }
    }

    #[inline]
    fn mul_add(a: Self, b: Self, c: Self) -> Self {
        a.mul_add(b, c)
    }
}

/// The nodes that some roots need, with room for their values. A run allocates nothing.
///
/// ```
/// use itoflow_graph::{Evaluator, Interval, parse};
///
/// let equations = parse("x' = where(t > 5, 1, t*t)").unwrap();
/// let drift = equations.states[0].drift;
/// let mut bounds = Evaluator::new(&equations.graph, &[drift]);
/// bounds.run(|_| Interval::new(-1.0, 2.0), |_| None);
/// assert_eq!(bounds.root(0), Interval::new(0.0, 4.0));
///
/// let mut point = Evaluator::new(&equations.graph, &[drift]);
/// point.run(|_| 3.0, |_| None);
/// assert_eq!(point.value(drift), Some(9.0));
/// ```
#[derive(Clone, Debug)]
pub struct Evaluator<V> {
    nodes: Vec<Node>,
    /// The operation of each of `nodes`, with its operands renumbered as places in that list.
    ops: Vec<Op>,
    values: Vec<V>,
    places: FxHashMap<Node, usize>,
    root_places: Vec<usize>,
}

impl<V: Value> Evaluator<V> {
    /// Covers `roots` and all that they need. Every value is NaN until the first run.
    pub fn new(graph: &Graph, roots: &[Node]) -> Self {
        let nodes = graph.reachable(roots);
        let places: FxHashMap<Node, usize> = nodes.iter().copied().zip(0..).collect();
        let renumbered = |&node| graph.op(node).map(|operand| Node::new(places[&operand]));
        Self {
            ops: nodes.iter().map(renumbered).collect(),
            values: vec![V::constant(f64::NAN); nodes.len()],
            root_places: roots.iter().map(|root| places[root]).collect(),
            nodes,
            places,
        }
    }

    /// Computes every node. `named` is given the number of each [`Op::Named`], and may return a value that stands in
    /// for its definition. Each input and name is asked for once.
    pub fn run(&mut self, mut input: impl FnMut(Input) -> V, mut named: impl FnMut(u32) -> Option<V>) {
        let values = &mut self.values[..];
        for (place, &op) in self.ops.iter().enumerate() {
            let value = |operand: Node| values[operand.index()];
            values[place] = match op {
                Op::Const(bits) => V::constant(f64::from_bits(bits)),
                Op::Input(which) => input(which),
                Op::Named(id, a) => named(id).unwrap_or(value(a)),
                Op::Unary(op, a) => V::unary(op, value(a)),
                Op::Binary(Binary::Mul, a, b) if a == b => V::square(value(a)),
                Op::Binary(op, a, b) => V::binary(op, value(a), value(b)),
                Op::Select(condition, a, b) => V::select(value(condition), value(a), value(b)),
                Op::MulAdd(a, b, c) => V::mul_add(value(a), value(b), value(c)),
            };
        }
    }

    /// The last run's value for `roots[index]`.
    ///
    /// # Panics
    ///
    /// If there were not that many roots.
    pub fn root(&self, index: usize) -> V {
        self.values[self.root_places[index]]
    }

    /// The last run's value for any node, or `None` if the roots do not need it.
    pub fn value(&self, node: Node) -> Option<V> {
        self.places.get(&node).map(|&place| self.values[place])
    }

    /// The nodes that are covered, operands first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The last run's values, in the order of [`Self::nodes`].
    pub fn values(&self) -> &[V] {
        &self.values
    }
}
