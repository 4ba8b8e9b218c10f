//! Prints the manual's table of what the errors cost, on one thread, with compiling included.
//!
//! `cargo run --release --example error_cost`

use std::time::Instant;

use itoflow::support::readable;
use itoflow::{Model, Result, Save, Simulation};

const DECAY: &str = "dx = -x*dt + dW; start x = 1";
const HESTON: &str = include_str!("../examples/heston.sde");
const SEASON: &str = "dx = (cos(t) - x)*dt + dW; start x = 1";
const LORENZ: &str =
    "r = 28; x' = 10*(y - x); y' = x*(r - z) - y; z' = x*y - 8/3*z; start x = 1; start y = 0; start z = 0";
const PENDULUM: &str = "x' = v; v' = -sin(x); start x ~ normal(0, 0.5); start v = 0";
const SPRING: &str = "x' = v; v' = -x; start x = 1; start v = 0";
/// The least of so many times is taken.
const REPEATS: usize = 5;

fn main() -> Result<()> {
    println!("| Run | Without, ms | The errors, ms | Share |\n|---|--:|--:|--:|");
    time("Ornstein–Uhlenbeck, defaults", DECAY, |run| run.to(1.0))?;
    time("Heston, defaults, 101 saves", HESTON, |run| run.to(1.0).save(Save::All))?;
    time("Ornstein–Uhlenbeck, 100 paths, 100 steps", DECAY, |run| run.to(1.0).paths(100).steps(100))?;
    time("Lorenz, one adaptive path to 20", LORENZ, |run| run.to(20.0))?;
    time("Ornstein–Uhlenbeck, 1e6 paths, 500 steps", DECAY, |run| run.to(1.0).paths(1_000_000).steps(500))?;
    time("The same with forcing", SEASON, |run| run.to(1.0).paths(1_000_000).steps(500))?;
    time("Ornstein–Uhlenbeck, 1e6 paths, chosen steps", DECAY, |run| run.to(1.0).paths(1_000_000))?;
    time("Heston, 1e6 paths, 100 steps", HESTON, |run| run.to(1.0).paths(1_000_000).steps(100))?;
    time("Ornstein–Uhlenbeck, 100 paths, 2e6 steps", DECAY, |run| run.to(1.0).paths(100).steps(2_000_000))?;
    time("A pendulum, 3e5 adaptive paths", PENDULUM, |run| run.to(10.0).paths(300_000))?;
    time("A spring, one path, 2e7 steps", SPRING, |run| run.to(100.0).steps(20_000_000))?;
    time("A spring, 2e6 steps, all saved", SPRING, |run| run.to(100.0).steps(2_000_000).save(Save::All))?;
    time("Lorenz, one path, 1e7 steps to 1000", LORENZ, |run| run.to(1000.0).steps(10_000_000))?;
    time("Lorenz, a sweep of 2e4 adaptive paths", LORENZ, |run| {
        run.to(5.0).sweep("r", (0..20_000).map(|k| 1.0 + 1e-3 * f64::from(k)))
    })
}

fn time(name: &str, text: &str, describe: impl Fn(Simulation) -> Simulation) -> Result<()> {
    let mut without = f64::INFINITY;
    let mut errors = f64::INFINITY;
    for _ in 0..REPEATS {
        let run = describe(Model::parse(text)?.simulate()).threads(1).without_errors();
        let mut report = run.run()?;
        without = without.min(report.seconds);
        let began = Instant::now();
        run.estimate_errors(&mut report)?;
        errors = errors.min(began.elapsed().as_secs_f64());
    }
    let [without_ms, errors_ms] = [without, errors].map(|seconds| readable(1e3 * seconds, 2));
    println!("| {name} | {without_ms} | {errors_ms} | {:.0}% |", 100.0 * errors / without);
    Ok(())
}
