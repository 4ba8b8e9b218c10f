//! A scheme's weighted sums, in as few instructions as can be. Whatever factor all paths share is left to the host.

use itoflow_graph::{Binary, Graph, Node, Op, Unary};

use crate::method::Term;

/// `x` plus the terms, which are summed first.
pub(super) fn weighted_sum(graph: &mut Graph, x: Node, terms: impl Iterator<Item = Term<Node>>) -> Node {
    let mut hoisted = Vec::new();
    for term in terms {
        if graph.as_constant(term.vector) != Some(0.0) {
            hoisted.push(hoist(graph, term));
        }
    }
    let Some((first, others)) = hoisted.split_first() else { return x };
    let first_weight = weight(graph, first);
    let mut sum = first.vector;
    if others.iter().all(|term| term.scale == first.scale) {
        // With the first weight taken out, its term needs no multiplication of its own.
        for term in others {
            let ratio = graph.constant(term.coefficient / first.coefficient);
            sum = graph.add(Op::MulAdd(ratio, term.vector, sum));
        }
        return graph.add(Op::MulAdd(first_weight, sum, x));
    }
    sum = graph.binary(Binary::Mul, first_weight, sum);
    for term in others {
        let weight = weight(graph, term);
        sum = graph.add(Op::MulAdd(weight, term.vector, sum));
    }
    graph.binary(Binary::Add, x, sum)
}

fn weight(graph: &mut Graph, term: &Term<Node>) -> Node {
    let coefficient = graph.constant(term.coefficient);
    graph.binary(Binary::Mul, coefficient, term.scale)
}

/// The same term, with the factors of its vector that all paths share moved into its scale.
fn hoist(graph: &mut Graph, term: Term<Node>) -> Term<Node> {
    let mut factor = graph.constant(1.0);
    let mut vector = term.vector;
    loop {
        let is_shared = |node| graph.dependence(node).is_uniform();
        if is_shared(vector) {
            factor = graph.binary(Binary::Mul, factor, vector);
            vector = graph.constant(1.0);
            break;
        }
        let (op, by, inner) = match graph.op(vector) {
            Op::Binary(Binary::Mul, a, b) if is_shared(a) => (Binary::Mul, a, b),
            Op::Binary(op @ (Binary::Mul | Binary::Div), a, b) if is_shared(b) => (op, b, a),
            Op::Unary(Unary::Neg, a) => (Binary::Mul, graph.constant(-1.0), a),
            _ => break,
        };
        graph.set_origin(graph.origin(vector));
        factor = graph.binary(op, factor, by);
        graph.set_origin(None);
        vector = inner;
    }
    Term { scale: graph.binary(Binary::Mul, term.scale, factor), vector, ..term }
}
