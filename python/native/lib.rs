//! The module `recordmill._native`. The Python files in `recordmill/` build the public API on it,
//! and `recordmill/_native.pyi` repeats its signatures for type checkers.

mod errors;
mod from_json;
mod options;
mod output;
mod run;
mod selection;
mod spark;
mod to_json;
mod upload;
mod value_types;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use recordmill::Form;
use recordmill_engine::remote;
use recordmill_engine::transform::CompiledProfile;
use recordmill_partners::ack;
use recordmill_settings::AckKind;

use errors::{Error, ProfileError, engine_exception};
use options::ReadKeywords;
use run::{Run, RunBuilder};

/// Batches are freed on other threads than made them, which slows the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each source is a `NativeInput` of `_sources.py`.
type Sources<'py> = Vec<Bound<'py, PyAny>>;

#[pymodule]
mod _native {
    use super::*;

    #[pymodule_export]
    use super::{Run, output::Output, spark::cut, spark::read_slices, upload::Upload};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Begins a conversion to JSON Lines.
    #[pyfunction]
    fn convert(py: Python<'_>, sources: Sources<'_>, options: ReadKeywords) -> PyResult<Run> {
        let profile = options.load_profile()?.to(Form::JsonLines);
        let mut builder = RunBuilder::new();
        let inputs = builder.inputs(&sources)?;
        builder.start_conversion(py, inputs, profile, CompiledProfile::for_conversion)
    }

    /// Begins a conversion whose output is Arrow's buffers.
    #[pyfunction]
    fn convert_to_arrow(
        py: Python<'_>,
        sources: Sources<'_>,
        options: ReadKeywords,
        columns: Option<Vec<selection::Column>>,
    ) -> PyResult<Run> {
        let profile = options.load_profile()?;
        let selection = columns.map(|columns| selection::select(columns, &profile)).transpose()?;
        let mut builder = RunBuilder::new();
        let inputs = builder.inputs(&sources)?;
        builder.start_conversion(py, inputs, profile, |profile| {
            CompiledProfile::for_arrow(profile, selection)
        })
    }

    /// Begins a strict check, which has a report but no output.
    #[pyfunction]
    fn validate(sources: Sources<'_>, options: ReadKeywords) -> PyResult<Run> {
        let mut builder = RunBuilder::new();
        let profile = builder.stoppable(options.load_profile()?);
        let inputs = builder.inputs(&sources)?;
        builder.start(move |_| {
            let report = recordmill::validate(inputs, &profile).map_err(engine_exception)?;
            Ok(Some(report))
        })
    }

    /// Begins to write the acknowledgements that answer the sources.
    #[pyfunction]
    fn acknowledge(
        sources: Sources<'_>,
        options: ReadKeywords,
        kind: Option<&str>,
    ) -> PyResult<Run> {
        let mut builder = RunBuilder::new();
        let mut profile = builder.stoppable(options.load_profile()?);
        profile.settings.ack.kind = match kind {
            None => profile.settings.ack.kind,
            Some("997") => Some(AckKind::Functional),
            Some("999") => Some(AckKind::Implementation),
            Some("ta1" | "TA1") => Some(AckKind::Interchange),
            Some(_) => return Err(ProfileError::new_err(r#"`kind` is "997", "999" or "ta1""#)),
        };
        let inputs = builder.inputs(&sources)?;
        builder.start(move |out| {
            let (counts, report) =
                ack::acknowledge(inputs, &profile, out).map_err(engine_exception)?;
            ack::require_answers(&counts, &report)
                .map_err(|error| Error::new_err(error.to_string()))?;
            Ok(Some(report))
        })
    }

    #[pyfunction]
    fn known_columns(options: ReadKeywords) -> PyResult<Option<Vec<(String, String)>>> {
        selection::known_columns(&options.load_profile()?)
    }

    /// The files and folders that the profile needs, its own among them.
    #[pyfunction]
    fn profile_files(options: ReadKeywords) -> PyResult<Vec<PathBuf>> {
        let settings = options.load_profile()?.settings;
        let named = [settings.file, settings.map.file, settings.input.schema];
        Ok(named.into_iter().flatten().chain(settings.map.tables.into_values()).collect())
    }

    /// The rest of the address, the size and the time of change of each file at or under an address.
    #[pyfunction]
    fn list_remote(
        py: Python<'_>,
        address: &str,
        options: ReadKeywords,
    ) -> PyResult<Vec<(String, u64, u64)>> {
        let settings = options.load_profile()?.settings;
        Ok(py.detach(|| remote::list(address, &settings))?)
    }

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| recordmill::cli::main(arguments))
    }
}
