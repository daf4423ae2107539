"""Arrow's types and batches, to and from those of the native side.

`crates/writers/src/table/columnar/arrow.rs` describes the stream in which the batches come.
"""

import functools
from collections.abc import Iterable, Iterator

import pyarrow
from pyarrow import types

from . import _native
from ._report import Error, ProfileError

# A name, a type as `write.types` spells it, an integer's bounds, the zone of local times,
# and whether it is in a struct.
Column = tuple[str, str, tuple[int, int] | None, str | None, bool]

ARROW_TYPES = {
    "text": pyarrow.string(),
    "boolean": pyarrow.bool_(),
    "integer": pyarrow.int64(),
    "double": pyarrow.float64(),
    "date": pyarrow.date32(),
    "timestamp": pyarrow.timestamp("us"),
    "timestamptz": pyarrow.timestamp("us", tz="UTC"),
}
MAX_INTEGER = 2**63 - 1
MAX_PRECISION = 38


def arrow_type(name: str) -> pyarrow.DataType:
    if name.startswith("decimal("):
        precision, scale = name.removeprefix("decimal(").removesuffix(")").split(",")
        return pyarrow.decimal128(int(precision), int(scale))
    return ARROW_TYPES[name]


def type_name(kind: pyarrow.DataType) -> str | None:
    """The type of `write.types` that holds the values of an Arrow type, if one does."""
    if types.is_dictionary(kind):
        return type_name(kind.value_type)
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= MAX_PRECISION:
        return f"decimal({kind.precision},{kind.scale})"
    if types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    names = {
        "text": str(kind) in ("string", "large_string", "string_view"),
        "boolean": types.is_boolean(kind),
        "integer": types.is_integer(kind),
        "double": types.is_floating(kind),
        "date": types.is_date(kind),
    }
    return next((name for name, fits in names.items() if fits), None)


def select(
    fields: Iterable[pyarrow.Field], zone: str | None = None, prefix: str = ""
) -> list[Column]:
    """The flat columns that make up these fields. Those of a struct have dots in their names."""
    columns: list[Column] = []
    for field in fields:
        name = prefix + field.name
        kind = field.type
        if types.is_struct(kind) and kind.num_fields:
            columns += select(kind, zone, f"{name}.")
            continue
        written = type_name(kind)
        if not written:
            advice = "take it as a string, which has a list's JSON, or map each item to a row"
            raise ProfileError(f"the column `{name}` cannot have the type {kind}; {advice}")
        bounds = None
        if types.is_signed_integer(kind) and kind.bit_width < 64:
            bounds = (-(2 ** (kind.bit_width - 1)), 2 ** (kind.bit_width - 1) - 1)
        elif types.is_unsigned_integer(kind):
            bounds = (0, min(2**kind.bit_width - 1, MAX_INTEGER))
        own_zone = zone if written == "timestamptz" else None
        columns.append((name, written, bounds, own_zone, bool(prefix)))
    return columns


def assemble(field: pyarrow.Field, flat: Iterator[pyarrow.Array]) -> pyarrow.Array:
    """One field's array, from the next of the columns that `select` has named."""
    kind = field.type
    if types.is_struct(kind):
        children = [assemble(child, flat) for child in kind]
        return pyarrow.StructArray.from_arrays(children, fields=list(kind), mask=all_null(children))
    array = next(flat)
    if types.is_dictionary(kind):
        array = array.dictionary_encode()
    return array if array.type == kind else narrowed(array, field)


def all_null(arrays: list[pyarrow.Array]) -> pyarrow.Array:
    import pyarrow.compute

    return functools.reduce(pyarrow.compute.and_, (array.is_null() for array in arrays))


def narrowed(array: pyarrow.Array, field: pyarrow.Field) -> pyarrow.Array:
    """The array in a type that the native side does not have, such as a time in whole seconds."""
    import pyarrow.compute

    misfit = (
        f"a value does not fit the column `{field.name}`; give it {array.type} for {field.type}"
    )
    try:
        result = array.cast(field.type)
    except pyarrow.ArrowInvalid as error:
        raise Error(f"{misfit} ({error})") from None
    if types.is_float32(field.type) and pyarrow.compute.is_inf(result).true_count:
        raise Error(misfit)
    return result


def read_fields(run: _native.Run) -> list[tuple[str, pyarrow.DataType]]:
    """Reads the start of a run's output."""
    return [(name, arrow_type(written)) for name, written in next(run)]


def read_groups(run: _native.Run, kinds: list[pyarrow.DataType]) -> Iterator[list[pyarrow.Array]]:
    """Reads the rest of it: the columns of each group of rows."""
    for header in run:
        rows = header["rows"]
        size = sum(sum(lengths) for _, lengths in header["columns"])
        data = pyarrow.py_buffer(run.read_exact(size))
        arrays = {}
        offset = 0
        for column, lengths in header["columns"]:
            buffers = []
            for length in lengths:
                buffers.append(data.slice(offset, length))
                offset += length
            arrays[column] = pyarrow.Array.from_buffers(kinds[column], rows, buffers)
        yield [
            arrays[column] if column in arrays else pyarrow.nulls(rows, kind)
            for column, kind in enumerate(kinds)
        ]
