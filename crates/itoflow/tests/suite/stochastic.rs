//! SDE methods, the two calculi, barriers, the pilot and the stability limit.

use itoflow::{ConvergenceStudy, Method, Model, Outcome, Report, Save, Simulation};

use crate::common::lines;

fn simulate<'a>(text: &str) -> Simulation<'a> {
    Model::parse(text).unwrap().simulate().to(1.0)
}

fn assert_mean(report: &Report, name: &str, right: f64, bias: f64) {
    let found = report.last(name).unwrap();
    assert!(
        (found.mean - right).abs() < 5.0 * found.stderr + bias,
        "{}: {name} is {found:?}, not {right}",
        report.method
    );
}

#[test]
fn every_method_solves_the_equation_that_was_written() {
    for method in [Method::Euler, Method::Heun, Method::Milstein] {
        for (calculus, right) in [("ito", 1.0), ("stratonovich", 0.25f64.exp())] {
            let text = format!("calculus {calculus}; dx = 0.5*x*dW1 + 0.5*x*dW2; dy = y*dW2; start x = 1; start y = 1");
            assert_mean(&simulate(&text).method(method).steps(200).paths(200_000).run().unwrap(), "x", right, 0.002);
        }
        // The derivative of the diffusion is infinite at the start, and undefined below zero.
        let root =
            simulate("dv = (1 - v)*dt + sqrt(max(v, 0))*dW; start v = 0").method(method).steps(400).run().unwrap();
        assert_eq!(root.failed, 0);
        assert_mean(&root, "v", 1.0 - (-1f64).exp(), 0.01);
    }
}

/// `orders` are the strong orders of the methods that a study of these equations must list first.
fn assert_study_finds(text: &str, noise: &str, orders: &[(Method, f64)]) {
    let run = simulate(&format!("{text}; start x = 1; start y = 1")).steps(32).paths(1500);
    let study = run.converge(&ConvergenceStudy { levels: 4, ..Default::default() }).unwrap();
    assert_eq!(study.noise, noise, "{text}");
    assert!(noise == "none" || study.methods.len() == orders.len(), "{text}");
    for (curve, &(method, order)) in study.methods.iter().zip(orders) {
        assert_eq!(curve.method, method, "{text}");
        let fitted = curve.strong_order.unwrap().value;
        assert!((fitted - order).abs() < 0.15, "{text}: {method} has {fitted}");
    }
}

#[test]
fn a_study_finds_the_structure_and_the_published_orders() {
    use Method::{Euler, Heun, Midpoint, Milstein, Rk4, Sra1};

    let additive = [(Euler, 1.0), (Heun, 1.0), (Sra1, 1.5)];
    assert_study_finds("dx = -sin(x)*dt + (1 + t)*dW; dy = x*dt", "additive", &additive);
    let commuting = [(Euler, 0.5), (Heun, 1.0), (Milstein, 1.0)];
    assert_study_finds("dx = 0.8*x*dW1; dy = (x - y)*dt + cos(y)*dW2", "diagonal", &commuting);
    assert_study_finds("dx = x*(0.5*dW1 + 0.3*dW2); dy = y*0.4*dW1", "commuting", &commuting);
    assert_study_finds("dx = dW1; dy = x*dW2", "general", &[(Euler, 0.5), (Heun, 0.5)]);
    assert_study_finds("x' = y; y' = -9*sin(x)", "none", &[(Euler, 1.0), (Heun, 2.0), (Midpoint, 2.0), (Rk4, 4.0)]);
}

#[test]
fn a_study_finds_the_weak_order_and_the_bias() {
    let study = simulate("dx = x*dt + 0.1*x*dW; start x = 1").converge(&ConvergenceStudy::default()).unwrap();
    let euler = &study.methods[0];
    let bias = 1.125f64.powi(8) - 1f64.exp();
    assert!((euler.weak_order.unwrap().value - 1.0).abs() < 0.1);
    assert!((euler.levels[0].weak[0].value - bias).abs() < 0.002);
}

#[test]
fn a_method_that_would_lose_its_order_is_refused() {
    for (text, method, says) in
        [("dx = x*dW", Method::Sra1, "use milstein"), ("dx = x*dW", Method::Tsit5, "ODE method")]
    {
        let said = simulate(&format!("{text}; start x = 1")).method(method).steps(1).run().unwrap_err().to_string();
        assert!(said.contains(says), "{said}");
    }
    let coupled =
        simulate("k = 0; dx = dW1; dy = (1 + k*x)*dW2; start x = 0; start y = 0").method(Method::Milstein).steps(1);
    assert!(coupled.run().is_ok());
    assert!(coupled.set("k", 1.0).run().unwrap_err().to_string().contains("commute"));
}

#[test]
fn all_methods_follow_one_brownian_path_with_or_without_barriers() {
    let end =
        |text: &str, method| simulate(text).method(method).steps(50).paths(100).solve().unwrap().last().to_owned();
    let plain = end("dx = dW; start x = 0", Method::Euler);
    for method in [Method::Heun, Method::Milstein, Method::Sra1] {
        let other = end("dx = dW; start x = 0; stop when x >= 99; reflect x >= -99", method);
        assert!((other - &plain).iter().all(|gap| gap.abs() < 1e-12), "{method}");
    }
}

#[test]
fn first_passage_has_the_right_law() {
    // Brownian motion leaves (-1, 2) after 2 on average, through the top a third of the time.
    let run = simulate("dx = dW; start x = 0; stop when x >= 2; stop when x <= -1; observe top = x > 0");
    let solution = run.to(40.0).steps(2000).paths(100_000).solve().unwrap();
    assert_eq!(solution.report.stopped, 100_000);
    assert!(solution.last().iter().all(|x| (x - 2.0).abs() < 1e-12 || (x + 1.0).abs() < 1e-12));
    assert_mean(&solution.report, "stop_time", 2.0, 0.005);
    assert_mean(&solution.report, "top", 1.0 / 3.0, 0.0);
}

#[test]
fn a_moving_barrier_on_a_sum_of_states_has_the_right_law() {
    // a + b is √2 W, which must reach 1 + t.
    let tilted = simulate("da = dW1; db = dW2; start a = 0; start b = 0; stop when a + b >= 1 + t")
        .steps(4)
        .paths(400_000)
        .run()
        .unwrap();
    assert!((tilted.stopped as f64 / 4e5 - 0.262589).abs() < 0.0035);
    assert_eq!(tilted.last("stop_time").unwrap().count, tilted.stopped);
}

#[test]
fn a_path_that_starts_beyond_a_barrier_stops_at_once() {
    let beyond = simulate("dx = dW; start x = 5; stop when x >= 1").steps(3).run().unwrap();
    assert_eq!(beyond.last("x").unwrap().max, 5.0);
    assert_eq!(beyond.last("stop_time").unwrap().max, 0.0);
    assert_eq!(beyond.failed, 0);
}

#[test]
fn an_odes_crossing_is_located() {
    let fall = simulate("h = 1; y' = v; v' = -2; start y = h; start v = 0; stop when y <= 0").to(3.0);
    let fall = fall.set_per_path("h", [2.0, 0.0, 100.0, 7.0]).save(Save::At(vec![1.4, 1.45, 3.0]));
    for run in [fall.clone(), fall.clone().method(Method::Dop853), fall.steps(7)] {
        let solution = run.solve().unwrap();
        assert_eq!(solution.outcomes, [Outcome::Stopped, Outcome::Stopped, Outcome::Finished, Outcome::Stopped]);
        let times = &solution.observables;
        let root = 2f64.sqrt();
        assert!(times[[0, 0, 0]].is_nan(), "{times}");
        assert!(times[[2, 2, 0]].is_nan(), "{times}");
        assert_eq!(times[[0, 1, 0]], 0.0, "{times}");
        assert!((times[[1, 0, 0]] - root).abs() < 1e-12, "{times}");
        assert!((times[[2, 3, 0]] - 7f64.sqrt()).abs() < 1e-12, "{times}");
        assert!((solution.states[[0, 0, 0]] - 0.04).abs() < 1e-12);
        assert!((solution.last()[[0, 1]] + 2.0 * root).abs() < 1e-12);
    }
    let brief = simulate("x' = 1; start x = 0; stop when sin(x) >= 0.99").to(100.0).run().unwrap();
    assert!((brief.last("stop_time").unwrap().mean - 0.99f64.asin()).abs() < 1e-10);
}

#[test]
fn walls_give_the_right_stationary_laws() {
    let pressed =
        simulate("dx = dt + dW; start x = 0; reflect x <= 0").to(20.0).steps(20).paths(100_000).run().unwrap();
    assert_mean(&pressed, "x", -0.5, 0.0);
    let boxed = simulate("dx = dW; start x = 0; reflect x >= 0; reflect x <= 1")
        .to(3.0)
        .steps(300)
        .paths(100_000)
        .run()
        .unwrap();
    let x = boxed.last("x").unwrap();
    assert!(x.min >= 0.0);
    assert!(x.max <= 1.0);
    assert!((x.var - 1.0 / 12.0).abs() < 0.0012);
    assert!(simulate("dx = dW; start x = -1; reflect x >= 0").run().unwrap_err().to_string().contains("wrong side"));
}

#[test]
fn chosen_steps_keep_the_bias_below_the_standard_error() {
    // Euler's mean and second moment for geometric Brownian motion are known exactly at any step count.
    let report = simulate("dx = 2*x*dt + 0.3*x*dW; start x = 1").paths(100_000).run().unwrap();
    let x = report.last("x").unwrap();
    let n = report.steps;
    let bias = 2f64.exp() - (1.0 + 2.0 / n).powf(n);
    assert!(bias < x.stderr, "{n} steps");
    assert!(bias > x.stderr / 8.0, "{n} steps");
    assert!(report.choice.unwrap().bias > 0.9 * bias, "{n} steps");
}

#[test]
fn chosen_steps_are_stable_for_every_swept_value_or_refused() {
    let stiff = simulate("k = 1; dx = -k*x*dt + dW; start x = 0")
        .sweep("k", [1.0, 3000.0])
        .save(Save::At(vec![1.0 / 3.0]))
        .run()
        .unwrap();
    assert!((stiff.groups[1].at(0)[0].var * 6000.0 - 1.0).abs() < 0.08);
    assert!(stiff.instability.is_none());
    let said = simulate("dx = -1e9*x*dt + dW; start x = 1").run().unwrap_err().to_string();
    assert!(said.contains("too stiff for the limit"), "{said}");
}

#[test]
fn a_bias_that_no_steps_would_cure_is_run_and_owned_up_to() {
    let x = simulate("dx = 5*x*dt + 1e-9*x*dW; start x = 1").run().unwrap().last("x").unwrap();
    let miss = (x.mean - 5f64.exp()).abs();
    assert!(miss > 1000.0 * x.stderr);
    assert!(miss < x.error.unwrap() && x.error.unwrap() < 1e-3 * x.mean, "{x:?}");
}

#[test]
fn the_largest_stable_step_is_given() {
    let limit = |text: &str, method, steps| {
        simulate(text).method(method).steps(steps).run().unwrap().instability.map(|found| found.largest_stable_step)
    };
    for (method, reach) in [(Method::Euler, 2.0), (Method::Heun, 2.0), (Method::Rk4, 2.785294)] {
        let text = "x' = -300*(x - y); y' = -y; start x = 1; start y = 2";
        assert!((limit(text, method, 100).unwrap() * 300.0 - reach).abs() < 1e-5);
        assert!(limit(text, method, 151).is_none());
    }
    let heat = lines(100, |k| {
        let here = k + 1;
        format!("u{here}' = 1e3*(u{k} - 2*u{here} + u{}); start u{here} = 1", here + 1)
    });
    let largest = limit(&format!("u0 = 0; u101 = 0\n{heat}"), Method::Euler, 1900).unwrap();
    assert!((largest * 2000.0 - 1.0).abs() < 0.02);
    let swing = "x' = 20*v; v' = -20*x; start x = 1; start v = 0";
    assert!(limit(swing, Method::Euler, 100).is_some());
    assert!(limit(swing, Method::Rk4, 100).is_none());
    assert!(limit("x' = 30*x; start x = 1", Method::Euler, 10).is_none());
}
