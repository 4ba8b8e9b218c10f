//! Intervals hold every value that they should, and little more.

use std::f64::consts::{FRAC_PI_2, PI};

use itoflow_graph::{Evaluator, Input, Interval, Value, parse};
use proptest::prelude::*;

use crate::support::{BINARY, INPUTS, UNARY, of_input, random_graph, seeded};

const INFINITY: f64 = f64::INFINITY;

/// Where rules change.
const EDGES: [f64; 11] = [0.0, 5e-324, 1e-200, 0.5, 1.0, FRAC_PI_2, 2.0, 3.0, 1e17, 1e300, INFINITY];

fn edges() -> impl Iterator<Item = f64> {
    EDGES.into_iter().flat_map(|edge| [edge, -edge])
}

/// An interval, and some values in it.
#[derive(Clone, Debug)]
struct Sample {
    interval: Interval,
    points: Vec<f64>,
}

fn sample() -> impl Strategy<Value = Sample> {
    let end = || prop_oneof![prop::sample::select(edges().collect::<Vec<_>>()), -2.0..2.0, -9.0..9.0];
    let interval = prop_oneof![
        12 => (end(), end()).prop_map(|(a, b)| Interval::new(a, b)),
        2 => (end(), end()).prop_map(|(a, b)| Interval::new(a, b).hull(Interval::NAN)),
        5 => end().prop_map(Interval::point),
        1 => Just(Interval::NAN),
    ];
    (interval, prop::collection::vec(0.0..1.0, 4)).prop_map(|(interval, fractions)| {
        let inner = fractions.into_iter().map(|fraction| interval.lo + fraction * interval.width());
        let candidates = inner.chain([interval.lo, interval.hi, f64::NAN]).chain(edges());
        Sample { interval, points: candidates.filter(|&point| interval.contains(point)).collect() }
    })
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn each_operation_holds_its_results(a in sample(), b in sample(), c in sample()) {
        for &x in &a.points {
            prop_assert!(Interval::square(a.interval).contains(x * x));
            for op in UNARY {
                prop_assert!(Interval::unary(op, a.interval).contains(op.apply(x)), "{op:?} of {x}");
            }
        }
        let results = BINARY.map(|op| Interval::binary(op, a.interval, b.interval));
        let chosen = Interval::select(a.interval, b.interval, c.interval);
        let fused = Interval::mul_add(a.interval, b.interval, c.interval);
        for &x in &a.points {
            for &y in &b.points {
                for (op, result) in BINARY.into_iter().zip(results) {
                    prop_assert!(result.contains(op.apply(x, y)), "{op:?} of {x} and {y} is not in {result:?}");
                }
                for &z in &c.points {
                    prop_assert!(chosen.contains(f64::select(x, y, z)), "where({x}, {y}, {z})");
                    prop_assert!(fused.contains(x.mul_add(y, z)), "{x}*{y} + {z}");
                }
            }
        }
    }

    #[test]
    fn random_graphs_hold_their_points(random in random_graph(), inputs in prop::collection::vec(sample(), INPUTS.len())) {
        let intervals: Vec<_> = inputs.iter().map(|sample| sample.interval).collect();
        let mut bounds = Evaluator::new(&random.graph, &random.outputs);
        bounds.run(|input| of_input(&intervals, input), |_| None);
        let mut plain = Evaluator::new(&random.graph, &random.outputs);
        for trial in 0..8 {
            let pick = |(k, sample): (usize, &Sample)| sample.points[trial * (k + 1) % sample.points.len()];
            let point: Vec<f64> = inputs.iter().enumerate().map(pick).collect();
            plain.run(|input| of_input(&point, input), |_| None);
            let values = random.graph.evaluate(|input| of_input(&point, input), |_, value| value);
            for (&node, got) in plain.nodes().iter().zip(plain.values()) {
                let value = values[node.index()];
                prop_assert!(got.to_bits() == value.to_bits() || (got.is_nan() && value.is_nan()));
                prop_assert!(bounds.value(node).unwrap().contains(value), "{node:?} at {point:?}");
            }
        }
    }
}

/// The bounds of an expression in `t`.
fn bounds(expression: &str, [from, to]: [f64; 2]) -> Interval {
    let equations = parse(&format!("x' = {expression}")).unwrap();
    let mut evaluator = Evaluator::new(&equations.graph, &[equations.states[0].drift]);
    evaluator.run(|_| Interval::new(from, to), |_| None);
    evaluator.root(0)
}

#[test]
fn bounds_are_tight() {
    let cases = [
        ("t^2", [-1.0, 2.0], [0.0, 4.0]),
        ("t^3", [-1.0, 2.0], [-1.0, 8.0]),
        ("t^4", [-2.0, 1.0], [0.0, 16.0]),
        ("t^-1", [-4.0, -2.0], [-0.5, -0.25]),
        ("t^0.5", [0.0, 4.0], [0.0, 2.0]),
        ("2^t", [-1.0, 3.0], [0.5, 8.0]),
        ("1/t", [2.0, INFINITY], [0.0, 0.5]),
        ("abs(t)", [-3.0, 2.0], [0.0, 3.0]),
        ("sin(t)", [0.0, 3.1], [0.0, 1.0]),
        ("sin(t)", [2.0, 7.0], [-1.0, 2f64.sin()]),
        ("cos(t)", [1.0, 2.0], [2f64.cos(), 1f64.cos()]),
        ("tan(t)", [2.0, 4.0], [2f64.tan(), 4f64.tan()]),
        ("tan(t)", [1.0, 2.0], [-INFINITY, INFINITY]),
        ("atan2(1, t)", [-1.0, 1.0], [PI / 4.0, 3.0 * PI / 4.0]),
        ("floor(t) + sign(t)", [1.0, 1.9], [2.0, 2.0]),
        ("(t < 2) + (t <= 1) + (t == 3) + (t != 3)", [0.0, 1.0], [3.0, 3.0]),
        ("t < 1", [0.0, 1.0], [0.0, 1.0]),
        ("max(t, 0) + min(t, -5)", [-1.0, 2.0], [-5.0, -3.0]),
        ("where(t > 0, sqrt(t), 7)", [-2.0, -1.0], [7.0, 7.0]),
        ("exp(-(t - 40)^2)", [0.0, 100.0], [0.0, 1.0]),
    ];
    for (expression, span, [lo, hi]) in cases {
        let got = bounds(expression, span);
        let is_near = |a: f64, b: f64| a == b || (a - b).abs() < 1e-15;
        assert!(is_near(got.lo, lo) && is_near(got.hi, hi) && !got.may_be_nan, "{expression}: {got:?}");
    }
    assert_eq!(bounds("sqrt(t)", [-1.0, 4.0]), Interval { lo: 0.0, hi: 2.0, may_be_nan: true });
    assert_eq!(bounds("1 + log(t)", [-2.0, -1.0]), Interval::NAN);
    assert_eq!(bounds("t^1.5", [-2.0, -1.0]), Interval::NAN);
}

#[test]
fn a_name_can_be_overridden_and_those_defined_from_it_follow() {
    let equations = parse("a = 1; b = 2*a; x' = b*t; y' = x").unwrap();
    let mut evaluator = Evaluator::new(&equations.graph, &[equations.states[0].drift]);
    let time = |input| {
        assert_eq!(input, Input::Time);
        Interval::point(10.0)
    };
    evaluator.run(time, |id| (id == 0).then_some(Interval::new(3.0, 4.0)));
    assert_eq!(evaluator.root(0), Interval::new(60.0, 80.0));
    evaluator.run(time, |_| None);
    assert_eq!(evaluator.root(0).as_point(), Some(20.0));
    assert_eq!(evaluator.value(equations.states[1].drift), None);
}
