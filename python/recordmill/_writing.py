"""Writes Python's values in any form, by passing them to the engine as JSON."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Unpack

from . import _files, _native, _report
from ._options import Options, Path, WriteOptions, check_names
from ._report import Errors, Report
from ._sources import is_remote

PIECE_BYTES = 256 << 10


def write(
    records: Iterable[object],
    destination: Path | IO[bytes],
    *,
    to: str | None = None,
    layout: Path | None = None,
    errors: Errors = "raise",
    **options: Unpack[Options],
) -> Report:
    """Writes records, in the shape that `read` gives them, to a path, an address or a binary file.

    The form is `to`, or else what the path's extension says. If a record cannot be written,
    `DataError` is raised and the path is left as it was, unless `errors="report"`.
    A file that is replaced keeps its permissions.
    """
    _report.check_errors_option(errors)
    if isinstance(records, Mapping | str | bytes):
        raise TypeError("give an iterable of records, such as [record]")
    if isinstance(destination, io.TextIOBase):
        raise TypeError('open the destination in binary mode, "wb"')
    check_names(options)
    # The records reach the engine as JSON, whatever the profile reads.
    options["format"] = "json"
    write_options: WriteOptions = {"to": to or None, "layout": layout or None}
    if not isinstance(destination, str | os.PathLike):
        report = convert(records, options, write_options, destination.write)
        _report.raise_for_faults(report, errors)
        return report

    write_options["output"] = destination
    if is_remote(destination):
        upload = _native.Upload(str(destination), options)
        try:
            report = convert(records, options, write_options, upload.write)
            _report.raise_for_faults(report, errors)
            upload.commit()
        finally:
            upload.abort()
        return report

    with _files.replacing(destination) as out:
        report = convert(records, options, write_options, out.write)
        _report.raise_for_faults(report, errors)
    return report


def convert(
    records: Iterable[object],
    options: Options,
    write_options: WriteOptions,
    write_piece: Callable[[bytes], object],
) -> Report:
    pieces = json_pieces(records)

    def read(size: int) -> bytes:
        return next(pieces, b"")

    run = _native.convert([("records", read)], options, write_options)
    for piece in iter(run.piece, None):
        write_piece(piece)
    return _report.parse(run.report)


def json_pieces(records: Iterable[object]) -> Iterator[bytes]:
    """One JSON array with a record a line, so that a fault's line is its record's number."""
    piece = bytearray(b"[")
    for index, record in enumerate(records):
        if index > 0:
            piece += b",\n"
        piece += _native.dump(record)
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece + b"]")
