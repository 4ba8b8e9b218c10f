//! Random graphs, wide enough to run out of registers, against the plain evaluator and across back ends.

use crate::common::{Dice, iterate, same};
use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary};
use itoflow_kernel::Real;

/// Each node draws its operands from all earlier ones, so many values are live at once. Results may be bare states.
fn grow(dice: &mut Dice, mut operation: impl FnMut(&mut Graph, u64, [Node; 3]) -> Node) -> (Graph, Vec<Node>) {
    let mut graph = Graph::default();
    let states = [1, 2, 3, 4, 7, 16, 45][dice.bits() as usize % 7];
    let mut nodes: Vec<Node> = (0..states).map(|k| graph.input(Input::State(k))).collect();
    nodes.extend((0..4).map(|_| graph.constant((dice.between(-2.0, 2.0) * 8.0).round() / 8.0)));
    for _ in 0..[2, 10, 60, 400][dice.bits() as usize % 4] {
        let operands = [0; 3].map(|_| nodes[dice.bits() as usize % nodes.len()]);
        let node = operation(&mut graph, dice.bits(), operands);
        if graph.as_constant(node).is_none() && !graph.dependence(node).is_uniform() {
            nodes.push(node);
        }
    }
    let mut next: Vec<Node> = (0..states).map(|_| nodes[dice.bits() as usize % nodes.len()]).collect();
    // Using every node again at the end keeps them all live.
    next[0] = nodes.iter().rev().take(80).fold(next[0], |total, &node| {
        let half = graph.constant(0.5);
        graph.add(Op::MulAdd(half, total, node))
    });
    (graph, next)
}

fn points<T: Real>(dice: &mut Dice, states: usize) -> Vec<Vec<T>> {
    (0..70).map(|_| (0..states).map(|_| T::narrow(dice.between(-2.0, 2.0))).collect()).collect()
}

fn evaluate(graph: &Graph, next: &[Node], point: &[f64]) -> Vec<f64> {
    let input = |input| if let Input::State(k) = input { point[k as usize] } else { f64::NAN };
    let values = graph.evaluate(input, |_, value| value);
    next.iter().map(|node| values[node.index()]).collect()
}

/// Operations that the compiler must round just as the evaluator does.
fn exact_operation(graph: &mut Graph, choice: u64, [a, b, c]: [Node; 3]) -> Node {
    let magnitude = graph.unary(Unary::Abs, a);
    graph.add(match choice % 13 {
        0 => Op::Binary(Binary::Add, a, b),
        1 => Op::Binary(Binary::Sub, a, b),
        2 => Op::Binary(Binary::Min, a, b),
        3 => Op::Binary(Binary::Max, a, b),
        4 => Op::Binary(Binary::Less, a, b),
        5 => Op::Binary(Binary::LessEqual, a, b),
        6 => Op::Binary(Binary::NotEqual, a, b),
        7 => Op::Select(a, b, c),
        8 => Op::Unary(Unary::Neg, a),
        9 => Op::Unary(Unary::Sqrt, magnitude),
        10 => Op::Unary(Unary::Floor, a),
        _ => Op::MulAdd(a, b, c),
    })
}

#[test]
fn exactly_rounded_graphs_match_the_evaluator_to_the_bit() {
    let mut dice = Dice(3);
    for _ in 0..300 {
        let (graph, next) = grow(&mut dice, exact_operation);
        let points = points::<f64>(&mut dice, next.len());
        for (point, got) in points.iter().zip(iterate(&graph, &next, &points, 3)) {
            let wanted = (0..3).fold(point.clone(), |point, _| evaluate(&graph, &next, &point));
            assert!(got.iter().zip(&wanted).all(|(&a, &b)| a == b || same(a, b)), "{got:?} and {wanted:?}");
        }
    }
}

/// Smooth operations with moderate slopes, so that rounding differences stay small.
fn smooth_operation(graph: &mut Graph, choice: u64, [a, b, c]: [Node; 3]) -> Node {
    let (bounded, two) = (graph.unary(Unary::Tanh, a), graph.constant(2.5));
    let (positive, product) = (graph.binary(Binary::Add, bounded, two), graph.binary(Binary::Mul, bounded, b));
    let (negated, wave) = (graph.unary(Unary::Neg, product), graph.unary(Unary::Cos, c));
    graph.add(match choice % 12 {
        0 => Op::Binary(Binary::Add, product, c),
        1 => Op::Binary(Binary::Sub, c, product),
        2 => Op::Binary(Binary::Sub, negated, c),
        3 => Op::Binary(Binary::Div, negated, positive),
        4 => Op::Binary(Binary::Div, negated, two),
        5 => Op::Binary(Binary::Mul, negated, wave),
        6 => Op::Binary(Binary::Pow, positive, wave),
        7 => Op::Binary(Binary::Atan2, b, positive),
        8 => Op::Unary(Unary::Exp, bounded),
        9 => Op::Unary(Unary::Log, positive),
        10 => Op::Unary(Unary::Tan, bounded),
        _ => Op::Unary(Unary::Sin, negated),
    })
}

fn smooth_graphs<T: Real>() {
    let mut dice = Dice(4);
    for _ in 0..60 {
        let (graph, next) = grow(&mut dice, smooth_operation);
        let points = points::<T>(&mut dice, next.len());
        for (point, got) in points.iter().zip(iterate(&graph, &next, &points, 1)) {
            let wanted = evaluate(&graph, &next, &point.iter().map(|x| x.widen()).collect::<Vec<_>>());
            for (got, wanted) in got.iter().zip(wanted) {
                assert!(
                    (got.widen() - wanted).abs() <= 500.0 * T::epsilon().widen() * (1.0 + wanted.abs()),
                    "{got} and {wanted}"
                );
            }
        }
    }
}

#[test]
fn smooth_graphs_match_the_evaluator_to_rounding() {
    smooth_graphs::<f64>();
    smooth_graphs::<f32>();
}
