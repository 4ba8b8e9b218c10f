//! Moves paths through time: on the host, on a device or on the arrays of another library, behind one trait.

pub(crate) mod arrays;
pub(crate) mod block;
mod culprit;
mod cuts;
pub(crate) mod device;
pub(crate) mod diagnosis;
pub(crate) mod engine;
mod executor;
pub(crate) mod field;
mod fixed;
pub(crate) mod host;
mod lanes;
mod noise;
mod tally;
pub(crate) mod trace;

pub(crate) use self::executor::{Executor, Tiled};
pub(crate) use self::tally::{Checked, Tally};
