//! Explicit Runge–Kutta methods for ODEs, as data.

use super::algebra::{Term, Value};
use super::scheme::{Attempt, Clock, Embedded, Noise, Scheme, State, Trial};

pub(crate) struct Stage {
    /// As a fraction of the step.
    pub time: f64,
    /// On the earlier slopes.
    pub weights: &'static [f64],
}

pub(crate) struct Tableau {
    pub name: &'static str,
    pub order: u32,
    pub stages: &'static [Stage],
    pub weights: &'static [f64],
}

/// A tableau with an error estimate. After its own slopes come the one at the step's end and then the extra stages'.
pub(crate) struct Pair {
    pub tableau: Tableau,
    /// The weights of the estimate, and perhaps of a second of lower order, which sharpens the first.
    pub errors: &'static [&'static [f64]],
    /// Taken only for dense output.
    pub extra_stages: &'static [Stage],
    /// The terms of the dense output beyond the cubic through the ends and their slopes.
    pub dense: &'static [&'static [f64]],
}

/// The slopes of one step so far.
struct Slopes<'a> {
    x: Value<'a>,
    step: Value<'a>,
    taken: Vec<Value<'a>>,
}

impl<'a> Slopes<'a> {
    /// The terms of `h Σ wᵢ kᵢ`.
    fn weighted(&self, weights: &[f64]) -> Vec<Term<Value<'a>>> {
        weights.iter().zip(&self.taken).map(|(&weight, slope)| slope.times(weight, self.step)).collect()
    }

    fn change(&self, weights: &[f64]) -> Value<'a> {
        self.x.constant(0.0).plus(self.weighted(weights))
    }

    fn take(&mut self, stages: &[Stage], time: &dyn Fn(f64) -> Value<'a>) {
        for stage in stages {
            let point = if stage.weights.is_empty() { self.x } else { self.x.plus(self.weighted(stage.weights)) };
            self.taken.push(point.drift(time(stage.time)));
        }
    }
}

impl Scheme for Tableau {
    fn name(&self) -> &str {
        self.name
    }

    fn order(&self) -> u32 {
        self.order
    }

    fn evaluations_per_step(&self) -> u64 {
        self.stages.len() as u64
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        let mut slopes = Slopes { x: state.x, step: clock.step, taken: Vec::new() };
        slopes.take(self.stages, &|fraction| clock.at(fraction));
        state.moved_by(slopes.weighted(self.weights))
    }
}

impl Scheme for Pair {
    fn name(&self) -> &str {
        self.tableau.name
    }

    fn order(&self) -> u32 {
        self.tableau.order
    }

    fn evaluations_per_step(&self) -> u64 {
        self.tableau.evaluations_per_step()
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        self.tableau.step(clock, state, noise)
    }

    fn embedded(&self) -> Option<&dyn Embedded> {
        Some(self)
    }
}

/// The start, and three terms that fit the other end and both slopes.
const CUBIC_TERMS: usize = 4;

impl Embedded for Pair {
    fn error_order(&self) -> u32 {
        self.tableau.order
    }

    /// The first stage is given, and the slope at the end takes its place.
    fn evaluations_per_attempt(&self, interpolates: bool) -> u64 {
        let extra = if interpolates { self.extra_stages.len() } else { 0 };
        (self.tableau.stages.len() + extra) as u64
    }

    fn interpolant_terms(&self) -> usize {
        CUBIC_TERMS + self.dense.len()
    }

    fn attempt<'a>(&self, trial: Trial<'a, '_>) -> Attempt<'a> {
        let Trial { step, time, .. } = trial;
        let x = trial.state.x;
        let mut slopes = Slopes { x, step, taken: vec![trial.slope] };
        slopes.take(&self.tableau.stages[1..], time);
        let state = trial.state.moved_by(slopes.weighted(self.tableau.weights));
        let next = state.x;
        let slope = next.drift(time(1.0));
        slopes.taken.push(slope);
        let errors = self.errors.iter().map(|weights| slopes.change(weights)).collect();

        let mut interpolant = Vec::new();
        if trial.interpolates {
            slopes.take(self.extra_stages, time);
            let change = next - x;
            interpolant.extend([x, change, step * trial.slope - change, 2.0 * change - step * (trial.slope + slope)]);
            interpolant.extend(self.dense.iter().map(|weights| slopes.change(weights)));
        }
        Attempt { state, slope, errors, interpolant }
    }

    /// Hairer, Nørsett and Wanner's blend, whose order is that of the method.
    fn combine_errors<'a>(&self, sizes: &[Value<'a>]) -> Value<'a> {
        let &[fine, rough] = sizes else { return sizes[0] };
        // The caps keep the squares finite in f32.
        let fine = fine.min(1e15);
        let rough = 0.1 * rough.min(1e15);
        fine * fine / (fine * fine + rough * rough + 1e-30).sqrt()
    }

    /// `a₀ + θ (a₁ + (1 − θ) (a₂ + θ (a₃ + ...)))`.
    fn interpolate<'a>(&self, interpolant: &[Value<'a>], fraction: Value<'a>) -> Value<'a> {
        let factors = [1.0 - fraction, fraction];
        let mut inner = fraction.constant(0.0);
        for (k, &term) in interpolant.iter().enumerate().skip(1).rev() {
            inner = (inner + term) * factors[k % 2];
        }
        interpolant[0] + inner
    }
}
