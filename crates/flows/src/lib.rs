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
mod mlp;
mod onnx;
mod sampling;
mod teacher;
mod train;

pub use audit::{Audit, AuditReport};
pub use flow::Flow;
pub use frame::Frame;
pub use mlp::{MODEL_FORMAT_VERSION, Mlp, Network};
pub use sampling::Sampling;
pub use train::{Training, TrainingRecord};

/// This crate's random streams, apart from the engine's.
mod streams {
    use itoflow::Stream;

    pub const WEIGHTS: Stream = Stream(32);
    pub const BRIDGE_NOISE: Stream = Stream(33);
    pub const BRIDGE_TIMES: Stream = Stream(34);
    pub const SPLIT: Stream = Stream(35);
    pub const DIRECTIONS: Stream = Stream(36);
    pub const POLISH: Stream = Stream(37);

    /// The first draw of each use of a sampler, so that no two uses share one. Training counts from zero.
    pub const HELD_OUT_DRAWS: u64 = 1 << 50;
    pub const AUDIT_DRAWS: u64 = 2 << 50;
    pub const REFERENCE_DRAWS: u64 = 3 << 50;
    pub const CALIBRATION_DRAWS: u64 = 4 << 50;
}
