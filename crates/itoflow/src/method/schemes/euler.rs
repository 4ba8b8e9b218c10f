//! Euler's method, and Maruyama's extension of it to Itô equations.

use crate::method::{Clock, Noise, NoiseStructure, Scheme, State, Value};

pub(crate) struct Euler;

impl Scheme for Euler {
    fn name(&self) -> &str {
        "euler"
    }

    fn order(&self) -> u32 {
        1
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        Some(if noise == NoiseStructure::Additive { 1.0 } else { 0.5 })
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        let drift = state.x.drift(clock.start).times(1.0, clock.step);
        let shock = noise.map(|noise| state.x.diffusion(clock.start, noise.increments).times(1.0, clock.root()));
        state.moved_by(shock.into_iter().chain([drift]))
    }
}
