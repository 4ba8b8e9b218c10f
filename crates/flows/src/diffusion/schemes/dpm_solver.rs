//! DPM-Solver++ (2M) and its stochastic form (Lu and others, 2022). The predicted data is taken to be linear in `λ`.

use itoflow::NoiseStructure;
use itoflow::scheme::{Clock, Needs, Noise, Scheme, State, Value};

use super::course::{Course, Leg, remembering};

/// It carries the data that was predicted a step before.
pub(crate) struct DpmSolver<'p> {
    pub course: Course<'p>,
    /// Of the Langevin term. At 0 it follows the flow, and at 1 the reverse SDE.
    pub strength: f64,
}

/// The step's mean data is `D + slope (D − earlier)`.
#[derive(Clone, Copy)]
pub(super) struct Trend<'a> {
    slope: f64,
    earlier: Value<'a>,
}

impl<'a> Trend<'a> {
    /// From the data of the step before. There is none next to an end of the path, where `λ` is infinite, nor in the
    /// last step, which may be far longer than the one before.
    pub fn of(course: &Course, leg: Leg, earlier: Value<'a>) -> Option<Self> {
        let slope = 0.5 * leg.h() / course.before(leg)?.h();
        (slope.is_finite() && !leg.is_last).then_some(Self { slope, earlier })
    }
}

/// One step's Langevin term.
#[derive(Clone, Copy)]
pub(super) struct Langevin<'a> {
    strength: f64,
    normals: Value<'a>,
}

/// What is known at the start of a step. With no trend, the step is DDIM's.
pub(super) struct Predictor<'a> {
    pub leg: Leg,
    pub x: Value<'a>,
    pub data: Value<'a>,
    pub trend: Option<Trend<'a>>,
}

impl<'a> Predictor<'a> {
    /// The state at the step's end.
    pub fn predict(self, langevin: Option<Langevin<'a>>) -> Value<'a> {
        let Self { leg, x, data, trend } = self;
        // The Langevin term keeps this much of the old noise, and makes up the rest with new.
        let kept = langevin.map_or(1.0, |langevin| libm::pow(leg.decay(), langevin.strength));
        let fresh = (1.0 - kept * kept).max(0.0).sqrt();
        let pull = leg.to.alpha * (1.0 - leg.decay() * kept);
        let slope = trend.map_or(0.0, |trend| trend.slope);

        let mut terms = vec![data.times(pull, 1.0 + slope), x.times(leg.to.sigma / leg.from.sigma, kept)];
        terms.extend(trend.map(|trend| trend.earlier.times(-pull, slope)));
        terms.extend(langevin.map(|langevin| langevin.normals.times(leg.to.sigma, fresh)));
        x.sum(terms)
    }
}

impl Scheme for DpmSolver<'_> {
    fn name(&self) -> &str {
        if self.strength > 0.0 { "sde" } else { "dpm++" }
    }

    fn order(&self) -> u32 {
        2
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        (self.strength > 0.0 && noise == NoiseStructure::Additive).then_some(1.0)
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn needs(&self) -> Needs {
        remembering(1)
    }

    /// The first step has no trend, and does not read this.
    fn begin<'a>(&self, _: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
        vec![x]
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        let leg = self.course.leg(clock);
        let data = self.course.data(leg.from, state.x);
        let trend = Trend::of(&self.course, leg, state.carried[0]);
        let langevin = noise.map(|noise| Langevin { strength: self.strength, normals: noise.increments });
        state.x = Predictor { leg, x: state.x, data, trend }.predict(langevin);
        state.carried = vec![data];
        state
    }
}
