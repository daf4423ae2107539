//! Between record text and Python's values.

use foldhash::HashMap;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple, PyType,
};
use recordmill_core::{JsonBuffer, JsonCursor, JsonKind, JsonToken};

const MOST_SHARED: usize = 20_000;
/// Longer values seldom come again.
const LONGEST_CODE: usize = 3;
const LONGEST_KEY: usize = 100;
const MOST_DEPTH: usize = 2000;
/// Python refuses to read a longer `int`.
const MOST_DIGITS: usize = 4000;

fn decimal(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// Keys and codes are made once, which also spares Python hashing them again.
#[derive(Default)]
pub struct Builder {
    shared: HashMap<Box<[u8]>, Py<PyString>>,
}

impl Builder {
    pub fn build<'py>(&mut self, py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        let mut pull = JsonCursor::new(text);
        let token = pull.value().ok_or_else(|| PyValueError::new_err("a record is empty"))?;
        self.value(py, &mut pull, token, 0)
    }

    fn value<'py>(
        &mut self,
        py: Python<'py>,
        pull: &mut JsonCursor<'_>,
        token: JsonToken,
        depth: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match token.kind {
            JsonKind::Text => self.string(py, pull.text(token), LONGEST_CODE)?.into_any(),
            JsonKind::Null => py.None().into_bound(py),
            JsonKind::Bool => PyBool::new(py, pull.text(token) == b"true").to_owned().into_any(),
            JsonKind::Number => number(py, &String::from_utf8_lossy(pull.text(token)))?,
            _ if depth > MOST_DEPTH => {
                return Err(PyValueError::new_err("a record is nested too deeply for Python"));
            }
            JsonKind::Object => {
                let members = PyDict::new(py);
                while let Some((key, value)) = pull.member() {
                    members.set_item(
                        self.string(py, pull.text(key), LONGEST_KEY)?,
                        self.value(py, pull, value, depth + 1)?,
                    )?;
                }
                members.into_any()
            }
            JsonKind::Array => {
                let items = PyList::empty(py);
                while let Some(item) = pull.value() {
                    items.append(self.value(py, pull, item, depth + 1)?)?;
                }
                items.into_any()
            }
        })
    }

    #[inline]
    fn string<'py>(
        &mut self,
        py: Python<'py>,
        text: &[u8],
        longest_shared: usize,
    ) -> PyResult<Bound<'py, PyString>> {
        if text.len() > longest_shared {
            return PyString::from_bytes(py, text);
        }
        if let Some(known) = self.shared.get(text) {
            return Ok(known.bind(py).clone());
        }
        let string = PyString::from_bytes(py, text)?;
        if self.shared.len() < MOST_SHARED {
            self.shared.insert(text.into(), string.clone().unbind());
        }
        Ok(string)
    }
}

fn number<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    match text.parse::<i64>() {
        Ok(small) => Ok(PyInt::new(py, small).into_any()),
        _ if text.len() <= MOST_DIGITS && !text.contains(['.', 'e', 'E']) => {
            py.get_type::<PyInt>().call1((text,))
        }
        _ => decimal(py)?.call1((text,)),
    }
}

/// The value as JSON. A `Decimal` keeps its digits, which `json` cannot do.
#[pyfunction]
pub fn dump<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let mut out = JsonBuffer::default();
    write(value, 0, &mut out).map(|()| PyBytes::new(value.py(), out.as_bytes()))
}

fn write(value: &Bound<'_, PyAny>, depth: usize, out: &mut JsonBuffer) -> PyResult<()> {
    if let Ok(text) = value.cast::<PyString>() {
        out.string(text.to_str()?.as_bytes());
    } else if value.is_none() {
        out.raw(b"null");
    } else if let Ok(truth) = value.cast::<PyBool>() {
        out.display(truth.is_true());
    } else if depth > MOST_DEPTH {
        return Err(PyValueError::new_err("a record is nested too deeply, or holds itself"));
    } else if let Ok(members) = value.cast::<PyMapping>() {
        out.byte(b'{');
        for (index, member) in members.items()?.iter().enumerate() {
            let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = member.extract()?;
            out.prefix(b",", index.min(1));
            out.key(key.str()?.to_str()?.as_bytes());
            write(&value, depth + 1, out)?;
        }
        out.byte(b'}');
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        out.byte(b'[');
        for (index, item) in value.try_iter()?.enumerate() {
            out.prefix(b",", index.min(1));
            write(&item?, depth + 1, out)?;
        }
        out.byte(b']');
    } else if value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyFloat>()
        || value.is_instance(decimal(value.py())?)?
    {
        let digits: String = if value.is_instance(decimal(value.py())?)? {
            value.call_method1("__format__", ("f",))?.extract()?
        } else {
            value.str()?.extract()?
        };
        if !digits.ends_with(|last: char| last.is_ascii_digit()) {
            return Err(PyValueError::new_err(format!(
                "{digits} is no number that can be written; use None"
            )));
        }
        out.raw(digits.as_bytes());
    } else if value.hasattr("isoformat")? {
        write(&value.call_method0("isoformat")?, depth + 1, out)?;
    } else {
        return Err(PyTypeError::new_err(format!(
            "a record cannot hold a value of type {}",
            value.get_type().name()?
        )));
    }
    Ok(())
}
