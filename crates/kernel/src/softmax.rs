//! Finds the weights `exp(a - max(a, b, ...))` of a softmax, whether typed out or made by `logsumexp`.
//!
//! The largest is exactly 1, so only a weight's absolute error counts. That allows a cheaper `exp` which never gives
//! a subnormal number; each product with one would cost an Intel core as much as 200 ordinary ones.

use itoflow_graph::{Binary, Graph, Node, Op, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Softmaxes {
    /// For each weight, its logit and its maximum.
    pub weights: FxHashMap<Node, (Node, Node)>,
    /// The logits of each maximum.
    pub logits: FxHashMap<Node, Vec<Node>>,
    /// Logits that nothing else reads, so their last bit does not matter.
    pub private_logits: FxHashSet<Node>,
}

impl Softmaxes {
    /// `uses` counts each node's readers. Only whole sets of weights count, so a NaN logit still reaches the result.
    pub fn find(graph: &Graph, candidates: impl Iterator<Item = Node>, uses: &[u32]) -> Self {
        let is_maximum = |node| matches!(graph.op(node), Op::Binary(Binary::Max, ..));
        let mut by_maximum: FxHashMap<Node, Vec<(Node, Node)>> = FxHashMap::default();
        for weight in candidates {
            if let Op::Unary(Unary::Exp, difference) = graph.op(weight)
                && let Op::Binary(Binary::Sub, logit, shift) = graph.op(difference)
                && let Some(top) = [shift, guarded(graph, shift)].into_iter().find(|&node| is_maximum(node))
            {
                by_maximum.entry(top).or_default().push((logit, weight));
            }
        }
        let mut found = Self::default();
        for (top, mut weights) in by_maximum {
            let mut logits = graph.reachable_where(&[top], is_maximum);
            logits.retain(|&node| !is_maximum(node));
            weights.sort_unstable();
            if logits.iter().eq(weights.iter().map(|pair| &pair.0)) {
                found.weights.extend(weights.into_iter().map(|(logit, weight)| (weight, (logit, top))));
                found.private_logits.extend(logits.iter().filter(|logit| uses[logit.index()] == 2));
                found.logits.insert(top, logits);
            }
        }
        found
    }
}

/// `x`, if `node` is `where(abs(x) < ∞, x, 0)`, which is how `logsumexp` keeps an infinite maximum out of its shift.
fn guarded(graph: &Graph, node: Node) -> Node {
    if let Op::Select(condition, x, zero) = graph.op(node)
        && let Op::Binary(Binary::Less, size, limit) = graph.op(condition)
        && graph.op(size) == Op::Unary(Unary::Abs, x)
        && [limit, zero].map(|node| graph.as_constant(node)) == [Some(f64::INFINITY), Some(0.0)]
    {
        return x;
    }
    node
}
