"""Reads what the writers have made with libraries that share no code with them."""

import sys
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pyx12.x12file
from pydifact.segmentcollection import Interchange

folder, examples = map(Path, sys.argv[1:])

big = "123456789012345678901234.5"
assert pyarrow.parquet.read_table(folder / "out.parquet").to_pydict() == {
    "n": [1, None],
    "d": [Decimal("1.50"), Decimal("-0.25")],
    "t": ["=é", "7"],
    "b": [True, None],
    "big": [Decimal(big), None],
    "late.x": [None, 1],
}

row = openpyxl.load_workbook(folder / "out.xlsx").active[2]
assert [cell.value for cell in row] == [1, 1.5, "=é", True, big, None]
assert row[2].data_type == "s"

messages = list(Interchange.from_file(str(folder / "out.edifact")).get_messages())
assert [message.get_segment("LIN")[2] for message in messages] == [["A+1", "EN"]] * 2

path = examples / "idoc-to-invoic/expected/invoice.xml.edifact"
(invoice,) = Interchange.from_file(str(path)).get_messages()
assert invoice.get_segment("NAD")[3] == "Nord+Sued Handel"

path = examples / "csv-to-856/expected/shipments.csv.x12"
reader = pyx12.x12file.X12Reader(str(path))
tags, errors = [], []
for segment in reader:
    tags.append(segment.get_seg_id())
    errors += reader.pop_errors()
reader.cleanup()
assert tags.count("ST") == 2
assert errors + reader.pop_errors() == []
