//! How wrong the steps make a result: the structure of the noise, the stability limit, the pilot that chooses an SDE's
//! steps, and the convergence study.

mod converge;
mod difference;
pub(crate) mod pilot;
pub(crate) mod stability;
mod structure;

pub use converge::{Convergence, ConvergenceStudy, Curve, Level};
pub use difference::Estimate;
pub use pilot::{MAX_CHOSEN_STEPS, StepChoice};
pub use stability::Instability;
