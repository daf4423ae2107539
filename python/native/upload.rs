//! A remote file that Python writes.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use recordmill_engine::remote::{self, RemoteWriter};

use crate::options::ReadKeywords;

/// The file appears with `commit`. After `abort`, none does.
#[pyclass(frozen, module = "recordmill._native")]
pub struct Upload(Mutex<Option<RemoteWriter>>);

impl Upload {
    fn take(&self) -> Option<RemoteWriter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[pymethods]
impl Upload {
    #[new]
    fn new(address: &str, options: ReadKeywords) -> PyResult<Self> {
        let profile = options.load_profile()?;
        Ok(Self(Mutex::new(Some(remote::create(address, &profile.settings)?))))
    }

    fn write(&self, py: Python<'_>, bytes: &[u8]) -> PyResult<()> {
        py.detach(|| match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(writer) => Ok(writer.write_all(bytes)?),
            None => Err(PyValueError::new_err("the upload has ended")),
        })
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        Ok(py.detach(|| self.take().map_or(Ok(()), RemoteWriter::commit))?)
    }

    fn abort(&self, py: Python<'_>) {
        py.detach(|| drop(self.take()));
    }
}
