//! `jvp`, `vjp` and the sparse Jacobian, against finite differences.

use itoflow_graph::{Binary, Graph, Input, Node, Op, Seed, Unary, parse};
use proptest::prelude::*;

use crate::support::{INPUTS, RandomGraph, numbered, of_input, random_graph, seeded};

fn values(graph: &Graph, point: &[f64]) -> Vec<f64> {
    graph.evaluate(|input| of_input(point, input), |_, value| value)
}

fn read(values: &[f64], node: Option<Node>) -> f64 {
    node.map_or(0.0, |node| values[node.index()])
}

/// Each node's slope by each input, as `[input][node]`.
fn finite_differences(graph: &Graph, point: &[f64], step: f64) -> Vec<Vec<f64>> {
    let moved = |input: usize, by: f64| {
        let mut point = point.to_vec();
        point[input] += by;
        values(graph, &point)
    };
    let slopes = |input| {
        let pairs = moved(input, step).into_iter().zip(moved(input, -step));
        pairs.map(|(above, below)| (above - below) / (2.0 * step)).collect()
    };
    (0..point.len()).map(slopes).collect()
}

/// Whether `output` is computed from moderate numbers that vary smoothly, so that differences can be trusted. The
/// root or power of an exact zero is left out: it may have no derivative, though its differences are zero.
fn is_tame(graph: &Graph, output: Node, point: &[f64]) -> bool {
    let at_point = values(graph, point);
    let fine = finite_differences(graph, point, 1e-6);
    let coarse = finite_differences(graph, point, 1e-5);
    graph.reachable(&[output]).into_iter().all(|node| {
        let index = node.index();
        let is_smooth = fine.iter().zip(&coarse).all(|(fine, coarse)| (fine[index] - coarse[index]).abs() < 1e-6);
        let is_singular = match graph.op(node) {
            Op::Unary(Unary::Sqrt, a) | Op::Binary(Binary::Pow, a, _) => at_point[a.index()] <= 0.0,
            Op::Binary(Binary::Atan2, a, b) => at_point[a.index()] == 0.0 && at_point[b.index()] == 0.0,
            _ => false,
        };
        at_point[index].abs() < 100.0 && is_smooth && !is_singular
    })
}

fn seeds(graph: &mut Graph, nodes: &[Node], weights: &[f64]) -> Vec<Seed> {
    nodes.iter().zip(weights).map(|(&node, &weight)| Seed { node, weight: graph.constant(weight) }).collect()
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * (1.0 + b.abs())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn derivatives_of_random_graphs_match_finite_differences(
        random in random_graph(),
        point in prop::collection::vec(-2.0..2.0, INPUTS.len()),
        weights in prop::collection::vec(-1.0..1.0, 20),
    ) {
        let RandomGraph { mut graph, inputs, mut outputs } = random;
        outputs.retain(|&output| is_tame(&graph, output, &point));
        prop_assume!(!outputs.is_empty());
        let differences = finite_differences(&graph, &point, 1e-6);
        let right = |row: usize, column: usize| differences[column][outputs[row].index()];

        let direction = seeds(&mut graph, &inputs, &weights);
        let forward = graph.jvp(&outputs, &direction);
        let weighted_outputs = seeds(&mut graph, &outputs, &weights);
        let backward = graph.vjp(&weighted_outputs, &inputs);
        let jacobian = graph.jacobian(&outputs, &inputs).unwrap();
        let values = values(&graph, &point);

        for (row, &slope) in forward.iter().enumerate() {
            let expected = (0..inputs.len()).map(|column| right(row, column) * weights[column]).sum();
            prop_assert!(is_close(read(&values, slope), expected), "jvp, row {row}");
            for column in 0..inputs.len() {
                let entry = jacobian.iter().find(|entry| entry.row == row && entry.column == column);
                let got = read(&values, entry.map(|entry| entry.value));
                prop_assert!(is_close(got, right(row, column)), "Jacobian, row {row}, column {column}");
            }
        }
        for (column, &slope) in backward.iter().enumerate() {
            let expected = (0..outputs.len()).map(|row| right(row, column) * weights[row]).sum();
            prop_assert!(is_close(read(&values, slope), expected), "vjp, column {column}");
        }
    }
}

#[test]
fn a_variable_moves_those_that_are_defined_from_it() {
    let mut equations = parse("a = 3; b = 2*a; x' = a*b").unwrap();
    let graph = &mut equations.graph;
    let [a, b] = [0, 1].map(|id| graph.add(Op::Named(id, equations.parameters[id as usize].default)));
    let drift = equations.states[0].drift;
    let direction = seeds(graph, &[a, b], &[1.0, 10.0]);
    let forward = graph.jvp(&[drift], &direction);
    let output = seeds(graph, &[drift], &[1.0]);
    let backward = graph.vjp(&output, &[a, b]);
    let jacobian = graph.jacobian(&[drift], &[a, b]).unwrap();
    let values = values(graph, &[0.0; 4]);
    assert_eq!(read(&values, forward[0]), 42.0);
    assert_eq!([0, 1].map(|k| read(&values, backward[k])), [12.0, 3.0]);
    assert_eq!([0, 1].map(|k| values[jacobian[k].value.index()]), [12.0, 3.0]);
}

#[test]
fn a_zero_weight_passes_nothing_through_an_infinite_slope() {
    let mut graph = Graph::default();
    let x = graph.input(Input::State(0));
    let root = graph.unary(Unary::Sqrt, x);
    for weight in [graph.constant(0.0), graph.input(Input::Time)] {
        let forward = graph.jvp(&[root], &[Seed { node: x, weight }])[0];
        let backward = graph.vjp(&[Seed { node: root, weight }], &[x])[0];
        let values = values(&graph, &[0.0; 4]);
        assert_eq!([read(&values, forward), read(&values, backward)], [0.0, 0.0]);
    }
}

#[test]
fn a_large_jacobian_has_only_its_own_entries_and_a_dense_one_is_refused() {
    let count = 10_000;
    let jacobian = |drift: &str| {
        let text = format!("total = {}\n{}\ny' = total", numbered(count, "x#", "+"), numbered(count, drift, "\n"));
        let mut equations = parse(&text).unwrap();
        let drifts: Vec<_> = equations.states.iter().map(|state| state.drift).collect();
        let states: Vec<_> = (0..=count as u32).map(|k| equations.graph.input(Input::State(k))).collect();
        equations.graph.jacobian(&drifts, &states)
    };
    assert_eq!(jacobian("x#' = y*x#").unwrap().len(), 3 * count);
    assert!(jacobian("x#' = total*x#").unwrap_err().message.contains("Jacobian"));
}
