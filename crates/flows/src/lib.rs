//! Flow models: the exact [`Flow::teacher`], a network from [`Training`] or ONNX, and the [`Audit`] that splits a
//! sampler's error into solver error, learning error and sampling noise.
//!
//! ```
//! use itoflow::Target;
//! use itoflow_flows::Audit;
//!
//! let report = Audit { steps: vec![10, 40], ..Audit::default() }.run(&Target::resolve("four-clusters")?, None)?;
//! assert!(!report.rows[0].matches_target && report.rows[3].matches_target);
//! # Ok::<(), itoflow::Error>(())
//! ```

pub mod audit;
pub mod diffusion;
mod flow;
mod frame;
mod framed;
mod mlp;
mod network;
mod onnx;
mod recipe;
mod sampling;
mod streams;
mod teacher;
mod train;

pub use audit::{Audit, AuditReport};
pub use flow::Flow;
pub use frame::Frame;
pub use mlp::Mlp;
pub use network::{MODEL_FORMAT_VERSION, Network};
pub use recipe::{Training, TrainingRecord};
pub use sampling::Sampling;
