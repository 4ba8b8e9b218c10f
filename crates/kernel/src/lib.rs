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
mod kernel;
mod lane;
mod lower;
mod math;
mod portable;
mod program;
mod random;
mod real;
mod softmax;
mod source;
mod tape;
mod uniforms;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use backend::{BACKEND_VARIABLE, Backend, Target};
pub use kernel::{Call, Workspace};
pub use lower::instruction_count;
pub use program::Program;
pub use random::{DRAWS_PER_BLOCK, Distribution, MAX_DRAWS, Random, Streams};
pub use real::{Precision, Real, Row, TILE};
pub use uniforms::Tick;

#[derive(Clone, Debug, thiserror::Error)]
pub enum KernelError {
    #[error("{BACKEND_VARIABLE}={asked} names no back end of this machine\nhelp: unset it, or choose from {available}")]
    NoSuchBackend { asked: String, available: String },
    #[error("could not generate machine code: {0}\nhelp: set {BACKEND_VARIABLE}=portable to run without it")]
    Codegen(String),
    #[error("the model needs the number {0:e}, which f32 cannot hold\nhelp: use f64, or change the model's units")]
    OutOfRange(f64),
}
