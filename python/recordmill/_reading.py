"""Records as Python's values."""

from typing import Any, Self, Unpack

from . import _native, _report
from ._options import Options, Sources, start
from ._report import Errors, Report

LINES = "--to=jsonl"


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
            errors, self._errors = self._errors, "report"
        if self._run.report is not None:
            _report.enforce(self.report, errors)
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
    _report.check(errors)
    return Reader(start(source, options, LINES), errors)


def inspect(source: Sources, **options: Unpack[Options]) -> Report:
    """Says what the source is, what it holds and what is wrong with it."""
    return drain(start(source, options, LINES))


def validate(source: Sources, **options: Unpack[Options]) -> Report:
    """Checks strictly, against `schema` if given. The source is valid if the report `succeeded`."""
    return drain(start(source, options, validates=True))


def drain(run: _native.Run) -> Report:
    while run.piece() is not None:
        pass
    return _report.parse(run.report)
