//! SRA1 of Rößler (2010), for additive noise. With none it is Ralston's method.

use crate::method::{Clock, Needs, Noise, NoiseStructure, Scheme, State, Value};

pub(crate) struct Sra1;

impl Scheme for Sra1 {
    fn name(&self) -> &str {
        "sra1"
    }

    fn order(&self) -> u32 {
        2
    }

    fn evaluations_per_step(&self) -> u64 {
        2
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        (noise == NoiseStructure::Additive).then_some(1.5)
    }

    fn needs(&self) -> Needs {
        Needs { areas: true, ..Needs::default() }
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        let x = state.x;
        let first = x.drift(clock.start);
        let mut to_stage = vec![first.times(0.75, clock.step)];
        let mut shocks = Vec::new();
        if let Some(Noise { increments, areas }) = noise {
            // The Brownian path's mean height above its start, over √h.
            let height = 0.5 * increments + areas * 12f64.sqrt().recip();
            to_stage.push(x.diffusion(clock.end, height).times(1.5, clock.root()));
            shocks.push(x.diffusion(clock.start, height).times(1.0, clock.root()));
            shocks.push(x.diffusion(clock.end, increments - height).times(1.0, clock.root()));
        }
        let second = x.plus(to_stage).drift(clock.at(0.75));
        let drifts = [first.times(1.0 / 3.0, clock.step), second.times(2.0 / 3.0, clock.step)];
        state.moved_by(drifts.into_iter().chain(shocks))
    }
}
