//! The ways to carry out a [`crate::Simulation`], and what they return.

mod errors;
pub(crate) mod on_arrays;
pub(crate) mod parts;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod stepper;
