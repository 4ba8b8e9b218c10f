//! Milstein's method in Stratonovich form, where for commuting noise the double integrals make one directional derivative.

use itoflow_graph::Calculus;

use crate::method::{Clock, Needs, Noise, NoiseStructure, Scheme, State, Value};

pub(crate) struct Milstein;

impl Scheme for Milstein {
    fn name(&self) -> &str {
        "milstein"
    }

    fn order(&self) -> u32 {
        1
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        (noise != NoiseStructure::General).then_some(1.0)
    }

    fn needs(&self) -> Needs {
        Needs { calculus: Calculus::Stratonovich, diffusion_slope: true, ..Needs::default() }
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        let drift = state.x.drift(clock.start).times(1.0, clock.step);
        let Some(noise) = noise else { return state.moved_by([drift]) };
        let shock = state.x.diffusion(clock.start, noise.increments);
        let bend = state.x.diffusion_slope(clock.start, noise.increments, shock);
        state.moved_by([shock.times(1.0, clock.root()), drift, bend.times(0.5, clock.step.abs())])
    }
}
