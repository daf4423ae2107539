"""Writes Python's values and data frames in any form, by passing them to the engine as JSON."""

import contextlib
import gzip
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, Unpack

from . import _files, _native, _report
from ._frames import ArrowStream, records_of
from ._options import Path, WriteOptions, check_names, spells_out_options
from ._paths import is_remote
from ._reading import pieces_of
from ._report import Errors, ProfileError, Report
from ._sources import name_of

OUTPUT_OPTIONS = ("to", "layout", "schema", "envelope", "encoding", "delimiter", "header", "sheet")
OTHER_COMPRESSIONS = (".zip", ".bz2", ".xz", ".zst")


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


@spells_out_options
def write(
    records: Iterable[object] | ArrowStream,
    destination: Path | Writable,
    *,
    errors: Errors = "raise",
    **options: Unpack[WriteOptions],
) -> Report:
    """Writes records or a data frame to a path, an address or a binary file.

    The form is `to`, or else what the extension says. A path that ends in `.gz` is compressed.
    If a record cannot be written, `DataError` is raised and the path is left as it was, unless
    `errors="report"`. A file that is replaced keeps its permissions.
    """
    _report.check_errors_option(errors)
    if isinstance(records, Mapping | str | bytes):
        raise TypeError("give a data frame or an iterable of records, such as [record]")
    if isinstance(destination, io.TextIOBase):
        raise TypeError('open the destination in binary mode, "wb"')
    check_names(options, WriteOptions)
    common: dict[str, Any] = dict(options)
    own = {name: common.pop(name, None) for name in OUTPUT_OPTIONS}

    source = records_of(records)
    own.update(types=source.types, empty_columns=source.empty_columns)
    own.update(
        output=name_for_form(destination), is_path=isinstance(destination, str | os.PathLike)
    )
    output = _native.Output(common, own)
    with opened(destination, common) as write_piece:
        run = output.start(lambda size: output.next_piece(source.items))
        with contextlib.closing(run):
            mark = output.byte_order_mark
            for piece in pieces_of(run):
                write_piece(piece if piece.startswith(mark) else mark + piece)
                mark = b""
        report = _report.parse(run.report)
        _report.raise_for_faults(report, errors)
    return report


def name_for_form(destination: Path | Writable) -> str | None:
    """The name whose extension tells the form. An open file does its own compressing."""
    if isinstance(destination, str | os.PathLike):
        name = os.fspath(destination)
        extension = os.path.splitext(name)[1]
        if extension.lower() in OTHER_COMPRESSIONS:
            raise ProfileError(f"cannot write {extension}; use .gz, or give a file that compresses")
    else:
        name = name_of(destination)
    stem, extension = os.path.splitext(name)
    if extension.lower() in (".gz", *OTHER_COMPRESSIONS):
        name = stem
    return name or None


@contextlib.contextmanager
def opened(
    destination: Path | Writable, options: Mapping[str, Any]
) -> Iterator[Callable[[bytes], object]]:
    """Gives the function that writes. A path or an address changes only if the block raises nothing."""
    if not isinstance(destination, str | os.PathLike):
        yield lambda piece: write_all(destination, piece)
        return
    path = os.fspath(destination)
    with contextlib.ExitStack() as stack:
        out: Any = stack.enter_context(
            uploading(path, options) if is_remote(path) else _files.replacing(path)
        )
        if path.lower().endswith(".gz"):
            out = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=out))
        yield out.write


def write_all(destination: Writable, piece: bytes) -> None:
    """An unbuffered file, such as a pipe or a socket, may take only a part."""
    if not isinstance(destination, io.RawIOBase):
        destination.write(piece)
        return
    rest = memoryview(piece)
    while rest:
        written = destination.write(rest)
        if not written:
            raise BlockingIOError("the destination takes no more; give a file that blocks")
        rest = rest[written:]


@contextlib.contextmanager
def uploading(address: str, options: Mapping[str, Any]) -> Iterator[_native.Upload]:
    upload = _native.Upload(address, options)
    try:
        yield upload
        upload.commit()
    finally:
        upload.abort()
