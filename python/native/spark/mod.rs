//! What Spark's driver and executors call: `slices` cuts files, and `rows` reads the slices as Arrow batches.

mod rows;
mod slices;
mod warnings;

use std::path::PathBuf;

use pyo3::prelude::*;
use recordmill::{ErrorKind, Profile};
use recordmill_engine::transform::CompiledProfile;

use crate::errors::{ProfileError, engine_exception, exception};
use crate::options::{Keywords, ReadKeywords};
use crate::run::{Run, RunBuilder};
use crate::selection::{self, Column};
use rows::{Mode, OwnColumn, RowSettings, RowWriter};

#[derive(Debug, thiserror::Error)]
pub enum SparkError {
    #[error(transparent)]
    Engine(#[from] recordmill::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the slice is of another release: {0}")]
    Slice(#[from] serde_json::Error),
    #[error("{0} has changed since it was cut, or is another file on this machine")]
    FileChanged(String),
    #[error("{file}:{line}: {message} [{code}]; {advice}")]
    Malformed { file: String, line: u64, code: &'static str, message: String, advice: &'static str },
}

impl From<SparkError> for PyErr {
    fn from(error: SparkError) -> Self {
        match error {
            SparkError::Engine(error) => engine_exception(error),
            _ => exception(ErrorKind::State, error.to_string()),
        }
    }
}

fn for_slices(mut profile: Profile) -> Profile {
    profile.options.keep_bookmarks = true;
    profile.chunk_size(0)
}

/// Cuts each file into slices of about `size` bytes. A slice is its length, and a text for `read_slices`.
#[pyfunction]
pub fn cut(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    options: ReadKeywords,
    size: u64,
) -> PyResult<Vec<Vec<(u64, String)>>> {
    let profile = for_slices(options.load_profile()?).to(recordmill::Form::JsonLines);
    let slices: Result<_, SparkError> = py.detach(|| {
        let compiled = CompiledProfile::for_conversion(&profile)?;
        paths.iter().map(|path| slices::cut(path, &compiled, size)).collect()
    });
    Ok(slices?)
}

/// Begins to read slices. The batches have the `columns`, and then those named in `own_columns`.
#[pyfunction]
pub fn read_slices(
    slices: Vec<String>,
    options: ReadKeywords,
    rows: Keywords<'_>,
) -> PyResult<Run> {
    let builder = RunBuilder::new();
    let mut profile = builder.stoppable(for_slices(options.load_profile()?));
    let columns: Vec<Column> = rows.required("columns")?;
    let own_names: Vec<String> = rows.required("own_columns")?;
    let own_columns: Option<Vec<_>> = own_names.iter().map(|name| OwnColumn::named(name)).collect();
    let mode = match rows.required::<String>("mode")?.to_uppercase().as_str() {
        "PERMISSIVE" => Mode::Permissive,
        "DROPMALFORMED" => Mode::DropMalformed,
        "FAILFAST" => Mode::FailFast,
        _ => return Err(ProfileError::new_err("mode is PERMISSIVE, DROPMALFORMED or FAILFAST")),
    };
    let settings = RowSettings {
        selection: selection::select(columns, &profile)?,
        own_columns: own_columns.ok_or_else(|| ProfileError::new_err("no such column"))?,
        mode,
        ignores_corrupt_files: rows.required("ignores_corrupt_files")?,
    };
    profile.options.describes_all = settings.has(OwnColumn::Warnings);
    let compiled = if settings.has(OwnColumn::Record) {
        CompiledProfile::for_conversion(&profile.to(recordmill::Form::JsonLines))
    } else {
        CompiledProfile::for_arrow(&profile, Some(settings.selection.clone()))
    };
    let compiled = compiled.map_err(engine_exception)?.into();
    builder.start(move |out| {
        let mut writer = RowWriter::new(settings, compiled, out);
        for slice in &slices {
            writer.write_slice(&serde_json::from_str(slice).map_err(SparkError::from)?)?;
        }
        writer.finish()?;
        Ok(None)
    })
}
