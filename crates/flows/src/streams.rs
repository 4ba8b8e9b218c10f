//! This crate's random streams, apart from the engine's.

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
