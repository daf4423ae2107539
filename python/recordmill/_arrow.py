"""Records as Arrow batches."""

import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from . import _report
from ._options import Options, Sources, start
from ._report import Errors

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

    Columns and their types are known only at the end, so the rows first go to a temporary file.
    """
    import pyarrow
    import pyarrow.parquet

    _report.check(errors)

    def batches() -> Iterator[pyarrow.RecordBatch]:
        with tempfile.TemporaryFile(dir=options.get("swap_dir")) as rows:
            run = start(source, options, "--to=parquet")
            rows.writelines(iter(run.piece, None))
            _report.enforce(_report.parse(run.report), errors)
            table = pyarrow.parquet.ParquetFile(rows)
            yield table.schema_arrow
            yield from table.iter_batches(batch_size)

    # The generator owns the file, which so lasts as long as the reader.
    rest = batches()
    return pyarrow.RecordBatchReader.from_batches(next(rest), rest)
