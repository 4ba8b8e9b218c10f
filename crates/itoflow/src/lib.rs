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

// The layers, each of which uses only those before it. `tests/suite/layers.rs` reads this list and holds them to it.
mod base;

mod storage;

pub mod device;

mod method;

mod problem;

mod compile;

mod plan;

mod execute;

mod ensemble;

mod accuracy;

mod api;

mod density;
mod processes;

pub mod files;
mod langevin;

pub mod check;

pub use accuracy::converge::{Convergence, ConvergenceStudy, Curve, Level};
pub use accuracy::difference::Estimate;
pub use accuracy::pilot::StepChoice;
pub use accuracy::stability::Instability;
pub use api::parts::{Division, Part};
pub use api::report::{Report, Solution};
pub use api::run::{Draft, Outline};
pub use api::stepper::Stepper;
pub use base::error::{Error, Result};
pub use base::grid::Grid;
use base::memory::require_memory;
pub use base::outcome::Outcome;
pub use base::progress::Progress;
pub use base::random::Stream;
use base::readable::readable;
pub use base::saves::Save;
pub use base::statistics::{Doubt, ErrorSource, QUANTILE_LEVELS, Summary, Verdict};
pub use density::{
    Checkerboard, DataSet, Density, Gaussian, LogDensity, Membership, Mixture, Moons, Posterior, Sampler, Target,
};
pub use ensemble::glimpse::Glimpse;
pub use ensemble::group::Group;
pub use ensemble::store::Paths;
pub use execute::diagnosis::Failure;
pub use itoflow_graph::{Builder, Calculus, Differential, Expr, IntoExpr, STOP_TIME};
pub use itoflow_kernel::{Backend, Precision, Real};
pub use langevin::{Langevin, Mixing, ModeShare};
pub use method::{Method, NoiseStructure};
pub use ndarray;
pub use problem::field::{Field, FieldResult};
pub use problem::model::Model;
pub use problem::simulation::{GlimpseRequest, Simulation};
pub use processes::{Brownian, OrnsteinUhlenbeck};

/// The methods on whole arrays of any library, for fields that cannot be compiled.
pub mod arrays {
    pub use itoflow_graph::{Binary, Unary};

    pub use crate::api::on_arrays::{ArraySolution, ArrayValues, Rerun};
    pub use crate::execute::field::FieldArrays;
    pub use crate::method::arrays::{Arrays, Operand, step_once};
}

/// Sizes past which a run is refused.
pub mod limits {
    pub use itoflow_graph::MAX_TEXT_BYTES;

    pub use crate::accuracy::pilot::MAX_CHOSEN_STEPS;
    pub use crate::base::grid::MAX_STEPS;
    pub use crate::compile::MAX_INSTRUCTIONS;
    pub use crate::plan::{MAX_SUMMARIES, MAX_THREADS};
    pub use crate::problem::rows::MAX_PATHS;
}

/// For writing a method of your own, which [`Simulation::scheme`] runs.
pub mod scheme {
    pub use crate::method::{
        Attempt, Clock, Embedded, Extent, IntoValue, Needs, Noise, Scheme, State, Term, Trial, Value,
    };
}

/// What itoflow's other crates share with this one. It changes without notice.
#[doc(hidden)]
pub mod support {
    pub use itoflow_graph::unknown_name_help;
    pub use itoflow_kernel::BACKEND_VARIABLE;

    pub use crate::base::memory::require_memory;
    pub use crate::base::readable::readable;
    pub use crate::base::threads;
    pub use crate::density::coordinate_names;
    pub use crate::plan::SAVED_INTERVALS;
    pub use crate::problem::rows::DEFAULT_PATHS;
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;
