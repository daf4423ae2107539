//! Builds Python's values from a record's JSON. Numbers keep all their digits.

use foldhash::HashMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyString};
use recordmill_core::{JsonCursor, JsonKind, JsonToken};

use crate::value_types::{MAX_DEPTH, decimal_type};

const MAX_CACHED_STRINGS: usize = 20_000;
/// Short values are codes, which repeat. Longer ones seldom do.
const MAX_CACHED_VALUE_LEN: usize = 3;
const MAX_CACHED_KEY_LEN: usize = 100;
/// Python refuses to read a longer `int`, so such a number becomes a `Decimal`.
const MAX_INT_DIGITS: usize = 4000;

/// Makes each key and each code only once, which also spares Python hashing it again.
#[derive(Default)]
pub struct ValueBuilder {
    strings: HashMap<Box<[u8]>, Py<PyString>>,
}

impl ValueBuilder {
    pub fn build<'py>(&mut self, py: Python<'py>, json: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        let mut cursor = JsonCursor::new(json);
        let token = cursor.value().ok_or_else(|| PyValueError::new_err("a record is empty"))?;
        self.value(py, &mut cursor, token, 0)
    }

    fn value<'py>(
        &mut self,
        py: Python<'py>,
        cursor: &mut JsonCursor<'_>,
        token: JsonToken,
        depth: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match token.kind {
            JsonKind::Text => self.string(py, cursor.text(token), MAX_CACHED_VALUE_LEN)?.into_any(),
            JsonKind::Null => py.None().into_bound(py),
            JsonKind::Bool => PyBool::new(py, cursor.text(token) == b"true").to_owned().into_any(),
            JsonKind::Number => number(py, &String::from_utf8_lossy(cursor.text(token)))?,
            JsonKind::Object | JsonKind::Array if depth > MAX_DEPTH => {
                return Err(PyValueError::new_err("a record is nested too deeply for Python"));
            }
            JsonKind::Object => {
                let dict = PyDict::new(py);
                while let Some((key, value)) = cursor.member() {
                    let key = self.string(py, cursor.text(key), MAX_CACHED_KEY_LEN)?;
                    let value = self.value(py, cursor, value, depth + 1)?;
                    dict.set_item(key, value)?;
                }
                dict.into_any()
            }
            JsonKind::Array => {
                let list = PyList::empty(py);
                while let Some(item) = cursor.value() {
                    list.append(self.value(py, cursor, item, depth + 1)?)?;
                }
                list.into_any()
            }
        })
    }

    #[inline]
    fn string<'py>(
        &mut self,
        py: Python<'py>,
        text: &[u8],
        max_cached_len: usize,
    ) -> PyResult<Bound<'py, PyString>> {
        if text.len() > max_cached_len {
            return PyString::from_bytes(py, text);
        }
        if let Some(cached) = self.strings.get(text) {
            return Ok(cached.bind(py).clone());
        }
        let string = PyString::from_bytes(py, text)?;
        if self.strings.len() < MAX_CACHED_STRINGS {
            self.strings.insert(text.into(), string.clone().unbind());
        }
        Ok(string)
    }
}

fn number<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    if let Ok(small) = text.parse::<i64>() {
        return Ok(PyInt::new(py, small).into_any());
    }
    let is_integer = !text.contains(['.', 'e', 'E']);
    if is_integer && text.len() <= MAX_INT_DIGITS {
        return py.get_type::<PyInt>().call1((text,));
    }
    decimal_type(py)?.call1((text,))
}
