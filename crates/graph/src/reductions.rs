//! Functions of any number of terms.

use crate::expr::{Builder, Expr};
use crate::op::Unary;

impl Builder {
    /// `log(exp(a) + exp(b) + ...)`, which neither overflows nor loses terms that are far below the largest.
    pub fn logsumexp<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        if let [only] = terms {
            return *only;
        }
        let top = self.maximum(terms);
        // The value does not depend on the shift, so nothing is lost by hiding it from derivatives.
        let shift = top.abs().less(f64::INFINITY).select(top, 0.0).unary(Unary::Detach);
        // The kernel recognises weights of this form, and computes a gradient's faster.
        let weights: Vec<_> = terms.iter().map(|&term| (term - shift).exp()).collect();
        let total = self.sum(&weights);
        shift + (total.log() + self.lost_from_log(&weights, total))
    }

    /// What `log(total)` lacks because the small weights were rounded when they were added to the largest, which is 1.
    /// It is zero in exact arithmetic, so it has no derivative.
    fn lost_from_log<'a>(&'a self, weights: &[Expr<'a>], total: Expr<'a>) -> Expr<'a> {
        let small: Vec<_> = weights.iter().map(|&weight| weight.less(1.0).select(weight, 0.0)).collect();
        let lost = self.sum(&small) - (total - 1.0);
        // Between 1 and 2, exactly one weight is 1. From 2 on, the logarithm is too large for the loss to matter.
        total.floor().equal(1.0).select(lost / total, 0.0).unary(Unary::Detach)
    }

    /// The largest term, or -∞ if there is none.
    pub fn maximum<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        pairwise(terms, Expr::max).unwrap_or(self.constant(f64::NEG_INFINITY))
    }

    /// The sum, added pairwise for accuracy and to keep the processor busy.
    pub fn sum<'a>(&'a self, terms: &[Expr<'a>]) -> Expr<'a> {
        pairwise(terms, |a, b| a + b).unwrap_or(self.constant(0.0))
    }
}

fn pairwise<'a>(terms: &[Expr<'a>], join: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Option<Expr<'a>> {
    if terms.len() < 2 {
        return terms.first().copied();
    }
    let (left, right) = terms.split_at(terms.len().div_ceil(2));
    Some(join(pairwise(left, join)?, pairwise(right, join)?))
}
