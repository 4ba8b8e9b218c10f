//! How large a model may be. A model that is exactly at a limit is accepted.

use crate::error::ModelError;

/// The longest model text.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most names, numbers and symbols in a text. The ends of statements do not count.
pub const MAX_TOKENS: usize = 2_000_000;
/// The most states in a text.
pub const MAX_STATES: usize = 100_000;
/// How deeply brackets, signs and powers may nest.
pub const MAX_NESTING: usize = 200;
/// The most operations that one model may have. Numbers, inputs and names do not count.
pub const MAX_NODES: usize = 1_000_000;

/// The error for a model with more than `limit` of `what`.
pub(crate) fn too_many(limit: usize, what: &str) -> ModelError {
    let help = "write a system of this size on arrays: as a `Field` in Rust, or with opaque=True in Python";
    ModelError::new(format!("the model has more than {limit} {what}"), help)
}
