//! DDIM (Song and others, 2021), which holds the predicted data constant over the step.

use itoflow::scheme::{Clock, Needs, Noise, Scheme, State, Value};

use super::course::{Course, Leg, remembering};
use super::dpm_solver::Predictor;

pub(crate) struct Ddim<'p>(pub Course<'p>);

pub(super) fn ddim_step<'a>(course: &Course, leg: Leg, x: Value<'a>) -> Value<'a> {
    Predictor { leg, x, data: course.data(leg.from, x), trend: None }.predict(None)
}

impl Scheme for Ddim<'_> {
    fn name(&self) -> &str {
        "ddim"
    }

    fn order(&self) -> u32 {
        1
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn needs(&self) -> Needs {
        remembering(0)
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        state.x = ddim_step(&self.0, self.0.leg(clock), state.x);
        state
    }
}
