//! The algebra of schemes on whole arrays of any library, for fields that cannot be compiled. The arrays never leave
//! that library, so they can have any shape and live on any device.

use std::cell::RefCell;

use itoflow_graph::{Binary, Unary};
use itoflow_kernel::Tick;

use super::algebra::{Algebra, Id, Term, Value};
use super::scheme::{Clock, Scheme, State};
use crate::{Error, Result};

/// An argument of an operation on [`Arrays`].
#[derive(Clone, Debug)]
pub enum Operand<A> {
    /// The same for all paths and states.
    Number(f64),
    /// Its first axis counts paths. It has the states' shape, or one value for each path.
    Array(A),
}

/// An array library and a field written in it. Operands broadcast, and at least one of them is an array.
/// Comparisons give 1 or 0, and `Min`, `Max` and `largest` pass a NaN on. Fixed steps of an ODE need only
/// `sum` and `drift`.
#[allow(unused_variables)]
pub trait Arrays {
    /// Cloning it should be cheap. No operation may change an array that it was given.
    type Array: Clone;

    /// `Σ wᵢ aᵢ`, added in order, for at least one term. All have one shape.
    fn sum(&self, terms: &[(f64, Self::Array)]) -> Result<Self::Array>;

    /// The field, at a time that may differ from path to path.
    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array>;

    /// The diffusion matrix times `z`.
    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        lacks()
    }

    /// An array with these values, one for each state, for every path.
    fn per_state(&self, values: &[f64]) -> Result<Self::Array> {
        lacks()
    }

    /// A function of each number.
    fn unary(&self, op: Unary, a: &Self::Array) -> Result<Self::Array> {
        lacks()
    }

    /// A function of each pair of numbers.
    fn binary(&self, op: Binary, a: &Operand<Self::Array>, b: &Operand<Self::Array>) -> Result<Self::Array> {
        lacks()
    }

    /// `then` where the condition is not zero, and else `otherwise`.
    fn select(
        &self,
        condition: &Self::Array,
        then: &Operand<Self::Array>,
        otherwise: &Operand<Self::Array>,
    ) -> Result<Self::Array> {
        lacks()
    }

    /// The largest of each path's values.
    fn largest(&self, a: &Self::Array) -> Result<Self::Array> {
        lacks()
    }

    /// The numbers of an array that has one for each path.
    fn read(&self, a: &Self::Array) -> Result<Vec<f64>> {
        lacks()
    }

    /// For each path, whether all its values are finite. Empty if the arrays cannot tell.
    fn are_finite(&self, a: &Self::Array) -> Result<Vec<bool>> {
        Ok(Vec::new())
    }

    /// Tells which paths the coming drifts matter for: those whose flag is not zero.
    fn focus(&self, flags: &[f64]) {}
}

fn lacks<V>() -> Result<V> {
    Err(Error::input("these arrays can only take fixed steps of an ODE", "implement the rest of `Arrays`"))
}

/// The first step of a scheme, on an ODE.
pub fn step_once<A: Arrays>(arrays: &A, scheme: &dyn Scheme, from: f64, to: f64, x: A::Array) -> Result<A::Array> {
    let algebra = ArrayAlgebra::new(arrays);
    let clock = algebra.clock(Tick { time: from, step: to - from, next_time: to }, 0);
    let state = State::first(scheme, clock.start, algebra.value(Operand::Array(x)));
    algebra.take_array(scheme.step(clock, state, None).x)
}

/// The values of one step. After an error it computes nothing more, and taking any result returns that error.
pub(crate) struct ArrayAlgebra<'a, A: Arrays> {
    arrays: &'a A,
    values: RefCell<Vec<Operand<A::Array>>>,
    error: RefCell<Option<Error>>,
}

impl<'a, A: Arrays> ArrayAlgebra<'a, A> {
    pub fn new(arrays: &'a A) -> Self {
        Self { arrays, values: RefCell::default(), error: RefCell::default() }
    }

    pub fn value(&self, operand: Operand<A::Array>) -> Value<'_> {
        let mut values = self.values.borrow_mut();
        values.push(operand);
        Value { algebra: self, id: values.len() - 1 }
    }

    pub fn constant(&self, number: f64) -> Value<'_> {
        self.value(Operand::Number(number))
    }

    pub fn clock(&self, tick: Tick, index: usize) -> Clock<'_> {
        Clock {
            start: self.constant(tick.time),
            step: self.constant(tick.step),
            end: self.constant(tick.next_time),
            index: Some(index),
        }
    }

    /// Returns the first error of any operation so far.
    pub fn check(&self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// What a value stands for, which means nothing unless [`Self::check`] passes.
    pub fn operand(&self, value: Value) -> Operand<A::Array> {
        self.get(value.id)
    }

    pub fn take_array(&self, value: Value) -> Result<A::Array> {
        self.check()?;
        self.array(value.id)
    }

    fn get(&self, id: Id) -> Operand<A::Array> {
        self.values.borrow()[id].clone()
    }

    fn array(&self, id: Id) -> Result<A::Array> {
        match self.get(id) {
            Operand::Array(array) => Ok(array),
            Operand::Number(_) => Err(Error::Other("a scheme used a number in place of an array".into())),
        }
    }

    fn make(&self, compute: impl FnOnce() -> Result<A::Array>) -> Id {
        if self.error.borrow().is_none() {
            match compute() {
                Ok(array) => return self.value(Operand::Array(array)).id,
                Err(error) => drop(self.error.replace(Some(error))),
            }
        }
        self.number(f64::NAN)
    }
}

impl<A: Arrays> Algebra for ArrayAlgebra<'_, A> {
    fn number(&self, value: f64) -> Id {
        self.constant(value).id
    }

    fn per_state(&self, values: &[f64]) -> Id {
        self.make(|| self.arrays.per_state(values))
    }

    fn unary(&self, op: Unary, a: Id) -> Id {
        match self.get(a) {
            Operand::Number(a) => self.number(op.apply(a)),
            Operand::Array(a) => self.make(|| self.arrays.unary(op, &a)),
        }
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> Id {
        match (self.get(a), self.get(b)) {
            (Operand::Number(a), Operand::Number(b)) => self.number(op.apply(a, b)),
            (Operand::Number(1.0), _) if op == Binary::Mul => b,
            (a, b) => self.make(|| self.arrays.binary(op, &a, &b)),
        }
    }

    fn select(&self, condition: Id, then: Id, otherwise: Id) -> Id {
        match self.get(condition) {
            Operand::Number(0.0) => otherwise,
            Operand::Number(_) => then,
            Operand::Array(condition) => {
                self.make(|| self.arrays.select(&condition, &self.get(then), &self.get(otherwise)))
            }
        }
    }

    fn largest(&self, a: Id) -> Id {
        match self.get(a) {
            Operand::Number(_) => a,
            Operand::Array(array) => self.make(|| self.arrays.largest(&array)),
        }
    }

    fn combine(&self, x: Option<Id>, terms: &[Term<Id>]) -> Id {
        let mut weighted = Vec::new();
        // Steps that differ from path to path have one scale for all their terms.
        let mut path_scale = None;
        for term in terms {
            // A number is Milstein's term for additive noise, or what an error left behind.
            let Operand::Array(vector) = self.get(term.vector) else { continue };
            match self.get(term.scale) {
                Operand::Number(scale) => weighted.push((term.coefficient * scale, vector)),
                Operand::Array(_) => {
                    path_scale = Some(term.scale);
                    weighted.push((term.coefficient, vector));
                }
            }
        }
        if let (None, Some(Operand::Array(x))) = (path_scale, x.map(|x| self.get(x))) {
            weighted.push((1.0, x));
            return self.make(|| self.arrays.sum(&weighted));
        }
        let sum = if weighted.is_empty() { self.number(0.0) } else { self.make(|| self.arrays.sum(&weighted)) };
        let sum = path_scale.map_or(sum, |scale| self.binary(Binary::Mul, scale, sum));
        x.map_or(sum, |x| self.binary(Binary::Add, x, sum))
    }

    fn drift(&self, t: Id, x: Id) -> Id {
        self.make(|| self.arrays.drift(&self.get(t), &self.array(x)?))
    }

    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id {
        self.make(|| match self.get(t) {
            Operand::Number(t) => self.arrays.diffusion(t, &self.array(x)?, &self.array(z)?),
            Operand::Array(_) => Err(Error::Other("a scheme gave the diffusion a time for each path".into())),
        })
    }

    /// The plan lets a scheme that needs this near an opaque field only if its noise is additive.
    fn diffusion_slope(&self, _: Id, _: Id, _: Id, _: Id) -> Id {
        self.number(0.0)
    }

    fn magnitude(&self, _: Id) -> Option<Id> {
        None
    }
}
