//! The module `recordmill._native`. The Python files beside it make the public API of it.

mod run;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use recordmill::{ErrorKind, Reader, binding};

use run::{Feeder, Run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(recordmill._report, Error);
pyo3::import_exception!(recordmill._report, ProfileError);

fn raised(error: recordmill::Error) -> PyErr {
    if error.kind() == ErrorKind::Profile {
        ProfileError::new_err(error.to_string())
    } else {
        Error::new_err(error.to_string())
    }
}

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    use super::{Run, values::dump};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Begins `convert` or `validate`. A source is a path, or a name with a function that reads.
    #[pyfunction]
    fn start(
        py: Python<'_>,
        sources: Vec<Bound<'_, PyAny>>,
        flags: Vec<OsString>,
        validates: bool,
    ) -> PyResult<Run> {
        let (profile, mut feeder) = (binding::profile(flags).map_err(raised)?, Feeder::new());
        let input = |source: &Bound<'_, PyAny>| match source.extract::<(String, Py<PyAny>)>() {
            Ok((name, read)) => Ok(feeder.input(name, read)),
            Err(_) => source.extract::<PathBuf>().map(recordmill::Input::file),
        };
        let inputs = sources.iter().map(input).collect::<PyResult<Vec<_>>>()?;
        if validates {
            return feeder.run(move |_| recordmill::validate(inputs, &profile).map(Some));
        }
        let mut reader = py.detach(|| Reader::new(inputs, &profile)).map_err(raised)?;
        feeder.run(move |out| reader.write_to(out).map(|()| Some(reader.report())))
    }

    #[pyfunction]
    fn cut(
        py: Python<'_>,
        path: PathBuf,
        flags: Vec<OsString>,
        size: u64,
    ) -> PyResult<Vec<(u64, String)>> {
        py.detach(|| binding::cut(&path, &binding::profile(flags)?, size)).map_err(raised)
    }

    #[pyfunction]
    fn start_slice(slice: String, flags: Vec<OsString>) -> PyResult<Run> {
        let profile = binding::profile(flags).map_err(raised)?;
        Feeder::new().run(move |out| binding::write_rows(&slice, &profile, out).map(|()| None))
    }

    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| recordmill::cli::main(words))
    }
}
