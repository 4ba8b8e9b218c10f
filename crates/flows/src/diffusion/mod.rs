//! Diffusion models: Gaussian paths other than the straight bridge, the standard samplers, and tuned ones.
//!
//! A noisy point is `x = α X + σ Z`, with X from the data and Z standard normal.
//!
//! Imports run one way: `names`, `schedule`, `path`, `spacing`, `sampler`, `schemes`, `running`, `denoiser`, and then
//! the audit (`budgets`) and tuning (`tuned`, `fitting`, `polish`, `tuning`).

mod budgets;
mod denoiser;
mod fitting;
mod names;
mod path;
mod polish;
mod running;
mod sampler;
mod schedule;
mod schemes;
mod spacing;
mod tuned;
mod tuning;

pub use budgets::{BudgetAudit, BudgetReport, BudgetRow};
pub use denoiser::Denoiser;
pub use path::{Conversion, Ends, Mix, Path, Prediction, Start};
pub use sampler::{Sampler, Scheme};
pub use schedule::{Level, NoiseLabel, Schedule, Span};
pub(crate) use schemes::Course;
pub use spacing::Spacing;
pub use tuned::{SAMPLER_FORMAT_VERSION, Tuned};
pub use tuning::Tuning;
