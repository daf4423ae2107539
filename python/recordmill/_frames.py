"""Takes the records of data frames, and the values that are particular to numpy and pandas.

Neither is imported here. A value of theirs can only come from a program that has done so.
"""

import datetime
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

# So many records of a list are looked at for columns of dates.
SAMPLE_RECORDS = 1000
BATCH_ROWS = 4096


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@dataclass
class Records:
    items: Iterator[object]
    # The type of each column that has a known one, as `write.types` spells it.
    types: dict[str, str]
    # The columns of a frame that has no rows.
    empty_columns: list[str] | None = None


@dataclass
class PreciseTime:
    """A time with nanoseconds. The native side takes whatever has `isoformat` for a time."""

    text: str

    def isoformat(self) -> str:
        return self.text


def records_of(source: Any) -> Records:
    pandas = sys.modules.get("pandas")
    polars = sys.modules.get("polars")
    if pandas and isinstance(source, pandas.DataFrame):
        return pandas_records(source)
    if pandas and isinstance(source, pandas.Series) and any(source.index.names):
        return pandas_records(source.to_frame("value" if source.name is None else source.name))
    if polars and isinstance(source, polars.LazyFrame):
        return arrow_records(source.collect())
    # A single column has such a stream too, but no records in it.
    is_column = hasattr(type(source), "dtype") or hasattr(type(source), "chunks")
    if hasattr(type(source), "__arrow_c_stream__") and not is_column:
        return arrow_records(source)
    items = iter(source)
    # A generator may change and give the same dict again, so only its first record is looked at.
    sample = list(itertools.islice(items, SAMPLE_RECORDS if isinstance(source, Sequence) else 1))
    return Records(itertools.chain(sample, items), date_columns(sample))


def pandas_records(frame: Any) -> Records:
    """An index that has a name is data, and becomes a column."""
    named = [
        name for name in frame.index.names if name is not None and not is_also_column(frame, name)
    ]
    if named:
        frame = frame.reset_index(named, allow_duplicates=True)
    names = unique([column_name(label) for label in frame.columns])
    columns = [frame.iloc[:, index] for index in range(len(names))]
    types = {name: kind for name, one in zip(names, columns) if (kind := pandas_type(one))}
    # Python's floats would show digits that a narrower one does not have.
    values = [one.array if is_narrow_float(one.dtype) else one for one in columns]
    rows = (dict(zip(names, row)) for row in zip(*values))
    return Records(rows, types, None if len(frame) else names)


def is_also_column(frame: Any, index_name: object) -> bool:
    """Whether a column has the index's name and values, as after `set_index(drop=False)`."""
    if list(frame.columns).count(index_name) != 1:
        return False
    return bool(frame.index.get_level_values(index_name).array.equals(frame[index_name].array))


def column_name(label: object) -> str:
    levels = label if isinstance(label, tuple) else (label,)
    return ".".join(str(level) for level in levels if level != "")


def is_narrow_float(dtype: Any) -> bool:
    return bool(dtype.kind == "f" and dtype.itemsize < 8)


def pandas_type(column: Any) -> str | None:
    if hasattr(column.dtype, "pyarrow_dtype"):
        from ._columns import type_name

        return type_name(column.dtype.pyarrow_dtype)
    if column.dtype.kind in "bif":
        return {"b": "boolean", "i": "integer", "f": "double"}[column.dtype.kind]
    if column.dtype.kind == "u" and column.dtype.itemsize < 8:
        return "integer"
    values = column.dropna()
    if len(values):
        return temporal_type(values.iloc[:SAMPLE_RECORDS])
    if column.dtype.kind != "M":
        return None
    return "timestamptz" if getattr(column.dtype, "tz", None) else "timestamp"


def arrow_records(source: ArrowStream) -> Records:
    import pyarrow

    from ._columns import type_name

    reader = pyarrow.RecordBatchReader.from_stream(source)
    names = unique(reader.schema.names)
    types = {one.name: kind for one in reader.schema if (kind := type_name(one.type))}

    def values(column: pyarrow.Array) -> Any:
        if getattr(column.type, "extension_name", None) == "pandas.period":
            # Arrow would give the number that pandas counts its periods by.
            return column.to_pandas().tolist()
        if column.type == pyarrow.float32():
            column = column.cast(pyarrow.string()).cast(pyarrow.float64())
        return column.to_pylist()

    def rows() -> Iterator[object]:
        for batch in reader:
            for start in range(0, batch.num_rows, BATCH_ROWS):
                columns = [values(column) for column in batch.slice(start, BATCH_ROWS).columns]
                yield from (dict(zip(names, row)) for row in zip(*columns))

    items = rows()
    first = list(itertools.islice(items, 1))
    return Records(itertools.chain(first, items), types, None if first else names)


def unique(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the frame has two columns named `{name}`; rename one")
        seen.add(name)
    return names


def date_columns(sample: list[object]) -> dict[str, str]:
    """The types of the keys that hold only dates in these records."""
    rows = [record for record in sample if isinstance(record, dict)]
    keys = {key for row in rows for key, value in row.items() if isinstance(value, datetime.date)}
    types = {str(key): temporal_type(row.get(key) for row in rows) for key in keys}
    return {key: kind for key, kind in types.items() if kind}


def temporal_type(values: Iterable[Any]) -> str | None:
    """The one type of dates or times that all values have, apart from missing ones."""
    kinds: set[str | None] = set()
    for value in values:
        if value is None or str(value) in ("NaT", "nan", "<NA>"):
            continue
        if isinstance(value, datetime.datetime):
            kinds.add("timestamptz" if value.tzinfo else "timestamp")
        else:
            kinds.add("date" if isinstance(value, datetime.date) else None)
    return kinds.pop() if len(kinds) == 1 else None


def plain_value(value: Any) -> object:
    """A value of one of Python's own types that stands for this one, or else the value itself."""
    numpy = sys.modules.get("numpy")
    pandas = sys.modules.get("pandas")
    if pandas and value is pandas.NA:
        return None
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not numpy or not isinstance(value, numpy.generic | numpy.ndarray):
        return value
    if value.dtype.names:
        return list(value) if value.ndim else {name: value[name] for name in value.dtype.names}
    if isinstance(value, numpy.ndarray):
        return list(value) if value.ndim else value[()]
    if value.dtype.kind == "f":
        return float(str(value))
    if value.dtype.kind == "M" and isinstance(value.item(), int):
        # Python's times have no nanoseconds.
        rounded = value.astype("datetime64[us]")
        return rounded.item() if rounded == value else PreciseTime(str(value))
    if value.dtype.kind == "m":
        return None if numpy.isnat(value) else value
    return value.item()
