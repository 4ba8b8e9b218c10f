//! How large the terms of an expression are before they cancel. Its rounding error is about that times epsilon.

use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::op::{Binary, Node, Op, Unary};

impl Graph {
    /// Adds a node for each root that holds the size of its terms, which is what its rounding error goes with.
    pub fn magnitudes(&mut self, roots: &[Node]) -> Vec<Node> {
        let mut sizes: FxHashMap<Node, Node> = FxHashMap::default();
        for node in self.reachable_where(roots, |node| !self.dependence(node).is_uniform()) {
            let size = match self.op(node) {
                _ if self.dependence(node).is_uniform() => self.unary(Unary::Abs, node),
                Op::Binary(Binary::Add | Binary::Sub, a, b) => self.binary(Binary::Add, sizes[&a], sizes[&b]),
                Op::Binary(Binary::Mul, a, b) => self.binary(Binary::Mul, sizes[&a], sizes[&b]),
                Op::Binary(Binary::Div, a, b) => {
                    let divisor = self.unary(Unary::Abs, b);
                    self.binary(Binary::Div, sizes[&a], divisor)
                }
                Op::Select(condition, a, b) => self.add(Op::Select(condition, sizes[&a], sizes[&b])),
                Op::Unary(Unary::Neg | Unary::Abs | Unary::Sin, a) => sizes[&a],
                // These pass through zero where their argument does not.
                Op::Unary(Unary::Cos | Unary::Log, _) => {
                    let size = self.unary(Unary::Abs, node);
                    let one = self.constant(1.0);
                    self.binary(Binary::Add, size, one)
                }
                _ => self.unary(Unary::Abs, node),
            };
            sizes.insert(node, size);
        }
        roots.iter().map(|root| sizes[root]).collect()
    }
}
