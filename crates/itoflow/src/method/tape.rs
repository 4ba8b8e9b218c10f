//! Notes a step's operations before it carries them out on arrays, so that each array can be dropped after its last use.

use std::cell::RefCell;

use itoflow_graph::{Binary, Unary};

use super::algebra::{Algebra, Id, Term, Value};
use super::arrays::{ArrayAlgebra, Arrays, Operand};
use super::scheme::State;
use crate::Result;

/// Takes its inputs as they are known to the algebra that it is given.
type Operation = Box<dyn FnOnce(&dyn Algebra, &[Id]) -> Id>;

struct Entry {
    inputs: Vec<Id>,
    operation: Operation,
    result: Id,
}

pub(super) struct Tape<Array> {
    /// By their ids. Each is `None` until it is computed, and again after its last use.
    values: RefCell<Vec<Option<Operand<Array>>>>,
    entries: RefCell<Vec<Entry>>,
}

impl<Array: Clone> Tape<Array> {
    pub fn new() -> Self {
        Self { values: RefCell::default(), entries: RefCell::default() }
    }

    pub fn value(&self, operand: Operand<Array>) -> Value<'_> {
        Value { algebra: self, id: self.add(Some(operand)) }
    }

    fn add(&self, value: Option<Operand<Array>>) -> Id {
        let mut values = self.values.borrow_mut();
        values.push(value);
        values.len() - 1
    }

    fn note(&self, inputs: &[Id], operation: impl FnOnce(&dyn Algebra, &[Id]) -> Id + 'static) -> Id {
        let result = self.add(None);
        self.entries.borrow_mut().push(Entry { inputs: inputs.into(), operation: Box::new(operation), result });
        result
    }

    /// Carries out all that was noted, in order, and leaves the tape empty.
    pub fn play<A: Arrays<Array = Array>>(&self, arrays: &A, wanted: &State<Value>) -> Result<State<Operand<Array>>> {
        let mut values = self.values.take();
        let entries = self.entries.take();
        let mut uses_left = vec![0; values.len()];
        wanted.map(&mut |part| uses_left[part.id] += 1);
        for &input in entries.iter().flat_map(|entry| &entry.inputs) {
            uses_left[input] += 1;
        }
        for (value, &uses) in values.iter_mut().zip(&uses_left) {
            value.take_if(|_| uses == 0);
        }

        let mut use_once = |values: &mut [Option<Operand<Array>>], id: Id| {
            uses_left[id] -= 1;
            let value = if uses_left[id] == 0 { values[id].take() } else { values[id].clone() };
            value.expect("a value is computed before it is used")
        };
        for Entry { inputs, operation, result } in entries {
            let algebra = ArrayAlgebra::new(arrays);
            let inputs: Vec<Id> = inputs.iter().map(|&id| algebra.value(use_once(&mut values, id)).id).collect();
            let id = operation(&algebra, &inputs);
            algebra.check()?;
            values[result] = Some(algebra.operand(Value { algebra: &algebra, id }));
        }
        Ok(wanted.map(&mut |part| use_once(&mut values, part.id)))
    }
}

impl<Array: Clone> Algebra for Tape<Array> {
    fn number(&self, value: f64) -> Id {
        self.value(Operand::Number(value)).id
    }

    fn per_state(&self, values: &[f64]) -> Id {
        let values = values.to_vec();
        self.note(&[], move |algebra, _| algebra.per_state(&values))
    }

    fn unary(&self, op: Unary, a: Id) -> Id {
        self.note(&[a], move |algebra, ids| algebra.unary(op, ids[0]))
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> Id {
        self.note(&[a, b], move |algebra, ids| algebra.binary(op, ids[0], ids[1]))
    }

    fn select(&self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.note(&[condition, then, otherwise], |algebra, ids| algebra.select(ids[0], ids[1], ids[2]))
    }

    fn largest(&self, a: Id) -> Id {
        self.note(&[a], |algebra, ids| algebra.largest(ids[0]))
    }

    fn combine(&self, x: Option<Id>, terms: &[Term<Id>]) -> Id {
        let inputs: Vec<Id> = terms.iter().flat_map(|term| [term.scale, term.vector]).chain(x).collect();
        let mut terms = terms.to_vec();
        self.note(&inputs, move |algebra, ids| {
            for (term, pair) in terms.iter_mut().zip(ids.chunks(2)) {
                term.scale = pair[0];
                term.vector = pair[1];
            }
            algebra.combine(x.and(ids.last().copied()), &terms)
        })
    }

    fn drift(&self, t: Id, x: Id) -> Id {
        self.note(&[t, x], |algebra, ids| algebra.drift(ids[0], ids[1]))
    }

    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id {
        self.note(&[t, x, z], |algebra, ids| algebra.diffusion(ids[0], ids[1], ids[2]))
    }

    fn diffusion_slope(&self, t: Id, x: Id, z: Id, direction: Id) -> Id {
        self.note(&[t, x, z, direction], |algebra, ids| algebra.diffusion_slope(ids[0], ids[1], ids[2], ids[3]))
    }

    fn magnitude(&self, _: Id) -> Option<Id> {
        None
    }
}
