//! Extracts typed options from the dicts of keyword arguments that the Python side passes.
//!
//! The Python side has already refused unknown keys. A key that is absent or `None` leaves the
//! profile as it is, and a value that does not fit raises `ProfileError` with the option's name.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping, PyTuple};
use recordmill::Profile;
use recordmill_settings::{Expanded, S3, Secret};
use recordmill_tools::overrides::{ProfileOverrides, load_profile, parse_delimiter};

use crate::errors::{ProfileError, engine_exception};
use crate::to_json::JsonWriter;

/// The options that every function takes: `Options` in `_options.py`.
pub struct ReadKeywords {
    profile: Option<PathBuf>,
    /// The TOML of a profile that is given as a dict.
    profile_text: Option<String>,
    /// Only Spark gives this, from Hadoop's options.
    s3: Option<S3>,
    overrides: ProfileOverrides,
}

impl ReadKeywords {
    pub fn load_profile(&self) -> PyResult<Profile> {
        let profile = match &self.profile_text {
            Some(text) => Profile::parse(text),
            None => load_profile(self.profile.as_deref()),
        };
        let profile = profile.and_then(|profile| self.overrides.apply(profile));
        let mut profile = profile.map_err(engine_exception)?;
        if self.s3.is_some() {
            profile.settings.input.s3.clone_from(&self.s3);
        }
        Ok(profile)
    }
}

fn profile_text(profile: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut json = JsonWriter::new(None);
    json.write(profile, || "profile".into())?;
    let table: toml::Table = serde_json::from_slice(json.out.as_bytes())
        .map_err(|_| ProfileError::new_err("a profile cannot hold None; leave the key out"))?;
    Ok(table.to_string())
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
        let mut own = Self { profile: None, profile_text: None, s3: keywords.s3()?, overrides };
        match keywords.get("profile")? {
            Some(dict) if dict.cast::<PyMapping>().is_ok() => {
                own.profile_text = Some(profile_text(&dict)?)
            }
            _ => own.profile = keywords.path("profile")?,
        }
        Ok(own)
    }
}

/// A dict of options, with a getter for each type of value.
#[derive(FromPyObject)]
pub struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub fn required<T: FromPyObjectOwned<'py>>(&self, key: &str) -> PyResult<T> {
        self.0.as_any().get_item(key)?.extract().map_err(Into::into)
    }

    fn s3(&self) -> PyResult<Option<S3>> {
        let Some(settings) = self.get("s3")? else { return Ok(None) };
        let settings: Self = settings.extract()?;
        Ok(Some(S3 {
            endpoint: settings.text("endpoint")?.map(Expanded::literal),
            region: settings.text("region")?.map(Expanded::literal),
            access_key: settings.text("access_key")?.map(Secret::Text),
            secret_key: settings.text("secret_key")?.map(Secret::Text),
            timeout: None,
        }))
    }

    pub fn get(&self, key: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.get_item(key)?.filter(|value| !value.is_none()))
    }

    pub fn switch(&self, key: &str) -> PyResult<Option<bool>> {
        self.get(key)?.map(|value| value.is_truthy()).transpose()
    }

    pub fn path(&self, key: &str) -> PyResult<Option<PathBuf>> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        match value.extract::<PathBuf>() {
            Ok(path) if !path.as_os_str().is_empty() => Ok(Some(path)),
            _ => Err(invalid_value(key, &value, "give a path")),
        }
    }

    pub fn text(&self, key: &str) -> PyResult<Option<String>> {
        self.parsed(key)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> PyResult<Option<T>> {
        self.parsed_with(key, str::parse)
    }

    /// Parses the value's `str()`, so that a number may also be text, as all of Spark's options are.
    pub fn parsed_with<T, E: Display>(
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
