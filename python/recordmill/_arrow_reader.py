"""The reader of Arrow batches that `read_arrow` gives."""

import io
import itertools
from collections.abc import Iterator

import pyarrow
import pyarrow.ipc

from . import _columns, _native, _report
from ._report import Error, Errors, Report


class ArrowReader(pyarrow.ipc.RecordBatchStreamReader):  # type: ignore[misc]
    """A `pyarrow.RecordBatchReader` with a report.

    Of pyarrow's readers, only that of its IPC format can have a subclass. So the batches pass through that.
    """

    def __init__(
        self, run: _native.Run, columns: pyarrow.Schema | None, batch_size: int, errors: Errors
    ) -> None:
        self._run = run
        fields = _columns.read_fields(run)
        schema = pyarrow.schema(fields) if columns is None else columns
        groups = checked(run, _columns.read_groups(run, [kind for _, kind in fields]), errors)
        first = list(itertools.islice(groups, 1))
        super().__init__(IpcStream(messages(schema, itertools.chain(first, groups), batch_size)))

    @property
    def report(self) -> Report:
        """What was read, once the last batch has been taken."""
        return _report.parse(self._run.report)

    def close(self) -> None:
        """Stops reading."""
        self._run.close()
        super().close()


Group = list[pyarrow.Array]


def checked(run: _native.Run, groups: Iterator[Group], errors: Errors) -> Iterator[Group]:
    """Each group waits for the next, so that a source of one group raises before its first row."""
    waiting = list(itertools.islice(groups, 1))
    for group in groups:
        yield from waiting
        waiting = [group]
    # A reader that was closed early has no report.
    if run.report is not None:
        _report.raise_for_faults(_report.parse(run.report), errors)
        yield from waiting


def messages(
    schema: pyarrow.Schema, groups: Iterator[Group], batch_size: int
) -> Iterator[pyarrow.Buffer]:
    """The IPC stream of the groups, in pieces."""
    sink = Pieces()
    with pyarrow.ipc.new_stream(sink, schema) as writer:
        for group in groups:
            flat = iter(group)
            arrays = [_columns.assemble(field, flat) for field in schema]
            for field, array in zip(schema, arrays):
                if array.null_count and not field.nullable:
                    raise Error(
                        f"a record has no value for `{field.name}`; make that column nullable"
                    )
            batch = pyarrow.RecordBatch.from_arrays(arrays, schema=schema)
            for start in range(0, batch.num_rows, batch_size):
                writer.write_batch(batch.slice(start, batch_size))
                yield sink.take()
    yield sink.take()


class Pieces(io.RawIOBase):
    """A file that hands on what has been written to it."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, piece: bytes) -> int:  # type: ignore[override]
        self._pieces.append(piece)
        return len(piece)

    def take(self) -> pyarrow.Buffer:
        taken = pyarrow.py_buffer(b"".join(self._pieces))
        self._pieces.clear()
        return taken


class IpcStream(io.RawIOBase):
    """A file of pieces that each hold whole messages. So no read reaches past a piece."""

    def __init__(self, pieces: Iterator[pyarrow.Buffer]) -> None:
        self._pieces = pieces
        self._rest = pyarrow.py_buffer(b"")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> pyarrow.Buffer:
        if size and not self._rest.size:
            self._rest = next(self._pieces, self._rest)
        size = min(size, self._rest.size)
        taken = self._rest.slice(0, size)
        self._rest = self._rest.slice(size)
        return taken
