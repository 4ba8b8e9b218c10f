//! Adaptive steps against SciPy's DOP853 at a tolerance of 1e-13, and against closed forms.

use itoflow::ndarray::{ArrayView2, ArrayViewMut2, Axis, array};
use itoflow::{Field, FieldResult, Method, Model, Outcome, Save};

const METHODS: [Method; 2] = [Method::Tsit5, Method::Dop853];

/// Seven stars in a plane, of masses 1 to 7.
fn pleiades() -> String {
    let starts = [[3, 3, -1, -3, 2, -2, 2], [3, -3, 2, 0, 0, -4, 4]];
    let speeds = [[0.0, 0.0, 0.0, 0.0, 0.0, 1.75, -1.5], [0.0, 0.0, 0.0, -1.25, 1.0, 0.0, 0.0]];
    let mut text = String::new();
    for i in 0..7 {
        for (axis, c) in ["x", "y"].into_iter().enumerate() {
            let pull = |j| format!("{}*({c}{j} - {c}{i})/((x{j} - x{i})^2 + (y{j} - y{i})^2)^1.5", j + 1);
            let pulls: Vec<String> = (0..7).filter(|&j| j != i).map(pull).collect();
            text += &format!("{c}{i}' = v{c}{i}; v{c}{i}' = {}\n", pulls.join(" + "));
            text += &format!("start {c}{i} = {}; start v{c}{i} = {}\n", starts[axis][i], speeds[axis][i]);
        }
    }
    text
}

/// A problem that SciPy has solved.
struct Reference<'a> {
    text: &'a str,
    to: f64,
    /// The first two states at the end.
    right: [f64; 2],
    /// How much the problem magnifies a step's error.
    condition: f64,
}

#[test]
fn results_agree_with_scipy() {
    let arenstorf = "m = 0.012277471; a = ((x + m)^2 + y^2)^1.5; b = ((x - 1 + m)^2 + y^2)^1.5; x' = u; y' = v
        u' = x + 2*v - (1 - m)*(x + m)/a - m*(x - 1 + m)/b; v' = y - 2*u - (1 - m)*y/a - m*y/b
        start x = 0.994; start y = 0; start u = 0; start v = -2.00158510637908252240537862224";
    let lotka_volterra = "x' = 1.5*x - x*y; y' = x*y - 3*y; start x = 1; start y = 1";
    let van_der_pol = "x' = y; y' = 5*(1 - x^2)*y - x; start x = 2; start y = 0";
    let pleiades = pleiades();
    let problems = [
        Reference { text: arenstorf, to: 10.0, right: [-0.8398071663390, 0.4468314171004], condition: 100.0 },
        Reference { text: lotka_volterra, to: 10.0, right: [1.0263447675751, 0.9096910781362], condition: 10.0 },
        Reference { text: van_der_pol, to: 20.0, right: [-1.6012968795428, 0.1983266763387], condition: 10.0 },
        // SciPy's own error here is from 150 to 2,400 times its tolerance.
        Reference { text: &pleiades, to: 3.0, right: [0.3706139143879, 3.4170038062961], condition: 150.0 },
    ];
    for Reference { text, to, right, condition } in problems {
        let model = Model::parse(text).unwrap();
        for method in METHODS {
            for tolerance in [1e-5, 1e-8, 1e-11] {
                let solution = model.simulate().to(to).method(method).tolerance(tolerance).solve().unwrap();
                assert_eq!(solution.report.failed, 0, "{method} at {tolerance}, by t = {to}");
                for (got, right) in solution.last().iter().zip(right) {
                    let error = (got - right).abs();
                    assert!(error < condition * tolerance, "{method} at {tolerance}: {error} by t = {to}");
                }
            }
        }
    }
}

#[test]
fn awkward_problems_are_right_by_default() {
    let problems = [
        ("x' = -x; start x = 1", 200.0, (-200f64).exp()),
        ("x' = -x; start x = 1", -3.0, 3f64.exp()),
        ("x' = t^9; start x = 0", 1.0, 0.1),
        ("x' = sqrt(t); start x = 0", 4.0, 16.0 / 3.0),
        ("x' = where(t > 1, 1, 0); start x = 0", 3.0, 2.0),
        ("x' = where(abs(t - 5) < 0.1, 1, 0); start x = 1", 10.0, 1.2),
        ("x' = 1 + (x > 0); start x = -1", 2.0, 2.0),
        ("x' = 0; start x = 3", 1e9, 3.0),
        ("x' = 1 - x; drift' = sin(x)^2 + cos(x)^2 - 1; start x = 0; start drift = 0", 5.0, 1.0 - (-5f64).exp()),
        ("x' = v; v' = 1 - x - v; start x = 1.000001; start v = 0", 200.0, 1.0),
        ("x' = -1 + 2*(t > 2); start x = 1; reflect x >= 0", 3.0, 1.0),
    ];
    for (text, to, right) in problems {
        for method in METHODS {
            let report = Model::parse(text).unwrap().simulate().to(to).method(method).run().unwrap();
            let got = report.last("x").unwrap().mean;
            assert!((got / right - 1.0).abs() < 1e-5, "{method}, {text}: {got}");
            assert!(report.steps < 3000.0, "{method}, {text}: {} steps", report.steps);
        }
    }
}

#[test]
fn units_change_nothing() {
    let model =
        Model::parse("a = 1; b = 1; c = 1; x' = c*a*(y/b); y' = -c*b*sin(x/a); start x = 0; start y = b").unwrap();
    let a = 2f64.powi(-60);
    let b = 2f64.powi(70);
    let c = 2f64.powi(20);
    let plain = model.simulate().to(10.0).solve().unwrap();
    let scaled = model.simulate().to(10.0 / c).set("a", a).set("b", b).set("c", c).solve().unwrap();
    assert_eq!(plain.report.nfe, scaled.report.nfe);
    assert_eq!(&plain.last() * &array![a, b], scaled.last().to_owned());
}

#[test]
fn saving_uses_dense_output_and_neighbours_do_not_matter() {
    let model = Model::parse("w = 1; x' = v; v' = -w^2*x; start x = 0; start v = w").unwrap();
    let rates: Vec<f64> = (0..700).map(|k| 1.0 + f64::from(k * 37 % 50)).collect();
    for method in METHODS {
        let run = model.simulate().to(3.0).method(method);
        let per_path = run.clone().set_per_path("w", rates.clone());
        let end = per_path.solve().unwrap();
        let all = per_path.save(Save::All).solve().unwrap();
        assert_eq!(end.report.steps, all.report.steps);
        assert_eq!(end.last(), all.last());
        assert_eq!(all.times.len(), 101);
        for ((k, path), x) in all.states.index_axis(Axis(2), 0).indexed_iter() {
            assert!((x - (rates[path] * all.times[k]).sin()).abs() < 1e-6);
        }
        assert_eq!(run.set_per_path("w", [rates[77]]).solve().unwrap().last().row(0), end.last().row(77));
    }
}

#[test]
fn a_path_that_cannot_finish_says_why_and_spoils_no_other() {
    let text = "k = 0; x' = where(k == 1, x^2, where(k == 2, -1e12*(x - cos(t)), where(k == 3, sqrt(1 - t), where(k == 4, 1/(1 - t)^2, -x)))); start x = 1";
    for method in METHODS {
        let run = Model::parse(text).unwrap().simulate().to(2.0).method(method);
        let solution = run.clone().set_per_path("k", [0.0, 1.0, 2.0, 3.0, 4.0]).solve().unwrap();
        assert_eq!(
            solution.outcomes,
            [Outcome::Finished, Outcome::BlewUp, Outcome::Stiff, Outcome::NotFinite, Outcome::BlewUp]
        );
        assert!((solution.report.last("x").unwrap().mean - (-2f64).exp()).abs() < 1e-8);
        for (k, says) in [(1f64, "blows up"), (2.0, "stiff"), (3.0, "sqrt(")] {
            let failure = run.clone().set("k", k).run().unwrap().first_failure.unwrap();
            assert!(failure.to_string().contains(says), "{failure}");
            assert!(says == "stiff" || (failure.time - 1.0).abs() < 1e-6, "{failure}");
        }
    }
}

/// `x' = 2 t x²`, which may be evaluated only from 0.1 to 0.7.
struct Forced;

impl Field for Forced {
    fn dimension(&self) -> usize {
        1
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        assert!((0.1..=0.7).contains(&t));
        out.assign(&(&x * &x * 2.0 * t));
        Ok(())
    }
}

#[test]
fn an_opaque_field_is_adaptive_too_and_stays_within_the_span() {
    let start = array![[-3f64], [0.5], [1.0], [100.0]];
    for method in METHODS {
        let solution =
            Forced.simulate().start(&start).from(0.1).to(0.7).method(method).save(Save::All).solve().unwrap();
        for (k, time) in solution.times.iter().enumerate() {
            for path in 0..3 {
                let right = (1f64 / start[[path, 0]] + 0.01 - time.powi(2)).recip();
                assert!((solution.states[[k, path, 0]] - right).abs() < 1e-6);
            }
        }
        assert_eq!(solution.outcomes[2], Outcome::Finished);
        assert_eq!(solution.outcomes[3], Outcome::BlewUp);
    }
}
