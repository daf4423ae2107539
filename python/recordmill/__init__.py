"""Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON, XML and Excel as records."""

from . import _native
from ._arrow import read_arrow
from ._reading import Reader, inspect, read, validate
from ._report import DataError, DataWarning, Diagnostic, Error, ProfileError, Report
from ._writing import write

__version__ = _native.VERSION
__all__ = [
    "DataError",
    "DataWarning",
    "Diagnostic",
    "Error",
    "ProfileError",
    "Reader",
    "Report",
    "inspect",
    "read",
    "read_arrow",
    "validate",
    "write",
]
