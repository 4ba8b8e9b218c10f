//! Turns equations and a scheme into programs: one for the start, one for a step, and some that read the paths.

mod barriers;
pub(crate) mod cuda;
mod cuts;
pub(crate) mod draws;
mod kernels;
pub(crate) mod layout;
mod programs;
pub(crate) mod recipe;
mod start;
mod sums;
mod symbols;
mod task;
mod watching;

pub use self::kernels::MAX_INSTRUCTIONS;
pub(crate) use self::kernels::{Kernels, step_instructions};
pub(crate) use self::task::{Compiled, Task};
