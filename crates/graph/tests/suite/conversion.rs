//! Large models whose states share sums: converting their calculus, and their barriers' variances.

use std::cell::Cell;

use itoflow_graph::{Calculus, Derived, Input, Node, parse};

use crate::support::numbered;

const COUNT: usize = 10_000;
const N: f64 = COUNT as f64;

fn state(k: usize) -> f64 {
    1.0 + k as f64 / N
}

fn total(term: impl Fn(f64) -> f64) -> f64 {
    (0..COUNT).map(|k| term(state(k))).sum()
}

fn model(equation: &str, rest: &str) -> String {
    let mean = numbered(COUNT, "x#", " + ");
    let top = numbered(COUNT, "x#", ", ");
    let market = numbered(COUNT, "dW#", " + ");
    let equations = numbered(COUNT, equation, "\n");
    format!("mean = ({mean})/{COUNT}; top = max({top}); market = ({market})/{COUNT}\n{equations}\n{rest}")
}

struct Converted {
    derived: Derived,
    values: Vec<f64>,
}

impl Converted {
    /// `should_stop` is asked at fixed intervals of work, so its calls measure the work without a clock. Quadratic
    /// work would ask 10,000 times.
    fn new(text: &str, calculus: Calculus) -> Self {
        let polls = Cell::new(0);
        let has_taken_too_long = || polls.replace(polls.get() + 1) > 300;
        let derived = parse(text).unwrap().derive_until(calculus, has_taken_too_long).unwrap().expect("linear work");
        let input = |input| if let Input::State(k) = input { state(k as usize) } else { 0.0 };
        Self { values: derived.graph.evaluate(input, |_, value| value), derived }
    }

    #[track_caller]
    fn assert_is(&self, node: Node, right: f64) {
        let got = self.values[node.index()];
        assert!((got - right).abs() <= 1e-9 * right.abs(), "{got} is not {right}");
    }
}

/// `correction` is `Σⱼ (gⱼ·∇) gⱼ` for the state with that value, worked out on paper.
#[track_caller]
fn assert_converts(equation: &str, correction: impl Fn(f64) -> f64) {
    let to_stratonovich = Converted::new(&model(equation, ""), Calculus::Stratonovich);
    let to_ito = Converted::new(&model(equation, "calculus stratonovich"), Calculus::Ito);
    for k in [0, 17, COUNT - 1] {
        to_stratonovich.assert_is(to_stratonovich.derived.drifts[k], -0.5 * correction(state(k)));
        to_ito.assert_is(to_ito.derived.drifts[k], 0.5 * correction(state(k)));
    }
}

#[test]
fn a_shared_mean_in_the_noise_converts_in_linear_time() {
    let mean = total(|x| x) / N;
    assert_converts("dx# = (x# - mean)*dW#", |x| (x - mean) * (1.0 - 1.0 / N));
    assert_converts("dx# = sqrt(mean)*dW#", |_| 0.5 / N);
    assert_converts("dx# = mean*x#*dW", |x| 2.0 * mean * mean * x);
    assert_converts("dx# = mean*dW# + x#*dW", |x| mean / N + x);
}

#[test]
fn a_shared_sum_of_noises_converts_in_linear_time() {
    let mean = total(|x| x) / N;
    assert_converts("dx# = x#*(dW# - market)", |x| x * (1.0 - 1.0 / N));
    assert_converts("dx# = mean*(dW# + market)", |_| 4.0 * mean / N);
}

#[test]
fn a_shared_maximum_converts_in_linear_time() {
    let top = state(COUNT - 1);
    assert_converts("dx# = top*dW#", |x| if x == top { top } else { 0.0 });
}

#[test]
fn barriers_on_a_shared_mean_take_linear_time() {
    let text = model("dx# = (mean - x#)*dt + x#*dW#", "stop when mean >= 5; stop when top >= 5");
    let stops = Converted::new(&text, Calculus::Ito);
    let [on_mean, on_top] = &stops.derived.barrier_noises[..] else { panic!("there are two stops") };
    stops.assert_is(on_mean.variance.unwrap(), total(|x| x * x) / (N * N));
    stops.assert_is(on_mean.covariances[&17], -state(17).powi(2) / N);
    stops.assert_is(on_top.variance.unwrap(), state(COUNT - 1).powi(2));
}

#[test]
fn work_that_is_quadratic_by_nature_can_be_cancelled() {
    let text = model("dx# = dW#", &numbered(COUNT, "stop when x# >= mean + 9", "\n"));
    assert!(parse(&text).unwrap().derive_until(Calculus::Ito, || true).unwrap().is_none());
}

#[test]
fn walls_at_a_shared_mean_take_linear_time() {
    let text = model("dx# = dW#; dy# = 2*dW#; reflect y# >= mean", "");
    let walls = Converted::new(&text, Calculus::Ito);
    walls.assert_is(walls.derived.barrier_noises[17].variance.unwrap(), 4.0 - 3.0 / N);
}
