//! Handles to graph nodes, with the operators and functions of the language.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::{Binary, Builder, Node, Op, Unary};

/// A real-valued expression. Handles are `Copy`, and mix with `f64` in arithmetic.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    builder: &'a Builder,
    node: Node,
}

/// An [`Expr`] or a number.
pub trait IntoExpr<'a>: Copy {
    fn into_expr(self, builder: &'a Builder) -> Expr<'a>;
}

impl<'a> IntoExpr<'a> for Expr<'a> {
    fn into_expr(self, builder: &'a Builder) -> Expr<'a> {
        if std::ptr::eq(self.builder, builder) {
            return self;
        }
        builder.reject("an expression from another Builder was used", "make all of a model's handles from one Builder");
        builder.constant(f64::NAN)
    }
}

impl<'a> IntoExpr<'a> for f64 {
    fn into_expr(self, builder: &'a Builder) -> Expr<'a> {
        builder.constant(self)
    }
}

macro_rules! functions {
    (unary: $($unary:ident $u:ident),*; binary: $($binary:ident $b:ident),*) => {
        $(pub fn $unary(self) -> Self {
            self.unary(Unary::$u)
        })*
        $(pub fn $binary(self, other: impl IntoExpr<'a>) -> Self {
            self.binary(Binary::$b, other)
        })*
    };
}

impl<'a> Expr<'a> {
    pub(crate) fn new(builder: &'a Builder, node: Node) -> Self {
        Self { builder, node }
    }

    pub fn node(self) -> Node {
        self.node
    }

    pub fn builder(self) -> &'a Builder {
        self.builder
    }

    /// The value, if it is a plain number.
    pub fn as_constant(self) -> Option<f64> {
        self.builder.graph().as_constant(self.node)
    }

    /// Whether something can be differentiated by this.
    pub(crate) fn is_variable(self) -> bool {
        matches!(self.builder.graph().op(self.node), Op::Input(_) | Op::Named(..))
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.builder.add(Op::Unary(op, self.node))
    }

    pub(crate) fn binary(self, op: Binary, other: impl IntoExpr<'a>) -> Self {
        self.builder.add(Op::Binary(op, self.node, other.into_expr(self.builder).node))
    }

    functions! {
        unary: abs Abs, sign Sign, floor Floor, sqrt Sqrt, exp Exp, log Log, sin Sin, cos Cos, tan Tan, tanh Tanh;
        binary: min Min, max Max, pow Pow, atan2 Atan2, less Less, less_equal LessEqual, equal Equal, not_equal NotEqual
    }

    pub fn greater(self, other: impl IntoExpr<'a>) -> Self {
        other.into_expr(self.builder).less(self)
    }

    pub fn greater_equal(self, other: impl IntoExpr<'a>) -> Self {
        other.into_expr(self.builder).less_equal(self)
    }

    /// The language's `where(self, then, otherwise)`.
    pub fn select(self, then: impl IntoExpr<'a>, otherwise: impl IntoExpr<'a>) -> Self {
        self.builder.add(Op::Select(
            self.node,
            then.into_expr(self.builder).node,
            otherwise.into_expr(self.builder).node,
        ))
    }

    /// The exact derivative by a state, a parameter, a definition or time. A whole gradient costs one backward pass.
    pub fn grad(self, by: Self) -> Self {
        self.builder.derivative(self.node, by.into_expr(self.builder).node)
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<'a, R: IntoExpr<'a>> $op<R> for Expr<'a> {
            type Output = Self;
            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'a> $op<Expr<'a>> for f64 {
            type Output = Expr<'a>;
            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                other.builder.constant(self).binary(Binary::$op, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

/// The right side of an SDE: `drift * dt + noise`, where `noise` is linear in the Brownian increments.
///
/// It starts from [`Builder::dt`] and [`Builder::brownian`] and has only linear operations, so a term without `dt`
/// or a product of two increments does not compile.
#[derive(Clone, Copy)]
pub struct Differential<'a> {
    pub(crate) drift: Option<Expr<'a>>,
    pub(crate) noise: Option<Expr<'a>>,
}

impl<'a> Differential<'a> {
    pub(crate) const ZERO: Self = Self { drift: None, noise: None };

    fn map(self, f: impl Fn(Expr<'a>) -> Expr<'a>) -> Self {
        Self { drift: self.drift.map(&f), noise: self.noise.map(&f) }
    }

    /// Applies `f` to the drifts and to the noises, reading a missing part as zero.
    fn zip(self, other: Self, f: impl Fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Self {
        let part = |a: Option<Expr<'a>>, b: Option<Expr<'a>>| {
            let zero = a.or(b)?.builder.constant(0.0);
            Some(f(a.unwrap_or(zero), b.unwrap_or(zero)))
        };
        Self { drift: part(self.drift, other.drift), noise: part(self.noise, other.noise) }
    }

    /// This where `condition` is not zero, and `otherwise` elsewhere.
    pub fn or_else(self, condition: Expr<'a>, otherwise: Self) -> Self {
        self.zip(otherwise, |a, b| condition.select(a, b))
    }
}

impl Add for Differential<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Differential<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Neg for Differential<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl<'a, R: IntoExpr<'a>> Mul<R> for Differential<'a> {
    type Output = Self;
    fn mul(self, factor: R) -> Self {
        self.map(|part| factor.into_expr(part.builder) * part)
    }
}

impl<'a, R: IntoExpr<'a>> Div<R> for Differential<'a> {
    type Output = Self;
    fn div(self, divisor: R) -> Self {
        self.map(|part| part / divisor)
    }
}

impl<'a> Mul<Differential<'a>> for Expr<'a> {
    type Output = Differential<'a>;
    fn mul(self, differential: Differential<'a>) -> Differential<'a> {
        differential * self
    }
}

impl<'a> Mul<Differential<'a>> for f64 {
    type Output = Differential<'a>;
    fn mul(self, differential: Differential<'a>) -> Differential<'a> {
        differential * self
    }
}
