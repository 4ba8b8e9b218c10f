//! Run it with `fuzz/run`. Any input may be refused, but none may panic, hang, or differ between back ends.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use itoflow::files::StartFile;
use itoflow::{Backend, DataSet, Density, Grid, Langevin, LogDensity, Method, Mixture, Model, Progress, Real, Result};
use itoflow::{Sampler, Save};
use itoflow_flows::diffusion::{Path, Tuned};
use itoflow_flows::{Flow, Network};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("use fuzz/run"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let outcome = match TARGET.as_str() {
        "model" => model(&text),
        "csv" | "npy" => table(bytes),
        "mixture" => mixture(&text),
        "network" => network(bytes),
        "sampler" => sampler(&text),
        other => panic!("there is no target {other}"),
    };
    // Showing an error runs code too.
    std::hint::black_box(outcome.map_err(|error| error.to_string()).ok());
});

/// The text's length chooses the method and the precision.
fn model(text: &str) -> Result<()> {
    let model = Model::parse(text).or_else(|error| {
        let dynamics = LogDensity::parse(text).and_then(|density| Langevin::new(density, 1.0));
        dynamics.map(|dynamics| dynamics.model().clone()).map_err(|_| error)
    })?;
    let method = Method::ALL[text.len() % Method::ALL.len()];
    let choice = text.len() / Method::ALL.len();
    let compare = if choice.is_multiple_of(2) { compare_backends::<f64> } else { compare_backends::<f32> };
    compare(&model, method, method.is_adaptive() && choice % 4 < 2)
}

fn compare_backends<T: Real>(model: &Model, method: Method, is_adaptive: bool) -> Result<()> {
    let began = Instant::now();
    let progress = Progress::polling(move |_| began.elapsed() < Duration::from_millis(100));
    let run = model.simulate_as::<T>().to(1.0).paths(33).method(method).save(Save::At(vec![0.5, 1.0]));
    let run = if is_adaptive { run.tolerance(1e-3) } else { run.steps(4) }.progress(&progress);
    let mut first = None;
    for backend in Backend::available() {
        let solution = run.clone().backend(backend).solve()?;
        let values = solution.states.iter().chain(&solution.observables);
        let bits: Vec<_> = values.map(|value| (!value.is_nan()).then(|| value.widen().to_bits())).collect();
        assert_eq!(first.get_or_insert_with(|| bits.clone()), &bits, "{} differs", backend.name());
    }
    Ok(())
}

fn table(bytes: &[u8]) -> Result<()> {
    static MODEL: LazyLock<Model> = LazyLock::new(|| Model::parse("a = 1; x' = a*y; y' = -x").expect("it is valid"));
    let path: PathBuf = std::env::temp_dir().join(format!("itoflow-fuzz.{}", *TARGET));
    std::fs::write(&path, bytes).expect("the temporary folder can be written");
    let _ = Grid::read(&path);
    let _ = DataSet::read(&path);
    let start = StartFile::<f32>::read(&path, &MODEL)?;
    start.apply(MODEL.simulate_as().to(1.0).steps(1)).run().map(drop)
}

fn mixture(text: &str) -> Result<()> {
    let mixture = Mixture::from_json(text)?;
    let points = mixture.sample(0, 0..3)?;
    mixture.score(points.view())?;
    mixture.membership(points.view())?;
    Flow::teacher(&mixture)?.simulate::<f64>().steps(1).paths(3).run().map(drop)
}

fn network(bytes: &[u8]) -> Result<()> {
    Flow::try_from(Network::from_bytes(bytes)?)?.simulate::<f64>().steps(1).paths(3).run().map(drop)
}

fn sampler(text: &str) -> Result<()> {
    static TEACHER: LazyLock<Flow> = LazyLock::new(|| {
        Mixture::symmetric(2, 1.0, 0.5).and_then(|mixture| Flow::teacher(&mixture)).expect("it is valid")
    });
    let tuned = Tuned::from_json(text)?;
    TEACHER.sampling(tuned.sampler_for(&Path::default())?.clone())?.simulate::<f64>().paths(2).run().map(drop)
}
