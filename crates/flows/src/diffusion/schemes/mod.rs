//! The samplers' mathematics. Each is a scheme whose field is the network's own output, and which steps from level to
//! level of a [`Course`] by the step's index, whatever the clock's times are.
//!
//! With `λ = log(α/σ)` and `h` its change over a step, the flow is `x' = (σ'/σ) x + α' (1 − e^{−h}) D` for a constant
//! predicted datum `D`; higher orders say how `D` changes.

mod bridge;
mod course;
mod ddim;
mod dpm_solver;
mod fitted;
mod unipc;

pub(super) use bridge::OnBridge;
pub(crate) use course::Course;
pub(super) use ddim::Ddim;
pub(super) use dpm_solver::DpmSolver;
pub(super) use fitted::Fitted;
pub(super) use unipc::{Memory, UniPc};
