//! Turns Rust's errors into the package's exceptions, which `_report.py` defines.
//!
//! The exceptions are built lazily, so these functions need not hold the GIL.

use pyo3::prelude::*;
use recordmill::ErrorKind;

pyo3::import_exception!(recordmill._report, Error);
pyo3::import_exception!(recordmill._report, ProfileError);

pub fn engine_exception(error: recordmill::Error) -> PyErr {
    exception(error.kind(), error.to_string())
}

pub fn exception(kind: ErrorKind, message: String) -> PyErr {
    if kind == ErrorKind::Profile {
        ProfileError::new_err(message)
    } else {
        Error::new_err(message)
    }
}
