"""Python's values in any form."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Unpack

from . import _files, _native, _report
from ._options import Options, Path, flags
from ._report import Errors, Report


def write(
    records: Iterable[object],
    destination: Path | IO[bytes],
    *,
    to: str | None = None,
    layout: Path | None = None,
    errors: Errors = "raise",
    **options: Unpack[Options],
) -> Report:
    """Writes records, in the shape that `read` gives them, to a path or a binary file.

    The form is `to`, or else what the path's extension says. If a record cannot be written,
    `DataError` is raised and the path is left as it was, unless `errors="report"`.
    A file that is replaced keeps its permissions.
    """
    _report.check(errors)
    if isinstance(records, Mapping | str | bytes):
        raise TypeError("give an iterable of records, such as [record]")
    if isinstance(destination, io.TextIOBase):
        raise TypeError('open the destination in binary mode, "wb"')
    words = flags({**options, "format": "json"})
    words += [f"--to={to}"] if to else []
    words += [f"--layout={os.fspath(layout)}"] if layout else []
    if not isinstance(destination, str | os.PathLike):
        report = convert(records, words, destination)
        _report.enforce(report, errors)
        return report

    with _files.replacing(destination) as out:
        report = convert(records, [*words, f"--output={os.fspath(destination)}"], out)
        _report.enforce(report, errors)
    return report


def convert(records: Iterable[object], words: list[str], out: IO[bytes]) -> Report:
    text = pieces(records)
    run = _native.start([("records", lambda size: next(text, b""))], words, False)
    out.writelines(iter(run.piece, None))
    return _report.parse(run.report)


def pieces(records: Iterable[object]) -> Iterator[bytes]:
    """One array with a record a line, so that a fault's line is its record's number."""
    piece = bytearray(b"[")
    for index, record in enumerate(records):
        piece += b",\n" if index else b""
        piece += _native.dump(record)
        if len(piece) >= 1 << 18:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece + b"]")
