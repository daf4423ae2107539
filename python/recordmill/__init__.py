"""Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON, XML and Excel as records."""

from . import _native
from ._arrow import read_arrow
from ._options import Options, WriteOptions
from ._reading import Reader, ack, inspect, read, validate
from ._report import DataError, DataWarning, Diagnostic, Error, ProfileError, Report
from ._writing import write

__version__ = _native.VERSION
__all__ = [
    "DataError",
    "DataWarning",
    "Diagnostic",
    "Error",
    "Options",
    "ProfileError",
    "Reader",
    "Report",
    "WriteOptions",
    "ack",
    "inspect",
    "read",
    "read_arrow",
    "validate",
    "write",
]
