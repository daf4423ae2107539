"""Reads, inspects and validates sources. Records come as Python's values."""

from collections.abc import Iterator
from typing import Any, Literal, Self, Unpack

from . import _native, _report
from ._options import Options, spells_out_options
from ._report import Errors, Report
from ._sources import Sources, inputs_of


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


@spells_out_options
def read(source: Sources, *, errors: Errors = "raise", **options: Unpack[Options]) -> Reader:
    """Iterates over the records of a path, a folder, a pattern, bytes, an open file, or several.

    Faulty records are passed over. After the last sound one, `DataError` is raised if there
    were any. With `errors="report"` they only stand in the reader's `report`.
    """
    _report.check_errors_option(errors)
    return Reader(_native.convert(inputs_of(source, options), options), errors)


@spells_out_options
def inspect(source: Sources, **options: Unpack[Options]) -> Report:
    """Says what the source is, what it holds and what is wrong with it."""
    return run_to_end(_native.convert(inputs_of(source, options), options))


@spells_out_options
def validate(source: Sources, **options: Unpack[Options]) -> Report:
    """Checks strictly, against `schema` if given. The source is valid if the report `succeeded`."""
    return run_to_end(_native.validate(inputs_of(source, options), options))


@spells_out_options
def ack(
    source: Sources, *, kind: Literal["997", "999", "ta1"] | None = None, **options: Unpack[Options]
) -> bytes:
    """The 997, 999, TA1 or CONTRL that answers the source, also where that is a rejection.

    It is empty if the source has only acknowledgements. Its control numbers come from `state`.
    """
    run = _native.acknowledge(inputs_of(source, options), options, kind and str(kind))
    return b"".join(pieces_of(run))


def pieces_of(run: _native.Run) -> Iterator[bytes]:
    """A run's output. The work ends with the loop that takes it."""
    try:
        yield from iter(run.piece, None)
    finally:
        run.close()


def run_to_end(run: _native.Run) -> Report:
    """Discards the run's output, and returns its report."""
    for _ in pieces_of(run):
        pass
    return _report.parse(run.report)
