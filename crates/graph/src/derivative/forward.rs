//! Forward differentiation along one direction: one pass gives the derivative of every root.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::rule::{Link, Rate};
use crate::expr::{Builder, Expr};
use crate::op::Node;

/// A variable's part in a direction, or an output's weight in a sum.
#[derive(Clone, Copy, Debug)]
pub struct Seed {
    /// The variable or the output.
    pub node: Node,
    /// Its rate or weight. Where this is zero it contributes zero, even through an infinite slope.
    pub weight: Node,
}

/// The derivative of the root with this number.
#[derive(Clone, Copy)]
pub(crate) struct Tangent<'a> {
    pub root: usize,
    pub value: Expr<'a>,
}

/// Some numbered roots, ready for any number of passes. A pass visits only what moves, so a thousand independent
/// noises cost a thousand small passes.
pub(crate) struct Forward<'a> {
    builder: &'a Builder,
    /// The readers of every node that the roots need.
    readers: FxHashMap<Node, Vec<Node>>,
    numbers: FxHashMap<Node, Vec<usize>>,
}

impl<'a> Forward<'a> {
    pub fn new(builder: &'a Builder, roots: impl IntoIterator<Item = (usize, Node)>) -> Self {
        let mut numbers: FxHashMap<Node, Vec<usize>> = FxHashMap::default();
        for (number, root) in roots {
            numbers.entry(root).or_default().push(number);
        }
        let graph = builder.graph();
        let roots: Vec<Node> = numbers.keys().copied().collect();
        let mut readers: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        for node in graph.reachable(&roots) {
            readers.insert(node, Vec::new());
            for operand in graph.op(node).operands() {
                readers.entry(operand).or_default().push(node);
            }
        }
        Self { builder, readers, numbers }
    }

    /// How many nodes the roots need.
    pub fn size(&self) -> usize {
        self.readers.len()
    }

    /// The derivatives that are not always zero, in the order of their roots' numbers. `on_visit` is called for each
    /// node that moves, and can end the pass.
    pub fn tangents<E>(
        &self,
        direction: impl IntoIterator<Item = Seed>,
        mut on_visit: impl FnMut() -> Result<(), E>,
    ) -> Result<Vec<Tangent<'a>>, E> {
        let mut rates: FxHashMap<Node, Rate> = FxHashMap::default();
        for Seed { node, weight } in direction {
            if self.readers.contains_key(&node) {
                let rate = Rate::new(self.builder.expr(weight)).added_to(rates.get(&node).copied());
                rates.insert(node, rate);
            }
        }
        let mut pending: BTreeSet<Node> = rates.keys().copied().collect();
        let mut tangents = Vec::new();
        while let Some(node) = pending.pop_first() {
            on_visit()?;
            let Some(rate) = self.rate(node, &rates) else { continue };
            rates.insert(node, rate);
            pending.extend(&self.readers[&node]);
            for &root in self.numbers.get(&node).into_iter().flatten() {
                tangents.push(Tangent { root, value: rate.masked() });
            }
        }
        tangents.sort_unstable_by_key(|tangent| tangent.root);
        Ok(tangents)
    }

    /// The node's own seed, plus what its operands pass to it.
    fn rate(&self, node: Node, rates: &FxHashMap<Node, Rate<'a>>) -> Option<Rate<'a>> {
        let link = Link::enter(self.builder, node);
        let mut moving: Vec<Node> = link.op.operands().filter(|operand| rates.contains_key(operand)).collect();
        moving.sort_unstable();
        moving.dedup();
        let mut sum = rates.get(&node).copied();
        for operand in moving {
            for share in link.shares(rates[&operand]) {
                if share.operand == operand {
                    sum = Some(share.rate.added_to(sum));
                }
            }
        }
        sum
    }
}
