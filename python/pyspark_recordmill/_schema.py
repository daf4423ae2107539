"""A frame's columns: those of a record's values, and the source's own, which are about the record."""

import pyarrow
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import (
    ArrayType,
    LongType,
    StringType,
    StructField,
    StructType,
    TimestampType,
)
from recordmill import ProfileError, _native
from recordmill._columns import arrow_type

from ._settings import Settings

# Each by the name that the native side has for it.
OWN_COLUMNS = {
    "record": StringType(),
    "file": StringType(),
    "line": LongType(),
    "start": LongType(),
    "end": LongType(),
    "code": StringType(),
    "error": StringType(),
    "warnings": ArrayType(StringType()),
}


def default_schema(settings: Settings) -> StructType:
    """A ready-made table has its columns. Any other record is one column of JSON."""
    columns = _native.known_columns(settings.options)
    if "table" not in settings.options:
        return StructType([StructField(name, kind) for name, kind in OWN_COLUMNS.items()])
    if not columns:
        raise ProfileError("these rows have no fixed columns; name one table, or give .schema(…)")
    fields = [
        StructField(name, from_arrow_type(arrow_type(kind), prefer_timestamp_ntz=True))
        for name, kind in columns
    ]
    fields += [StructField(name, StringType()) for name in (settings.corrupt_column, "_error")]
    return StructType([*fields, StructField("warnings", OWN_COLUMNS["warnings"])])


def arrow_fields(schema: StructType) -> list[pyarrow.Field]:
    """Spark's own function takes the zone of timestamps in another way in each release."""
    fields = []
    for field in schema.fields:
        if isinstance(field.dataType, StructType):
            kind = pyarrow.struct(arrow_fields(field.dataType))
        elif isinstance(field.dataType, TimestampType):
            kind = arrow_type("timestamptz")
        else:
            kind = to_arrow_type(field.dataType)
        fields.append(pyarrow.field(field.name, kind, field.nullable))
    return fields


def own_names(schema: pyarrow.Schema, settings: Settings) -> dict[str, str]:
    """The native name of each field that is one of the source's own."""
    # The default schema has only such fields, with or without `warnings`.
    default_names = [name for name in OWN_COLUMNS if name != "warnings"]
    if [name for name in schema.names if name != "warnings"] == default_names:
        return {name: name for name in schema.names}
    names = {f"_{name}": name for name in OWN_COLUMNS if name not in ("record", "warnings")}
    names[settings.corrupt_column] = "corrupt"
    # No value can be a list, so a column of that name and type is never one of the data.
    if "warnings" in schema.names and pyarrow.types.is_list(schema.field("warnings").type):
        names["warnings"] = "warnings"
    return {name: own for name, own in names.items() if name in schema.names}
