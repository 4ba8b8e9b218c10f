//! Takes fixed steps of a scheme on arrays, for a caller that has its own times and noise and needs no plan.

use super::arrays::{Arrays, Operand};
use super::scheme::{Clock, Noise, Scheme, State};
use super::tape::Tape;
use crate::{Error, Result};

/// Some arrays between two steps of a scheme. It holds an array no longer than the scheme needs it.
pub struct March<'a, A: Arrays> {
    arrays: &'a A,
    scheme: &'a dyn Scheme,
    state: State<Operand<A::Array>>,
    time: f64,
    /// How many steps were taken.
    index: usize,
}

impl<'a, A: Arrays> March<'a, A> {
    /// From the states `x` at this time. Nothing checks that the scheme suits the field.
    pub fn begin(arrays: &'a A, scheme: &'a dyn Scheme, time: f64, x: A::Array) -> Result<Self> {
        let tape = Tape::new();
        let first = State::first(scheme, tape.value(Operand::Number(time)), tape.value(Operand::Array(x)));
        Ok(Self { arrays, scheme, state: tape.play(arrays, &first)?, time, index: 0 })
    }

    /// One step. An SDE needs `normals` for [`Noise::increments`], and its [`Noise::areas`] are zero.
    pub fn step_to(self, end: f64, normals: Option<A::Array>) -> Result<Self> {
        let Self { arrays, scheme, state, time, index } = self;
        let tape = Tape::new();
        let number = |value| tape.value(Operand::Number(value));
        let clock = Clock { start: number(time), step: number(end - time), end: number(end), index: Some(index) };
        let noise = normals.map(|z| Noise { increments: tape.value(Operand::Array(z)), areas: number(0.0) });
        let before = state.map(&mut |part| tape.value(part.clone()));
        // Only the tape may hold the arrays, or it could not free them.
        drop(state);
        let state = tape.play(arrays, &scheme.step(clock, before, noise))?;
        Ok(Self { arrays, scheme, state, time: end, index: index + 1 })
    }

    /// The states after the last step.
    pub fn x(&self) -> Result<A::Array> {
        array(&self.state.x)
    }

    /// The scheme's memory, as its `Needs::carried` lists it. An error if any of it is a plain number.
    pub fn carried(&self) -> Result<Vec<A::Array>> {
        self.state.carried.iter().map(array).collect()
    }
}

fn array<Array: Clone>(operand: &Operand<Array>) -> Result<Array> {
    match operand {
        Operand::Array(array) => Ok(array.clone()),
        Operand::Number(_) => Err(Error::Other("the scheme left a number in place of an array".into())),
    }
}
