//! How wrong the steps make a result: the stability limit, the pilot that chooses an SDE's steps, and the convergence
//! study. Each derives plans of its own and runs them through the ensemble, like any other client.

pub(crate) mod converge;
pub(crate) mod difference;
mod order;
pub(crate) mod pilot;
mod probe;
pub(crate) mod stability;
