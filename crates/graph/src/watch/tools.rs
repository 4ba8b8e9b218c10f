//! Rewriting and differentiating expressions under the modes.

use rustc_hash::FxHashMap;

use crate::derivative::Seed;
use crate::expr::{Builder, Expr};
use crate::graph::Dependence;
use crate::op::{Input, Node, Op};

pub(super) fn nodes(values: &[Expr]) -> Vec<Node> {
    values.iter().map(|value| value.node()).collect()
}

/// The copies that [`substitute`] has made so far.
pub(super) struct Copies<'a> {
    builder: &'a Builder,
    made: FxHashMap<Node, Node>,
}

impl<'a> Copies<'a> {
    /// An expression itself, if nothing in it was replaced.
    pub fn of(&self, value: Expr<'a>) -> Expr<'a> {
        self.made.get(&value.node()).map_or(value, |&copy| self.builder.expr(copy))
    }
}

/// Copies what `roots` need, with other values in place of some `State` inputs. Inputs are visited in the order in
/// which they were made, so `replace` can use the copies of anything older.
pub(super) fn substitute<'a>(
    builder: &'a Builder,
    roots: &[Expr<'a>],
    mut replace: impl FnMut(usize, &Copies<'a>) -> Option<Expr<'a>>,
) -> Copies<'a> {
    let order = {
        let graph = builder.graph();
        graph.reachable_where(&nodes(roots), |node| graph.dependence(node).includes(Dependence::STATE))
    };
    let mut copies = Copies { builder, made: FxHashMap::default() };
    for node in order {
        let copy = match builder.expr(node).op() {
            Op::Input(Input::State(index)) => replace(index as usize, &copies),
            op if op.operands().any(|operand| copies.made.contains_key(&operand)) => {
                Some(add_like(builder, node, op.map(|operand| copies.of(builder.expr(operand)).node())))
            }
            _ => None,
        };
        copies.made.extend(copy.map(|copy| (node, copy.node())));
    }
    copies
}

/// Adds an operation that stands in the model's text where `original` does.
pub(super) fn add_like(builder: &Builder, original: Node, op: Op) -> Expr<'_> {
    let origin = builder.graph().origin(original);
    builder.graph_mut().set_origin(origin);
    let added = builder.add(op);
    builder.graph_mut().set_origin(None);
    added
}

/// The derivatives of some values as the states move along a direction, with or without time.
pub(super) fn derivatives<'a>(
    builder: &'a Builder,
    values: &[Expr<'a>],
    with_time: bool,
    direction: &[Option<Expr<'a>>],
) -> Vec<Option<Expr<'a>>> {
    let mut seeds = Vec::new();
    if with_time {
        seeds.push(Seed { node: builder.time().node(), weight: builder.constant(1.0).node() });
    }
    for (state, weight) in (0..).zip(direction) {
        seeds.extend(
            weight
                .map(|weight| Seed { node: builder.add(Op::Input(Input::State(state))).node(), weight: weight.node() }),
        );
    }
    let found = builder.graph_mut().jvp(&nodes(values), &seeds);
    found.into_iter().map(|node| node.map(|node| builder.expr(node))).collect()
}
