//! Holds the samplers' bits and their cost in arrays fixed, and the engine's runs of them to the same samples.
//!
//! A change that is meant to move bits copies the table that the failing test prints into `golden.txt`, and says so in
//! the changelog.

use std::cell::Cell;
use std::fmt::Write;
use std::rc::Rc;

use itoflow::arrays::{Arrays, Operand};
use itoflow::{Progress, Result, Save, Stream, Target};
use itoflow_flows::diffusion::{Denoiser, Ends, Path, Prediction, Sampler, Schedule, Spacing, Start};
use itoflow_flows::{Flow, Training};
use ndarray::Array2;
use xxhash_rust::xxh3::Xxh3;

const GOLDEN: &str = include_str!("golden.txt");
const METHODS: [&str; 13] = [
    "euler", "heun", "midpoint", "rk4", "tsit5", "dop853", "milstein", "sra1", "ddim", "dpm++", "unipc", "sde",
    "sde:0.3",
];
const SEED: u64 = 5;

fn four() -> Target {
    Target::resolve("four-clusters").unwrap()
}

fn paths() -> Vec<Path> {
    let path = |schedule: &str, predicts| Path::new(schedule.parse::<Schedule>().unwrap(), predicts).unwrap();
    let linear = path("linear", Prediction::Noise);
    let ends = Ends { start: Some(Start::Spread(150.0)), end: Some(linear.schedule().at(0.001)) };
    vec![
        Path::default(),
        path("straight", Prediction::Score),
        path("cosine", Prediction::V),
        path("exploding", Prediction::Data),
        linear.clone(),
        linear.with_ends(ends),
    ]
}

fn times(path: &Path) -> Vec<f64> {
    [0.0, 0.3, 0.5, 0.9].map(|part| path.span().noisy + part * (path.span().clean - path.span().noisy)).into()
}

fn fitted(path: &Path) -> Sampler {
    let weights = (2..6).map(|length| (0..length).map(|k| 0.7 - 0.3 * f64::from(k)).collect()).collect();
    Sampler::Fitted { times: times(path), weights }
}

fn samplers(path: &Path, method: &str, grid: &str) -> Vec<Sampler> {
    let method = method.parse().unwrap();
    match grid {
        "given" => vec![Sampler::with_steps(path, method, Spacing::Given(times(path)), 4)],
        _ => [1, 2, 3, 7, 26].map(|nfe| Sampler::Stock { method, grid: grid.parse().unwrap(), nfe }).into(),
    }
}

fn noise(rows: u64) -> Array2<f64> {
    Stream::START_NORMALS.normals(SEED, 0..rows, 2).unwrap()
}

fn denoiser(flow: &Flow) -> Denoiser<'_> {
    static PROGRESS: Progress = Progress::new();
    Denoiser { network: flow.network(), path: flow.path(), progress: &PROGRESS }
}

/// Of the samples on every path.
fn digest(samplers: impl Fn(&Path) -> Vec<Sampler>) -> u64 {
    let mut digest = Xxh3::new();
    for path in paths() {
        let flow = Flow::teacher_of(&four(), path).unwrap();
        for sampler in samplers(flow.path()) {
            for value in denoiser(&flow).sample(&sampler, noise(5).view(), SEED).unwrap() {
                assert!(value.is_finite(), "{sampler:?} on {:?}", flow.path());
                digest.update(&value.to_le_bytes());
            }
        }
    }
    digest.digest()
}

#[test]
fn the_golden_bits_hold() {
    let mut found = String::new();
    for method in METHODS {
        for grid in ["uniform", "logsnr", "karras", "given"] {
            writeln!(found, "{:016x} {method} {grid}", digest(|path| samplers(path, method, grid))).unwrap();
        }
    }
    writeln!(found, "{:016x} fitted", digest(|path| vec![fitted(path)])).unwrap();
    let moved: Vec<&str> = found.lines().filter(|line| !GOLDEN.lines().any(|golden| golden == *line)).collect();
    assert!(found.lines().eq(GOLDEN.lines()), "these have moved: {moved:#?}\nthe whole table is now:\n{found}");
}

/// Arrays without numbers, each of which holds a share of `alive`.
#[derive(Default)]
struct Ledger {
    alive: Rc<()>,
    most_alive: Cell<usize>,
    terms: Cell<usize>,
}

struct Share {
    _alive: Rc<()>,
}

impl Ledger {
    fn make(&self) -> Result<Rc<Share>> {
        self.most_alive.set(self.most_alive.get().max(Rc::strong_count(&self.alive)));
        Ok(Rc::new(Share { _alive: self.alive.clone() }))
    }
}

impl Arrays for Ledger {
    type Array = Rc<Share>;

    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array> {
        self.terms.set(self.terms.get() + terms.len());
        self.make()
    }

    fn drift(&self, _: &Operand<Self::Array>, _: &Self::Array) -> Result<Self::Array> {
        self.make()
    }
}

#[test]
fn samplers_sum_and_hold_few_arrays() {
    let path = Path::new(Schedule::Cosine, Prediction::V).unwrap();
    let costs = [
        ("ddim", 105, 3),
        ("dpm++", 129, 4),
        ("unipc", 228, 6),
        ("sde", 155, 5),
        ("heun", 213, 6),
        ("rk4", 207, 8),
        ("fitted", 23, 7),
    ];
    for (method, terms, most_alive) in costs {
        let sampler = if method == "fitted" { fitted(&path) } else { samplers(&path, method, "karras").remove(4) };
        let ledger = Ledger::default();
        sampler.run(&path, &ledger, ledger.make().unwrap(), &|_| ledger.make()).unwrap();
        assert_eq!(ledger.terms.get(), terms, "{method}");
        assert_eq!(ledger.most_alive.get(), most_alive, "{method}");
    }
}

/// The engine's samples are the denoiser's in the data's units, from the same noise.
fn check_engine(flow: &Flow, sampler: Sampler) {
    let wanted = denoiser(flow).sample(&sampler, noise(300).view(), SEED).unwrap();
    let sampling = flow.sampling(sampler.clone()).unwrap();
    let solution = sampling.simulate::<f64>().paths(300).seed(SEED).solve().unwrap();
    let gaps = (flow.frame().to_standard(solution.last()) - &wanted).abs();
    // A trained network rounds its input to f32.
    let allowed = if flow.training().is_some() { 1e-5 } else { 1e-10 };
    assert!(gaps.iter().all(|&gap| gap < allowed), "{sampler:?} on {:?}", flow.path());
    // Its sums are in f64 whatever is saved, so f32 only rounds the noise and the samples.
    let single = sampling.simulate::<f32>().paths(300).seed(SEED).solve().unwrap();
    let gaps = (flow.frame().to_standard(single.last().mapv(f64::from).view()) - &wanted).abs();
    assert!(gaps.mean().unwrap() < 2e-5, "{sampler:?} on {:?}", flow.path());
    assert_eq!(solution.times, [1.0]);
    assert_eq!(solution.report.method_name(), sampler.to_string());
    assert_eq!(solution.report.steps, sampler.steps(flow.path()) as f64);
    assert_eq!(solution.report.nfe, sampler.nfe() as f64);
}

#[test]
fn the_engine_gives_the_same_samples() {
    let data = itoflow::DataSet::new(noise(500) * ndarray::array![0.01, 30.0] + 7.0).unwrap();
    let training = Training { width: 16, steps: 20, ..Training::default() };
    let trained = training.run(&Target::Data(data), "", &Progress::new()).unwrap();
    let mut flows = vec![Flow::try_from(trained).unwrap()];
    assert!(!flows[0].frame().is_identity());
    flows.extend(paths().into_iter().map(|path| Flow::teacher_of(&four(), path).unwrap()));
    for flow in &flows {
        for method in ["heun", "rk4", "ddim", "dpm++", "unipc", "sde:0.3"] {
            for sampler in samplers(flow.path(), method, "karras") {
                check_engine(flow, sampler);
            }
        }
        check_engine(flow, fitted(flow.path()));
    }
}

#[test]
fn saves_between_a_samplers_steps_leave_its_samples_alone() {
    let flow = Flow::teacher_of(&four(), paths().remove(2)).unwrap();
    for method in ["rk4", "sde"] {
        let sampler = samplers(flow.path(), method, "karras").remove(3);
        let sampling = flow.sampling(sampler).unwrap();
        let solve = |save| sampling.simulate::<f64>().paths(9).save(save).solve().unwrap();
        let saved = solve(Save::At(vec![0.123, 1.0]));
        assert_eq!(saved.last(), solve(Save::Final).last());
        assert_eq!(saved.report.nfe, 7.0);
    }
}
