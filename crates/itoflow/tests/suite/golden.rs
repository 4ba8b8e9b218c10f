//! Hashes of the paths and statistics of every method, precision and kind of run. They are committed, so they hold the
//! bits fixed from release to release and from one processor to another.
//!
//! A change that is meant to move bits copies the table that the failing test prints into `golden.txt`, and says so in
//! the changelog.

use std::fmt::Write;

use itoflow::arrays::FieldArrays;
use itoflow::ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip};
use itoflow::{Backend, Field, FieldResult, Grid, Method, Model, Real, Report, Save, Simulation};
use xxhash_rust::xxh3::Xxh3;

const GOLDEN: &str = include_str!("golden.txt");

const PENDULUM: &str = "k = 1; x' = v; v' = -k*sin(x) - v/9 + cos(t); start x ~ normal(0, 1); start v ~ uniform(-1, 1)
                        observe energy = v^2/2 - k*cos(x)";
const ADDITIVE: &str = "dx = (y - x^3)*dt + dW1; dy = -x*dt + (1 + t)*dW2/2; start x = 1; start y ~ normal(0, 1)";
const MULTIPLICATIVE: &str = "dx = x*dt/9 + x*dW/2; start x = 1; observe call = max(x - 1, 0)";
const SDE_METHODS: [Method; 4] = [Method::Euler, Method::Heun, Method::Milstein, Method::Sra1];

/// `dx = -x³ dt + dW`, with so many noises.
struct Cubic(usize);

impl<T: Real> Field<T> for Cubic {
    fn dimension(&self) -> usize {
        2
    }

    fn noises(&self) -> usize {
        self.0
    }

    fn has_additive_noise(&self) -> bool {
        true
    }

    fn drift(&self, t: f64, x: ArrayView2<T>, out: ArrayViewMut2<T>) -> FieldResult {
        Zip::from(out).and(x).for_each(|out, &x| *out = T::narrow(t) - x * x * x);
        Ok(())
    }

    fn diffusion(&self, _: f64, _: ArrayView2<T>, z: ArrayView2<T>, mut out: ArrayViewMut2<T>) -> FieldResult {
        out.assign(&z);
        Ok(())
    }
}

#[derive(Default)]
struct Digest(Xxh3);

impl Digest {
    fn add(&mut self, values: impl IntoIterator<Item = f64>) {
        for value in values {
            // Processors differ in the sign and the payload of a NaN.
            let canonical = if value.is_nan() { f64::NAN } else { value };
            self.0.update(&canonical.to_le_bytes());
        }
    }

    fn add_report(&mut self, report: &Report) {
        self.add([report.steps, report.nfe, report.failed as f64, report.stopped as f64]);
        self.add(report.times.iter().copied());
        self.add(report.first_failure.iter().flat_map(|failure| [failure.path as f64, failure.time]));
        for group in &report.groups {
            for cell in (0..report.times.len()).flat_map(|time| group.at(time)) {
                self.add([cell.count as f64, cell.mean, cell.var, cell.skewness, cell.kurtosis, cell.min, cell.max]);
                self.add(cell.quantiles);
            }
        }
    }

    fn of_run<T: Real>(run: &Simulation<T>) -> Self {
        let solution = run.clone().without_errors().solve().unwrap();
        let mut digest = Self::default();
        digest.add(solution.states.iter().chain(&solution.observables).map(|value| value.widen()));
        digest.add(solution.outcomes.iter().map(|&outcome| f64::from(outcome as u8)));
        digest.add_report(&solution.report);
        digest
    }

    fn of_parts<T: Real>(run: &Simulation<T>) -> Self {
        let division = run.divide().unwrap();
        let parts = division.ranges().into_iter().map(|rows| run.run_part(&division, rows, false).unwrap().0);
        let mut digest = Self::default();
        digest.add_report(&run.merge(&division, parts.collect()).unwrap());
        digest
    }

    fn of_arrays<T: Real>(run: &Simulation<T>, field: &Cubic, start: &Array2<T>) -> Self {
        let noise = |normals: Array2<f64>| Ok(normals.mapv(T::narrow).into_shared());
        let solution = run.solve_arrays(&FieldArrays::new(field), start.to_shared(), noise).unwrap();
        let mut digest = Self::default();
        digest.add(solution.states.iter().flatten().map(|value| value.widen()));
        digest
    }
}

fn model<'a, T: Real>(text: &str) -> Simulation<'a, T> {
    Model::parse(text).unwrap().simulate_as().to(2.0).paths(700).seed(5)
}

fn compiled_runs<'a, T: Real>() -> Vec<(String, Simulation<'a, T>)> {
    let mut runs = Vec::new();
    let mut add = |name: &str, run: Simulation<'a, T>| runs.push((name.to_string(), run));
    let stopping = format!("{PENDULUM}; stop when x >= 1.5");
    for method in Method::ALL {
        add(&format!("ode {method}"), model(PENDULUM).steps(40).method(method).save(Save::Every(15)));
    }
    for method in [Method::Tsit5, Method::Dop853] {
        let adaptive = |text: &str| model(text).tolerance(1e-5).method(method);
        add(&format!("adaptive {method}"), adaptive(PENDULUM));
        add(&format!("dense {method}"), adaptive(PENDULUM).save(Save::At(vec![0.3, 1.234, 2.0])));
        add(&format!("adaptive stop {method}"), adaptive(&stopping).save(Save::Every(25)));
    }
    for method in SDE_METHODS {
        add(&format!("additive {method}"), model(ADDITIVE).steps(40).method(method));
    }
    for method in [Method::Euler, Method::Heun, Method::Milstein] {
        add(&format!("ito {method}"), model(MULTIPLICATIVE).steps(40).method(method));
        let stratonovich = format!("{MULTIPLICATIVE}; calculus stratonovich");
        add(&format!("stratonovich {method}"), model(&stratonovich).steps(40).method(method));
    }
    add("ode stop", model(&stopping).steps(40));
    add("adaptive wall", model("x' = cos(3*t) - x; start x ~ uniform(0, 1); reflect x >= 0").tolerance(1e-5));
    add(
        "sde barriers",
        model(&format!("{ADDITIVE}; reflect y >= -9; stop when x <= 0")).steps(40).method(Method::Sra1),
    );
    add("backward", model(ADDITIVE).from(2.0).to(1.9).steps(10));
    add("uneven", model(ADDITIVE).grid(Grid::from_points([0.0, 0.01, 0.2, 0.3, 2.0]).unwrap()));
    add("inserted save", model(ADDITIVE).steps(40).save(Save::At(vec![0.123, 1.0])));
    add("sweep", model(PENDULUM).steps(20).paths(300).sweep("k", [1.0, 2.0, 3.0]));
    add("sweep of single paths", model(PENDULUM).steps(20).paths(1).sweep("k", (1..300).map(f64::from)));
    add("per path", model(PENDULUM).steps(20).set_per_path("k", (0..700).map(|k| f64::from(k) / 100.0)));
    add("one path saved throughout", model(PENDULUM).steps(2000).paths(1).save(Save::All));
    add("failures", model("dx = sqrt(x)*dW; start x = 0.3").steps(40).save(Save::Every(9)));
    add("adaptive failures", model("x' = x^2; start x ~ uniform(0, 1)").tolerance(1e-5));
    add("pilot additive", model(ADDITIVE).save(Save::Every(50)));
    add("pilot multiplicative", model(MULTIPLICATIVE));
    runs
}

fn table<T: Real>(backend: Backend) -> String {
    let mut table = String::new();
    let mut record = |name: &str, digest: Digest| {
        writeln!(table, "{:016x} {} {name}", digest.0.digest(), T::PRECISION.name()).unwrap();
    };
    for (name, run) in compiled_runs::<T>() {
        record(&name, Digest::of_run(&run.backend(backend)));
    }
    record("parts", Digest::of_parts(&model::<T>(ADDITIVE).steps(40).backend(backend)));

    let start = Array2::from_shape_fn((300, 2), |(path, state)| T::narrow(path as f64 / 200.0 - state as f64));
    let mut record_field = |name: &str, field: &Cubic, method: Method| {
        let run = Simulation::of_field(field).start(&start).to(1.0).method(method).backend(backend);
        let run = if method.is_adaptive() { run.tolerance(1e-5) } else { run.steps(20) };
        let run = run.save(Save::At(vec![0.5, 1.0]));
        record(&format!("field {name} {method}"), Digest::of_run(&run));
        record(&format!("arrays {name} {method}"), Digest::of_arrays(&run, field, &start));
    };
    for method in Method::ALL {
        record_field("ode", &Cubic(0), method);
    }
    for method in SDE_METHODS {
        record_field("sde", &Cubic(2), method);
    }
    table
}

fn holds_on(backend: Backend) {
    if !backend.is_available() {
        // Written past the test harness, which hides what a passing test prints.
        let note = format!("skipped: this machine has no {} back end\n", backend.name());
        std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
        return;
    }
    let found = table::<f64>(backend) + &table::<f32>(backend);
    let moved: Vec<&str> = found.lines().filter(|line| !GOLDEN.lines().any(|golden| golden == *line)).collect();
    assert!(found.lines().eq(GOLDEN.lines()), "these have moved: {moved:#?}\nthe whole table is now:\n{found}");
}

#[test]
fn the_golden_bits_hold_on_avx512() {
    holds_on(Backend::Avx512);
}

#[test]
fn the_golden_bits_hold_on_avx2() {
    holds_on(Backend::Avx2);
}

#[test]
fn the_golden_bits_hold_on_the_portable_back_end() {
    holds_on(Backend::Portable);
}
