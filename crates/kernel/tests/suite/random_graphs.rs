//! Random graphs, wide enough to run out of registers, against the plain evaluator and across back ends.

use itoflow_graph::{Binary, Graph, Input, Node, Op, Unary};
use itoflow_kernel::Real;

use crate::common::{Dice, Loop, Path, same};

/// Adds a node to the graph, given a random number and three earlier nodes.
type Operation = fn(&mut Graph, u64, [Node; 3]) -> Node;

/// Every path has so many columns, of which a graph reads some.
const COLUMNS: u32 = 20;

/// Each node draws its operands from all earlier ones, so many values are live at once. Results may be bare inputs.
fn grow(dice: &mut Dice, operation: Operation, iterations: usize) -> Loop {
    let states = dice.pick(&[1, 2, 3, 4, 7, 16, 45]);
    let columns = dice.pick(&[0, 1, 3, COLUMNS]);
    let stream = dice.pick(&[0, 1, 2, 5, 20]);
    let outputs = dice.pick(&[0, 1, 4]);
    let mut graph = Graph::default();
    let mut nodes: Vec<Node> = (0..states).map(|k| graph.input(Input::State(k))).collect();
    nodes.extend((0..columns).map(|k| graph.input(Input::PathParameter(k))));
    nodes.extend((0..stream).map(|k| graph.input(Input::Noise(k))));
    nodes.extend((0..4).map(|_| graph.constant((dice.between(-2.0, 2.0) * 8.0).round() / 8.0)));
    for _ in 0..dice.pick(&[2, 10, 60, 400]) {
        let operands = [0; 3].map(|_| dice.pick(&nodes));
        let node = operation(&mut graph, dice.bits(), operands);
        if !graph.dependence(node).is_uniform() {
            nodes.push(node);
        }
    }
    let mut next_states: Vec<Node> = (0..states).map(|_| dice.pick(&nodes)).collect();
    let outputs = (0..outputs).map(|_| dice.pick(&nodes)).collect();
    // Using every node again at the end keeps them all live.
    let half = graph.constant(0.5);
    for &node in nodes.iter().rev().take(80) {
        next_states[0] = graph.add(Op::MulAdd(half, next_states[0], node));
    }
    Loop { graph, next_states, outputs, stream: stream as usize, iterations }
}

/// A whole tile and a part of one.
fn paths<T: Real>(dice: &mut Dice, body: &Loop) -> Vec<Path<T>> {
    let mut numbers = |count: usize| (0..count).map(|_| T::narrow(dice.between(-2.0, 2.0))).collect();
    let path = |_| Path {
        states: numbers(body.next_states.len()),
        columns: numbers(COLUMNS as usize),
        stream: numbers(body.stream * body.iterations),
    };
    (0..70).map(path).collect()
}

/// What [`Loop::run`] should give for one path, by the plain evaluator in f64.
fn evaluate<T: Real>(body: &Loop, path: &Path<T>) -> Vec<f64> {
    let mut states: Vec<f64> = path.states.iter().map(|state| state.widen()).collect();
    let mut outputs = Vec::new();
    for iteration in 0..body.iterations {
        let input = |input| match input {
            Input::State(k) => states[k as usize],
            Input::PathParameter(k) => path.columns[k as usize].widen(),
            Input::Noise(k) => path.stream[iteration * body.stream + k as usize].widen(),
            _ => unreachable!("the graphs have no other inputs"),
        };
        let values = body.graph.evaluate(input, |_, value| value);
        states = body.next_states.iter().map(|node| values[node.index()]).collect();
        outputs.extend(body.outputs.iter().map(|node| values[node.index()]));
    }
    [states, outputs].concat()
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
        let body = grow(&mut dice, exact_operation, 3);
        let paths = paths::<f64>(&mut dice, &body);
        for (path, got) in paths.iter().zip(body.run(&paths)) {
            let wanted = evaluate(&body, path);
            assert_eq!(got.len(), wanted.len());
            assert!(got.iter().zip(&wanted).all(|(&a, &b)| a == b || same(a, b)), "{got:?} and {wanted:?}");
        }
    }
}

/// Smooth operations with moderate slopes, so that rounding differences stay small.
fn smooth_operation(graph: &mut Graph, choice: u64, [a, b, c]: [Node; 3]) -> Node {
    let bounded = graph.unary(Unary::Tanh, a);
    let offset = graph.constant(2.5);
    let positive = graph.binary(Binary::Add, bounded, offset);
    let product = graph.binary(Binary::Mul, bounded, b);
    let negated = graph.unary(Unary::Neg, product);
    let wave = graph.unary(Unary::Cos, c);
    graph.add(match choice % 12 {
        0 => Op::Binary(Binary::Add, product, c),
        1 => Op::Binary(Binary::Sub, c, product),
        2 => Op::Binary(Binary::Sub, negated, c),
        3 => Op::Binary(Binary::Div, negated, positive),
        4 => Op::Binary(Binary::Div, negated, offset),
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
        let body = grow(&mut dice, smooth_operation, 1);
        let paths = paths::<T>(&mut dice, &body);
        for (path, got) in paths.iter().zip(body.run(&paths)) {
            for (got, wanted) in got.iter().zip(evaluate(&body, path)) {
                let tolerance = 500.0 * T::epsilon().widen() * (1.0 + wanted.abs());
                assert!((got.widen() - wanted).abs() <= tolerance, "{got} and {wanted}");
            }
        }
    }
}

#[test]
fn smooth_graphs_match_the_evaluator_to_rounding() {
    smooth_graphs::<f64>();
    smooth_graphs::<f32>();
}
