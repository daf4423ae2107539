"""Data frames in and out, and what the options of `write` do."""

import datetime
import gzip
import io
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy
import pandas
import polars
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import pytest
import recordmill
from conftest import PROJECT, orders

DAY = datetime.date(2024, 1, 2)
NOON = datetime.datetime.fromisoformat("2024-01-02T12:30")
PARTNERS = {
    "x12": {"ISA06": "US", "ISA08": "THEM"},
    "edifact": {"UNB02": "US", "UNB03": "THEM", "UNH02_2": "D", "UNH02_3": "96A"},
}
TABLE = pyarrow.table(
    {"po": ["a", None], "q": pyarrow.array([0.1, None], "float32"), "day": [None, DAY]}
)
FRAMES = {
    "pandas": TABLE.to_pandas,
    "pandas with NA": lambda: TABLE.to_pandas().convert_dtypes(),
    "pandas with an index": lambda: TABLE.to_pandas().set_index("po"),
    "pandas in another order": lambda: TABLE.to_pandas().set_axis([7, 3]),
    "polars": lambda: polars.DataFrame(TABLE),
    "lazy polars": lambda: polars.DataFrame(TABLE).lazy(),
    "arrow": lambda: TABLE,
    "duckdb": lambda: duckdb.from_arrow(TABLE),
}


def written(records, **options):
    out = io.BytesIO()
    recordmill.write(records, out, **options)
    return out.getvalue()


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_written_as_its_rows(name):
    assert written(FRAMES[name](), to="csv") == b"po,q,day\na,0.1,\n,,2024-01-02\n"
    recordmill.write(FRAMES[name](), "out.parquet")
    types = pyarrow.parquet.read_schema("out.parquet").types
    assert types == [pyarrow.string(), pyarrow.float64(), pyarrow.date32()]


def test_frames_that_are_empty_mixed_or_ambiguous():
    assert written(TABLE.slice(0, 0), to="csv") == b"po,q,day\n"
    assert written(pandas.DataFrame(columns=["a", "b"]), to="csv") == b"a,b\n"
    assert written(pandas.DataFrame({"a": [1, "x"]})) == b'{"a":1}\n{"a":"x"}\n'
    assert written(pandas.Series([1, 2])) == b"1\n2\n"
    with pytest.raises(ValueError, match="two columns named `a`"):
        written(pandas.DataFrame([[1, 2]], columns=["a", "a"]))


def test_the_values_of_numpy_and_pandas():
    missing = [float("nan"), Decimal("NaN"), pandas.NA, pandas.NaT, numpy.datetime64("NaT", "s")]
    assert written([{"a": missing}]) == b'{"a":[null,null,null,null,null]}\n'
    values = [numpy.int64(7), numpy.float32(0.1), numpy.bool_(True), numpy.array([1, 2])]
    values.append(numpy.datetime64("2024-01-02T12:30", "ns"))
    assert written([{"a": values}]) == b'{"a":[7,0.1,true,[1,2],"2024-01-02T12:30:00"]}\n'
    with pytest.raises(TypeError, match=r"record 2, `a\.0\.b`: .* set"):
        written([{}, {"a": [{"b": {1}}]}])


def test_dates_keep_their_type_in_parquet():
    recordmill.write([{"day": None, "at": NOON}, {"day": DAY}], "out.parquet")
    assert pyarrow.parquet.read_table("out.parquet").to_pydict() == {
        "day": [None, DAY],
        "at": [NOON, None],
    }


def in_edi(to, segment, jq=None, **envelope):
    record = {"type": "850" if to == "x12" else "ORDERS", "segments": [segment]}
    return written([record], to=to, jq=jq, envelope=PARTNERS[to] | envelope).decode()


@pytest.mark.parametrize(
    ("to", "fields", "text"),
    [
        ("x12", {"DTM02": DAY, "DTM03": NOON}, "DTM**20240102*1230~"),
        ("x12", {"DTM02": pandas.Timestamp(DAY), "DTM03": pandas.NaT}, "DTM**20240102~"),
        ("x12", {"DTM03": datetime.time(1, 2, 3)}, "DTM***010203~"),
        ("x12", {"DTP02": "DT", "DTP03": NOON}, "DTP**DT*202401021230~"),
        ("x12", {"QTY02": 1e-7}, "QTY**0.0000001~"),
        ("edifact", {"DTM01_2": DAY, "DTM01_3": 102}, "DTM+:20240102:102'"),
        ("edifact", {"DTM01_2": NOON, "DTM01_3": "203"}, "DTM+:202401021230:203'"),
        (
            "edifact",
            {"DTM01_2": NOON.replace(tzinfo=datetime.UTC), "DTM01_3": "303"},
            "DTM+:202401021230?+00:303'",
        ),
    ],
)
@pytest.mark.parametrize("jq", [None, "."])
def test_a_date_has_the_format_of_its_element(to, fields, text, jq):
    assert text in in_edi(to, {"tag": next(iter(fields))[:3], **fields}, jq)


def test_the_envelope_decides_the_century():
    text = in_edi("x12", {"tag": "DTM", "DTM02": DAY}, GS08="003040", ISA09=DAY)
    assert "DTM**240102~" in text
    assert text.split("*")[9] == "240102"


@pytest.mark.parametrize(
    ("to", "fields", "words"),
    [
        ("x12", {"DTM02": NOON}, "a time of day"),
        ("x12", {"DTM03": DAY}, "lacks the time"),
        ("x12", {"REF02": DAY}, "give it as text"),
        ("x12", {"DTP03": DAY, "DTP02": "RD8"}, "period"),
        ("edifact", {"DTM01_2": DAY}, "format code in DTM01_3"),
    ],
)
def test_a_date_that_its_element_cannot_hold_is_refused(to, fields, words):
    with pytest.raises(ValueError, match=f"record 1, `segments.0.{next(iter(fields))}`.*{words}"):
        in_edi(to, {"tag": next(iter(fields))[:3], **fields})


def test_a_period_is_not_written_as_its_count():
    frame = pandas.DataFrame({"month": pandas.period_range("2025-01", periods=2, freq="M")})
    with pytest.raises(TypeError, match="Period"):
        written(pyarrow.Table.from_pandas(frame), to="jsonl")


def test_the_options_act_on_the_output():
    rows = [{"a": "Müller", "b": 2}]
    options = {"encoding": "windows-1252", "delimiter": ";", "header": False}
    assert written(rows, to="csv", **options) == b"M\xfcller;2\n"
    profile = {"input": {"encoding": "latin1"}}
    assert written(rows, to="csv", profile=profile).decode() == "a,b\nMüller,2\n"
    recordmill.write(rows, "out.xlsx", sheet="Rows")
    assert len(list(recordmill.read("out.xlsx", sheet="Rows"))) == 1
    for name, value in options.items():
        with pytest.raises(recordmill.ProfileError, match=f"`{name}` has no effect on jsonl"):
            written(rows, **{name: value})


def test_the_extension_gives_the_form_or_is_refused():
    rows = [{"a": 1, "b": 2}]
    recordmill.write(rows, "out.CSV.gz")
    with gzip.open("own.csv.gz", "wb") as out:
        recordmill.write(rows, out)
    for name in ["out.CSV.gz", "own.csv.gz"]:
        assert gzip.decompress(Path(name).read_bytes()) == b"a,b\n1,2\n"
    for name, options in [("out.dat", {}), ("out.zip", {"to": "csv"})]:
        with pytest.raises(recordmill.ProfileError, match=name[3:]):
            recordmill.write(rows, name, **options)
        assert not Path(name).exists()
    recordmill.write(recordmill.read(PROJECT / "examples/remittance.835"), "out.835")
    assert Path("out.835").read_text().startswith("ISA")


def test_an_arrow_schema_fixes_the_columns():
    data = b'{"Q":"7","p":1,"to":{"zip":1},"x":1}\n{"q":300}\n{"p":0.125}\n{"tags":[1]}\n'
    schema = pyarrow.schema(
        {
            "p": pyarrow.decimal128(12, 2),
            "q": pyarrow.int8(),
            "to": pyarrow.struct({"zip": pyarrow.large_string()}),
            "tags": pyarrow.string(),
        }
    )
    reader = recordmill.read_arrow(data, schema=schema, errors="report")
    table = reader.read_all()
    table.validate(full=True)
    assert table.schema == schema
    assert table.to_pylist() == [
        {"p": 1, "q": 7, "to": {"zip": "1"}, "tags": None},
        {"p": None, "q": None, "to": None, "tags": "[1]"},
    ]
    assert [fault.line for fault in reader.report.diagnostics] == [2, 3]
    assert recordmill.read_arrow(b"p,q\n", columns=schema, errors="report").schema == schema
    with pytest.raises(recordmill.ProfileError, match="no column `payd`.*paid"):
        recordmill.read_arrow(b"", table="claims", schema=pyarrow.schema({"payd": "string"}))


def test_arrow_has_the_report_whoever_reads_it():
    reader = recordmill.read_arrow(orders(3, damaged=[1]), jq="{type}", errors="report")
    assert isinstance(reader, pyarrow.RecordBatchReader)
    pyarrow.dataset.write_dataset(reader, "out", format="parquet")
    assert (reader.report.records, reader.report.rejected) == (2, 1)
    assert pyarrow.parquet.read_table("out").num_rows == 2


def test_a_table_without_a_header_fills_the_columns_in_order():
    columns = pyarrow.schema({"name": pyarrow.string(), "count": pyarrow.int64()})
    reader = recordmill.read_arrow(b"ink,2\n", format="csv", header=False, columns=columns)
    assert reader.read_all().to_pylist() == [{"name": "ink", "count": 2}]


def test_a_struct_takes_only_an_object():
    columns = pyarrow.schema({"to": pyarrow.struct({"city": pyarrow.string()})})
    records = b'{"to":{"city":"Ulm"}}\n{"to":"Bonn"}\n{"to":null}\n{"to":[{"city":"Jena"}]}\n'
    reader = recordmill.read_arrow(records, columns=columns, errors="report")
    assert reader.read_all()["to"].to_pylist() == [{"city": "Ulm"}, None]
    assert reader.report.rejected == 2


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (pyarrow.field("a", pyarrow.float32()), b"1e300"),
        (pyarrow.field("a", pyarrow.timestamp("s")), b'"2024-01-02T12:30:00.5"'),
        (pyarrow.field("a", pyarrow.string(), nullable=False), b"null"),
    ],
)
def test_a_value_past_a_narrow_column_names_that(field, value):
    with pytest.raises(recordmill.Error, match="`a`"):
        recordmill.read_arrow(b'{"a":%s}' % value, columns=pyarrow.schema([field])).read_all()


def as_csv(records, **options):
    out = io.BytesIO()
    recordmill.write(records, out, to="csv", **options)
    return out.getvalue()


def test_the_names_in_pandas_objects_are_kept():
    frame = pandas.DataFrame({"item": ["ink", "ink"], "count": [1, 2]})
    assert as_csv(frame.groupby("item")["count"].sum()).split() == [b"item,count", b"ink,3"]
    assert as_csv(frame.itertuples(index=False)) == as_csv(frame)
    assert as_csv(frame.set_index("item", drop=False)) == as_csv(frame)
    with pytest.raises(ValueError, match="two columns named `item`"):
        as_csv(frame.rename_axis("item"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_encoding_with_a_byte_order_mark_writes_it(encoding):
    records = [{"city": "Köln"}]
    assert as_csv(records, encoding=encoding) == as_csv(records).decode().encode(encoding)


def test_a_file_that_takes_a_byte_at_a_time_gets_all():
    taken = bytearray()

    class Slow(io.RawIOBase):
        def write(self, data):
            taken.extend(data[:1])
            return 1

    recordmill.write([{"a": 1}], Slow())
    assert taken == b'{"a":1}\n'


def test_a_file_that_is_listed_beside_its_folder_is_read_once():
    Path("in/may").mkdir(parents=True)
    Path("in/may/a.json").write_text('{"a":1}')
    assert list(recordmill.read(Path("in").rglob("*"))) == [{"a": 1}]


def test_nanoseconds_do_not_reach_edi_as_text():
    moment = numpy.datetime64("2024-01-02T12:30:00.000000001")
    record = {"segments": [{"tag": "DTM", "DTM01_2": moment, "DTM01_3": "204"}]}
    with pytest.raises(ValueError, match="fraction of a second"):
        recordmill.write([record], io.BytesIO(), to="edifact")
