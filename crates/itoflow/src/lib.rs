//! Simulate many paths of an ODE or SDE at compiled speed.
//!
//! ```
//! use itoflow::Model;
//!
//! let model = Model::parse("theta = 0.7; dx = -theta*x*dt + 1.5*dW; start x = 2")?;
//! let report = model.simulate().to(5.0).steps(1000).paths(10_000).run()?;
//! let x = report.last("x")?;
//! assert!((x.mean - 2.0 * (-3.5f64).exp()).abs() < 5.0 * x.stderr);
//! # Ok::<(), itoflow::Error>(())
//! ```
//!
//! A [`Model`] comes from text or from a [`Builder`], and is compiled. A [`Field`] is any Rust code on batches.
//! Both give a [`Simulation`], which can [`run`](Simulation::run) for statistics alone, [`solve`](Simulation::solve)
//! into arrays, [`write`](Simulation::write) to a file or go [step by step](Simulation::stepper).

mod accuracy;
pub mod arrays;
pub mod check;
mod density;
pub mod device;
mod engine;
mod ensemble;
mod error;
mod field;
pub mod files;
mod grid;
mod langevin;
mod memory;
mod method;
mod model;
mod plan;
mod processes;
mod progress;
mod random;
mod report;
mod simulation;
mod statistics;
mod stepper;
pub mod threads;

pub use accuracy::{Convergence, ConvergenceStudy, Curve, Estimate, Instability, Level, MAX_CHOSEN_STEPS, StepChoice};
pub use density::{
    Checkerboard, DataSet, Density, Gaussian, LogDensity, Membership, Mixture, Moons, Posterior, Sampler, Target,
    coordinate_names,
};
pub use engine::MAX_INSTRUCTIONS;
pub use ensemble::{Division, Glimpse, GlimpseRequest, Part, Paths};
pub use error::{Error, Result};
pub use field::{Field, FieldResult};
pub use grid::{Grid, MAX_STEPS, Save};
pub use itoflow_graph::{
    Builder, Calculus, Differential, Expr, IntoExpr, MAX_TEXT_BYTES, STOP_TIME, unknown_name_help,
};
pub use itoflow_kernel::{BACKEND_VARIABLE, Backend, Precision, Real};
pub use langevin::{Langevin, Mixing, ModeShare};
pub use memory::require_memory;
pub use method::{Method, NoiseStructure};
pub use model::Model;
pub use ndarray;
pub use plan::{MAX_PATHS, MAX_SUMMARIES, MAX_THREADS, SAVED_INTERVALS};
pub use processes::{Brownian, OrnsteinUhlenbeck};
pub use progress::Progress;
pub use random::Stream;
pub use report::{Failure, Group, Outcome, Report, Solution, readable};
pub use simulation::{Outline, Simulation};
pub use statistics::{QUANTILE_LEVELS, Summary};
pub use stepper::Stepper;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;
