//! Extracts typed options from the dicts of keyword arguments that the Python side passes.
//!
//! The Python side has already refused unknown keys. A key that is absent or `None` leaves the
//! profile as it is, and a value that does not fit raises `ProfileError` with the option's name.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use recordmill::Profile;
use recordmill_tools::overrides::{
    ProfileOverrides, WriteOverrides, load_profile, parse_delimiter,
};

use crate::errors::ProfileError;

/// The options that every function takes: `Options` in `_options.py`.
pub struct ReadKeywords {
    profile: Option<PathBuf>,
    overrides: ProfileOverrides,
}

impl ReadKeywords {
    pub fn load_profile(&self) -> Result<Profile, recordmill::Error> {
        self.overrides.apply(load_profile(self.profile.as_deref())?)
    }
}

impl<'py> FromPyObject<'_, 'py> for ReadKeywords {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let keywords = Keywords(object.cast::<PyDict>()?.to_owned());
        let overrides = ProfileOverrides {
            format: keywords.parsed("format")?,
            encoding: keywords.text("encoding")?,
            delimiter: keywords.parsed_with("delimiter", parse_delimiter)?,
            no_header: keywords.switch("header")? == Some(false),
            skip_rows: keywords.parsed("skip_rows")?,
            sheet: keywords.text("sheet")?,
            schema: keywords.path("schema")?,
            query: keywords.text("query")?,
            strict: keywords.switch("strict")? == Some(true),
            each: keywords.text("each")?,
            table: keywords.fields("table")?,
            force_single: keywords.switch("force_single")? == Some(true),
            group_by: keywords.fields("group_by")?,
            new_record_on: keywords.fields("new_record_on")?,
            map: keywords.path("map")?,
            jq: keywords.text("jq")?,
            state: keywords.path("state")?,
            memory: keywords.parsed("memory")?,
            swap_dir: keywords.path("swap_dir")?,
            threads: keywords.parsed("threads")?,
            ..ProfileOverrides::default()
        };
        if overrides.map.is_some() && overrides.jq.is_some() {
            return Err(ProfileError::new_err("`map` cannot be used with `jq`"));
        }
        Ok(Self { profile: keywords.path("profile")?, overrides })
    }
}

/// What a conversion writes: `WriteOptions` in `_options.py`.
pub struct WriteKeywords(pub WriteOverrides);

impl<'py> FromPyObject<'_, 'py> for WriteKeywords {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let keywords = Keywords(object.cast::<PyDict>()?.to_owned());
        Ok(Self(WriteOverrides {
            to: keywords.parsed("to")?,
            layout: keywords.path("layout")?,
            output: keywords.path("output")?,
            chunk_size: None,
        }))
    }
}

/// A dict of options, with a getter for each type of value.
struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    fn get(&self, key: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.get_item(key)?.filter(|value| !value.is_none()))
    }

    fn switch(&self, key: &str) -> PyResult<Option<bool>> {
        self.get(key)?.map(|value| value.is_truthy()).transpose()
    }

    fn path(&self, key: &str) -> PyResult<Option<PathBuf>> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        match value.extract::<PathBuf>() {
            Ok(path) if !path.as_os_str().is_empty() => Ok(Some(path)),
            _ => Err(invalid_value(key, &value, "give a path")),
        }
    }

    fn text(&self, key: &str) -> PyResult<Option<String>> {
        self.parsed(key)
    }

    fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> PyResult<Option<T>> {
        self.parsed_with(key, str::parse)
    }

    /// Parses the value's `str()`, so that a number may also be text, as all of Spark's options are.
    fn parsed_with<T, E: Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> PyResult<Option<T>> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        if is_list(&value) {
            return Err(invalid_value(key, &value, "give one value"));
        }
        match parse(value.str()?.to_str()?) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(reason) => Err(invalid_value(key, &value, reason)),
        }
    }

    /// The names of fields, from a list or from one text. Commas separate names in both.
    fn fields(&self, key: &str) -> PyResult<Vec<String>> {
        let Some(value) = self.get(key)? else { return Ok(Vec::new()) };
        let items: Vec<Bound<'py, PyAny>> =
            if is_list(&value) { value.extract()? } else { vec![value] };
        let mut fields = Vec::new();
        for item in items {
            fields.extend(item.str()?.to_str()?.split(',').map(String::from));
        }
        Ok(fields)
    }
}

fn is_list(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
}

fn invalid_value(key: &str, value: &Bound<'_, PyAny>, reason: impl Display) -> PyErr {
    ProfileError::new_err(format!("invalid value {value:?} for `{key}`: {reason}"))
}
