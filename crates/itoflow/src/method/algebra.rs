//! What a method may do. One implementation builds a graph to compile, and another works on whole arrays.

use std::ops::{Add, Div, Mul, Sub};

use itoflow_graph::{Binary, Unary};

/// A value that the algebra holds: a number, one number for each path, or one for each path and state. The smaller
/// kinds stretch to fit the larger.
pub(crate) type Id = usize;

/// `coefficient * scale * vector`.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub coefficient: f64,
    pub scale: Id,
    pub vector: Id,
}

pub(crate) trait Algebra {
    fn number(&self, value: f64) -> Id;
    fn unary(&self, op: Unary, a: Id) -> Id;
    fn binary(&self, op: Binary, a: Id, b: Id) -> Id;
    fn select(&self, condition: Id, then: Id, otherwise: Id) -> Id;
    /// The largest over each path's states, or NaN if one is.
    fn largest(&self, a: Id) -> Id;
    /// `x` plus the terms, which are summed first so that small ones are not lost.
    fn combine(&self, x: Id, terms: &[Term]) -> Id;

    fn drift(&self, t: Id, x: Id) -> Id;
    /// The diffusion matrix times `z`.
    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id;
    /// The derivative of that along a direction.
    fn diffusion_slope(&self, t: Id, x: Id, z: Id, direction: Id) -> Id;
    /// How large the terms of a drift were before they cancelled, if that can be known.
    fn magnitude(&self, drift: Id) -> Option<Id>;
}

/// A handle with operators.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub algebra: &'a dyn Algebra,
    pub id: Id,
}

/// A [`Value`] or a number.
pub(crate) trait Operand: Copy {
    fn id(self, algebra: &dyn Algebra) -> Id;
}

impl Operand for Value<'_> {
    fn id(self, _: &dyn Algebra) -> Id {
        self.id
    }
}

impl Operand for f64 {
    fn id(self, algebra: &dyn Algebra) -> Id {
        algebra.number(self)
    }
}

macro_rules! functions {
    (unary: $($unary:ident $u:ident),*; binary: $($binary:ident $b:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.of(self.algebra.unary(Unary::$u, self.id))
        })*
        $(pub fn $binary(self, other: impl Operand) -> Self {
            self.binary(Binary::$b, other)
        })*
    };
}

impl<'a> Value<'a> {
    fn of(self, id: Id) -> Self {
        Self { id, ..self }
    }

    /// `other`, in the same algebra as this.
    pub fn with(self, other: impl Operand) -> Self {
        self.of(other.id(self.algebra))
    }

    fn binary(self, op: Binary, other: impl Operand) -> Self {
        self.of(self.algebra.binary(op, self.id, other.id(self.algebra)))
    }

    functions!(unary: abs Abs, sqrt Sqrt, sign Sign; binary: min Min, max Max, less Less, at_most LessEqual, equals Equal);

    pub fn select(self, then: impl Operand, otherwise: impl Operand) -> Self {
        self.of(self.algebra.select(self.id, then.id(self.algebra), otherwise.id(self.algebra)))
    }

    pub fn largest(self) -> Self {
        self.of(self.algebra.largest(self.id))
    }

    /// This plus some products of a coefficient, a scale and a vector.
    pub fn plus(self, terms: impl IntoIterator<Item = (f64, Self, Self)>) -> Self {
        let terms = terms.into_iter().map(|(coefficient, scale, vector)| Term {
            coefficient,
            scale: scale.id,
            vector: vector.id,
        });
        self.of(self.algebra.combine(self.id, &terms.filter(|term| term.coefficient != 0.0).collect::<Vec<_>>()))
    }

    /// The drift at these states.
    pub fn drift(self, t: Self) -> Self {
        self.of(self.algebra.drift(t.id, self.id))
    }

    pub fn diffusion(self, t: Self, z: Self) -> Self {
        self.of(self.algebra.diffusion(t.id, self.id, z.id))
    }

    pub fn diffusion_slope(self, t: Self, z: Self, direction: Self) -> Self {
        self.of(self.algebra.diffusion_slope(t.id, self.id, z.id, direction.id))
    }

    pub fn magnitude(self) -> Option<Self> {
        self.algebra.magnitude(self.id).map(|id| self.of(id))
    }
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<R: Operand> $op<R> for Value<'_> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'a> $op<Value<'a>> for f64 {
            type Output = Value<'a>;
            fn $method(self, other: Value<'a>) -> Value<'a> {
                other.with(self).binary(Binary::$op, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

/// The times of one step.
#[derive(Clone, Copy)]
pub(crate) struct Clock<'a> {
    pub start: Value<'a>,
    /// Negative if time runs backward.
    pub step: Value<'a>,
    pub end: Value<'a>,
}

impl<'a> Clock<'a> {
    /// The end of the last step must be the end of the run exactly, or `sqrt(1 - t)` could fail there.
    pub fn at(self, fraction: f64) -> Value<'a> {
        match fraction {
            0.0 => self.start,
            1.0 => self.end,
            _ => self.start + fraction * self.step,
        }
    }

    /// What turns a standard normal into a Brownian increment.
    pub fn root(self) -> Value<'a> {
        self.step.abs().sqrt()
    }
}
