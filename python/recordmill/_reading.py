"""Reads, inspects and validates sources. Records come as Python's values."""

from typing import Any, Self, Unpack

from . import _native, _report
from ._options import Options
from ._report import Errors, Report
from ._sources import Sources, start_conversion, start_validation


class Reader:
    """An iterator over records, as `read` gives it."""

    def __init__(self, run: _native.Run, errors: Errors) -> None:
        self._run = run
        self._errors: Errors = errors

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return next(self._run)
        except StopIteration:
            pass
        # Faults are raised only the first time that the end is reached.
        errors = self._errors
        self._errors = "report"
        # A reader that was closed early has no report.
        if self._run.report is not None:
            _report.raise_for_faults(self.report, errors)
        raise StopIteration

    @property
    def report(self) -> Report:
        """What was read, once the last record has been taken."""
        return _report.parse(self._run.report)

    def close(self) -> None:
        """Stops reading."""
        self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def read(source: Sources, *, errors: Errors = "raise", **options: Unpack[Options]) -> Reader:
    """Iterates over the records of a path, of bytes, of an open file, or of a list of those.

    Faulty records are passed over. After the last sound one, `DataError` is raised if there
    were any. With `errors="report"` they only stand in the reader's `report`.
    """
    _report.check_errors_option(errors)
    return Reader(start_conversion(source, options, to="jsonl"), errors)


def inspect(source: Sources, **options: Unpack[Options]) -> Report:
    """Says what the source is, what it holds and what is wrong with it."""
    return run_to_end(start_conversion(source, options, to="jsonl"))


def validate(source: Sources, **options: Unpack[Options]) -> Report:
    """Checks strictly, against `schema` if given. The source is valid if the report `succeeded`."""
    return run_to_end(start_validation(source, options))


def run_to_end(run: _native.Run) -> Report:
    """Discards the run's output, and returns its report."""
    while run.piece() is not None:
        pass
    return _report.parse(run.report)
