"""Reads records as Arrow batches, from the buffers that the native side builds.

`crates/writers/src/table/columnar/arrow.rs` describes the stream in which they come.
"""

import io
import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack

from . import _native, _report
from ._options import Options
from ._report import Errors, ProfileError
from ._sources import Sources, prepare

if TYPE_CHECKING:
    import pyarrow


def read_arrow(
    source: Sources,
    *,
    batch_size: int = 65536,
    errors: Errors = "raise",
    **options: Unpack[Options],
) -> "pyarrow.RecordBatchReader":
    """The records as rows, for Polars, pandas or DuckDB. It needs `recordmill[arrow]`.

    Where the columns and their types are declared, batches come while the source is read, and
    `DataError` takes the place of the last of them. Otherwise all is read before the first.
    """
    import pyarrow

    _report.check_errors_option(errors)
    if batch_size < 1:
        raise ProfileError(f"batch_size is at least 1, not {batch_size}")
    run = _native.convert_to_arrow(*prepare(source, options))
    stream = io.BufferedReader(RunOutput(run))
    fields = json.loads(stream.readline())
    schema = pyarrow.schema([(name, arrow_type(type_name)) for name, type_name in fields])

    def batches() -> Iterator[pyarrow.RecordBatch]:
        # Each group waits for the next, so that a source of one group raises in the call.
        group = read_group(stream, schema)
        while (following := read_group(stream, schema)) is not None:
            yield from split(group, batch_size)
            group = following
        _report.raise_for_faults(_report.parse(run.report), errors)
        yield from split(group, batch_size)

    rest = batches()
    first = list(itertools.islice(rest, 1))
    return pyarrow.RecordBatchReader.from_batches(schema, itertools.chain(first, rest))


class RunOutput(io.RawIOBase):
    """The output of a run as a binary file."""

    def __init__(self, run: _native.Run) -> None:
        self._run = run
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._piece:
            self._piece = memoryview(self._run.piece() or b"")
        size = min(len(buffer), len(self._piece))
        buffer[:size] = self._piece[:size]
        self._piece = self._piece[size:]
        return size


def arrow_type(name: str) -> "pyarrow.DataType":
    """The Arrow type for a type as `write.types` spells it."""
    import pyarrow

    if name.startswith("decimal("):
        precision, scale = name.removeprefix("decimal(").removesuffix(")").split(",")
        return pyarrow.decimal128(int(precision), int(scale))
    return {
        "text": pyarrow.string(),
        "boolean": pyarrow.bool_(),
        "integer": pyarrow.int64(),
        "double": pyarrow.float64(),
        "date": pyarrow.date32(),
        "timestamp": pyarrow.timestamp("us"),
        "timestamptz": pyarrow.timestamp("us", tz="UTC"),
    }[name]


def read_group(
    stream: "io.BufferedReader[RunOutput]", schema: "pyarrow.Schema"
) -> "pyarrow.RecordBatch | None":
    """The next group of rows, or None at the end."""
    import pyarrow

    line = stream.readline()
    if not line:
        return None
    header = json.loads(line)
    rows = header["rows"]
    buffers = {
        column: [read_buffer(stream, length) for length in lengths]
        for column, lengths in header["columns"]
    }
    arrays = []
    for column, field in enumerate(schema):
        if column in buffers:
            arrays.append(pyarrow.Array.from_buffers(field.type, rows, buffers[column]))
        else:
            arrays.append(pyarrow.nulls(rows, field.type))
    return pyarrow.RecordBatch.from_arrays(arrays, schema=schema)


def read_buffer(stream: "io.BufferedReader[RunOutput]", length: int) -> "pyarrow.Buffer":
    import pyarrow

    # Arrow's own allocator gives the alignment that its consumers need.
    buffer = pyarrow.allocate_buffer(length)
    stream.readinto(buffer)
    return buffer


def split(group: "pyarrow.RecordBatch | None", size: int) -> Iterator["pyarrow.RecordBatch"]:
    if group is not None:
        for start in range(0, group.num_rows, size):
            yield group.slice(start, size)
