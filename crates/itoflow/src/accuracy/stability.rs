//! Whether fixed steps are past the method's stability limit, judged from the drift's Jacobian along a few paths.

use std::fmt;

use itoflow_graph::Derived;
use itoflow_kernel::Tick;
use nalgebra::{Complex, DMatrix, DVector};
use ndarray::s;

use crate::base::spread;
use crate::ensemble::glimpse::{Glimpse, Recorder};
use crate::ensemble::store::Store;
use crate::ensemble::{Ensemble, Groups};
use crate::execute::engine::Engine;
use crate::method::amplification;
use crate::plan::Plan;
use crate::problem::Place;
use crate::{Method, Real, Result, readable};

/// A larger system's extreme eigenvalues come from a Krylov space of this size.
const KRYLOV: usize = 20;
/// About how many operations all the probes may take.
const BUDGET: usize = 4_000_000;
const MOST_PATHS: usize = 4;
const MOST_TIMES: usize = 5;

/// Fixed steps that amplify what should decay or merely oscillate.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Instability {
    /// The method that took them.
    pub method: Method,
    /// Their size.
    pub step: f64,
    /// For an undamped oscillation, which some methods always amplify, the step at which it would only double.
    pub largest_stable_step: f64,
    /// Where it was worst.
    pub time: f64,
    /// The size of the Jacobian's eigenvalue there.
    pub rate: f64,
}

impl fmt::Display for Instability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [step, time, rate] = [self.step, self.time, self.rate].map(|value| readable(value, 4));
        write!(
            f,
            "the step {step} is past {}'s stability limit, so the result is not to be trusted: near t = {time} the \
             equations have a rate of {rate}, and the largest stable step is {}",
            self.method,
            readable(self.largest_stable_step, 4)
        )
    }
}

/// A whole run, with the verdict on its steps.
pub(crate) struct CheckedRun {
    pub found: Groups,
    pub glimpses: Vec<Glimpse>,
    pub instability: Option<Instability>,
}

/// Runs an engine's plan, with the glimpses that it asks for and one more for the check.
pub(crate) fn run_checked<T: Real>(engine: &Engine<T>, store: Store<T>) -> Result<CheckedRun> {
    let plan = &engine.plan;
    let requested = plan.glimpses.iter().map(|request| Recorder::requested(plan, request));
    let mut recorders: Vec<Recorder> = requested.chain(recorder(plan)).collect();
    let found = Ensemble::new(engine, &recorders).run(store)?;
    let instability = recorders.split_off(plan.glimpses.len()).pop().and_then(|probes| judge(engine, probes));
    Ok(CheckedRun { found, glimpses: recorders.into_iter().map(|each| each.finish(plan)).collect(), instability })
}

/// The check by itself, which runs only the paths that it looks at.
pub(crate) fn check<T: Real>(engine: &Engine<T>) -> Result<Option<Instability>> {
    let Some(probes) = recorder(&engine.plan) else { return Ok(None) };
    let ensemble = Ensemble::new(engine, std::slice::from_ref(&probes));
    probes.rows.iter().try_for_each(|rows| ensemble.record(rows.clone()))?;
    Ok(judge(engine, probes))
}

/// For the states of single rows from all over the run, at the starts of some steps. `None` if there is no check.
fn recorder(plan: &Plan) -> Option<Recorder> {
    if !plan.has_compiled_fixed_steps() || plan.solver.method().is_none() {
        return None;
    }
    let states = plan.problem.states();
    let affordable = BUDGET / (4 * plan.problem.equations().graph.len() * states.min(KRYLOV));
    let rows = spread((affordable / MOST_TIMES).clamp(1, MOST_PATHS), plan.rows() - 1);
    let steps = spread(affordable.clamp(2, MOST_TIMES), plan.timeline.steps() - 1);
    Some(Recorder::new("", steps.collect(), rows.map(|row| row..row + 1).collect(), (0..states).collect()))
}

fn judge<T: Real>(engine: &Engine<T>, probes: Recorder) -> Option<Instability> {
    let plan = &engine.plan;
    let judge = Judge { plan, derived: &engine.kernels.derived, method: plan.solver.method()? };
    let ticks: Vec<Tick> = probes.steps.iter().map(|&step| plan.grid().tick(step)).collect();
    let rows: Vec<u64> = probes.rows.iter().map(|rows| rows.start).collect();
    let values = probes.finish(plan).values;
    let found = rows.iter().enumerate().flat_map(|(path, &row)| {
        let findings = ticks.iter().enumerate().map(|(time, &tick)| {
            let x = values.slice(s![path, time, 0, ..]).to_vec();
            judge.findings(tick, Place { row, t: tick.time, x: &x })
        });
        verdict_on_path(findings.collect())
    });
    found.min_by(|a, b| a.largest_stable_step.total_cmp(&b.largest_stable_step))
}

/// An eigenvalue that the method amplifies.
struct Finding {
    instability: Instability,
    /// The logarithm of the growth that it would add over the whole run.
    excess: f64,
}

/// From the findings at each of a path's times: those of the first time that has any, if together they matter.
fn verdict_on_path(by_time: Vec<Vec<Finding>>) -> Vec<Instability> {
    let worst_excess = |findings: &Vec<Finding>| findings.iter().map(|finding| finding.excess).fold(0.0, f64::max);
    let growth = by_time.iter().map(worst_excess).sum::<f64>() / by_time.len() as f64;
    let is_violent = by_time.iter().flatten().any(|finding| finding.instability.rate * finding.instability.step > 1.0);
    if !is_violent && growth <= 2f64.ln() {
        return Vec::new();
    }
    // Once a path has run away, what it meets says nothing about the true solution.
    let first = by_time.into_iter().find(|findings| !findings.is_empty()).unwrap_or_default();
    first.into_iter().map(|finding| finding.instability).collect()
}

struct Judge<'a> {
    plan: &'a Plan<'a>,
    derived: &'a Derived,
    method: Method,
}

impl Judge<'_> {
    fn span(&self) -> f64 {
        self.plan.grid().elapsed(self.plan.timeline.steps())
    }

    fn findings(&self, tick: Tick, place: Place) -> Vec<Finding> {
        let step = tick.step.abs();
        let jacobian = self.reduced_jacobian(place) * tick.step.signum();
        // No method adds more growth than half of this.
        let bound = jacobian.norm_squared() * step * self.span().max(step);
        let schur = (bound.is_finite() && bound > 1.0).then(|| jacobian.try_schur(1e-12, 1000)).flatten();
        let rates = schur.map_or_else(Default::default, |schur| schur.complex_eigenvalues());
        rates.iter().filter_map(|&rate| self.finding(rate, step, tick.time)).collect()
    }

    fn finding(&self, eigenvalue: Complex<f64>, step: f64, time: f64) -> Option<Finding> {
        // How much the method's solution grows over the run, beyond what the true one would.
        let excess_at = |h: f64| {
            let own_rate = amplification(self.method.scheme(), eigenvalue * h).ln() / h;
            (own_rate - eigenvalue.re.max(0.0)) * self.span()
        };
        let excess = excess_at(step);
        (excess > 1e-9).then(|| {
            let rate = eigenvalue.norm_sqr().sqrt();
            let is_damped = eigenvalue.re < -0.05 * rate;
            let allowed = if is_damped { 0.0 } else { 2f64.ln().min(0.5 * excess) };
            let largest_stable_step = largest_where(step, |h| excess_at(h) <= allowed);
            Finding { instability: Instability { method: self.method, step, largest_stable_step, time, rate }, excess }
        })
    }

    /// The Jacobian, or its restriction to a Krylov space by Arnoldi's method.
    fn reduced_jacobian(&self, place: Place) -> DMatrix<f64> {
        let problem = &self.plan.problem;
        let states = problem.states();
        let noises = vec![0.0; problem.noises()];
        let times = |direction: &[f64]| {
            problem.evaluate(&self.derived.graph, &self.derived.drift_slopes, place, &[&noises, direction].concat())
        };
        if states <= KRYLOV {
            let column = |j| times(&(0..states).map(|i| f64::from(i == j)).collect::<Vec<_>>());
            return DMatrix::from_vec(states, states, (0..states).flat_map(column).collect());
        }
        let mut basis = vec![DVector::from_fn(states, |i, _| libm::sin((i * i) as f64 + 1.0)).normalize()];
        let mut reduced = DMatrix::zeros(KRYLOV + 1, KRYLOV);
        for j in 0..KRYLOV {
            let mut image = DVector::from_vec(times(basis[j].as_slice()));
            let size = image.norm();
            for (i, earlier) in basis.iter().enumerate() {
                reduced[(i, j)] = earlier.dot(&image);
                image -= earlier * reduced[(i, j)];
            }
            reduced[(j + 1, j)] = image.norm();
            if image.norm() <= 1e-6 * size {
                break;
            }
            basis.push(image.normalize());
        }
        reduced.resize(KRYLOV, KRYLOV, 0.0)
    }
}

/// The largest number below `high` for which something holds, if it holds for all small ones.
fn largest_where(mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    while high > 1e-300 && !holds(high / 2.0) {
        high /= 2.0;
    }
    let mut low = high / 2.0;
    for _ in 0..30 {
        let middle = low.midpoint(high);
        if holds(middle) {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}
