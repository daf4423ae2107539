//! What the conversions to and from Python's values agree on.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

/// How deeply a value may be nested. Both conversions recurse, so this protects the stack.
pub const MAX_DEPTH: usize = 2000;

/// The class `decimal.Decimal`, which stands for every number that is no integer.
pub fn decimal_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}
