"""Reads records as Arrow batches, by way of a temporary Parquet file."""

import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from . import _report
from ._options import Options
from ._report import Errors
from ._sources import Sources, start_conversion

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

    _report.check_errors_option(errors)

    def schema_then_batches() -> Iterator[pyarrow.RecordBatch]:
        with tempfile.TemporaryFile(dir=options.get("swap_dir")) as spool:
            run = start_conversion(source, options, to="parquet")
            spool.writelines(iter(run.piece, None))
            _report.raise_for_faults(_report.parse(run.report), errors)
            parquet = pyarrow.parquet.ParquetFile(spool)
            yield parquet.schema_arrow
            yield from parquet.iter_batches(batch_size)

    # The generator owns the file, so the file lasts as long as the reader does.
    batches = schema_then_batches()
    schema = next(batches)
    return pyarrow.RecordBatchReader.from_batches(schema, batches)
