//! Diffusion models: Gaussian paths other than the straight bridge, the standard samplers, and tuned ones.
//!
//! A noisy point is `x = α X + σ Z`, with X from the data and Z standard normal.

mod budgets;
mod denoiser;
mod polish;
mod sampler;
mod schedule;
mod schemes;
mod tuning;

pub use budgets::{BudgetAudit, BudgetReport, BudgetRow};
pub use denoiser::Denoiser;
pub use sampler::{Sampler, Scheme, Spacing};
pub use schedule::{Level, Path, Prediction, Schedule};
pub use tuning::{SAMPLER_FORMAT_VERSION, Tuned, Tuning};

/// The choice of this name among some, in any letter case.
fn choose<V: Clone>(name: &str, what: &str, choices: &[(&str, V)]) -> itoflow::Result<V> {
    let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(name)).map(|choice| choice.1.clone());
    let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
    found.ok_or_else(|| {
        itoflow::Error::input(format!("unknown {what} `{name}`"), itoflow::unknown_name_help(name, "choices", &names))
    })
}
