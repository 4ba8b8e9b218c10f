//! The experiments, their right answers and their tolerances.

use ndarray::{Array2, ArrayView1};

use super::Check;
use super::subjects::{Experiment, Normal, Subject};
use crate::{
    Brownian, ConvergenceStudy, Density, LogDensity, Method, Mixture, Model, OrnsteinUhlenbeck, Result, Stream, Summary,
};

const PATHS: u64 = 40_000;
const STANDARD_ERRORS: f64 = 5.0;
/// Neither is 1, which would hide a mix-up of σ and σ².
pub(super) const SIGMA: f64 = 1.5;
pub(super) const LANGEVIN_SIGMA: f64 = 1.7;
pub(super) const COARSE_STEP: f64 = 0.1;
pub(super) const FINE_STEP: f64 = 0.01;

pub(super) const ODE: &str = "σ = 0 gives the ODE's solution";
pub(super) const COARSE_VARIANCE: &str = "Brownian variance σ²t, h = 0.1";
pub(super) const FINE_VARIANCE: &str = "Brownian variance σ²t, h = 0.01";
pub(super) const BROWNIAN_MEAN: &str = "Brownian mean";
pub(super) const OU_MEAN: &str = "OU mean at t = 1";
pub(super) const OU_VARIANCE: &str = "OU stationary variance σ²/2θ";
pub(super) const KURTOSIS: &str = "Kurtosis of one increment";
pub(super) const INDEPENDENCE: &str = "Correlation of successive increments";
pub(super) const LANGEVIN_VARIANCE: &str = "Langevin's variance toward N(2, 1.3²), σ = 1.7";

/// The tolerance for a mean of values with this variance.
fn noise(variance: f64) -> f64 {
    STANDARD_ERRORS * (variance / PATHS as f64).sqrt()
}

/// A path that is not finite must fail the check, so it is not left out.
fn moments(values: ArrayView1<f64>) -> Summary {
    let summary = Summary::moments_of(&values.to_vec());
    if summary.count == values.len() as u64 { summary } else { Summary::moments_of(&[]) }
}

/// About the means, or noise whose mean is not zero would seem to repeat itself.
fn correlation(first: ArrayView1<f64>, second: ArrayView1<f64>) -> f64 {
    let [a, b] = [moments(first), moments(second)];
    let covariance = (&first - a.mean).dot(&(&second - b.mean)) / PATHS as f64;
    covariance / (a.var * b.var).sqrt()
}

fn largest_gap(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    // Of absolute values, this order puts NaN last, so it fails the check.
    (a - b).iter().map(|gap| gap.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

struct Bench<'a> {
    subject: &'a mut dyn Subject,
    seed: u64,
    checks: Vec<Check>,
}

pub(super) fn common(subject: &mut dyn Subject, seed: u64) -> Result<Vec<Check>> {
    let mut bench = Bench { subject, seed, checks: Vec::new() };
    bench.without_noise()?;
    bench.brownian()?;
    bench.ornstein_uhlenbeck()?;
    bench.langevin()?;
    Ok(bench.checks)
}

impl Bench<'_> {
    fn experiment(&self, process: OrnsteinUhlenbeck, to: f64, steps: u64) -> Experiment {
        Experiment { process, target: None, to, steps, every: steps, paths: PATHS, seed: self.seed }
    }

    fn run(&mut self, method: Method, experiment: Experiment) -> Result<Array2<f64>> {
        Ok(self.subject.run(method, &experiment)?.unwrap_or_default())
    }

    fn check(&mut self, name: impl Into<String>, theory: f64, measured: f64, tolerance: f64) {
        self.checks.push(Check::new(name, theory, measured, tolerance));
    }

    fn without_noise(&mut self) -> Result<()> {
        let process = OrnsteinUhlenbeck { theta: 1.0, sigma: 0.0, start: 1.0 };
        let decay = Experiment { paths: 1, ..self.experiment(process, 1.0, 1) };
        for scheme in self.subject.schemes() {
            let mut error = |steps| {
                let end = self.run(scheme.method, Experiment { steps, every: steps, ..decay })?[[1, 0]];
                Ok::<_, crate::Error>(end - process.mean(1.0))
            };
            let ratio = error(32)? / error(64)?;
            let right = f64::from(scheme.order).exp2();
            self.check(format!("{}'s error ratio when h is halved", scheme.name), right, ratio, 0.05 * right);
            let calls = self.subject.count_calls(scheme.method, 50)? as f64;
            self.check(format!("{}'s calls in 50 steps", scheme.name), 50.0 * scheme.evaluations as f64, calls, 0.0);
        }
        // Euler's error here is h/2e.
        let end = self.run(Method::Euler, Experiment { steps: 1000, every: 1000, ..decay })?[[1, 0]];
        self.check(ODE, process.mean(1.0), end, 2.5e-4);
        Ok(())
    }

    fn brownian(&mut self) -> Result<()> {
        let process = OrnsteinUhlenbeck { theta: 0.0, sigma: SIGMA, start: 0.0 };
        let to = 2.0;
        let variance = Brownian { sigma: SIGMA, start: 0.0 }.variance(to);
        let steps = (to / COARSE_STEP).round() as u64;
        let coarse = self.run(Method::Euler, Experiment { every: 1, ..self.experiment(process, to, steps) })?;
        let fine = self.run(Method::Euler, self.experiment(process, to, (to / FINE_STEP).round() as u64))?;
        let end = moments(coarse.row(steps as usize));
        self.check(BROWNIAN_MEAN, 0.0, end.mean, noise(variance));
        self.check(COARSE_VARIANCE, variance, end.var, variance * noise(2.0));
        self.check(FINE_VARIANCE, variance, moments(fine.row(1)).var, variance * noise(2.0));
        // A sum of many increments is nearly normal whatever they are, so look at one.
        let first = coarse.row(1);
        let second = &coarse.row(2) - &first;
        self.check(KURTOSIS, 3.0, moments(first).kurtosis, noise(24.0));
        self.check(INDEPENDENCE, 0.0, correlation(first, second.view()), noise(1.0));
        Ok(())
    }

    fn ornstein_uhlenbeck(&mut self) -> Result<()> {
        let process = OrnsteinUhlenbeck { theta: 0.7, sigma: SIGMA, start: 2.0 };
        let h = 0.02;
        let states = self.run(Method::Euler, Experiment { every: 50, ..self.experiment(process, 8.0, 400) })?;
        let mean = process.mean(1.0);
        let variance = process.stationary_variance();
        let step_bias = process.theta * h / 2.0;
        let tolerance = noise(process.variance(1.0)) + mean * process.theta * step_bias;
        self.check(OU_MEAN, mean, moments(states.row(1)).mean, tolerance);
        let tolerance = variance * (noise(2.0) + step_bias);
        self.check(OU_VARIANCE, variance, moments(states.row(8)).var, tolerance);
        Ok(())
    }

    fn langevin(&mut self) -> Result<()> {
        const MEAN: &str = "Langevin's mean toward N(2, 1.3²), σ = 1.7";
        const SAME_PATHS: &str = "Langevin on N(0, σ²/2θ) less OU, path by path";
        let mean = 2.0;
        let variance = 1.69;
        let h = 0.02;
        let theta = LANGEVIN_SIGMA * LANGEVIN_SIGMA / (2.0 * variance);
        let process = OrnsteinUhlenbeck { theta, sigma: LANGEVIN_SIGMA, start: 0.0 };
        let settling = Experiment { target: Some(Normal { mean, variance }), ..self.experiment(process, 12.0, 600) };
        let Some(states) = self.subject.run(Method::Euler, &settling)? else {
            self.checks.extend([MEAN, LANGEVIN_VARIANCE, SAME_PATHS].map(Check::skipped));
            return Ok(());
        };
        let end = moments(states.row(1));
        self.check(MEAN, mean, end.mean, noise(variance));
        self.check(LANGEVIN_VARIANCE, variance, end.var, variance * (noise(2.0) + theta * h / 2.0));

        let ou = Experiment { every: 1, paths: 100, ..self.experiment(process, 2.0, 100) };
        let once = self.run(Method::Euler, ou)?;
        let again = self.run(Method::Euler, ou)?;
        let langevin = self.run(Method::Euler, Experiment { target: Some(Normal { mean: 0.0, variance }), ..ou })?;
        // Paths can be compared only if the seed fixes the noise.
        let compared = Check::new(SAME_PATHS, 0.0, largest_gap(&langevin, &once), 1e-12);
        self.checks.push(if once == again { compared } else { Check::skipped(SAME_PATHS) });
        Ok(())
    }
}

pub(super) fn engine_only(seed: u64) -> Result<Vec<Check>> {
    let typed = LogDensity::parse("logsumexp(-((x - 2)^2 + (y - 1)^2)/0.5, -((x + 1)^2 + y^2)/0.5)")?;
    let closed = Mixture::equal(&[[2.0, 1.0], [-1.0, 0.0]], 0.5)?;
    let points = 10.0 * Stream::START_NORMALS.normals(seed, 0..1000, 2)?;
    let gap = largest_gap(&typed.score(points.view())?, &closed.score(points.view())?);
    let mut checks = vec![Check::new("Differentiated score less its closed form", 0.0, gap, 1e-10)];

    // A state that carries W itself lets an observable hold the distance from the exact solution.
    let geometric =
        "dx = 0.5*x*dt + 0.8*x*dW; dw = dW; start x = 1; start w = 0; observe gap = (x - exp(0.18*t + 0.8*w))^2";
    let exact_order = |text: &str, method| {
        let run = Model::parse(text)?.simulate().to(1.0).method(method).paths(PATHS).seed(seed).without_errors();
        let [coarse, fine] = [32, 256].map(|steps| run.clone().steps(steps).run()?.last("gap"));
        Ok::<_, crate::Error>((coarse?.mean / fine?.mean).log2() / 6.0)
    };
    for (method, order) in [(Method::Euler, 0.5), (Method::Milstein, 1.0)] {
        let fitted = exact_order(geometric, method)?;
        checks.push(Check::new(format!("Strong order of {method} on geometric Brownian motion"), order, fitted, 0.1));
    }
    // Only linear equations with additive noise have exact solutions, and on those SRA1 does better than its order.
    let linear = "dx = (0.5/sqrt(1 + t) - 0.5*x/(1 + t))*dt + dW/sqrt(1 + t); dw = dW; start x = 1; start w = 0
                  observe gap = (x - (1 + 0.5*t + w)/sqrt(1 + t))^2";
    checks.push(Check::new("Strong order of sra1 on a linear equation", 2.0, exact_order(linear, Method::Sra1)?, 0.1));
    let additive = Model::parse("dx = -sin(x)*dt + dW; start x = 1")?;
    let study = ConvergenceStudy { methods: vec![Method::Sra1], levels: 4 };
    let fitted = additive.simulate().to(1.0).steps(32).paths(4000).seed(seed).converge(&study)?.methods[0].strong_order;
    checks.push(Check::new(
        "Strong order of sra1 on a nonlinear one, against a fine grid",
        1.5,
        fitted.map_or(f64::NAN, |order| order.value),
        0.1,
    ));
    Ok(checks)
}
