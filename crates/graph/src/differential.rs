//! The right sides of SDEs, whose type allows only what is linear in `dt` and the Brownian increments.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::expr::{Expr, IntoExpr};

/// The right side of an SDE: `drift * dt + noise`, where `noise` is linear in the Brownian increments.
///
/// It starts from [`crate::Builder::dt`] and [`crate::Builder::brownian`] and has only linear operations, so a term without `dt`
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
            let zero = a.or(b)?.builder().constant(0.0);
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
        self.map(|part| factor.into_expr(part.builder()) * part)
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
