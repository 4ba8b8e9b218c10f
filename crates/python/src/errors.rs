//! The library's errors as Python's exceptions, and back.

use itoflow::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub trait IntoPyResult<V> {
    /// A callable's own exception comes through as it was raised.
    fn py(self) -> PyResult<V>;
}

impl<V> IntoPyResult<V> for itoflow::Result<V> {
    fn py(self) -> PyResult<V> {
        self.map_err(|error| match error {
            _ if error.is_bad_input() => PyValueError::new_err(error.to_string()),
            Error::Field(own) if matches!(own.downcast_ref(), Some(Error::Cancelled)) => {
                PyKeyboardInterrupt::new_err(())
            }
            Error::Field(own) => {
                own.downcast().map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |own| *own)
            }
            Error::Write { .. } => PyOSError::new_err(error.to_string()),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            _ => PyRuntimeError::new_err(error.to_string()),
        })
    }
}

/// Carries an exception through the library.
pub fn raised(error: PyErr) -> Error {
    Error::Field(Box::new(error))
}
