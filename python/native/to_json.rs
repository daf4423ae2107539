//! Writes Python's values as JSON. A `Decimal` keeps its digits, which the module `json` cannot do.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use recordmill_core::JsonBuffer;
use recordmill_writers::dates::{Dialect, format_date};

use crate::value_types::{MAX_DEPTH, decimal_type};

/// An error shows only so many of the keys above its value.
const MAX_SHOWN_KEYS: usize = 8;

/// Why a value cannot be written.
enum Unwritable {
    Type(String),
    Value(String),
    /// The value's own code has raised this.
    Raised(PyErr),
}

impl From<PyErr> for Unwritable {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

/// The object that a value stands in, with its key there.
type Member<'a, 'py> = Option<(&'a Bound<'py, PyMapping>, &'a str)>;

pub struct JsonWriter {
    pub out: JsonBuffer,
    /// Set if dates go straight into EDI. Otherwise they are written as in ISO 8601.
    pub dialect: Option<Dialect>,
    /// After a failure: the keys above the value, innermost first.
    path: Vec<String>,
}

impl JsonWriter {
    pub fn new(dialect: Option<Dialect>) -> Self {
        Self { out: JsonBuffer::default(), dialect, path: Vec::new() }
    }

    /// Adds the value on one line. An error calls it what `name` gives.
    pub fn write(&mut self, value: &Bound<'_, PyAny>, name: impl Fn() -> String) -> PyResult<()> {
        let Err(unwritable) = self.write_value(value, None, 0) else { return Ok(()) };
        let keys: Vec<_> = self.path.drain(..).rev().take(MAX_SHOWN_KEYS).collect();
        let place =
            if keys.is_empty() { name() } else { format!("{}, `{}`", name(), keys.join(".")) };
        Err(match unwritable {
            Unwritable::Type(reason) => PyTypeError::new_err(format!("{place}: {reason}")),
            Unwritable::Value(reason) => PyValueError::new_err(format!("{place}: {reason}")),
            Unwritable::Raised(error) => error,
        })
    }

    fn write_value(
        &mut self,
        value: &Bound<'_, PyAny>,
        member: Member<'_, '_>,
        depth: usize,
    ) -> Result<(), Unwritable> {
        if let Ok(text) = value.cast::<PyString>() {
            self.out.string(text.to_str()?.as_bytes());
        } else if value.is_none() {
            self.out.raw(b"null");
        } else if let Ok(boolean) = value.cast::<PyBool>() {
            self.out.display(boolean.is_true());
        } else if value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
            self.write_number(value.str()?.to_str()?)?;
        } else if depth > MAX_DEPTH {
            return Err(Unwritable::Value("it is nested too deeply, or holds itself".into()));
        } else if let Ok(mapping) = value.cast::<PyMapping>() {
            self.write_object(mapping, depth)?;
        } else if value.is_instance_of::<PyTuple>() && value.hasattr("_asdict")? {
            self.write_value(&value.call_method0("_asdict")?, member, depth + 1)?;
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            self.write_array(value, depth)?;
        } else if value.is_instance(decimal_type(value.py())?)? {
            // `str` would give some decimals an exponent.
            self.write_number(value.call_method1("__format__", ("f",))?.str()?.to_str()?)?;
        } else if value.hasattr("isoformat")? {
            self.write_date(value.call_method0("isoformat")?.str()?.to_str()?, member)?;
        } else {
            let plain = plain_value(value)?;
            if plain.is(value) {
                let name = value.get_type().name()?;
                return Err(Unwritable::Type(format!("a value of type {name} cannot be written")));
            }
            self.write_value(&plain, member, depth + 1)?;
        }
        Ok(())
    }

    fn write_object(
        &mut self,
        mapping: &Bound<'_, PyMapping>,
        depth: usize,
    ) -> Result<(), Unwritable> {
        self.note_version(mapping);
        self.out.byte(b'{');
        for (index, member) in mapping.items()?.iter().enumerate() {
            let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = member.extract()?;
            if index > 0 {
                self.out.byte(b',');
            }
            let key = key.str()?;
            let key = key.to_str()?;
            self.out.key(key.as_bytes());
            let written = self.write_value(&value, Some((mapping, key)), depth + 1);
            written.inspect_err(|_| self.path.push(key.into()))?;
        }
        self.out.byte(b'}');
        Ok(())
    }

    fn write_array(&mut self, items: &Bound<'_, PyAny>, depth: usize) -> Result<(), Unwritable> {
        self.out.byte(b'[');
        for (index, item) in items.try_iter()?.enumerate() {
            if index > 0 {
                self.out.byte(b',');
            }
            let written = self.write_value(&item?, None, depth + 1);
            written.inspect_err(|_| self.path.push(index.to_string()))?;
        }
        self.out.byte(b']');
        Ok(())
    }

    /// Data frames mark a missing number as NaN.
    fn write_number(&mut self, digits: &str) -> Result<(), Unwritable> {
        if digits.ends_with(|last: char| last.is_ascii_digit()) {
            self.out.raw(digits.as_bytes());
        } else if digits.to_lowercase().ends_with("nan") {
            self.out.raw(b"null");
        } else {
            return Err(Unwritable::Value(format!("{digits} is no number that can be written")));
        }
        Ok(())
    }

    fn write_date(&mut self, iso: &str, member: Member<'_, '_>) -> Result<(), Unwritable> {
        match self.dialect.zip(member) {
            _ if iso == "NaT" => self.out.raw(b"null"),
            None => self.out.string(iso.as_bytes()),
            Some((dialect, (segment, key))) => {
                let text = format_date(iso, dialect, key, &|other| text_of(segment, other));
                let text = text.map_err(|refusal| Unwritable::Value(format!("{iso} {refusal}")))?;
                self.out.string(text.as_bytes());
            }
        }
        Ok(())
    }

    /// X12's version stands in a GS, or in a record's envelope, which may follow its segments.
    fn note_version(&mut self, mapping: &Bound<'_, PyMapping>) {
        let Some(dialect @ (Dialect::X12 | Dialect::EarlyX12)) = self.dialect else { return };
        let envelope = item_of(mapping, "envelope").and_then(|envelope| envelope.cast_into().ok());
        if let Some(version) = text_of(envelope.as_ref().unwrap_or(mapping), "GS08") {
            self.dialect = Some(dialect.for_version(&version));
        }
    }
}

fn item_of<'py>(mapping: &Bound<'py, PyMapping>, key: &str) -> Option<Bound<'py, PyAny>> {
    // A `defaultdict` would make up what it lacks.
    if mapping.contains(key).ok()? { mapping.get_item(key).ok() } else { None }
}

fn text_of(mapping: &Bound<'_, PyMapping>, key: &str) -> Option<String> {
    Some(item_of(mapping, key)?.str().ok()?.to_string())
}

fn plain_value<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static PLAIN_VALUE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    PLAIN_VALUE.import(value.py(), "recordmill._frames", "plain_value")?.call1((value,))
}
