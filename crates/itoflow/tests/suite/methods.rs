//! Methods and grids against closed forms.

use itoflow::{Grid, Method, Model, Save};

/// The least-squares slope of log error against log step size.
fn fitted_order(steps: &[u64], error: impl Fn(u64) -> f64) -> f64 {
    let log_size = |steps: u64| -(steps as f64).ln();
    let centre = steps.iter().copied().map(log_size).sum::<f64>() / steps.len() as f64;
    let mut covariance = 0.0;
    let mut variance = 0.0;
    for &steps in steps {
        let offset = log_size(steps) - centre;
        covariance += offset * error(steps).abs().ln();
        variance += offset.powi(2);
    }
    covariance / variance
}

#[test]
fn ode_methods_have_their_orders_on_uniform_uneven_and_backward_grids() {
    let model = Model::parse("x' = -2*t*x^2; start x = 1/(1 + t^2)").unwrap();
    let grids: [fn(u64) -> Grid; 3] = [
        |steps| Grid::uniform(0.0, 2.0, steps).unwrap(),
        |steps| {
            Grid::from_points((0..=steps).map(|k| 2.0 * (k as f64 / steps as f64).powi(2)).collect::<Vec<_>>()).unwrap()
        },
        |steps| Grid::uniform(2.0, 0.5, steps).unwrap(),
    ];
    for (method, order) in [(Method::Euler, 1.0), (Method::Heun, 2.0), (Method::Midpoint, 2.0), (Method::Rk4, 4.0)] {
        for grid in grids {
            let fitted = fitted_order(&[64, 128, 256, 512], |steps| {
                let report = model.simulate().grid(grid(steps)).method(method).run().unwrap();
                report.last("x").unwrap().mean - 1.0 / (1.0 + report.times[0].powi(2))
            });
            assert!((fitted - order).abs() < 0.1, "{method}: {fitted}");
        }
    }
}

#[test]
fn euler_maruyama_has_weak_order_1() {
    let model = Model::parse("dx = 0.5*x*dt + 0.5*x*dW; start x = 1; observe square = x^2").unwrap();
    for (name, exact) in [("x", 0.5f64.exp()), ("square", 1.25f64.exp())] {
        let error = |steps| {
            model.simulate().to(1.0).steps(steps).paths(8_000_000).run().unwrap().last(name).unwrap().mean - exact
        };
        let fitted = fitted_order(&[8, 16, 32], error);
        assert!((fitted - 1.0).abs() < 0.12, "{name}: {fitted}");
    }
}

#[test]
fn noise_has_the_right_variance_on_uneven_and_backward_grids() {
    let model = Model::parse("dx = 2*dW; start x = 0").unwrap();
    for points in [[0.0, 0.01, 0.9, 1.5], [1.0, 0.9, 0.0, -0.5]] {
        let report =
            model.simulate().grid(Grid::from_points(points).unwrap()).paths(400_000).save(Save::All).run().unwrap();
        for (summary, time) in report.series("x").unwrap().iter().zip(points) {
            let variance = 4.0 * (time - points[0]).abs();
            assert!((summary.var - variance).abs() <= 0.012 * variance);
        }
    }
}

#[test]
fn the_field_is_never_evaluated_past_the_end() {
    let model = Model::parse("x' = sqrt(0.7 - t); start x = 0").unwrap();
    for steps in 1..200 {
        assert_eq!(model.simulate().from(0.1).to(0.7).steps(steps).run().unwrap().failed, 0, "{steps} steps");
    }
}

#[test]
fn bad_grids_are_refused() {
    let refused: [(&[f64], &str); 6] = [
        (&[], "at least two"),
        (&[1.0], "at least two"),
        (&[0.0, f64::NAN], "NaN"),
        (&[0.0, f64::INFINITY], "inf"),
        (&[0.0, 0.5, 0.5], "repeats the time 0.5"),
        (&[0.0, 1.0, 0.5], "turns around"),
    ];
    for (points, cause) in refused {
        assert!(Grid::from_points(points).unwrap_err().to_string().contains(cause));
    }
    for (from, to, steps) in [
        (0.0, 0.0, 1),
        (0.0, 1.0, 0),
        (0.0, f64::NAN, 1),
        (1e16, 1e16 + 4.0, 100),
        (0.0, 1.0, u64::MAX),
        (-1e308, 1e308, 2),
    ] {
        assert!(Grid::uniform(from, to, steps).unwrap_err().is_bad_input());
    }
    for dt in [0.0, -0.1, f64::NAN, 1e-300] {
        assert!(Grid::with_max_step(0.0, 1.0, dt).unwrap_err().is_bad_input());
    }
}

#[test]
fn dt_gives_the_fewest_steps_whatever_the_rounding() {
    let hundredths = |units: u64| format!("{units}e-2").parse::<f64>().unwrap();
    for steps in 1..300 {
        for (size, first) in [(1, 0), (7, 0), (3, 100_000)] {
            let from = hundredths(first);
            let to = hundredths(first + steps * size);
            let dt = hundredths(size);
            assert_eq!(Grid::with_max_step(from, to, dt).unwrap().steps(), steps);
            assert_eq!(Grid::with_max_step(to, from, dt * (1.0 - 1e-6)).unwrap().steps(), steps + 1);
        }
    }
}

#[test]
fn a_save_time_adds_a_step_only_between_grid_points() {
    let run = Model::parse("x' = 2*t; start x = t^2").unwrap().simulate().method(Method::Heun).steps(10);
    for (from, to) in [(0.0, 1.0), (1.0, 0.0)] {
        let report =
            run.clone().from(from).to(to).save(Save::At(vec![0.7, 0.1 + 0.2, 0.25, 0.26, 0.0, 0.7])).run().unwrap();
        assert_eq!(report.steps, 12.0);
        assert_eq!(report.nfe, 24.0);
        assert_eq!(report.times.len(), 5);
        for (x, t) in report.series("x").unwrap().iter().zip(&report.times) {
            assert!((x.mean - t * t).abs() < 1e-15);
        }
    }
    assert_eq!(run.clone().to(1.0).save(Save::Every(4)).run().unwrap().times, [0.0, 0.4, 0.8, 1.0]);
    assert!(run.to(1.0).save(Save::At(vec![1.1])).run().unwrap_err().to_string().contains("outside"));
}

#[test]
fn fusing_never_moves_a_value_across_an_edge() {
    let text = "x' = 0; y' = 0; start x ~ uniform(1, 2); start y = x; k = 49; z' = z*(z/k - 1); start z = k
                observe root = sqrt(x*x - y*y); observe whole = floor(z/k); observe gap = 1e25*x - max(1e25*x, y)";
    let report = Model::parse(text).unwrap().simulate().to(100.0).steps(100).run().unwrap();
    for (name, value) in [("z", 49.0), ("root", 0.0), ("whole", 1.0), ("gap", 0.0)] {
        let summary = report.last(name).unwrap();
        assert_eq!(summary.count, 10_000, "{name}");
        assert_eq!(summary.min, value, "{name}");
        assert_eq!(summary.max, value, "{name}");
    }
}

#[test]
fn softmax_weights_are_accurate_and_keep_a_nan() {
    let text = "x' = 0; start x ~ uniform(-800, 800); top = max(x, 0); a = exp(x - top); b = exp(0 - top); observe share = a/(a + b)
                observe slope = grad(logsumexp(x/3, 1), x); observe tail = log(exp(x/2 - max(x/2, 1)) + 0*exp(1 - max(x/2, 1)))";
    let solution = Model::parse(text).unwrap().simulate().to(1.0).steps(1).solve().unwrap();
    for (&x, got) in solution.states.iter().zip(solution.observables.rows()) {
        assert!((got[0] - 1.0 / (1.0 + (-x).exp())).abs() <= 1e-13 * got[0] + 1e-288);
        assert!((got[1] - 1.0 / 3.0 / (1.0 + (1.0 - x / 3.0).exp())).abs() < 1e-15);
        assert!((got[2] - (x / 2.0 - 1.0).min(0.0)).abs() < 1e-12);
    }
    let spoiled = Model::parse("x' = grad(logsumexp(sqrt(y), x, -x), x); y' = 0; start x = 1; start y = -1").unwrap();
    assert_eq!(spoiled.simulate().to(1.0).steps(1).run().unwrap().failed, 1);
}
