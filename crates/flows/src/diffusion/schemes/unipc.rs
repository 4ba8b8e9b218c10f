//! UniPC (Zhao and others, 2023) of order 2, in the variant bh2. Its predictor is DPM-Solver++'s. Once the next call has
//! given the data at a step's end, its corrector takes that step again, which costs no call.

use itoflow::scheme::{Clock, Needs, Noise, Scheme, State, Value};

use super::course::{Course, Leg, remembering};
use super::dpm_solver::{Predictor, Trend};

pub(crate) struct UniPc<'p>(pub Course<'p>);

/// What it carries out of a step.
pub(crate) struct Memory<V> {
    /// At the step's start, corrected.
    pub x: V,
    /// Predicted there.
    pub data: V,
    /// Predicted at the start of the step before.
    earlier_data: V,
}

impl<V: Clone> Memory<V> {
    const LENGTH: usize = 3;

    pub fn unpack(carried: &[V]) -> Self {
        Self { x: carried[0].clone(), data: carried[1].clone(), earlier_data: carried[2].clone() }
    }

    fn pack(self) -> Vec<V> {
        vec![self.x, self.data, self.earlier_data]
    }
}

impl UniPc<'_> {
    /// The end of the step that left this memory, given the data there.
    fn correct<'a>(&self, leg: Leg, memory: &Memory<Value<'a>>, next_data: Value<'a>) -> Value<'a> {
        let h = leg.h();
        let gain = 1.0 - leg.decay();
        // Where the earlier data lies in λ, in units of this step.
        let back = self.0.before(leg).map(|before| -before.h() / h).filter(|r| r.is_finite() && h.is_finite());

        // The weights make the step exact for data that is quadratic in λ, or else linear.
        let first = (1.0 - gain / h) / gain;
        let second = (1.0 - 2.0 * (1.0 - gain / h) / h) / gain;
        let on_earlier = back.map_or(0.0, |r| (first - second) / (1.0 - r) / r);
        let on_next = match back {
            Some(r) => (second - r * first) / (1.0 - r),
            None if h.is_finite() => 0.5,
            None => 0.0,
        };

        let pull = leg.to.alpha * gain;
        let mut terms = vec![memory.data.times(pull, 1.0 - on_earlier - on_next), next_data.times(pull, on_next)];
        terms.extend(back.map(|_| memory.earlier_data.times(pull, on_earlier)));
        terms.push(memory.x.times(leg.to.sigma / leg.from.sigma, 1.0));
        memory.x.sum(terms)
    }
}

impl Scheme for UniPc<'_> {
    fn name(&self) -> &str {
        "unipc"
    }

    fn order(&self) -> u32 {
        3
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn needs(&self) -> Needs {
        remembering(Memory::<Value>::LENGTH)
    }

    /// No step reads a part of the memory before another has filled it.
    fn begin<'a>(&self, _: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
        vec![x; Memory::<Value>::LENGTH]
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        let course = &self.0;
        let leg = course.leg(clock);
        let memory = Memory::unpack(&state.carried);
        let data = course.data(leg.from, state.x);
        let x = course.before(leg).map_or(state.x, |before| self.correct(before, &memory, data));
        state.x = Predictor { leg, x, data, trend: Trend::of(course, leg, memory.data) }.predict(None);
        state.carried = Memory { x, data, earlier_data: memory.data }.pack();
        state
    }
}
