//! Writes Python's values as JSON. A `Decimal` keeps its digits, which the module `json` cannot do.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use recordmill_core::JsonBuffer;

use crate::value_types::{MAX_DEPTH, decimal_type};

/// The value as JSON, on one line.
#[pyfunction]
pub fn dump<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let mut out = JsonBuffer::default();
    write_value(value, 0, &mut out)?;
    Ok(PyBytes::new(value.py(), out.as_bytes()))
}

fn write_value(value: &Bound<'_, PyAny>, depth: usize, out: &mut JsonBuffer) -> PyResult<()> {
    if let Ok(text) = value.cast::<PyString>() {
        out.string(text.to_str()?.as_bytes());
    } else if value.is_none() {
        out.raw(b"null");
    } else if let Ok(boolean) = value.cast::<PyBool>() {
        out.display(boolean.is_true());
    } else if depth > MAX_DEPTH {
        return Err(PyValueError::new_err("a record is nested too deeply, or holds itself"));
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        write_object(mapping, depth, out)?;
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        write_array(value, depth, out)?;
    } else if value.is_instance_of::<PyInt>() || value.is_instance_of::<PyFloat>() {
        write_number(value.str()?.to_str()?, out)?;
    } else if value.is_instance(decimal_type(value.py())?)? {
        // `str` would give some decimals an exponent.
        let digits: String = value.call_method1("__format__", ("f",))?.extract()?;
        write_number(&digits, out)?;
    } else if value.hasattr("isoformat")? {
        write_value(&value.call_method0("isoformat")?, depth + 1, out)?;
    } else {
        let name = value.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a record cannot hold a value of type {name}")));
    }
    Ok(())
}

fn write_object(
    mapping: &Bound<'_, PyMapping>,
    depth: usize,
    out: &mut JsonBuffer,
) -> PyResult<()> {
    out.byte(b'{');
    for (index, member) in mapping.items()?.iter().enumerate() {
        let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = member.extract()?;
        if index > 0 {
            out.byte(b',');
        }
        out.key(key.str()?.to_str()?.as_bytes());
        write_value(&value, depth + 1, out)?;
    }
    out.byte(b'}');
    Ok(())
}

fn write_array(items: &Bound<'_, PyAny>, depth: usize, out: &mut JsonBuffer) -> PyResult<()> {
    out.byte(b'[');
    for (index, item) in items.try_iter()?.enumerate() {
        if index > 0 {
            out.byte(b',');
        }
        write_value(&item?, depth + 1, out)?;
    }
    out.byte(b']');
    Ok(())
}

/// Refuses `nan` and `inf`, which JSON does not have.
fn write_number(digits: &str, out: &mut JsonBuffer) -> PyResult<()> {
    if !digits.ends_with(|last: char| last.is_ascii_digit()) {
        let message = format!("{digits} is no number that can be written; use None");
        return Err(PyValueError::new_err(message));
    }
    out.raw(digits.as_bytes());
    Ok(())
}
