//! Runge–Kutta methods on any path. Divided by `α + σ`, it is the straight bridge at the time `α/(α + σ)`, whose
//! velocity is `(D − y)/(1 − t)`.

use itoflow::arrays::{Arrays, March, Operand};
use itoflow::scheme::{Clock, Needs, Noise, Scheme, State, Value};
use itoflow::{Method, Result};

use super::course::{Course, Leg, remembering};
use super::ddim::ddim_step;
use crate::diffusion::schedule::Level;

pub(crate) struct OnBridge<'p> {
    pub course: Course<'p>,
    pub method: Method,
    /// So many of the first steps are Euler's, which on the bridge is DDIM.
    pub euler_steps: usize,
}

impl OnBridge<'_> {
    /// Only the bridge's own velocity can be called on clean data, so any other network's last step is Euler's too.
    fn is_euler(&self, leg: Leg) -> bool {
        leg.index < self.euler_steps || (leg.is_last && !self.course.path.is_flow())
    }

    fn runge_kutta_step<'a>(&self, leg: Leg, x: Value<'a>) -> Result<Value<'a>> {
        let bridge = Bridge { course: &self.course, leg, x };
        let start = bridge.sum(&[(leg.from.bridge_scale().recip(), x)])?;
        let march = March::begin(&bridge, self.method.scheme(), leg.from.bridge_time(), start)?;
        let end = march.step_to(leg.to.bridge_time(), None)?.x()?;
        bridge.sum(&[(leg.to.bridge_scale(), end)])
    }
}

impl Scheme for OnBridge<'_> {
    fn name(&self) -> &str {
        self.method.name()
    }

    fn order(&self) -> u32 {
        self.method.order()
    }

    fn evaluations_per_step(&self) -> u64 {
        self.method.evaluations_per_step()
    }

    fn evaluations(&self, steps: u64) -> u64 {
        let legs = (0..steps as usize).map(|index| self.course.leg_at(index));
        legs.map(|leg| if self.is_euler(leg) { 1 } else { self.evaluations_per_step() }).sum()
    }

    fn needs(&self) -> Needs {
        remembering(0)
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        let leg = self.course.leg(clock);
        state.x = if self.is_euler(leg) {
            ddim_step(&self.course, leg, state.x)
        } else {
            self.runge_kutta_step(leg, state.x).expect("a fixed step of an ODE takes only sums and drifts")
        };
        state
    }
}

/// The bridge's ODE during one step. Its arrays are the values of that step.
struct Bridge<'a, 'c> {
    course: &'c Course<'c>,
    leg: Leg,
    /// Any value of the step, beside which others are made.
    x: Value<'a>,
}

impl Bridge<'_, '_> {
    /// At the step's ends, the network's time is known exactly.
    fn level_at(&self, time: f64) -> Level {
        let known = [self.leg.from, self.leg.to].into_iter().find(|end| end.bridge_time() == time);
        known.unwrap_or_else(|| self.course.path.schedule().with_log_snr(libm::log(time / (1.0 - time))))
    }
}

impl<'a> Arrays for Bridge<'a, '_> {
    type Array = Value<'a>;

    fn sum(&self, terms: &[(f64, Value<'a>)]) -> Result<Value<'a>> {
        Ok(self.x.sum(terms.iter().map(|&(weight, vector)| vector.times(weight, 1.0))))
    }

    fn drift(&self, t: &Operand<Value<'a>>, &y: &Value<'a>) -> Result<Value<'a>> {
        let &Operand::Number(time) = t else { unreachable!("a fixed step has one time for all paths") };
        if self.course.path.is_flow() {
            return Ok(y.drift(y.constant(time)));
        }
        let level = self.level_at(time);
        let data = self.course.data(level, self.sum(&[(level.bridge_scale(), y)])?);
        self.sum(&[((1.0 - time).recip(), data), ((time - 1.0).recip(), y)])
    }
}
