//! How wrong the steps make a result: the stability limit, the pilot that chooses an SDE's steps, the error of every
//! mean, and the convergence study. Each derives plans of its own and runs them through the ensemble, like any other
//! client.

pub(crate) mod converge;
pub(crate) mod difference;
pub(crate) mod error;
mod order;
pub(crate) mod pilot;
pub(crate) mod probe;
pub(crate) mod stability;
