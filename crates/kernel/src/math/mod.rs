//! Elementary functions as branch-free tape code, each within 4 ulp over its whole range.

mod arithmetic;
mod coefficients;
pub(crate) mod exponential;
pub(crate) mod laws;
pub(crate) mod power;
pub(crate) mod trigonometry;
