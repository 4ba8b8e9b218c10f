//! What can go wrong in compiling or running a kernel.

/// The environment variable that forces a back end.
pub const BACKEND_VARIABLE: &str = "ITOFLOW_BACKEND";

/// Why a graph could not be run. Each message ends with a `help:` line.
#[derive(Clone, Debug, thiserror::Error)]
pub enum KernelError {
    /// The back end that was asked for does not exist, or cannot run here.
    #[error("{BACKEND_VARIABLE}={asked} names no back end of this machine\nhelp: unset it, or choose from {available}")]
    NoSuchBackend {
        /// The name as it was given.
        asked: String,
        /// The names that would work, joined by commas.
        available: String,
    },
    /// The assembler or the operating system refused the machine code, for this reason.
    #[error("could not generate machine code: {0}\nhelp: set {BACKEND_VARIABLE}=portable to run without it")]
    Codegen(String),
    /// This constant or parameter would become zero, subnormal or infinite.
    #[error("the model needs the number {0:e}, which f32 cannot hold\nhelp: use f64, or change the model's units")]
    OutOfRange(f64),
}
