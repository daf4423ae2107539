"""Reads records as Arrow batches. Only a call imports pyarrow, which the package does not require."""

from typing import TYPE_CHECKING, Unpack

from . import _native, _report
from ._options import OptionsButSchema, Path, spells_out_options
from ._report import Errors, ProfileError
from ._sources import Sources, inputs_of

if TYPE_CHECKING:
    import pyarrow

    from ._arrow_reader import ArrowReader


@spells_out_options
def read_arrow(
    source: Sources,
    *,
    schema: "Path | pyarrow.Schema | None" = None,
    columns: "pyarrow.Schema | None" = None,
    batch_size: int = 65536,
    errors: Errors = "raise",
    **options: Unpack[OptionsButSchema],
) -> "ArrowReader":
    """The records as a `pyarrow.RecordBatchReader` with a `report`, for Polars, pandas or DuckDB.

    With an Arrow schema, in `schema` or beside an EDI schema in `columns`, the batches have just
    those columns, and a value that does not fit its type rejects its record.

    Where the columns and their types are known, batches come while the source is read, and
    `DataError` takes the place of the last of them. Otherwise all is read before the first.
    """
    import pyarrow

    from . import _columns
    from ._arrow_reader import ArrowReader

    _report.check_errors_option(errors)
    if batch_size < 1:
        raise ProfileError(f"batch_size is at least 1, not {batch_size}")
    if columns is None and hasattr(schema, "__arrow_c_schema__"):
        columns, schema = schema, None
    selection = None
    if columns is not None:
        columns = pyarrow.schema(columns)
        selection = _columns.select(columns)
    all_options = {**options, "schema": schema}
    run = _native.convert_to_arrow(inputs_of(source, all_options), all_options, selection)
    return ArrowReader(run, columns, batch_size, errors)
