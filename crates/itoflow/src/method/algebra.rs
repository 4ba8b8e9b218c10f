//! What a scheme may do. One implementation builds a graph to compile, and another works on whole arrays.

use std::ops::{Add, Div, Mul, Sub};

use itoflow_graph::{Binary, Unary};

/// How an algebra knows a [`Value`].
pub(crate) type Id = usize;

/// `coefficient * scale * vector`.
#[derive(Clone, Copy)]
pub struct Term<V> {
    /// A weight of the scheme's own.
    pub coefficient: f64,
    /// The same for all of a path's states, such as the step size.
    pub scale: V,
    /// One number for each state, such as a slope.
    pub vector: V,
}

pub(crate) trait Algebra {
    fn number(&self, value: f64) -> Id;
    /// One number for each state, which all paths share.
    fn per_state(&self, values: &[f64]) -> Id;
    fn unary(&self, op: Unary, a: Id) -> Id;
    fn binary(&self, op: Binary, a: Id, b: Id) -> Id;
    fn select(&self, condition: Id, then: Id, otherwise: Id) -> Id;
    /// The largest over each path's states, or NaN if one is.
    fn largest(&self, a: Id) -> Id;
    /// The sum of the terms and then of `x`, which comes last so that small terms are not lost.
    fn combine(&self, x: Option<Id>, terms: &[Term<Id>]) -> Id;

    fn drift(&self, t: Id, x: Id) -> Id;
    /// The diffusion matrix times `z`.
    fn diffusion(&self, t: Id, x: Id, z: Id) -> Id;
    /// The derivative of that along a direction.
    fn diffusion_slope(&self, t: Id, x: Id, z: Id, direction: Id) -> Id;
    /// How large the terms of a drift were before they cancelled, if that can be known.
    fn magnitude(&self, drift: Id) -> Option<Id>;
}

/// A number, one number for each path, or one for each path and state, with operators. The smaller kinds stretch to fit
/// the larger. It stands for a node of a graph or for an array, whichever the run uses.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(crate) algebra: &'a dyn Algebra,
    pub(crate) id: Id,
}

/// A [`Value`] or a number.
pub trait IntoValue<'a>: Copy {
    /// As a value that can be combined with `other`.
    fn beside(self, other: Value<'a>) -> Value<'a>;
}

impl<'a> IntoValue<'a> for Value<'a> {
    fn beside(self, _: Value<'a>) -> Value<'a> {
        self
    }
}

impl<'a> IntoValue<'a> for f64 {
    fn beside(self, other: Value<'a>) -> Value<'a> {
        other.sibling(other.algebra.number(self))
    }
}

macro_rules! unary_functions {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.sibling(self.algebra.unary(Unary::$op, self.id))
        }
    )*};
}

macro_rules! binary_functions {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, other: impl IntoValue<'a>) -> Self {
            self.binary(Binary::$op, other)
        }
    )*};
}

impl<'a> Value<'a> {
    fn sibling(self, id: Id) -> Self {
        Self { id, ..self }
    }

    /// A number, as a value of the same run.
    pub fn constant(self, number: f64) -> Self {
        number.beside(self)
    }

    /// One number for each state, as a value of the same run.
    pub fn per_state(self, numbers: &[f64]) -> Self {
        self.sibling(self.algebra.per_state(numbers))
    }

    fn binary(self, op: Binary, other: impl IntoValue<'a>) -> Self {
        self.sibling(self.algebra.binary(op, self.id, other.beside(self).id))
    }

    unary_functions! {
        /// The absolute value.
        abs => Abs,
        /// The square root.
        sqrt => Sqrt,
        /// -1, 0 or 1.
        sign => Sign,
    }

    binary_functions! {
        /// The smaller, or NaN if either is.
        min => Min,
        /// The larger, or NaN if either is.
        max => Max,
        /// 1 where this is below the other, and else 0.
        less => Less,
        /// 1 where this is below or equal to the other, and else 0.
        at_most => LessEqual,
        /// 1 where the two are equal, and else 0.
        equals => Equal,
    }

    /// `then` where this is not zero, and else `otherwise`. The one not taken may be NaN.
    pub fn select(self, then: impl IntoValue<'a>, otherwise: impl IntoValue<'a>) -> Self {
        self.sibling(self.algebra.select(self.id, then.beside(self).id, otherwise.beside(self).id))
    }

    /// The largest over each path's states, or NaN if one is.
    pub fn largest(self) -> Self {
        self.sibling(self.algebra.largest(self.id))
    }

    /// A term of a sum, with this as its vector.
    pub fn times(self, coefficient: f64, scale: impl IntoValue<'a>) -> Term<Self> {
        Term { coefficient, scale: scale.beside(self), vector: self }
    }

    /// This plus the terms, which are summed first so that small ones are not lost.
    pub fn plus(self, terms: impl IntoIterator<Item = Term<Self>>) -> Self {
        self.combine(Some(self.id), terms.into_iter().filter(|term| term.coefficient != 0.0))
    }

    /// The sum of some terms, in order, as a value of the same run.
    pub fn sum(self, terms: impl IntoIterator<Item = Term<Self>>) -> Self {
        self.combine(None, terms.into_iter())
    }

    fn combine(self, x: Option<Id>, terms: impl Iterator<Item = Term<Self>>) -> Self {
        let ids =
            terms.map(|term| Term { coefficient: term.coefficient, scale: term.scale.id, vector: term.vector.id });
        self.sibling(self.algebra.combine(x, &ids.collect::<Vec<_>>()))
    }

    /// The drift at these states, in the scheme's calculus.
    pub fn drift(self, t: Self) -> Self {
        self.sibling(self.algebra.drift(t.id, self.id))
    }

    /// The diffusion matrix at these states, times `z`.
    pub fn diffusion(self, t: Self, z: Self) -> Self {
        self.sibling(self.algebra.diffusion(t.id, self.id, z.id))
    }

    /// The derivative of that along a direction, for a scheme that asks for [`super::Needs::diffusion_slope`].
    pub fn diffusion_slope(self, t: Self, z: Self, direction: Self) -> Self {
        self.sibling(self.algebra.diffusion_slope(t.id, self.id, z.id, direction.id))
    }

    /// How large the terms of this drift were before they cancelled, if that can be known.
    pub(crate) fn magnitude(self) -> Option<Self> {
        self.algebra.magnitude(self.id).map(|id| self.sibling(id))
    }
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<'a, R: IntoValue<'a>> $op<R> for Value<'a> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'a> $op<Value<'a>> for f64 {
            type Output = Value<'a>;
            fn $method(self, other: Value<'a>) -> Value<'a> {
                self.beside(other).binary(Binary::$op, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);
