//! A sampler with fitted weights: each state is a weighted sum of the start and of all the data predicted so far.

use itoflow::scheme::{Clock, Needs, Noise, Scheme, State, Value};

use super::course::{Course, remembering};

/// It carries the start, and then each step's prediction.
pub(crate) struct Fitted<'p> {
    pub course: Course<'p>,
    /// A row for each step, on what is carried after it.
    pub weights: Vec<Vec<f64>>,
}

impl Scheme for Fitted<'_> {
    fn name(&self) -> &str {
        "tuned"
    }

    /// Its weights suit one grid, so it has no order.
    fn order(&self) -> u32 {
        0
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn needs(&self) -> Needs {
        remembering(1 + self.course.steps())
    }

    /// The start also holds the places of the predictions to come.
    fn begin<'a>(&self, _: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
        vec![x; 1 + self.course.steps()]
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        let leg = self.course.leg(clock);
        state.carried[1 + leg.index] = self.course.data(leg.from, state.x);
        let weights = &self.weights[leg.index];
        state.x = state.x.sum(state.carried.iter().zip(weights).map(|(vector, &weight)| vector.times(weight, 1.0)));
        state
    }
}
