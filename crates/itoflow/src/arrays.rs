//! The methods on whole arrays of any library, for fields that cannot be compiled. The arrays never leave that library,
//! so they can have any shape and live on any device.

use std::cell::RefCell;

pub use itoflow_graph::{Binary, Unary};
use itoflow_kernel::Tick;

pub use crate::engine::FieldArrays;
use crate::method::adaptive::{Course, Walker, slot};
use crate::method::{Algebra, Clock, Id, Noise, Term, Value};
use crate::plan::Plan;
use crate::{Error, Method, Outcome, Real, Result, Simulation, Stream};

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
    fn drift(&self, t: &Operand<Self::Array>, x: &Self::Array) -> Result<Self::Array>;

    /// The diffusion matrix times `z`.
    fn diffusion(&self, t: f64, x: &Self::Array, z: &Self::Array) -> Result<Self::Array> {
        lacks()
    }

    fn unary(&self, op: Unary, a: &Self::Array) -> Result<Self::Array> {
        lacks()
    }

    fn binary(&self, op: Binary, a: &Operand<Self::Array>, b: &Operand<Self::Array>) -> Result<Self::Array> {
        lacks()
    }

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

    /// Tells which paths the coming drifts matter for: those whose flag is not zero.
    fn focus(&self, flags: &[f64]) {}
}

fn lacks<V>() -> Result<V> {
    Err(Error::input("these arrays can only take fixed steps of an ODE", "implement the rest of `Arrays`"))
}

/// One step of an ODE.
pub fn step<A: Arrays>(arrays: &A, method: Method, from: f64, to: f64, x: A::Array) -> Result<A::Array> {
    let mut batch = Batch::new(x);
    batch.step(arrays, method, Tick { time: from, step: to - from, next_time: to }, Vec::new())?;
    Ok(batch.x)
}

/// The method algebra on arrays. After an error it does nothing more, and [`Self::finish`] returns that error.
struct Batches<'a, A: Arrays> {
    arrays: &'a A,
    values: RefCell<Vec<Operand<A::Array>>>,
    error: RefCell<Option<Error>>,
}

impl<'a, A: Arrays> Batches<'a, A> {
    fn new(arrays: &'a A) -> Self {
        Self { arrays, values: RefCell::default(), error: RefCell::default() }
    }

    fn value(&self, operand: Operand<A::Array>) -> Value<'_> {
        self.values.borrow_mut().push(operand);
        Value { algebra: self, id: self.values.borrow().len() - 1 }
    }

    fn get(&self, id: Id) -> Operand<A::Array> {
        self.values.borrow()[id].clone()
    }

    fn array(&self, id: Id) -> Result<A::Array> {
        match self.get(id) {
            Operand::Array(array) => Ok(array),
            Operand::Number(_) => Err(Error::Other("a method used a number in place of an array".into())),
        }
    }

    fn make(&self, compute: impl FnOnce() -> Result<A::Array>) -> Id {
        let is_sound = self.error.borrow().is_none();
        let array =
            is_sound.then(compute).and_then(|result| result.map_err(|error| self.error.replace(Some(error))).ok());
        self.value(array.map_or(Operand::Number(f64::NAN), Operand::Array)).id
    }

    fn finish(&self, values: &[Value]) -> Result<Vec<Operand<A::Array>>> {
        self.error.take().map_or_else(|| Ok(values.iter().map(|value| self.get(value.id)).collect()), Err)
    }
}

impl<A: Arrays> Algebra for Batches<'_, A> {
    fn number(&self, value: f64) -> Id {
        self.value(Operand::Number(value)).id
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
        self.array(a).map_or(a, |array| self.make(|| self.arrays.largest(&array)))
    }

    fn combine(&self, x: Id, terms: &[Term]) -> Id {
        let (mut shared, mut scaled) = (Vec::new(), Vec::new());
        for term in terms {
            match (self.get(term.scale), self.get(term.vector)) {
                (Operand::Number(scale), Operand::Array(vector)) => shared.push((term.coefficient * scale, vector)),
                (_, Operand::Array(vector)) => scaled.push((term.coefficient, vector)),
                // Milstein's term for additive noise, or what an error left behind.
                (_, Operand::Number(_)) => {}
            }
        }
        if let (true, Ok(x)) = (scaled.is_empty(), self.array(x)) {
            shared.push((1.0, x));
            return self.make(|| self.arrays.sum(&shared));
        }
        // Steps that differ from path to path have one scale for all their terms.
        let sum = match scaled.is_empty() {
            true => self.make(|| self.arrays.sum(&shared)),
            false => self.binary(Binary::Mul, terms[0].scale, self.make(|| self.arrays.sum(&scaled))),
        };
        self.binary(Binary::Add, x, sum)
    }

    fn drift(&self, t: Id, x: Id) -> Id {
        self.make(|| self.arrays.drift(&self.get(t), &self.array(x)?))
    }

    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id {
        let time = if let Operand::Number(time) = self.get(t) { time } else { f64::NAN };
        self.make(|| self.arrays.diffusion(time, &self.array(x)?, &self.array(z)?))
    }

    /// The plan lets Milstein's method near an opaque field only if its noise is additive.
    fn diffusion_slope(&self, _: Id, _: Id, _: Id, _: Id) -> Id {
        self.number(0.0)
    }

    fn magnitude(&self, _: Id) -> Option<Id> {
        None
    }
}

/// A batch of paths on its way through a plan's grid.
pub(crate) struct Batch<Array> {
    pub x: Array,
    /// Empty unless the steps are adaptive.
    walker: Vec<Operand<Array>>,
}

impl<Array: Clone> Batch<Array> {
    pub fn new(x: Array) -> Self {
        Self { x, walker: Vec::new() }
    }

    /// `normals` are the increments' and then the areas', if the method has any.
    pub fn step<A: Arrays<Array = Array>>(
        &mut self,
        arrays: &A,
        method: Method,
        tick: Tick,
        normals: Vec<Array>,
    ) -> Result<()> {
        let algebra = Batches::new(arrays);
        let [start, step, end] =
            [tick.time, tick.step, tick.next_time].map(|time| algebra.value(Operand::Number(time)));
        let normals: Vec<_> = normals.into_iter().map(|array| algebra.value(Operand::Array(array))).collect();
        let noise = normals.first().zip(normals.last()).map(|(&z, &area)| Noise { z, area });
        let next = method.step(Clock { start, step, end }, algebra.value(Operand::Array(self.x.clone())), noise);
        self.x = algebra.finish(&[]).and_then(|_| algebra.array(next.id))?;
        Ok(())
    }

    /// Takes adaptive steps to a point of the grid.
    pub fn walk<A: Arrays<Array = Array>, T: Real>(&mut self, arrays: &A, plan: &Plan<T>, until: u64) -> Result<()> {
        let (Some(adaptive), true) = (plan.adaptive, until > 0) else { return Ok(()) };
        let until = plan.elapsed(until);
        loop {
            let algebra = Batches::new(arrays);
            let number = |value| algebra.value(Operand::Number(value));
            let [from, to, tolerance] =
                [plan.grid.time(0), plan.grid.time(plan.grid.steps()), adaptive.tolerance].map(number);
            let course = Course {
                method: plan.method,
                precision: T::PRECISION,
                from,
                to,
                tolerance,
                fewest_steps: 4.0,
                is_dense: adaptive.is_dense,
            };
            let walker = match self.walker.is_empty() {
                true => Walker::start(course, algebra.value(Operand::Array(self.x.clone()))),
                false => Walker::unpack(
                    &self.walker.iter().map(|operand| algebra.value(operand.clone())).collect::<Vec<_>>(),
                ),
            };
            let is_busy = match &algebra.finish(&[walker.elapsed.less(until) * walker.outcome.equals(0.0)])?[0] {
                Operand::Number(flag) => *flag != 0.0,
                Operand::Array(flags) => {
                    let flags = arrays.read(flags)?;
                    arrays.focus(&flags);
                    flags.contains(&1.0)
                }
            };
            if !is_busy {
                let x = walker.at(number(until));
                self.x = algebra.finish(&[]).and_then(|_| algebra.array(x.id))?;
                return Ok(());
            }
            self.walker = algebra.finish(&walker.attempt(course, number(until)).0.pack())?;
            plan.progress().check()?;
        }
    }

    /// One of the walker's own numbers for each path, or nothing if there is no walker.
    pub fn slot<A: Arrays<Array = Array>>(&self, arrays: &A, slot: usize) -> Result<Vec<f64>> {
        if let Some(Operand::Array(values)) = self.walker.get(slot) { arrays.read(values) } else { Ok(Vec::new()) }
    }
}

/// What [`Simulation::solve_arrays`] gives.
#[non_exhaustive]
pub struct ArraySolution<Array> {
    pub method: Method,
    pub times: Vec<f64>,
    /// One for each time.
    pub states: Vec<Array>,
    /// The mean over the paths, if they are adaptive. The field is called as often as the slowest path needs.
    pub steps: f64,
    pub nfe: f64,
    /// For adaptive paths. With fixed steps this is empty, and a failed path is simply not finite.
    pub outcomes: Vec<Outcome>,
}

impl<T: Real> Simulation<'_, T> {
    /// Gives [`Self::solve_arrays`] the noise of the paths from this one on, for a batch that is part of a larger run.
    pub fn first_path(self, first_path: u64) -> Self {
        Self { first_path, ..self }
    }

    /// Solves for all paths as one array. The simulation gives the times, the method and the seed, and its
    /// [`crate::Field`] describes the noise but is never called. `noise` turns standard normals, with one row for each
    /// path, into an array.
    pub fn solve_arrays<A: Arrays>(
        &self,
        arrays: &A,
        start: A::Array,
        noise: impl Fn(ndarray::Array2<f64>) -> Result<A::Array>,
    ) -> Result<ArraySolution<A::Array>> {
        let plan = Plan::draft(self)?;
        plan.require_given_steps("an array of its own")?;
        let (mut batch, mut states, mut step, noises) = (Batch::new(start), Vec::new(), 0, plan.draws.noises);
        plan.progress().begin(plan.grid.steps());
        for save in 0..plan.saves.len() {
            batch.walk(arrays, &plan, plan.saves.step(save))?;
            while plan.adaptive.is_none() && step < plan.saves.step(save) {
                let streams =
                    [Stream::BROWNIAN, Stream::AREAS].into_iter().take(plan.draws.for_method() / noises.max(1));

                let normals = streams.map(|stream| {
                    noise(stream.step_normals(
                        plan.seed,
                        self.first_path..self.first_path + plan.paths,
                        step as usize,
                        noises,
                    )?)
                });
                batch.step(arrays, plan.method, plan.grid.tick(step), normals.collect::<Result<_>>()?)?;
                plan.progress().advance(1)?;
                step += 1;
            }
            states.push(batch.x.clone());
        }
        let attempts = batch.slot(arrays, slot::ATTEMPTS)?;
        let total = if plan.adaptive.is_some() { attempts.iter().sum::<f64>() as u64 } else { step * plan.paths };
        let outcomes = batch.slot(arrays, slot::OUTCOME)?.into_iter().map(Outcome::from_number).collect();
        let (steps, nfe) = plan.effort(total, 0);
        Ok(ArraySolution { method: plan.method, times: plan.save_times().collect(), states, steps, nfe, outcomes })
    }
}
