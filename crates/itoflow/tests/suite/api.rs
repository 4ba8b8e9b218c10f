//! Text, handles and opaque fields through the Rust interface.

use std::sync::atomic::{AtomicU64, Ordering};

use itoflow::ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, array, s};
use itoflow::{Error, Field, FieldResult, Method, Model, Progress, Save};

const TEXT: &str = "k = 0.3; dx = v*dt + x*dW2; dv = (t - sin(x))*dt + k*dW1 + dW2 + dW3; start x = 1; start v = 0";

/// The model of `TEXT`, with or without its noise.
#[derive(Default)]
struct Pendulum {
    noises: usize,
    evaluated_rows: AtomicU64,
}

impl Field for Pendulum {
    fn dimension(&self) -> usize {
        2
    }

    fn noises(&self) -> usize {
        self.noises
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        self.evaluated_rows.fetch_add(x.nrows() as u64, Ordering::Relaxed);
        out.column_mut(0).assign(&x.column(1));
        out.column_mut(1).assign(&x.column(0).mapv(|x| t - x.sin()));
        if t > 100.0 { Err("too late".into()) } else { Ok(()) }
    }

    fn diffusion(&self, _: f64, x: ArrayView2<f64>, z: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.column_mut(0).assign(&(&x.column(0) * &z.column(1)));
        out.column_mut(1).assign(&z.dot(&array![0.3, 1.0, 1.0]));
        Ok(())
    }
}

#[test]
fn handles_give_the_bits_of_the_text() {
    let built = Model::build(|m| {
        let (k, x, v) = (m.define("k", 0.3), m.state("x"), m.state("v"));
        let [w1, w2, w3] = ["dW1", "dW2", "dW3"].map(|name| m.brownian(name));
        m.sde(x, v * m.dt() + x * w2);
        m.sde(v, (m.time() - x.sin()) * m.dt() + k * w1 + w2 + w3);
        m.start(x, 1.0);
        m.start(v, 0.0);
    });
    let [built, parsed] =
        [built, Model::parse(TEXT)].map(|model| model.unwrap().simulate().to(1.0).steps(20).solve().unwrap().states);
    assert_eq!(built, parsed);
}

#[test]
fn a_field_gets_the_same_methods_and_noise_and_its_calls_are_the_reported_count() {
    let start = Array2::from_shape_fn((700, 2), |(row, column)| (row + column) as f64 / 700.0);
    let untouched = start.clone();
    let ode = "x' = v; v' = t - sin(x)";
    let runs = [
        (TEXT, Method::Euler, 1),
        (ode, Method::Euler, 1),
        (ode, Method::Heun, 2),
        (ode, Method::Midpoint, 2),
        (ode, Method::Rk4, 4),
    ];
    for (text, method, calls) in runs {
        let field = Pendulum { noises: if text == TEXT { 3 } else { 0 }, ..Pendulum::default() };
        let runs = [field.simulate(), Model::parse(text).unwrap().simulate()];
        let [opaque, compiled] = runs.map(|run| {
            run.start(&start)
                .to(1.0)
                .steps(30)
                .method(method)
                .save(Save::Every(7))
                .seed(9)
                .without_errors()
                .solve()
                .unwrap()
        });
        assert!((&opaque.states - &compiled.states).iter().all(|gap| gap.abs() < 1e-12), "{method}");
        assert_eq!(
            [opaque.report.nfe as u64, compiled.report.nfe as u64, field.evaluated_rows.into_inner() / 700],
            [30 * calls; 3]
        );
    }
    assert_eq!(start, untouched);
}

#[test]
fn a_fields_own_error_reaches_the_caller() {
    let error = Pendulum::default().simulate().start(&array![[0.0, 0.0]]).to(200.0).steps(10).run().unwrap_err();
    assert!(matches!(error, Error::Field(cause) if cause.to_string() == "too late"));
}

#[test]
fn single_steps_retrace_the_trajectory() {
    let run = Model::parse(TEXT).unwrap().simulate().to(1.0).steps(25).paths(300).save(Save::All);
    let (solution, mut stepper) = (run.solve().unwrap(), run.stepper().unwrap());
    for (step, states) in solution.states.outer_iter().enumerate() {
        assert_eq!(
            (stepper.time(), stepper.nfe(), stepper.states().view()),
            (solution.times[step], step as u64, states)
        );
        assert_eq!(stepper.step().unwrap(), step < 25);
    }
}

#[test]
fn parameters_change_without_recompiling_and_derived_ones_follow() {
    let model = Model::parse("a = 1; b = 2*a; x' = b; start x = a").unwrap();
    let run = model.simulate().to(1.0);
    for (a, steps) in [(1.0, 1), (5.0, 2), (-3.0, 4)] {
        assert_eq!(run.clone().steps(steps).set("a", a).run().unwrap().last("x").unwrap().mean, 3.0 * a);
    }
    assert_eq!(model.compilations(), 1);
    let run = run.steps(1).method(Method::Euler);
    assert_eq!(run.clone().set_per_path("a", [1.0, 2.0]).solve().unwrap().last(), array![[3.0], [6.0]]);
    let swept = run.sweep("a", [1.0, 2.0]).sweep("b", [10.0, 20.0, 30.0]).paths(2).solve().unwrap();
    assert_eq!(swept.states.slice(s![0, ..;2, 0]), array![11.0, 21.0, 31.0, 12.0, 22.0, 32.0]);
    assert_eq!((&swept.report.groups[4].values, swept.report.groups[4].at(0)[0].mean), (&vec![2.0, 20.0], 22.0));
}

#[test]
fn each_swept_value_gets_the_noise_of_a_run_of_its_own() {
    for paths in [3, 300, 5000] {
        let run = Model::parse(TEXT).unwrap().simulate().to(1.0).steps(10).paths(paths);
        let swept = run.clone().sweep("k", [0.0, 1.0, 2.0]).run().unwrap();
        for group in &swept.groups {
            let alone = run.clone().set("k", group.values[0]).run().unwrap().last("v").unwrap();
            assert!((group.at(0)[1].var - alone.var).abs() < 1e-12 && group.at(0)[1].count == paths);
        }
    }
}

#[test]
fn starts_can_be_random_dependent_or_given() {
    let model =
        Model::parse("x' = 0; y' = 0; z' = 0; start z ~ normal(y, 2); start y = 10*x + t; start x ~ uniform(1, 3)")
            .unwrap();
    let run = model.simulate().from(5.0).to(6.0).steps(1).paths(400_000);
    let report = run.run().unwrap();
    let [x, z] = ["x", "z"].map(|name| report.last(name).unwrap());
    assert!(x.min > 1.0 && x.max < 3.0 && (x.kurtosis - 1.8).abs() < 0.01);
    assert!((z.mean - 25.0).abs() < 5.0 * z.stderr && (z.var - (100.0 / 3.0 + 4.0)).abs() < 0.3);
    assert_eq!(run.start_states(&["x"], &array![[7.0]]).run().unwrap().last("y").unwrap().max, 75.0);
}

#[test]
fn a_failed_path_is_counted_named_and_spoils_no_other() {
    let run = Model::parse("x' = -1; y' = log(x); start y = 0")
        .unwrap()
        .simulate()
        .to(1.0)
        .steps(8)
        .method(Method::Euler)
        .save(Save::All);
    let starts = array![[2.0], [0.3], [3.0]];
    let solution = run.clone().start_states(&["x"], &starts).solve().unwrap();
    let failure = solution.report.first_failure.as_ref().unwrap();
    assert_eq!((solution.report.failed, failure.path, failure.time, failure.operation), (1, 1, 0.5, Some("log")));
    assert!(failure.to_string().contains("from t = 0.375 to 0.5: log(-0.075) is not a number"), "{failure}");
    assert_eq!(
        solution.report.series("x").unwrap().iter().map(|x| x.count).collect::<Vec<_>>(),
        [3, 3, 3, 3, 2, 2, 2, 2, 2]
    );
    assert!(solution.last().row(1).iter().all(|value| value.is_nan()));
    let healthy = starts.select(Axis(0), &[0, 2]);
    assert_eq!(solution.states.select(Axis(1), &[0, 2]), run.start_states(&["x"], &healthy).solve().unwrap().states);
}

#[test]
fn a_failure_is_explained_at_any_step() {
    let model = Model::parse("edge = 1; dx = sqrt(edge - t)*dt + dW; start x = 0").unwrap();
    for (steps, paths) in (2..70).flat_map(|steps| [(steps, 1), (steps, 100)]) {
        let run = model.simulate().set("edge", steps as f64 - 1.5).to(steps as f64).steps(steps).paths(paths);
        let failure = run.run().unwrap().first_failure.unwrap();
        assert_eq!((failure.time, failure.operation), (steps as f64, Some("sqrt")));
    }
}

#[test]
fn every_kind_of_failure_is_traced_to_its_operation() {
    let cases = [
        ("x' = max(sqrt(x), 0); start x = -1", "sqrt(-1) is not a number"),
        ("x' = where(x > 0, sqrt(x), 1/(x + 1)); start x = -1", "1 / 0 is infinite"),
        ("x' = x^1.3; start x = -2", "pow(-2, 1.3)"),
        ("x' = exp(x); start x = 3", "overflows f64"),
        ("r = 2; dx = sqrt(1 - r^2)*dW; start x = 0", "sqrt(-3)"),
        ("x' = log(0.9 - t); start x = 0", "from t = 0.8998 to 0.9: log(0) is infinite"),
        ("x' = 0; start x = log(0)", "at its start: log(0)"),
        ("x' = -2; start x = 1; observe y = sqrt(x)", "in an observable at t = 1: sqrt(-1)"),
    ];
    for (text, cause) in cases {
        let failure =
            Model::parse(text).unwrap().simulate().to(1.0).steps(5000).paths(3).run().unwrap().first_failure.unwrap();
        assert!(failure.to_string().contains(cause), "{failure}");
    }
}

#[test]
fn bad_requests_name_their_cause() {
    let run = Model::parse(TEXT).unwrap().simulate().to(1.0).steps(10);
    let (three, nan) = (Array2::zeros((3, 2)), array![[0.0, f64::NAN]]);
    let refused = [
        (run.clone().tolerance(1e-6), "is for ODEs"),
        (Model::parse("x' = 1").unwrap().simulate().to(1.0).steps(1), "`x` has no start"),
        (Model::parse("x' = 1; start x ~ uniform(2, 1)").unwrap().simulate().to(1.0).steps(1), "negative spread"),
        (run.clone().method(Method::Rk4), "ODE method"),
        (run.clone().paths(0), "at least one path"),
        (run.clone().paths(u64::MAX), "limit"),
        (run.clone().threads(0), "threads"),
        (run.clone().set("K", 1.0), "did you mean `k`"),
        (run.clone().set("x", 1.0), "is a state"),
        (run.clone().set("k", f64::NAN), "finite"),
        (run.clone().set("k", 1.0).sweep("k", [1.0]), "twice"),
        (run.clone().start(&three).paths(4), "3 starting rows for 4 paths"),
        (run.clone().start(three.t()), "3 columns for 2 states"),
        (run.clone().start(&nan), "v = NaN"),
        (run.clone().steps(1_000_000_000).save(Save::All), "summaries"),
        (run.clone().paths(1_000_000_000_000_000), "memory"),
    ];
    for (run, cause) in refused {
        let error = run.solve().unwrap_err();
        assert!(
            error.is_bad_input() && error.to_string().contains(cause) && error.to_string().contains("help: "),
            "{error}"
        );
    }
    let tiny = Model::parse("x' = 1e-60*x; start x = 1").unwrap().simulate_as::<f32>().to(1.0).steps(1).run();
    assert!(tiny.unwrap_err().to_string().contains("f32 cannot hold"));
}

#[test]
fn a_cancelled_run_stops() {
    let progress = Progress::new();
    let run = Model::parse(TEXT).unwrap().simulate().to(1.0).steps(1_000_000).paths(1 << 40).progress(&progress);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| run.run());
        while progress.fraction() == 0.0 {
            std::thread::yield_now();
        }
        progress.cancel();
        assert!(matches!(running.join().unwrap(), Err(Error::Cancelled)));
    });
}
