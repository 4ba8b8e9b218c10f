//! The diffusion samplers on the exact teacher.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itoflow::{Field, FieldResult, Method, Progress, Stream, Target};
use itoflow_flows::diffusion::{
    BudgetAudit, Denoiser, NoiseLabel, Path, Prediction, Sampler, Schedule, Scheme, Spacing, Tuned, Tuning,
};
use itoflow_flows::{Audit, Flow};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

const PREDICTIONS: [Prediction; 7] = [
    Prediction::Velocity,
    Prediction::Noise,
    Prediction::Data,
    Prediction::V,
    Prediction::Score,
    Prediction::Flow,
    Prediction::Edm,
];
const GRIDS: [Spacing; 3] = [Spacing::Uniform, Spacing::LogSnr, Spacing::Karras];

fn schedules() -> Vec<Schedule> {
    let mut table = Vec::new();
    let mut kept = 1.0;
    for k in 0..1000 {
        kept *= 0.9999 - 2e-5 * f64::from(k);
        table.push(kept);
    }
    let ending_in_noise = [&table[..], &[0.0]].concat();
    let preconditioned = |label| Schedule::Preconditioned { sigma_min: 0.002, sigma_max: 80.0, sigma_data: 0.5, label };
    let mut all = vec![
        Schedule::Table { alphas_cumprod: table },
        Schedule::Table { alphas_cumprod: ending_in_noise },
        Schedule::Flow { noise_time: 1000.0, data_time: 0.0 },
        Schedule::Flow { noise_time: 0.0, data_time: 1000.0 },
        preconditioned(NoiseLabel::Logarithm),
        preconditioned(NoiseLabel::Angle),
    ];
    all.extend(["straight", "linear", "cosine", "exploding"].map(|name| name.parse::<Schedule>().unwrap()));
    all
}

/// The teacher on every schedule, with every prediction.
fn teachers() -> Vec<Flow> {
    schedules().iter().flat_map(|schedule| PREDICTIONS.map(|predicts| teacher(schedule, predicts))).collect()
}

fn four() -> Target {
    Target::resolve("four-clusters").unwrap()
}

fn teacher(schedule: &Schedule, predicts: Prediction) -> Flow {
    Flow::teacher_of(&four(), Path::new(schedule.clone(), predicts).unwrap()).unwrap()
}

fn noise(seed: u64, rows: u64) -> Array2<f64> {
    Stream::START_NORMALS.normals(seed, 0..rows, 2).unwrap()
}

fn sample(flow: &Flow, sampler: &Sampler, noise: &Array2<f64>) -> Array2<f64> {
    Denoiser { network: flow.network(), path: flow.path(), progress: &Progress::new() }
        .sample(sampler, noise.view(), 0)
        .unwrap()
}

fn stock(method: &str, grid: Spacing, nfe: u64) -> Sampler {
    Sampler::Stock { method: method.parse().unwrap(), grid, nfe }
}

fn rms(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    (a - b).pow2().mean().unwrap().sqrt()
}

struct Counted<'a> {
    network: &'a dyn Field,
    calls: AtomicU64,
}

impl Field for Counted<'_> {
    fn dimension(&self) -> usize {
        2
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, out: ArrayViewMut2<f64>) -> FieldResult {
        self.calls.fetch_add(1, Relaxed);
        self.network.drift(t, x, out)
    }
}

#[test]
fn every_sampler_is_finite_and_makes_exactly_its_calls() {
    let mut samplers = Vec::new();
    for method in ["euler", "heun", "rk4", "ddim", "dpm++", "unipc", "sde"] {
        for grid in GRIDS {
            samplers.extend([1, 2, 3, 4, 7].map(|nfe| stock(method, grid.clone(), nfe)));
        }
    }
    for flow in teachers() {
        for sampler in &samplers {
            let network = Counted { network: flow.network(), calls: AtomicU64::new(0) };
            let model = Denoiser { network: &network, path: flow.path(), progress: &Progress::new() };
            let samples = model.sample(sampler, noise(0, 3).view(), 0).unwrap();
            assert!(samples.iter().all(|x| x.is_finite()), "{sampler:?} on {:?}", flow.path());
            assert_eq!(network.calls.into_inner(), sampler.nfe(), "{sampler:?} on {:?}", flow.path());
        }
    }
}

#[test]
fn every_path_and_prediction_gives_the_quantile_map() {
    let start = ndarray::array![[0.5, -1.0]];
    for flow in teachers() {
        let end = sample(&flow, &stock("unipc", Spacing::Karras, 300), &start);
        assert!(rms(&end, &ndarray::array![[1.91065765, -2.14256985]]) < 4e-4, "{end} on {:?}", flow.path());
    }
}

#[test]
fn a_given_grid_drops_repeats_but_not_short_steps() {
    let parse = |text: &str| text.parse::<Spacing>().unwrap();
    assert_eq!(parse("999,999,500,500.0001,1,0,0"), Spacing::Given(vec![999.0, 500.0, 1.0, 0.0]));
    assert_eq!(parse("80,0.01,0.0021,0.002"), Spacing::Given(vec![80.0, 0.01, 0.0021, 0.002]));
}

#[test]
fn fitted_orders_are_as_published() {
    let flow = teacher(&"linear".parse().unwrap(), Prediction::Noise);
    let start = noise(0, 200);
    let right = sample(&flow, &stock("rk4", Spacing::LogSnr, 8001), &start);
    for (method, order) in [("ddim", 1.0), ("euler", 1.0), ("heun", 2.0), ("dpm++", 2.0), ("unipc", 3.0)] {
        let [coarse, fine] =
            [201, 801].map(|nfe| rms(&sample(&flow, &stock(method, Spacing::LogSnr, nfe), &start), &right));
        assert!(((coarse / fine).log2() / 2.0 - order).abs() < 0.15, "{method}: {coarse} {fine}");
    }
}

#[test]
fn the_stochastic_sampler_keeps_the_marginals_and_is_never_paired() {
    for schedule in [Schedule::Straight, Schedule::Cosine] {
        let audit = Audit {
            methods: vec![Scheme::Sde(1.0), Scheme::Sde(0.3), Method::Heun.into()],
            grids: vec![Spacing::LogSnr],
            nfe: vec![6, 300],
            path: Path::new(schedule, Prediction::V).unwrap(),
            seeds: vec![1],
            ..Audit::default()
        };
        for row in audit.run(&four(), None).unwrap().rows {
            assert_eq!(row.matches_target, row.nfe == 300, "{row:#?}");
            assert_eq!(row.solver_error.is_nan(), row.method.is_stochastic(), "{row:#?}");
        }
    }
}

#[test]
fn a_tuned_sampler_has_half_the_error_of_the_best_stock_one() {
    let flow = teacher(&Schedule::Straight, Prediction::Velocity);
    let seen = noise(1, 4000);
    let fresh = noise(2, 4000);
    let model = Denoiser { network: flow.network(), path: flow.path(), progress: &Progress::new() };
    for tuned in Tuning::new(&[10, 20], seen.dim()).unwrap().run(model, seen.view()).unwrap() {
        let methods = ["euler", "heun", "midpoint", "rk4", "dpm++", "unipc"].map(|name| name.parse().unwrap()).into();
        let audit = BudgetAudit {
            methods,
            grids: GRIDS.into(),
            nfe: vec![tuned.sampler.nfe()],
            samplers: vec![tuned.sampler.clone()],
            error: Some(1.0),
            max_reference: 2000,
        };
        let report = audit.run(model, fresh.view()).unwrap();
        let (own, others) = report.rows.split_last().unwrap();
        let best = others.iter().map(|row| row.error).fold(f64::MAX, f64::min);
        println!("{} calls: {} against {best}", own.nfe, own.error);
        assert!(own.error <= 0.5 * best);
        assert_eq!(report.cheapest, Some(others.len()));
        assert!(report.warnings.is_empty());
        assert_eq!(Tuned::from_json(&serde_json::to_string(&tuned).unwrap()).unwrap(), tuned);
    }
}

#[test]
fn a_version_1_sampler_opens() {
    let file = r#"{"format_version": 1, "schedule": {"kind": "straight"}, "sampler": {"times": [0, 0.5], "weights": [[0.5, 0.5], [0, 0, 1]]},
        "error": 1, "best_stock": {"method": "unipc", "grid": "karras", "nfe": 2}, "best_stock_error": 2, "fitted_samples": 3, "held_out_samples": 1}"#;
    let tuned = Tuned::from_json(file).unwrap();
    let flow = teacher(&Schedule::Straight, Prediction::Data);
    let start = noise(0, 9);
    let two_euler_steps = sample(&flow, &stock("euler", Spacing::Uniform, 2), &start);
    assert!(rms(&sample(&flow, &tuned.sampler, &start), &two_euler_steps) < 1e-14);
    assert!(tuned.sampler_for(teacher(&Schedule::Cosine, Prediction::Data).path()).is_err());
    assert!(
        Tuned::from_json(&file.replace("version\": 1", "version\": 2")).unwrap_err().to_string().contains("upgrade")
    );
}
