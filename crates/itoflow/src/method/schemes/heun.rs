//! Heun's method: an Euler step predicts, and the trapezoid rule corrects. With noise it converges in Stratonovich's sense.

use itoflow_graph::Calculus;

use crate::method::{Clock, Needs, Noise, NoiseStructure, Scheme, State, Term, Value};

pub(crate) struct Heun;

impl Scheme for Heun {
    fn name(&self) -> &str {
        "heun"
    }

    fn order(&self) -> u32 {
        2
    }

    fn evaluations_per_step(&self) -> u64 {
        2
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        Some(if noise == NoiseStructure::General { 0.5 } else { 1.0 })
    }

    fn needs(&self) -> Needs {
        Needs { calculus: Calculus::Stratonovich, ..Needs::default() }
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        let euler_terms = |t: Value<'a>, x: Value<'a>| -> Vec<Term<Value<'a>>> {
            let shock = noise.map(|noise| x.diffusion(t, noise.increments).times(1.0, clock.root()));
            shock.into_iter().chain([x.drift(t).times(1.0, clock.step)]).collect()
        };
        let first = euler_terms(clock.start, state.x);
        let second = euler_terms(clock.end, state.x.plus(first.clone()));
        state.moved_by(first.into_iter().chain(second).map(|term| Term { coefficient: 0.5, ..term }))
    }
}
