//! The same seed gives the same bits, statistics included, on every back end, thread count and block size.

use itoflow::ndarray::s;
use itoflow::{Backend, Grid, Method, Model, Real, Save, Simulation, Solution};

use crate::common::{backends, lines};

/// Everything that a run returns but its duration.
#[derive(Debug, PartialEq)]
pub struct Fingerprint {
    bits: Vec<u64>,
    /// As debug output, which tells any two floats apart.
    report: String,
}

pub fn fingerprint<T: Real>(solution: &Solution<T>) -> Fingerprint {
    let values = solution.states.iter().chain(&solution.observables);
    Fingerprint {
        bits: values.map(|value| value.widen().to_bits()).collect(),
        report: format!("{:?} {:?} {:?}", solution.report.groups, solution.report.first_failure, solution.outcomes),
    }
}

fn conforms<T: Real>(name: &str, run: Simulation<T>, backends: &[Backend]) {
    let reference = fingerprint(&run.clone().backend(Backend::Portable).threads(1).solve().unwrap());
    for &backend in backends {
        for (threads, block) in [(1, 256), (2, 1024), (3, 256), (7, 65_536)] {
            let solution = run.clone().backend(backend).threads(threads).block_size(block).solve().unwrap();
            assert!(fingerprint(&solution) == reference, "{name}: {backend:?}, {threads} threads, blocks of {block}");
        }
    }
}

pub fn runs<'a, T: Real>() -> Vec<(&'static str, Simulation<'a, T>)> {
    let mut runs = Vec::new();
    let mut add = |name, run| runs.push((name, run));
    let run = |text: &str| Model::parse(text).unwrap().simulate_as::<T>().to(1.0).steps(37).paths(9001).seed(3);
    add("heston", run(include_str!("../../../../examples/heston.sde")).save(Save::Every(10)));
    add("langevin", run(include_str!("../../../../bench/workloads/langevin.sde")));
    add("teacher", run(include_str!("../../../../bench/workloads/teacher.sde")).method(Method::Heun));
    add(
        "sweep of single paths",
        run(include_str!("../../../../examples/lorenz.sde")).paths(1).sweep("rho", (0..700).map(f64::from)),
    );
    add(
        "sweep of ensembles",
        run(include_str!("../../../../examples/ou.sde")).paths(777).sweep("theta", [0.1, 1.0, 2.0]),
    );
    let functions = "dx = (sin(x*t) + tanh(y) - atan2(x, y) + abs(x)^y/9)*dt + cos(y)*dW1 + dW2/3; dy = (floor(x) - y + tan(1e14*x)/1e9)*dt + dW3
                     start x ~ uniform(-1, 1); start y ~ normal(x, 0.1); observe l = log(x); observe s = sign(y)*exp(-40*x^2)";
    add(
        "functions",
        run(functions).grid(Grid::from_points([0.0, 0.1, 0.15, 0.5, 1.0]).unwrap()).save(Save::At(vec![0.3, 1.0])),
    );
    let walled = "dx = -x*dt + dW1; dy = x*dt + dW2; start x = 0; start y = 0; reflect x >= -0.5; stop when x + y >= 1";
    add("barriers", run(walled).method(Method::Sra1).save(Save::Every(10)));
    add("milstein", run("dx = cos(x)*dW; start x = 0").method(Method::Milstein));
    let swing =
        "x' = v; v' = -sin(x)*(1 + t) + (v > 2)*v^3; start x ~ normal(0, 1); start v ~ normal(0, 1); stop when x <= -1";
    for method in [Method::Tsit5, Method::Dop853] {
        add("adaptive", run(swing).paths(1500).tolerance(1e-5).method(method).save(Save::Every(30)));
    }
    add(
        "a scheme with a memory",
        run(include_str!("../../../../examples/lorenz.sde")).paths(300).scheme(&crate::schemes::Adams),
    );
    let with_default_steps = |text: &str| Model::parse(text).unwrap().simulate_as::<T>().to(3.0).paths(600);
    let friction =
        "x' = v; v' = 3*(t - floor(t) < 0.2) - x - sign(v); start x ~ normal(0, 2); start v = 0; reflect x <= 9";
    add("sliding", with_default_steps(friction).save(Save::Every(30)));
    let doses =
        "c' = 1; dx = (900*(abs(c - 2) < 1e-3) - x)*dt + dW; start c ~ uniform(0, 1); start x = 0; stop when x <= -1";
    add("cut steps", with_default_steps(doses).save(Save::Every(30)));
    add("failures", run("dx = sqrt(x)*dW; start x = 0.3").save(Save::Every(9)));
    let ring = lines(41, |k| format!("dx{k} = (x{} - x{k}^3)*dt + dW{k}; start x{k} = 0", (k + 1) % 41));
    add("many noises", run(&ring).paths(300));
    runs
}

fn suite<T: Real>() {
    let backends = backends();
    for (name, run) in runs::<T>() {
        conforms(name, run, &backends);
    }
}

#[test]
fn every_back_end_conforms_in_f64() {
    suite::<f64>();
}

#[test]
fn every_back_end_conforms_in_f32() {
    suite::<f32>();
}

fn brownian<'a>() -> Simulation<'a> {
    Model::parse("dx = dW; start x ~ normal(0, 1)").unwrap().simulate().to(1.0).steps(10)
}

#[test]
fn a_path_is_the_same_among_6_or_a_million() {
    let [few, many] = [6, 1_000_000].map(|paths| brownian().paths(paths).solve().unwrap().states);
    assert_eq!(few, many.slice(s![.., ..6, ..]));
}

#[test]
fn neighbouring_seeds_share_no_path() {
    let mut finals: Vec<f64> = Vec::new();
    for seed in [7, 8, 7 << 32] {
        finals.extend(brownian().paths(200_000).seed(seed).solve().unwrap().states);
    }
    finals.sort_by(f64::total_cmp);
    finals.dedup();
    assert_eq!(finals.len(), 600_000);
}

#[test]
fn saving_more_often_changes_no_path() {
    for noises in 1..=5 {
        let terms: Vec<_> = (0..noises).map(|k| format!("{}*dW{k}", k + 1)).collect();
        let text = format!("dx = sin(t)*dt + {}; start x = 0", terms.join(" + "));
        let run = Model::parse(&text).unwrap().simulate().to(1.0).steps(2100).paths(70);
        let expected = run.solve().unwrap();
        for save in [Save::All, Save::Every(7), Save::At(vec![0.5, 1.0])] {
            assert_eq!(run.clone().save(save).solve().unwrap().last(), expected.last());
        }
    }
}

#[test]
fn f32_follows_the_same_brownian_path_as_f64() {
    let model = Model::parse(include_str!("../../../../examples/ou.sde")).unwrap();
    let wide = model.simulate().to(1.0).steps(100).solve().unwrap().states;
    let narrow = model.simulate_as::<f32>().to(1.0).steps(100).solve().unwrap().states;
    assert!(wide.iter().zip(&narrow).all(|(&wide, &narrow)| (wide - f64::from(narrow)).abs() < 1e-4));
}
