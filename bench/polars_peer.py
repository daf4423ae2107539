"""Polars as a peer: `csv FILE` or `fixed FILE`."""

import sys
from itertools import accumulate

import polars
from inputs import COLUMNS

kind, path = sys.argv[1:]
if kind == "csv":
    rows = polars.scan_csv(path, infer_schema=False)
else:
    lines = polars.scan_csv(path, has_header=False, separator="\x01", quote_char=None)
    starts = accumulate(COLUMNS.values(), initial=0)
    fields = [
        polars.first().str.slice(start, width).str.strip_chars().alias(name)
        for (name, width), start in zip(COLUMNS.items(), starts)
    ]
    rows = lines.select(
        segments=polars.concat_list(polars.struct(polars.lit("row").alias("tag"), *fields))
    )
rows.sink_ndjson(sys.stdout.buffer)
