//! Models whose means are known exactly, and how often the reported errors cover them.
//! The tests run a few seeds of each, and `bench/coverage.rs` runs many.

use std::f64::consts::{E, PI};

use itoflow::{Method, Model, Real, Result, Simulation, Summary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Its error is never withheld, and is at most about twice the sampling interval.
    Easy,
    /// Its error is never withheld, but may be wide.
    Rough,
    /// Its error may be withheld.
    Nasty,
}

/// A run whose quantity `q` has a known mean at the end.
#[derive(Clone)]
pub struct Known {
    pub name: &'static str,
    pub kind: Kind,
    text: &'static str,
    to: f64,
    /// Given the model's parameter `a`, if it has one.
    exact: fn(f64) -> f64,
    steps: Option<u64>,
    paths: Option<u64>,
    method: Option<Method>,
    tolerance: Option<f64>,
    is_single: bool,
}

/// What some seeds came to.
#[derive(Debug, Default)]
pub struct Coverage {
    pub covered: u64,
    pub missed: u64,
    pub withheld: u64,
    /// How often 1.96 standard errors would have missed.
    pub missed_by_stderr: u64,
    errors: Vec<f64>,
    /// Each error over 1.96 standard errors.
    widths: Vec<f64>,
}

impl Coverage {
    pub fn median_error(&self) -> Option<f64> {
        median(&self.errors)
    }

    /// As a multiple of 1.96 standard errors.
    pub fn median_width(&self) -> Option<f64> {
        median(&self.widths)
    }

    fn add(&mut self, found: Summary, exact: f64) {
        let miss = (found.mean - exact).abs();
        self.missed_by_stderr += u64::from(miss > 1.96 * found.stderr);
        match found.error {
            None => self.withheld += 1,
            Some(error) if miss <= error => self.covered += 1,
            Some(_) => self.missed += 1,
        }
        self.errors.extend(found.error);
        self.widths.extend(found.error.filter(|_| found.stderr > 0.0).map(|error| error / (1.96 * found.stderr)));
    }
}

fn median(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| Summary::of(&mut values.to_vec()).quantiles[3])
}

impl Known {
    fn new(kind: Kind, name: &'static str, text: &'static str, to: f64, exact: fn(f64) -> f64) -> Self {
        Self { name, kind, text, to, exact, steps: None, paths: None, method: None, tolerance: None, is_single: false }
    }

    fn steps(self, steps: u64) -> Self {
        Self { steps: Some(steps), ..self }
    }

    fn paths(self, paths: u64) -> Self {
        Self { paths: Some(paths), ..self }
    }

    fn by(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    fn in_f32(self) -> Self {
        Self { is_single: true, ..self }
    }

    /// How the run differs from the default one.
    pub fn settings(&self) -> String {
        let mut settings = Vec::new();
        settings.extend(self.method.map(|method| method.to_string()));
        settings.extend(self.steps.map(|steps| format!("{steps} step{}", if steps == 1 { "" } else { "s" })));
        settings.extend(self.tolerance.map(|tolerance| format!("tolerance {tolerance:e}")));
        settings.extend(self.paths.map(|paths| format!("{paths} paths")));
        settings.extend(self.is_single.then(|| "f32".into()));
        settings.join(", ")
    }

    /// An ODE has no use for a seed, so there the seed moves its parameter `a` about, from 1 to 2.
    pub fn coverage(&self, seeds: u64) -> Result<Coverage> {
        let model = Model::parse(self.text)?;
        let mut coverage = Coverage::default();
        for seed in 0..seeds {
            let a = 1.0 + (seed as f64 * 0.618_033_988_75).fract();
            let found = match self.is_single {
                true => self.run(model.simulate_as::<f32>().seed(seed), &model, a)?,
                false => self.run(model.simulate_as::<f64>().seed(seed), &model, a)?,
            };
            coverage.add(found, (self.exact)(a));
        }
        Ok(coverage)
    }

    fn run<T: Real>(&self, mut run: Simulation<T>, model: &Model, a: f64) -> Result<Summary> {
        if model.parameter_names().contains(&"a") {
            run = run.set("a", a);
        }
        if let Some(steps) = self.steps {
            run = run.steps(steps);
        }
        if let Some(paths) = self.paths {
            run = run.paths(paths);
        }
        if let Some(method) = self.method {
            run = run.method(method);
        }
        if let Some(tolerance) = self.tolerance {
            run = run.tolerance(tolerance);
        }
        let report = run.to(self.to).run()?;
        report.last("q").or_else(|_| report.last(itoflow::STOP_TIME))
    }
}

/// The chance that a standard normal is above `x`.
fn above(x: f64) -> f64 {
    0.5 * libm::erfc(x / 2f64.sqrt())
}

/// The mean of `max(S - strike, 0)` after a year of `dS = sigma S dW` from 100 (Black and Scholes).
fn call(strike: f64, sigma: f64) -> f64 {
    let distance = (strike / 100.0).ln() / sigma;
    100.0 * above(distance - sigma / 2.0) - strike * above(distance + sigma / 2.0)
}

/// By Gauss's two-point rule on each of some cells.
fn integral(from: f64, to: f64, f: impl Fn(f64) -> f64) -> f64 {
    const CELLS: u32 = 400;
    let width = (to - from) / f64::from(CELLS);
    let offset = width / 12f64.sqrt();
    let middles = (0..CELLS).map(|cell| from + (f64::from(cell) + 0.5) * width);
    middles.map(|middle| f(middle - offset).midpoint(f(middle + offset)) * width).sum()
}

/// The mean time for `dx = (x - x³) dt + dW` to reach 1 from -1, from Dynkin's equation.
fn escape_time() -> f64 {
    let weight = |x: f64| (x * x - x.powi(4) / 2.0).exp();
    2.0 * integral(-1.0, 1.0, |y| integral(-4.0, y, weight) / weight(y))
}

/// The mean of x² under the stationary law of the same well.
fn well_variance() -> f64 {
    let weight = |x: f64| (x * x - x.powi(4) / 2.0).exp();
    integral(-4.0, 4.0, |x| x * x * weight(x)) / integral(-4.0, 4.0, weight)
}

/// Where a particle of speed 1 is at t = 100, after turning back from a hill `2 exp(-((x - 40)/0.5)²)`. Its energy
/// gives its speed at each place, and so the time that it loses on the slope.
fn thin_hill() -> f64 {
    let turn = 0.5 * 4f64.ln().sqrt();
    // At a distance of `turn + s²` from the top. This takes the singularity out of the turning point.
    let delay = |s: f64| {
        let speed = (-(-4.0 * s * s * (2.0 * turn + s * s)).exp_m1()).sqrt();
        2.0 * s / speed
    };
    let reach = 3.0;
    let to_turn = 40.0 - turn - reach * reach + integral(0.0, reach, delay);
    2.0 * to_turn - 100.0
}

/// Those with no `q` are judged by their stopping time.
pub fn models() -> Vec<Known> {
    [easy_ensembles(), rough_ensembles(), nasty_ensembles(), single_paths()].concat()
}

fn easy_ensembles() -> Vec<Known> {
    let easy = |name, text, to, exact| Known::new(Kind::Easy, name, text, to, exact);
    let brownian = easy("Brownian motion", "dq = dW; start q = 0", 1.0, |_| 0.0);
    let decay = easy("Ornstein–Uhlenbeck", "dq = -q*dt + dW; start q = 1", 1.0, |_| 1.0 / E);
    let option = easy("A call", "dS = 0.2*S*dW; start S = 100; observe q = max(S - 100, 0)", 1.0, |_| call(100.0, 0.2));
    let digital = "dS = 0.2*S*dW; start S = 100; observe q = S > 100";
    let heston = "dq = 0.05*q*dt + sqrt(max(v, 0))*q*dW1; dv = 2*(0.04 - v)*dt + 0.3*sqrt(max(v, 0))*dW2
        start q = 1; start v = 0.04";
    let root = "dq = 2*(1 - q)*dt + 0.5*sqrt(max(q, 0))*dW; start q = 0.5";
    let exit = "dx = dW; start x = 0; stop when abs(x) >= 1";
    let wall = "dq = dW; start q = 0; reflect q >= 0";
    let rotation = "dx = -0.5*x*dt - q*dW; dq = -0.5*q*dt + x*dW; start x = 0; start q = 1";
    vec![
        brownian.clone().paths(10),
        brownian.clone().paths(100_000).steps(20),
        decay.clone(),
        decay.clone().paths(1000).steps(200).in_f32(),
        easy("Geometric Brownian motion", "dq = 0.1*q*dt + 0.5*q*dW; start q = 1", 1.0, |_| 0.1f64.exp()),
        option.clone(),
        option.clone().paths(100),
        option.clone().paths(100_000).steps(50),
        easy("A digital option", digital, 1.0, |_| above(0.1)),
        easy("A digital option", digital, 1.0, |_| above(0.1)).paths(100_000).steps(200),
        easy("Heston's model", heston, 1.0, |_| 0.05f64.exp()).paths(2000),
        easy("Cox–Ingersoll–Ross", root, 1.0, |_| 1.0 - 0.5 / (E * E)).paths(2000),
        easy("An exit time", exit, 12.0, |_| 1.0).paths(1000),
        easy("An exit time", exit, 12.0, |_| 1.0).steps(1200),
        easy("A reflecting wall", wall, 1.0, |_| (2.0 / PI).sqrt()).paths(2000),
        easy("Motion on a circle", rotation, 1.0, |_| (-0.5f64).exp()).paths(2000),
        easy("An ODE from random starts", "q' = -q; start q ~ normal(1, 1)", 1.0, |_| 1.0 / E),
        easy("Few, long paths", "dq = -q*dt + dW; start q = 1", 1.0, |_| 1.0 / E).paths(100).steps(30_000),
    ]
}

fn rough_ensembles() -> Vec<Known> {
    let rough = |name, text, to, exact| Known::new(Kind::Rough, name, text, to, exact);
    let square = "dx = -x*dt + dW; start x = 0; observe q = x^2";
    let escape = "dx = (x - x^3)*dt + dW; start x = -1; stop when x >= 1";
    let well = "dx = (x - x^3)*dt + dW; start x = 0; observe q = x^2";
    let season = "dq = 0.002*cos(2*pi*t)*q*dt + 0.01*q*dW; start q = 1";
    let pulse = "dq = 10*(t > 41.1)*(t < 41.2)*dt + 0.01*dW; start q = 0";
    let touching = "dq = (0.04 - q)*dt + sqrt(max(q, 0))*dW; start q = 0.2";
    let friction = "dx = -sign(x)*dt + dW; start x = 0; observe q = abs(x)";
    let side = "dq = dW; start q = 0; stop when q >= 1; stop when q <= -30";
    let stalled = "dq = 0.01*dt + 0.001*dW; start q = 1e4";
    vec![
        rough("Brownian motion", "dq = dW; start q = 0", 1.0, |_| 0.0).paths(2).steps(10),
        rough("A variance on coarse steps", square, 10.0, |_| 0.5).steps(10),
        rough("Growth on coarse steps", "dq = q*dt + 0.1*q*dW; start q = 1", 2.0, |_| E * E).steps(8),
        rough("A small bias on many paths", "dq = -q*dt + dW; start q = 5", 1.0, |_| 5.0 / E).steps(25).paths(300_000),
        rough("An escape time", escape, 150.0, |_| escape_time()).steps(1500).paths(2000),
        rough("A double well", well, 10.0, |_| well_variance()).steps(200),
        rough("A drift that jumps", friction, 30.0, |_| 0.5).steps(150),
        rough("A root that touches zero", touching, 1.0, |_| 0.04 + 0.16 / E).steps(20),
        rough("Paths that mostly stop", side, 4.0, |_| 0.0).steps(40).paths(2000),
        rough("A rare event, met by none", "dx = dW; start x = 0; observe q = x > 4", 1.0, |_| above(4.0)).steps(4),
        rough("A rare event, met by a few", "dx = dW; start x = 0; observe q = x > 3.4", 1.0, |_| above(3.4)).steps(4),
        rough("A season as long as the step", season, 200.0, |_| 1.0).steps(200).paths(1000),
        rough("A season that divides the step", season, 196.0, |_| 1.0).steps(7).paths(1000),
        rough("A pulse between fixed steps", pulse, 100.0, |_| 1.0).steps(100).paths(1000),
        rough("A season, on chosen steps", season, 200.0, |_| 1.0).paths(500),
        rough("Increments too small for f32", stalled, 1.0, |_| 10_000.01).steps(100).paths(1000).in_f32(),
    ]
}

fn nasty_ensembles() -> Vec<Known> {
    let nasty = |name, text, to, exact| Known::new(Kind::Nasty, name, text, to, exact);
    let lognormal = |name, text| nasty(name, text, 1.0, |_| 1.0).steps(1);
    let pareto = |name, text, exact| nasty(name, text, 1.0, exact).steps(1);
    let far_call = "dS = 0.2*S*dW; start S = 100; observe q = max(S - 190, 0)";
    let farther_call = "dS = 0.2*S*dW; start S = 100; observe q = max(S - 220, 0)";
    let failing = "dq = (1 - q)*dt + 0.9*sqrt(q)*dW; start q = 1";
    let mostly_failing = "dq = (0.04 - q)*dt + sqrt(q)*dW; start q = 0.04";
    vec![
        lognormal("Lognormal, σ = 1.5", "dx = dW; start x = 0; observe q = exp(1.5*x - 1.125)"),
        lognormal("Lognormal, σ = 2", "dx = dW; start x = 0; observe q = exp(2*x - 2)"),
        lognormal("Lognormal, σ = 2", "dx = dW; start x = 0; observe q = exp(2*x - 2)").paths(30),
        lognormal("Lognormal, σ = 3", "dx = dW; start x = 0; observe q = exp(3*x - 4.5)").paths(100_000),
        nasty("`dx = 4*x*dW`", "dq = 4*q*dW; start q = 1", 1.0, |_| 1.0).steps(100),
        nasty("`dx = 3*x*dW` to 4", "dq = 3*q*dW; start q = 1", 4.0, |_| 1.0).steps(400),
        nasty("`dx = 4*x*dW`", "dq = 4*q*dW; start q = 1", 1.0, |_| 1.0).steps(100).paths(20),
        pareto("Pareto, α = 2.5", "u' = 0; start u ~ uniform(0, 1); observe q = u^(-0.4)", |_| 1.0 / 0.6),
        pareto("Pareto, α = 1.8", "u' = 0; start u ~ uniform(0, 1); observe q = u^(-1/1.8)", |_| 2.25),
        pareto("Pareto, α = 1.25", "u' = 0; start u ~ uniform(0, 1); observe q = u^(-0.8)", |_| 5.0),
        nasty("A call that few paths reach", far_call, 1.0, |_| call(190.0, 0.2)).steps(50),
        nasty("A call that hardly any reach", farther_call, 1.0, |_| call(220.0, 0.2)).steps(50),
        nasty("A few paths fail", failing, 1.0, |_| 1.0).steps(50),
        nasty("Most paths fail", mostly_failing, 1.0, |_| 0.04).steps(100).paths(1000),
    ]
}

fn single_paths() -> Vec<Known> {
    let rough = |name, text, to, exact| Known::new(Kind::Rough, name, text, to, exact);
    let nasty = |name, text, to, exact| Known::new(Kind::Nasty, name, text, to, exact);
    let decay = rough("Decay", "a = 1; q' = -a*q; start q = 1", 5.0, |a| (-5.0 * a).exp());
    let spring = "a = 1; q' = a*v; v' = -a*q; start q = 0; start v = 1";
    let oscillator = rough("An oscillator", spring, 100.0, |a| (100.0 * a).sin());
    let zero = "a = 1; q' = v; v' = -q; start q = 0; start v = a";
    // Each orbit takes 2π, whatever its shape.
    let orbit = "a = 1; e = 0.4*a; r3 = (q^2 + y^2)^1.5; q' = u; y' = v; u' = -q/r3; v' = -y/r3
        start q = 1 - e; start y = 0; start u = 0; start v = sqrt((1 + e)/(1 - e))";
    let fall = "a = 1; y' = v; v' = -a; start y = 1; start v = 0; stop when y <= 0";
    let kink = "a = 1; q' = abs(t - a); start q = 0";
    let doses = "a = 1; q' = 100*a*(t - 12*floor(t/12) < 1); start q = 0";
    let hill = "q' = v; v' = -grad(2*exp(-((q - 40)/0.5)^2), q); start q = 0; start v = 1";
    let pole = "a = 1; q' = q^2; start q = 1/(1 + 10^(-5*a))";
    // The solution is sin t, and any error grows like exp(a t).
    let repelling = "a = 1; q' = a*(q - sin(t)) + cos(t); start q = 0";
    // Lorenz's system runs forward and then back to where it began.
    let lorenz = "a = 1; s = a*cos(pi*t/2); q' = s*10*(y - q); y' = s*(q*(28 - z) - y); z' = s*(q*y - 8/3*z)
        start q = 1; start y = 1; start z = 20";
    vec![
        decay.clone(),
        decay.clone().by(Method::Euler).steps(20),
        decay.clone().steps(100_000).in_f32(),
        oscillator.clone(),
        oscillator.clone().tolerance(1e-3),
        oscillator.clone().tolerance(1e-14),
        oscillator.clone().steps(400),
        oscillator.clone().steps(300_000),
        rough("A value that is zero", zero, PI, |_| PI.sin()),
        rough("Ten orbits", orbit, 20.0 * PI, |a| 1.0 - 0.4 * a),
        rough("A fall to the ground", fall, 3.0, |a| (2.0 / a).sqrt()).by(Method::Euler).steps(100),
        rough("A kink between fixed steps", kink, 3.0, |a| (a * a + (3.0 - a).powi(2)) / 2.0).steps(10),
        rough("56 doses", doses, 672.0, |a| 5600.0 * a),
        rough("56 doses", doses, 672.0, |a| 5600.0 * a).steps(100),
        rough("A thin hill", hill, 100.0, |_| thin_hill()),
        nasty("Just short of a pole", pole, 1.0, |a| 10f64.powf(5.0 * a)),
        nasty("A repelling solution", repelling, 15.0, |_| 15f64.sin()),
        nasty("Lorenz, there and back", lorenz, 2.0, |_| 1.0),
    ]
}
