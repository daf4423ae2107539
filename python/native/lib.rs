//! The module `recordmill._native`. The Python files in `recordmill/` build the public API on it,
//! and `recordmill/_native.pyi` repeats its signatures for type checkers.

mod errors;
mod from_json;
mod options;
mod run;
mod to_json;
mod upload;
mod value_types;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use recordmill_engine::transform::CompiledProfile;
use recordmill_tools::slices;

use errors::{engine_exception, slice_exception};
use options::{ReadKeywords, WriteKeywords};
use run::{Run, RunBuilder};

/// Batches are freed on other threads than made them, which slows the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    use super::{Run, to_json::dump, upload::Upload};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Begins a conversion. A source is a path, or a name with a function that reads.
    #[pyfunction]
    fn convert(
        py: Python<'_>,
        sources: Vec<Bound<'_, PyAny>>,
        options: ReadKeywords,
        write: WriteKeywords,
    ) -> PyResult<Run> {
        let profile = options.load_profile().map_err(engine_exception)?;
        let profile = write.0.apply(profile).map_err(engine_exception)?;
        let compiled =
            py.detach(|| CompiledProfile::for_conversion(&profile)).map_err(engine_exception)?;
        let mut builder = RunBuilder::new();
        let inputs = builder.inputs(&sources)?;
        builder.start_conversion(inputs, compiled)
    }

    /// Begins a conversion whose output is Arrow's buffers.
    #[pyfunction]
    fn convert_to_arrow(
        py: Python<'_>,
        sources: Vec<Bound<'_, PyAny>>,
        options: ReadKeywords,
    ) -> PyResult<Run> {
        let profile = options.load_profile().map_err(engine_exception)?;
        let compiled =
            py.detach(|| CompiledProfile::for_arrow(&profile)).map_err(engine_exception)?;
        let mut builder = RunBuilder::new();
        let inputs = builder.inputs(&sources)?;
        builder.start_conversion(inputs, compiled)
    }

    /// Begins a strict check, which has a report but no output.
    #[pyfunction]
    fn validate(sources: Vec<Bound<'_, PyAny>>, options: ReadKeywords) -> PyResult<Run> {
        let profile = options.load_profile().map_err(engine_exception)?;
        let mut builder = RunBuilder::new();
        let inputs = builder.inputs(&sources)?;
        builder.start(move |_| {
            let report = recordmill::validate(inputs, &profile).map_err(engine_exception)?;
            Ok(Some(report))
        })
    }

    /// Cuts a file into slices of about `size` bytes. Each is its length, and a text for `read_slice`.
    #[pyfunction]
    fn cut(
        py: Python<'_>,
        path: PathBuf,
        options: ReadKeywords,
        size: u64,
    ) -> PyResult<Vec<(u64, String)>> {
        let profile = options.load_profile().map_err(engine_exception)?;
        let slices = py.detach(|| slices::cut(&path, &profile, size)).map_err(slice_exception)?;
        Ok(slices.into_iter().map(|slice| (slice.len, slice.text)).collect())
    }

    /// Begins to read a slice. The output is Spark's rows as JSON Lines, and there is no report.
    #[pyfunction]
    fn read_slice(slice: String, options: ReadKeywords) -> PyResult<Run> {
        let profile = options.load_profile().map_err(engine_exception)?;
        RunBuilder::new().start(move |out| {
            slices::write_rows(&slice, &profile, out).map_err(slice_exception)?;
            Ok(None)
        })
    }

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| recordmill::cli::main(arguments))
    }
}
