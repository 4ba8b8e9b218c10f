//! Runs graphs on SIMD lanes, one path to a lane.
//!
//! ```text
//! graph --lower--> tape --+--> x86 JIT (AVX-512, AVX2)
//!         math, random    +--> portable SIMD interpreter
//!                         +--> C source, for a GPU
//! ```
//!
//! A tape holds only exactly rounded primitives. `exp`, `sin`, Philox and Box–Muller are built from those, so every
//! back end gives the same bits.

mod backend;
mod call;
mod error;
#[cfg(target_arch = "x86_64")]
mod executable;
mod kernel;
mod lane;
mod lower;
mod math;
mod portable;
mod precision;
mod program;
mod random;
mod real;
mod row;
mod softmax;
mod source;
mod tape;
mod uniforms;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use backend::{Backend, Target};
pub use call::{Call, Workspace};
pub use error::{BACKEND_VARIABLE, KernelError};
pub use lower::instruction_count;
pub use precision::Precision;
pub use program::Program;
pub use random::{DRAWS_PER_BLOCK, Distribution, MAX_DRAWS, Random, Streams};
pub use real::Real;
pub use row::{Row, TILE};
pub use uniforms::Tick;
