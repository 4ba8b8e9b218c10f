//! Finds the weights `exp(a - max(a, b, ...))` of a softmax, whether typed out or made by `logsumexp`.
//!
//! The largest is exactly 1, so only a weight's absolute error counts. That allows a cheaper `exp` which never gives
//! a subnormal number; each product with one would cost an Intel core as much as 200 ordinary ones.

use itoflow_graph::{Binary, Graph, Node, Op, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

/// What a weight is made of.
#[derive(Clone, Copy)]
pub(crate) struct Weight {
    pub logit: Node,
    pub maximum: Node,
}

#[derive(Default)]
pub(crate) struct Softmaxes {
    /// By the node of each `exp`.
    pub weights: FxHashMap<Node, Weight>,
    /// The logits of each maximum.
    pub logits: FxHashMap<Node, Vec<Node>>,
    /// Logits that nothing else reads, so their last bit does not matter.
    pub private_logits: FxHashSet<Node>,
}

impl Softmaxes {
    /// `uses` counts each node's readers. Only whole sets of weights count, so a NaN logit still reaches the result.
    pub fn find(graph: &Graph, candidates: impl Iterator<Item = Node>, uses: &[u32]) -> Self {
        let mut by_maximum: FxHashMap<Node, Vec<(Node, Weight)>> = FxHashMap::default();
        for node in candidates {
            if let Some(weight) = as_weight(graph, node) {
                by_maximum.entry(weight.maximum).or_default().push((node, weight));
            }
        }
        let mut found = Self::default();
        for (maximum, mut weights) in by_maximum {
            let mut logits = graph.reachable_where(&[maximum], |node| is_maximum(graph, node));
            logits.retain(|&node| !is_maximum(graph, node));
            weights.sort_unstable_by_key(|(_, weight)| weight.logit);
            if logits.iter().eq(weights.iter().map(|(_, weight)| &weight.logit)) {
                found.weights.extend(weights);
                // The maximum and the weight are its two readers.
                found.private_logits.extend(logits.iter().filter(|logit| uses[logit.index()] == 2));
                found.logits.insert(maximum, logits);
            }
        }
        found
    }
}

fn is_maximum(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Op::Binary(Binary::Max, ..))
}

fn as_weight(graph: &Graph, node: Node) -> Option<Weight> {
    let Op::Unary(Unary::Exp, difference) = graph.op(node) else { return None };
    let Op::Binary(Binary::Sub, logit, shift) = graph.op(difference) else { return None };
    let maximum = [shift, guarded(graph, shift)].into_iter().find(|&node| is_maximum(graph, node))?;
    Some(Weight { logit, maximum })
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
