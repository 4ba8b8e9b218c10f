//! Whether fixed steps are past the method's stability limit, judged from the drift's Jacobian along a few paths.

use std::fmt;

use itoflow_graph::Derived;
use nalgebra::{DMatrix, DVector};
use ndarray::s;

use crate::plan::Plan;
use crate::{Glimpse, Method, Real, readable};

/// A larger system's extreme eigenvalues come from a Krylov space of this size.
const KRYLOV: usize = 20;
/// About how many operations all the probes may take.
const BUDGET: usize = 4_000_000;

#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Instability {
    pub method: Method,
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

/// How many paths to probe, and at how many times.
pub(crate) fn probes<T: Real>(plan: &Plan<T>) -> (usize, usize) {
    let affordable = BUDGET / (4 * plan.model.equations().graph.len() * plan.states().min(KRYLOV));
    ((affordable / 5).clamp(1, 4), affordable.clamp(2, 5))
}

/// `probed` has one path in each of its groups, whose numbers are rows of the plan.
pub(crate) fn find<T: Real>(plan: &Plan<T>, derived: &Derived, probed: &Glimpse, steps: &[u64]) -> Option<Instability> {
    let (method, span, mut worst) = (plan.method, plan.elapsed(plan.grid.steps()), None::<Instability>);
    for (path, &row) in probed.groups.iter().enumerate() {
        let (mut suspects, mut growth, mut is_violent) = (Vec::new(), 0.0, false);
        for (k, tick) in steps.iter().map(|&step| plan.grid.tick(step)).enumerate() {
            let (x, h, mut most) = (probed.values.slice(s![path, k, 0, ..]).to_vec(), tick.step.abs(), 0f64);
            let jacobian = reduced_jacobian(plan, derived, row as u64, tick.time, &x) * tick.step.signum();
            // No method adds more growth than half of this.
            let bound = jacobian.norm_squared() * h * span.max(h);
            let schur = (bound.is_finite() && bound > 1.0).then(|| jacobian.try_schur(1e-12, 1000)).flatten();
            for &rate in &schur.map_or_else(Default::default, |schur| schur.complex_eigenvalues()) {
                // How much the method's solution grows over the run, beyond what the true one would.
                let excess = |h: f64| (method.amplification(rate * h).ln() / h - rate.re.max(0.0)) * span;
                let size = rate.norm_sqr().sqrt();
                if excess(h) > 1e-9 {
                    (most, is_violent) = (most.max(excess(h)), is_violent || size * h > 1.0);
                    let allowed = if rate.re < -0.05 * size { 0.0 } else { 2f64.ln().min(0.5 * excess(h)) };
                    let largest_stable_step = largest_where(h, |h| excess(h) <= allowed);
                    suspects.push(Instability { method, step: h, largest_stable_step, time: tick.time, rate: size });
                }
            }
            growth += most / steps.len() as f64;
        }
        if is_violent || growth > 2f64.ln() {
            // Once a path has run away, what it meets says nothing about the true solution.
            let first = suspects.first().map(|suspect| suspect.time);
            let early = suspects.into_iter().filter(|suspect| Some(suspect.time) == first);
            worst =
                worst.into_iter().chain(early).min_by(|a, b| a.largest_stable_step.total_cmp(&b.largest_stable_step));
        }
    }
    worst
}

fn largest_where(mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    while high > 1e-300 && !holds(high / 2.0) {
        high /= 2.0;
    }
    (0..30)
        .fold((high / 2.0, high), |(low, high), _| {
            if holds(low.midpoint(high)) { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
        })
        .0
}

/// The Jacobian, or its restriction to a Krylov space by Arnoldi's method.
fn reduced_jacobian<T: Real>(plan: &Plan<T>, derived: &Derived, row: u64, t: f64, x: &[f64]) -> DMatrix<f64> {
    let (states, noises) = (x.len(), vec![0.0; plan.draws.noises]);
    let times = |direction: &[f64]| {
        plan.evaluate(&derived.graph, &derived.drift_slopes, row, t, x, &[&noises, direction].concat())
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
