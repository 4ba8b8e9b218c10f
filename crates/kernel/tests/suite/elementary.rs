//! Each function against the platform's own library, over its whole range and at its special values.

use std::f64::consts::{FRAC_PI_2, LN_2};

use itoflow_graph::{Binary, Graph, Input, Node, Unary};
use itoflow_kernel::{Precision, Real};

use crate::common::{Dice, same, values_at};

/// The right answer for one argument.
type Truth = fn(f64) -> f64;

const SAMPLES: usize = 60_000;

fn specials<T: Real>() -> Vec<T> {
    let tiniest = T::from_lane_bits(1);
    let magnitudes = [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN].map(T::narrow);
    magnitudes.into_iter().chain([tiniest, T::min_positive_value(), T::max_value()]).flat_map(|x| [x, -x]).collect()
}

/// Any bit pattern, everyday sizes, and the places where an argument reduction cancels.
fn sample<T: Real>(dice: &mut Dice) -> T {
    let largest = T::max_value().widen().ln() * 1.2;
    T::narrow(match dice.bits() % 7 {
        0 => return T::from_lane_bits(dice.bits()),
        1 => dice.between(-2.0, 2.0),
        2 => dice.between(-20.0, 20.0),
        3 => dice.between(-largest, largest),
        4 => 1.0 + dice.between(-1.0, 1.0) * dice.between(-30.0, 0.0).exp(),
        5 => dice.between(0.0, 45.0).exp().round() * FRAC_PI_2,
        _ => dice.between(-30.0, 30.0).round() * LN_2 / 2.0 + dice.between(-1e-3, 1e-3),
    })
}

/// Checks `build` on the two states against `truth`.
fn check<T: Real>(
    name: &str,
    points: &[Vec<T>],
    build: impl Fn(&mut Graph, Node, Node) -> Node,
    truth: impl Fn(f64, f64) -> f64,
) {
    let mut graph = Graph::default();
    let [x, y] = [0, 1].map(|k| graph.input(Input::State(k)));
    let result = build(&mut graph, x, y);
    // In f64 the reference may itself be an ulp out.
    let most_ulps = if T::PRECISION == Precision::F64 { 3.0 } else { 4.0 };
    let mut worst = 0f64;
    for (point, got) in points.iter().zip(values_at(graph, result, points)) {
        let exact = truth(point[0].widen(), point[1].widen());
        let rounded = T::narrow(exact);
        let is_special = point.iter().any(|x| x.is_zero() || !x.is_finite());
        if !rounded.is_finite() || exact == 0.0 && is_special {
            assert!(same(got, rounded), "{name}{point:?} is {got:?}, not {rounded:?}");
            continue;
        }
        let binade = f64::from_bits(rounded.abs().max(T::min_positive_value()).widen().to_bits() >> 52 << 52);
        let ulps = (got.widen() - exact).abs() / binade / T::epsilon().widen();
        assert!(ulps <= most_ulps, "{name}{point:?} is {ulps} ulp out");
        worst = worst.max(ulps);
    }
    println!("{name} {}: {worst:.2} ulp", T::PRECISION.name());
}

fn single_arguments<T: Real>() -> Vec<Vec<T>> {
    let mut dice = Dice(1);
    // The doubles and floats that lie closest of all to a multiple of π/2.
    let hardest = [6381956970095103.0 * 2f64.powi(797), 16367173.0 * 2f64.powi(72)].map(T::narrow);
    let mut arguments = specials();
    arguments.extend(hardest);
    arguments.extend((0..SAMPLES).map(|_| sample::<T>(&mut dice)));
    arguments.into_iter().map(|x| vec![x, T::one()]).collect()
}

fn one_argument<T: Real>() {
    let functions: [(Unary, Truth); 9] = [
        (Unary::Exp, f64::exp),
        (Unary::Log, f64::ln),
        (Unary::Sin, libm::sin),
        (Unary::Cos, libm::cos),
        (Unary::Tan, libm::tan),
        (Unary::Tanh, f64::tanh),
        (Unary::Sqrt, f64::sqrt),
        (Unary::Floor, f64::floor),
        (Unary::Abs, f64::abs),
    ];
    for (op, truth) in functions {
        check::<T>(op.name(), &single_arguments(), |graph, x, _| graph.unary(op, x), |x, _| truth(x));
    }
}

fn two_arguments<T: Real>() {
    let mut dice = Dice(2);
    let mut points: Vec<Vec<T>> = Vec::new();
    for x in specials() {
        points.extend(specials().into_iter().map(|y| vec![x, y]));
    }
    points.extend((0..SAMPLES).map(|_| vec![sample(&mut dice), sample(&mut dice)]));
    // Powers whose results span the whole range, where the logarithm's error is magnified most.
    points.extend((0..SAMPLES).map(|_| {
        let x = sample::<T>(&mut dice);
        let y = dice.between(-1.0, 1.0) * T::max_value().widen().ln() / x.abs().widen().ln();
        vec![x, T::narrow(if x < T::zero() { y.round() } else { y })]
    }));
    check("pow", &points, |graph, x, y| graph.binary(Binary::Pow, x, y), f64::powf);
    check("atan2", &points, |graph, y, x| graph.binary(Binary::Atan2, y, x), f64::atan2);
    for (op, truth) in [(Binary::Min, f64::min as fn(f64, f64) -> f64), (Binary::Max, f64::max)] {
        let distinct: Vec<_> = points.iter().filter(|point| point[0] != point[1]).cloned().collect();
        check(
            op.name(),
            &distinct,
            |graph, x, y| graph.binary(op, x, y),
            |x, y| if x.is_nan() || y.is_nan() { f64::NAN } else { truth(x, y) },
        );
    }
}

fn fixed_operands<T: Real>() {
    let points = &single_arguments::<T>()[..10_000];
    let with = |op, constant: f64| {
        move |graph: &mut Graph, x, _| {
            let constant = graph.constant(constant);
            graph.binary(op, x, constant)
        }
    };
    for y in
        [-64.0, -13.0, -6.0, -4.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.5, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 12.0, 63.0, 65.0]
    {
        // A half-integer power is a square root, and has that function's values at -0 and -∞.
        let is_exempt = |x: T| y % 1.0 != 0.0 && (same(x, T::neg_zero()) || x == T::neg_infinity());
        let points: Vec<_> = points.iter().filter(|point| !is_exempt(point[0])).cloned().collect();
        check(&format!("x^{y}"), &points, with(Binary::Pow, y), |x, _| x.powf(y));
    }
    for d in [0.0, 2.0, 3.0, -49.0, 0.5625, 1e-20, 1e20, f64::INFINITY] {
        check(&format!("x/{d}"), points, with(Binary::Div, d), |x, _| x / T::narrow(d).widen());
    }
}

#[test]
fn functions_of_one_argument_are_within_4_ulp() {
    one_argument::<f64>();
    one_argument::<f32>();
}

#[test]
fn functions_of_two_arguments_are_within_4_ulp() {
    two_arguments::<f64>();
    two_arguments::<f32>();
}

#[test]
fn shortcuts_for_fixed_exponents_and_divisors_are_within_4_ulp() {
    fixed_operands::<f64>();
    fixed_operands::<f32>();
}

fn exact_values<T: Real>() {
    let cases = [
        (Unary::Exp, 0.0, 1.0),
        (Unary::Log, 1.0, 0.0),
        (Unary::Cos, 0.0, 1.0),
        (Unary::Sin, FRAC_PI_2, 1.0),
        (Unary::Cos, 2.0 * FRAC_PI_2, -1.0),
        (Unary::Tanh, f64::INFINITY, 1.0),
        (Unary::Sign, -3.0, -1.0),
        (Unary::Sign, 0.0, 0.0),
    ];
    for (op, x, y) in cases {
        let mut graph = Graph::default();
        let state = graph.input(Input::State(0));
        let result = graph.unary(op, state);
        assert_eq!(values_at(graph, result, &[vec![T::narrow(x)]])[0].widen(), y, "{op:?}({x})");
    }
}

#[test]
fn familiar_values_are_exact() {
    exact_values::<f64>();
    exact_values::<f32>();
}
