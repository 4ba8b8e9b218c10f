//! The teacher, training and the audit against closed forms and planted faults.

use itoflow::{DataSet, Field, FieldResult, Gaussian, Method, Mixture, Precision, Progress, Sampler, Target};
use itoflow_flows::audit::{DistributionTest, LEVEL, Source};
use itoflow_flows::{Audit, Flow, Network, Training};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, array};

fn four() -> Mixture {
    Mixture::named("four-clusters").unwrap()
}

fn solve(flow: &Flow, samples: u64, method: Method, steps: u64) -> Array2<f64> {
    flow.simulate().paths(samples).method(method).steps(steps).solve().unwrap().last().to_owned()
}

#[test]
fn the_teacher_is_the_quantile_map_and_finite_at_both_ends() {
    let teacher = Flow::teacher(&four()).unwrap();
    let start = array![[0.5, -1.0]];
    let end = teacher.simulate().start(&start).steps(400).solve().unwrap();
    assert!((&end.last() - &array![[1.91065765, -2.14256985]]).iter().all(|gap: &f64| gap.abs() < 1e-8));
    for (t, right) in [(0.0, -&start), (1.0, start.clone())] {
        assert!((teacher.velocity(t, start.view()).unwrap() - right).iter().all(|gap| gap.abs() < 1e-12));
    }
}

#[test]
fn teachers_reach_mixtures_of_any_shape() {
    let wide = |k: usize| Array2::from_shape_fn((120, 120), |(i, j)| (0.3 + 0.3 * k as f64).powi(i.abs_diff(j) as i32));
    let mixtures = [
        Mixture::from_json(include_str!("../../../examples/mixture.json")).unwrap(),
        Mixture::new([0, 1].map(|k| (1.0 + k as f64, Gaussian::new(&[k as f64; 120], &wide(k)).unwrap()))).unwrap(),
    ];
    for mixture in mixtures {
        let samples = solve(&Flow::teacher(&mixture).unwrap(), 2000, Method::Rk4, 20);
        let test = DistributionTest::new(&Target::Mixture(mixture), 2000, &Progress::new()).unwrap();
        assert!(test.p_value(&test.features(samples.view()).unwrap()) > LEVEL);
        assert!(test.p_value(&test.features((samples * 0.9).view()).unwrap()) <= LEVEL);
    }
}

/// The exact field from N(0, 1) to N(0, 1), plus a constant.
struct Shifted(f64);

impl Field for Shifted {
    fn dimension(&self) -> usize {
        1
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.assign(&(&x * ((2.0 * t - 1.0) / (t * t + (1.0 - t) * (1.0 - t))) + self.0));
        Ok(())
    }
}

#[test]
fn planted_faults_land_in_the_right_column() {
    let target = Target::Mixture(Mixture::equal(&[[0.0]], 1.0).unwrap());
    let audit = |shift, method: Method, steps: &[u64]| {
        let model = Flow::of_field(Shifted(shift), Precision::F64).unwrap();
        Audit { methods: vec![method.into()], steps: steps.into(), ..Audit::default() }
            .run(&target, Some(&model))
            .unwrap()
    };
    let exact = audit(0.0, Method::Euler, &[1, 2, 4, 10]);
    for (row, sd) in exact.rows.iter().zip([0.0, 0.5, 0.72, 0.878984].repeat(2)) {
        assert!(((row.samples.var / exact.converged[0].distribution.samples.var).sqrt() - sd).abs() < 2e-4, "{row:?}");
    }
    let learning = exact.learning.unwrap();
    assert!(learning.field.max < 1e-12 && learning.flow.max < 1e-12);
    assert!(exact.verdict.dominant == Source::Solver);

    let shifted = audit(0.1, Method::Heun, &[20, 40]);
    let learning = shifted.learning.unwrap();
    assert!((learning.mean_shift[0] - 0.124645).abs() < 1e-6 && (learning.flow.rms - 0.124645).abs() < 1e-6);
    assert!(learning.by_time.iter().all(|span| (span.rms - 0.1).abs() < 1e-12));
    assert!(shifted.rows[3].solver_error < 1e-4 && shifted.verdict.dominant == Source::Learning);
    assert!(shifted.controls.iter().all(|control| control.flagged));
}

#[test]
fn the_verdict_rejects_forty_euler_steps_and_accepts_exact_samples_at_its_rate() {
    let test = DistributionTest::new(&Target::Mixture(four()), 20_000, &Progress::new()).unwrap();
    let p_value = |samples: Array2<f64>| test.p_value(&test.features(samples.view()).unwrap());
    assert!(p_value(solve(&Flow::teacher(&four()).unwrap(), 20_000, Method::Euler, 40)) <= LEVEL);
    let exact: Vec<f64> = (1..=200).map(|seed| p_value(four().sample(seed, 0..20_000).unwrap())).collect();
    let below = |level: f64| exact.iter().filter(|&&p| p <= level).count();
    assert!(below(LEVEL) <= 7, "{exact:?}");
    assert!((8..=35).contains(&below(0.1)), "{exact:?}");
    assert!((75..=125).contains(&below(0.5)), "{exact:?}");
}

#[test]
fn the_test_against_data_is_calibrated_too() {
    let p_value = |seed| {
        let data = Target::Data(DataSet::new(four().sample(seed, 0..300).unwrap()).unwrap());
        let test = DistributionTest::new(&data, 3000, &Progress::new()).unwrap();
        test.p_value(&test.features(four().sample(seed, 300..3300).unwrap().view()).unwrap())
    };
    let exact: Vec<f64> = (0..60).map(p_value).collect();
    let below = |level: f64| exact.iter().filter(|&&p| p <= level).count();
    assert!(below(LEVEL) <= 3 && (18..=42).contains(&below(0.5)), "{exact:?}");
}

#[test]
fn default_training_gives_each_cluster_a_quarter() {
    let network = Training::default().run(&Target::Mixture(four()), "", &Progress::new()).unwrap();
    let samples = solve(&network.try_into().unwrap(), 40_000, Method::Heun, 20);
    let counts = four().membership(samples.view()).unwrap().counts;
    assert!(counts.iter().all(|count| (count / 40_000.0 - 0.25).abs() < 0.02));
}

#[test]
fn training_is_reproducible_and_blind_to_units() {
    let train = |rows: Array2<f64>, threads| {
        let training = Training { width: 32, steps: 300, ..Training::default() };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| training.run(&Target::Data(DataSet::new(rows).unwrap()), "", &Progress::new()).unwrap())
    };
    let rows = 5.0 * four().sample(0, 0..4000).unwrap();
    let scale = array![1e-6, 1e4];
    let shift = array![3.0, -1e9];
    let network = train(rows.clone(), 1);
    assert_eq!(network.to_bytes().unwrap(), train(rows.clone(), 3).to_bytes().unwrap());
    assert_eq!(Network::from_bytes(&network.to_bytes().unwrap()).unwrap(), network);
    let [plain, moved] = [network, train(rows * &scale + &shift, 2)]
        .map(|network| solve(&network.try_into().unwrap(), 500, Method::Heun, 10));
    assert!(((moved - &shift) / &scale - plain).iter().all(|gap| gap.abs() < 0.01));
}
