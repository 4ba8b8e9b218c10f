//! The two routes to the noise's effects share only the chain rule, so each checks the other.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Route;
use crate::budget::Budget;
use crate::{Calculus, Equations, Input, Node, parse};

const STATES: usize = 14;

/// `#` is a state's own number, and `@` the next state's.
const NOISE_TERMS: &[&str] = &[
    "(x# - mean)*dW#",
    "sqrt(mean)*dW# + x#*dW",
    "sqrt(x#)*dW#",
    "x#*(dW# - market)",
    "(market + dW@)/(1 + x# + spread)",
    "where(x# > 0.5, log(x#)*dW#, -top*market)",
    "sqrt(x#)*(x@*dW# - sin(product)*dW)",
    "top*dW# - x@*x@*dW@",
    "dW#",
    "0*dt",
];

const BARRIERS: &str = "stop when mean >= 2; stop when top >= 3; stop when x0 - x1 >= 2; reflect x2 >= -spread_of_rest";

fn model(noise_terms: &[&str]) -> Equations {
    let each = |from: usize, pattern: &str, separator: &str| {
        let parts: Vec<_> = (from..STATES).map(|k| pattern.replace('#', &k.to_string())).collect();
        parts.join(separator)
    };
    let mut lines = vec![
        format!("mean = ({})/{STATES}", each(0, "x#", " + ")),
        format!("spread = {}", each(0, "(x# - mean)^2", " + ")),
        format!("spread_of_rest = {}", each(3, "x#^2", " - ")),
        format!("top = max({})", each(0, "x#", ", ")),
        format!("product = {}", each(0, "(0.5 + x#)", "*")),
        format!("market = {}", each(0, "x#*dW#", " + ")),
        BARRIERS.into(),
    ];
    for (k, term) in noise_terms.iter().enumerate() {
        let term = term.replace('#', &k.to_string()).replace('@', &((k + 1) % STATES).to_string());
        lines.push(format!("dx{k} = {term}"));
    }
    parse(&lines.join("\n")).unwrap()
}

/// The drifts, then each barrier's variance and covariances.
fn effects(equations: &Equations, route: Route, x: &[f64]) -> Vec<f64> {
    let derived = equations.derive_by(route, Calculus::Stratonovich, Budget::unlimited(&|| false), &|| false).unwrap();
    let input = |input| if let Input::State(k) = input { x[k as usize] } else { f64::NAN };
    let values = derived.graph.evaluate(input, |_, value| value);
    let mut nodes: Vec<Option<Node>> = derived.drifts.iter().copied().map(Some).collect();
    for noise in &derived.barrier_noises {
        nodes.push(noise.variance);
        nodes.extend((0..STATES).map(|state| noise.covariances.get(&state).copied()));
    }
    nodes.into_iter().map(|node| node.map_or(0.0, |node| values[node.index()])).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn moments_agree_with_columns(
        kinds in prop::collection::vec(prop::sample::select(NOISE_TERMS), 1..4),
        x in prop::collection::vec(prop_oneof![1 => Just(0.0), 6 => 0.1..1.0], STATES),
    ) {
        let noise_terms: Vec<&str> = kinds.iter().copied().cycle().take(STATES).collect();
        let equations = model(&noise_terms);
        let by_columns = effects(&equations, Route::Columns, &x);
        let by_moments = effects(&equations, Route::Moments, &x);
        for (a, b) in by_columns.into_iter().zip(by_moments) {
            // A state at zero under a root, which other noise moves, has an infinite correction.
            prop_assert!(!a.is_finite() || (a - b).abs() <= 1e-10 * (1.0 + a.abs()), "{a} and {b}");
        }
    }
}
