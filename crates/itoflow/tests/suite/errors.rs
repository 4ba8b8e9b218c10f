//! The errors of means: when they are withheld, what they cost, and that nothing but the seed changes them.
//! `coverage.rs` shows that they hold.

use std::f64::consts::{PI, TAU};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itoflow::arrays::{ArrayValues, FieldArrays, Rerun};
use itoflow::ndarray::{ArcArray2, Array2, Array3, ArrayView2, ArrayViewMut2, Axis, array, stack};
use itoflow::{
    Backend, Doubt, ErrorSource, Field, FieldResult, Method, Model, Report, Save, Simulation, Summary, Verdict,
};

const OPTION: &str = "sigma = 0.2; dS = sigma*S*dW; start S = 100; observe call = max(S - 100, 0)";
const LORENZ: &str = "x' = 10*(y - x); y' = x*(28 - z) - y; z' = x*y - 8/3*z; start x = 1; start y = 0; start z = 0";

fn simulate(text: &str) -> Simulation<'static> {
    Model::parse(text).unwrap().simulate()
}

fn last(run: Simulation, name: &str) -> Summary {
    run.run().unwrap().last(name).unwrap()
}

fn errors(report: &Report) -> Vec<Option<f64>> {
    let mut errors = Vec::new();
    for group in &report.groups {
        errors.extend((0..report.times.len()).flat_map(|time| group.at(time)).map(|summary| summary.error));
    }
    errors
}

#[track_caller]
fn assert_holds(found: Summary, exact: f64, widest: f64) {
    assert!(found.error.is_some_and(|error| (found.mean - exact).abs() <= error && error <= widest), "{found:?}");
}

#[test]
fn only_the_seed_changes_an_error() {
    let run = simulate(OPTION).to(1.0).paths(3000).save(Save::Every(25));
    let expected = errors(&run.run().unwrap());
    assert!(expected.iter().all(Option::is_some));
    assert_ne!(errors(&run.clone().seed(1).run().unwrap()), expected);
    assert_eq!(errors(&run.clone().threads(3).block_size(256).run().unwrap()), expected);
    assert_eq!(errors(&run.clone().backend(Backend::Portable).solve().unwrap().report), expected);
    assert_eq!(errors(&run.clone().summarise_at_most(1).run().unwrap()), expected[expected.len() - 2..]);

    let mut later = run.clone().without_errors().run().unwrap();
    assert!(!later.has_errors() && errors(&later).iter().all(Option::is_none));
    run.estimate_errors(&mut later).unwrap();
    assert_eq!(errors(&later), expected);
    assert!(run.clone().seed(1).estimate_errors(&mut later).unwrap_err().is_bad_input());

    let division = run.divide().unwrap();
    let parts = division.ranges().into_iter().map(|rows| run.run_part(&division, rows, false).unwrap().0);
    assert_eq!(errors(&run.merge(&division, parts.collect()).unwrap()), expected);
}

#[test]
fn a_group_has_the_same_error_whichever_others_get_one() {
    let rates = (1..=300).map(|k| 0.01 * f64::from(k));
    let single = simulate("k = 1; x' = -k*x; start x = 1").method(Method::Euler).steps(50).sweep("k", rates.clone());
    for run in [single.to(1.0), simulate(OPTION).to(1.0).steps(4).paths(40).sweep("sigma", rates.map(|k| k / 9.0))] {
        let all = run.run().unwrap();
        let few = run.errors_for_at_most(3).run().unwrap();
        for (index, (all, few)) in all.groups.iter().zip(&few.groups).enumerate() {
            let expected = all.at(0)[0].error.filter(|_| [0, 149, 299].contains(&index));
            assert!(all.at(0)[0].error.is_some() && few.at(0)[0].error == expected, "{index}");
        }
    }
}

#[test]
fn each_group_of_a_sweep_has_its_own_bias() {
    let run = simulate("k = 1; dx = k*x*dt + 0.001*dW; start x = 1").to(1.0).steps(10).sweep("k", [0.0, 0.1, 2.0]);
    for group in run.run().unwrap().groups {
        let exact = group.values[0].exp();
        let found = group.at(0)[0];
        assert_holds(found, exact, 2.0 * (found.mean - exact).abs() + 1e-4);
    }
}

#[test]
fn the_largest_source_is_named() {
    let source = |run, name| last(run, name).verdict;
    let decay = || simulate("dx = -x*dt + dW; start x = 5").to(1.0);
    assert_eq!(source(decay(), "x"), Verdict::Mostly(ErrorSource::Sampling));
    assert_eq!(source(decay().steps(4), "x"), Verdict::Mostly(ErrorSource::Steps));
    assert_eq!(source(simulate("x' = 0; start x = 1").to(1.0).steps(9), "x"), Verdict::Mostly(ErrorSource::Rounding));
    let failing = simulate("dx = dW; start x = 0; observe p = sqrt(x + 1) > 1; observe q = tanh(sqrt(x + 1))");
    let found = last(failing.to(1.0).steps(1), "q");
    assert_eq!(found.verdict, Verdict::Mostly(ErrorSource::FailedPaths));
    assert!(found.error.unwrap() > 0.15, "a sixth of the paths could be anywhere from 0 to 1");
}

#[test]
fn each_doubt_is_explained() {
    let pole = || simulate("x' = x^2; start x = 1").to(1.000_000_005);
    let cases = [
        (simulate("dx = dW; start x = 0").to(1.0).paths(1), Doubt::TooFewPaths, "more paths"),
        (simulate("dx = 3*x*dW; start x = 1").to(4.0).steps(400), Doubt::HeavyTail, "quantiles"),
        (simulate("dy = dW; x' = y*(y > 7); start x = 0; start y = 0").to(1.0), Doubt::UnseenEvent, "bounded"),
        (simulate("dx = sqrt(x)*dW; start x = 0.04").to(1.0).steps(50), Doubt::FailedPaths, "fail"),
        (simulate("x' = -100*x; start x = 1").to(1.0).steps(10), Doubt::Unstable, "shorter steps"),
        (simulate(LORENZ).to(100.0), Doubt::Parted, "tolerance"),
        (simulate(LORENZ).to(100.0).paths(3), Doubt::Parted, "tolerance"),
        (simulate(LORENZ).to(100.0).steps(1_000_000), Doubt::Parted, "shorter steps"),
        (simulate(LORENZ).to(200.0).steps(5_000_000), Doubt::Parted, "shorter steps"),
        (pole().steps(1000), Doubt::Parted, "pole"),
    ];
    for (run, doubt, advice) in cases {
        let report = run.run().unwrap();
        let found = report.last("x").unwrap();
        assert_eq!((found.error, found.verdict), (None, Verdict::Withheld(doubt)));
        let warnings = report.error_warnings();
        assert!(
            warnings.len() == 1 && warnings[0].contains("\nhelp: ") && warnings[0].contains(advice),
            "{warnings:?}"
        );
    }
}

#[test]
fn what_is_not_random_has_no_sampling_error() {
    let text = "dx = (t > 0.5)*dW; y' = -y; dz = 0*dW; start x = 0; start y = 1; start z ~ normal(0, 1)
        observe p = x > 0; observe late = max(t - 2, 0)";
    let report = simulate(text).to(1.0).steps(1000).paths(100).save(Save::At(vec![0.0, 0.25, 1.0])).run().unwrap();
    let error = |name, time: usize| report.series(name).unwrap()[time].error.unwrap();
    assert_eq!([error("x", 0), error("p", 0), error("x", 1), error("late", 2)], [0.0; 4]);
    assert!(error("z", 0) > 0.1 && error("x", 2) > 0.1);
    assert_holds(report.last("y").unwrap(), (-1f64).exp(), 1e-3);

    let given = simulate("k = 1; x' = -k*x; start x = 1").to(1.0).spread("k", [1.0, 2.0]);
    assert_holds(last(given, "x"), (-1f64).exp().midpoint((-2f64).exp()), 1e-7);
    assert_holds(last(simulate(OPTION).to(1.0).set("sigma", 0.0), "call"), 0.0, 1e-12);
}

#[test]
fn bounds_stand_in_for_events_that_no_path_met() {
    let text = "dx = dW; above' = x > 6; start x = 0; start above = 0; observe p = 5*(x > 6)";
    let report = simulate(text).to(2.0).steps(10).paths(1000).run().unwrap();
    // With no event in 1,000 paths, the exact upper bound on its chance is 1 - 0.025^(1/1000).
    for (name, width) in [("p", 5.0), ("above", 2.0)] {
        assert!((report.last(name).unwrap().error.unwrap() / width / 0.003_682 - 1.0).abs() < 0.01, "{name}");
    }
    let stopped = simulate("dx = dt + 0.2*dW; start x = 0; stop when x >= 1").to(4.0).steps(100).run().unwrap();
    assert_holds(stopped.last("x").unwrap(), 1.0, 1e-3);
    assert!(stopped.error_warnings().is_empty());
}

#[test]
fn every_time_of_a_path_has_an_error_that_holds() {
    let spring = || simulate("x' = v; v' = -x; start x = 0; start v = 1");
    let uneven = Save::At(vec![-0.123, -7.0, -9.9]);
    for run in [
        spring().to(3000.0).steps(30_000).save(Save::All),
        spring().to(50.0).save(Save::All),
        spring().to(-10.0).steps(100).save(uneven.clone()),
        spring().to(-10.0).save(uneven),
    ] {
        let report = run.run().unwrap();
        let holds = |(found, time): &(Summary, &f64)| (found.mean - time.sin()).abs() <= found.error.unwrap();
        let held = report.series("x").unwrap().into_iter().zip(&report.times).filter(holds).count();
        assert!(held as f64 >= 0.98 * report.times.len() as f64, "{held} of {}", report.times.len());
        assert!(report.last("x").unwrap().error.unwrap() < 0.01);
    }
}

/// `dx = (cos(2πt) - decay x) dt + noise dW`, which counts the rows that it is given.
#[derive(Default)]
struct Forced {
    decay: f64,
    noise: f64,
    rows: AtomicU64,
}

impl Field for Forced {
    fn dimension(&self) -> usize {
        1
    }

    fn noises(&self) -> usize {
        usize::from(self.noise > 0.0)
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        self.rows.fetch_add(x.nrows() as u64, Relaxed);
        out.assign(&((TAU * t).cos() - self.decay * &x));
        Ok(())
    }

    fn diffusion(&self, _: f64, _: ArrayView2<f64>, z: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.scaled_add(self.noise, &z);
        Ok(())
    }
}

#[test]
fn an_opaque_period_cannot_hide_between_both_grids() {
    let origin = array![[0.0]];
    for noise in [0.0, 0.01] {
        for step in [1.0, 4.0, 7.0, 20.0] {
            let field = Forced { noise, ..Forced::default() };
            let run = field.simulate().start(&origin).to(10.0 * step).dt(step).method(Method::Euler);
            let found = last(run.paths(if noise > 0.0 { 100 } else { 1 }), "x1");
            assert!(found.mean > 9.0);
            assert_holds(found, 0.0, 2.1 * found.mean);
        }
    }
}

#[test]
fn a_large_ensemble_pays_less_than_a_tenth() {
    let origin = array![[0.0]];
    let rows = |groups| {
        let field = Forced { decay: 1.0, noise: 1.0, ..Forced::default() };
        field.simulate().start(&origin).to(1.0).steps(10).paths(100_000).errors_for_at_most(groups).run().unwrap();
        field.rows.into_inner()
    };
    assert_eq!(rows(0), 1_000_000);
    assert!((1_000_001..1_100_000).contains(&rows(1)));
}

/// The report of some paths on arrays, and how many rows were solved again.
fn on_arrays(field: &Forced, run: &Simulation, starts: &Array2<f64>, is_divisible: bool) -> (Report, usize) {
    let arrays = FieldArrays::new(field);
    let noise = |normals: Array2<f64>| Ok(normals.into_shared());
    let stacked = |states: Vec<ArcArray2<f64>>| -> Array3<f64> {
        stack(Axis(0), &states.iter().map(|state| state.view()).collect::<Vec<_>>()).unwrap()
    };
    let values = stacked(run.solve_arrays(&arrays, starts.to_shared(), noise).unwrap().states);
    let mut repeated = 0;
    let rerun = |rerun: &Rerun| {
        repeated += rerun.rows().len();
        Ok(stacked(rerun.solve_arrays(&arrays, starts.select(Axis(0), rerun.rows()).into_shared(), noise)?.states))
    };
    let found = ArrayValues { values: values.view(), names: &["x".into()], states: 1, is_divisible };
    (run.array_errors(found, rerun).unwrap(), repeated)
}

#[test]
fn paths_on_arrays_get_errors_from_reruns() {
    // At whole times, the mean of the forced decay.
    let exact = |start: f64, t: f64| start * (-t).exp() + (1.0 - (-t).exp()) / (1.0 + 4.0 * PI * PI);
    let starts = Array2::from_shape_fn((2001, 1), |(path, _)| path as f64 / 100.0);

    let field = Forced { decay: 1.0, noise: 0.1, ..Forced::default() };
    let run = field.simulate().start(&starts).to(2.0).steps(20).save(Save::Every(10));
    for (is_divisible, rows) in [(true, 128), (false, 4002)] {
        let (report, repeated) = on_arrays(&field, &run, &starts, is_divisible);
        assert_eq!(repeated, rows);
        for (found, &time) in report.series("x").unwrap().into_iter().zip(&report.times) {
            assert_holds(found, exact(10.0, time), 0.7);
        }
    }

    let field = Forced { decay: 1.0, ..Forced::default() };
    let one = array![[3.0]];
    let (report, repeated) = on_arrays(&field, &field.simulate().start(&one).to(2.0).tolerance(1e-5), &one, true);
    assert_eq!(repeated, 1);
    assert_holds(report.last("x").unwrap(), exact(3.0, 2.0), 1e-4);
}
