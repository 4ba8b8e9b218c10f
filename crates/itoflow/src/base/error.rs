//! Errors are for bad input and broken devices. A path that fails is no error: see [`crate::Failure`].

use std::path::{Path, PathBuf};

use itoflow_graph::ModelError;
use itoflow_kernel::KernelError;

/// The result of anything in itoflow that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Its text names the cause and, on a `help:` line, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in the equations.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// Any other bad input.
    #[error("{message}\nhelp: {help}")]
    Input {
        /// The cause.
        message: String,
        /// The remedy.
        help: String,
    },
    /// The equations could not be compiled for this machine or precision.
    #[error(transparent)]
    Kernel(#[from] KernelError),
    /// A file could not be written.
    #[error("could not write {}: {source}\nhelp: check the disk; any earlier file of that name is unchanged", path.display())]
    Write {
        /// As the caller named it.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// What a [`crate::Field`] returned.
    #[error(transparent)]
    Field(Box<dyn std::error::Error + Send + Sync>),
    /// The system refused more threads.
    #[error("could not start the worker threads: {0}\nhelp: ask for fewer threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// Something that no other input would mend.
    #[error("{0}")]
    Other(String),
    /// [`crate::Progress::cancel`] was called.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// Bad input: its cause and its remedy.
    pub fn input(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Input { message: message.into(), help: help.into() }
    }

    /// Says what bad input was in, such as a file.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Input { message, help } => Self::input(format!("{subject}: {message}"), help),
            other => other,
        }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Write { path: path.into(), source }
    }

    /// Whether the caller can mend this by asking for something else.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Model(_) | Self::Input { .. } => true,
            Self::Kernel(error) => !matches!(error, KernelError::Codegen(_)),
            Self::Field(error) => error.downcast_ref::<Self>().is_some_and(Self::is_bad_input),
            _ => false,
        }
    }
}

/// Returns early with [`Error::input`] unless a condition holds. Both texts are format strings.
#[doc(hidden)]
#[macro_export]
macro_rules! require {
    ($condition:expr, $message:literal, $help:literal) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::input(format!($message), format!($help)));
        }
    };
}
