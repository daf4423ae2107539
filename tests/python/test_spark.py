import datetime
import gzip
import json
import os
import re
import runpy
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow
import pytest
import recordmill
from conftest import PROJECT, converted, orders
from pyspark.sql import SparkSession
from pyspark_recordmill._schema import OWN_COLUMNS
from pyspark_recordmill._shipping import ShippedFiles
from recordmill import Error, _columns, _native

ROWS = range(30_000)
STOCK = PROJECT / "examples/stock.toml"


def repeated(name, times):
    return (PROJECT / name).read_bytes() * times


INPUTS = {
    "edifact": (lambda: orders(9000, damaged=[17, 4500, 8999]), {}),
    "cut off": (lambda: orders(9000)[:-40].replace(b"UNZ|100|4000", b"UNZ|101|4000"), {}),
    "warned": (
        lambda: orders(9000).replace(b"UNT|9", b"UNT|8").replace(b"UNZ|100|", b"UNZ|100|0"),
        {},
    ),
    "loops": (lambda: orders(9000, damaged=[4500]), {"schema": "bundled", "each": "LIN"}),
    "mapped": (
        lambda: orders(9000),
        {"jq": '.segments[1].BGM02 | select(test("7")) | ., tonumber?'},
    ),
    "numbered": (lambda: orders(9000), {"jq": "[$index, $records]"}),
    "gathered": (lambda: orders(9000), {"new_record_on": "UNB05"}),
    "grouped": (lambda: orders(9000), {"group_by": "UNB01,UNB05"}),
    "gzip": (lambda: gzip.compress(orders(9000)), {}),
    "x12": (lambda: repeated("tests/samples/claims.x12", 3000), {"each": "message"}),
    "idoc": (lambda: repeated("tests/samples/parcels.idoc", 1000), {}),
    "layout": (lambda: repeated("examples/stock.txt", 8000), {"profile": STOCK}),
    "csv": (
        lambda: (
            "n;text\r\n"
            + "".join(f'{n};"é\n{n};""x"" {"y" * 20}"{";!" * (n % 9999 == 5)}\r\n' for n in ROWS)
        ).encode("utf-16"),
        {},
    ),
    "json": (
        lambda: json.dumps({"head": 1, "rows": [{"n": n, "t": "]" * 30} for n in ROWS]}).encode(),
        {"each": "rows", "jq": "[.n, $envelope]"},
    ),
    "xml": (
        lambda: (
            '<a xmlns:p="u" k="1">'
            + "".join(f"<p:b><n>{n}</n><t>text &amp; more</t></p:b>\n" for n in ROWS)
            + "</a>"
        ).encode(),
        {"each": "b"},
    ),
    "giant": (lambda: json.dumps([1, list(range(300_000)), 2, list(range(200_000))]).encode(), {}),
}
NOT_CUT = ["numbered", "gathered", "grouped", "gzip"]


def records(rows):
    return [json.loads(row["record"], parse_float=Decimal) for row in rows if row["record"]]


def cut(options, size):
    return _native.cut(["in"], options, size)[0]


def rows_of(slices, options):
    names = [*OWN_COLUMNS, "corrupt"]
    settings = {
        "columns": [],
        "own_columns": names,
        "mode": "permissive",
        "ignores_corrupt_files": False,
    }
    run = _native.read_slices([text for _, text in slices], options, settings)
    groups = _columns.read_groups(run, [kind for _, kind in _columns.read_fields(run)])
    return [row for group in groups for row in pyarrow.table(group, names).to_pylist()]


@pytest.mark.parametrize("name", INPUTS)
def test_slices_of_any_size_give_the_same_rows(name):
    make, options = INPUTS[name]
    Path("in").write_bytes(make())
    whole = rows_of(cut(options, 1 << 40), options)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    assert records(whole) == converted("in", *flags)
    for size in [1, 500_000]:
        slices = cut(options, size)
        assert (len(slices) == 1) == (name in NOT_CUT)
        rows = rows_of(slices, options)
        assert records(rows) == records(whole)
        assert sorted(map(str, rows)) == sorted(map(str, whole))


def test_a_file_that_changes_is_noticed():
    Path("in").write_bytes(orders(9000))
    slices = cut({}, 1)
    Path("in").write_bytes(orders(9001))
    with pytest.raises(Error, match="has changed"):
        rows_of(slices, {})


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    os.chdir(tmp_path_factory.mktemp("spark"))
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(
        "spark.ui.enabled", False
    )
    session = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    yield session
    session.stop()


@pytest.mark.parametrize(("size", "partitions"), [(1 << 30, 1), (500_000, 3), (1, 5)])
def test_one_file_over_executors(spark, tmp_path, size, partitions):
    path = tmp_path / "in.edi"
    path.write_bytes(orders(9000, damaged=[17, 4500]).replace(b"UNZ|100|7000", b"UNZ|101|7000"))
    frame = spark.read.format("recordmill").option("partition_bytes", size).load(str(path))
    rows = frame.selectExpr("*", "spark_partition_id() AS part").collect()
    assert records(rows) == converted(path)
    assert len({row.part for row in rows}) == partitions
    rejected = [row for row in rows if row.error]
    assert [row.code for row in rejected] == ["edifact.unclosed-message"] * 2 + [
        "edifact.missing-content"
    ]
    assert path.read_bytes()[rejected[1].start : rejected[1].end].startswith(b"UNH|4500|")
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3


def test_many_files(spark, tmp_path):
    paths = [tmp_path / f"{number:02}.csv" for number in range(20)]
    for number, path in enumerate(paths):
        path.write_text(f"{number},a\n{number},b\n")
    (tmp_path / "_SUCCESS").write_text("?")
    reader = spark.read.format("recordmill").options(header=False, partition_bytes=1 << 20)
    expected = converted(*paths, "--no-header")
    assert records(reader.load(str(tmp_path)).collect()) == expected
    assert (
        records(reader.load([f"{tmp_path}/0*.csv", f"file://{tmp_path}/1*.csv"]).collect())
        == expected
    )


def test_the_example_of_the_manual_runs(spark):
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/spark.md").read_text(), re.DOTALL)
    for folder, example in [("orders", "orders.edi"), ("remittances", "remittance.835")]:
        Path(folder).mkdir()
        Path(folder, example).write_bytes((PROJECT / "examples" / example).read_bytes())
    Path("manual.py").write_text("".join(blocks).replace("/data", os.getcwd()))
    made = runpy.run_path("manual.py", {"spark": spark})
    made["query"].awaitTermination()
    assert made["lines"].count() == 3
    assert [row.paid for row in made["claims"].collect()] == [190, -40]
    assert spark.read.parquet(os.path.abspath("claims")).count() == 2


def load(spark, path, schema=None, **options):
    reader = spark.read.format("recordmill").options(**options)
    return (reader.schema(schema) if schema else reader).load(os.path.abspath(path))


def test_a_schema_gives_typed_columns_and_the_modes_of_spark(spark):
    text = (
        "Q,p,at,other\n1,2.5,2025-07-01T12:00:00,x\n3000000000,1,,x\n2,1.234,,x\n3,1,,x,y\n4,,,x\n"
    )
    Path("in.gz").write_bytes(gzip.compress(text.encode()))
    schema = "q int, p decimal(12,2), at timestamp, bad string, _line long"
    options = {"columnNameOfCorruptRecord": "bad", "timeZone": "Europe/Berlin"}
    frame = load(spark, "in.gz", schema, **options)
    rows = frame.selectExpr("q", "p", "unix_seconds(at) % 86400 / 3600", "bad", "_line").collect()
    assert [tuple(row) for row in rows] == [
        (1, Decimal("2.50"), 10, None, 2),
        (None, None, None, "3000000000,1,,x", 3),
        (None, None, None, "2,1.234,,x", 4),
        (None, None, None, "3,1,,x,y", 5),
        (4, None, None, None, 6),
    ]
    dropped = load(spark, "in.gz", schema, mode="DROPMALFORMED", **options)
    assert [row.q for row in dropped.collect()] == [1, 4]
    with pytest.raises(Exception, match="in.gz:3: .*holds integers from"):
        load(spark, "in.gz", schema, mode="FAILFAST", **options).collect()


def test_each_warning_stands_in_the_row_of_its_record(spark):
    Path("in").write_bytes(orders(300).replace(b"UNT|9|1", b"UNT|8|1"))
    frame = load(spark, "in", "n int, warnings array<string>", jq="{n: .segments[0].UNH01}")
    warned = {row.n: row.warnings for row in frame.where("warnings IS NOT NULL").collect()}
    assert list(warned) == [n for n in range(300) if str(n)[0] == "1"]
    assert [one.split(":")[0] for one in warned[199]] == ["edifact.unt-count"]


def test_the_file_options_of_spark(spark):
    Path("in/deep").mkdir(parents=True)
    Path("in/_temporary").mkdir()
    for name in ["a.csv", "b.txt", "deep/c.csv", "a.csv._COPYING_", "_temporary/e.csv"]:
        Path("in", name).write_text(f"n;x\n{name[-5]};1\n")
    os.utime("in/a.csv", (0, datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC).timestamp()))
    Path("in/d.gz").write_bytes(gzip.compress(b"n;x\nd;1\n")[:12])
    Path("empty").mkdir()

    def names(path, **options):
        return "".join(row.n for row in load(spark, path, "n string", **options).collect())

    assert names("in", pathGlobFilter="*.csv", sep=";", partition_bytes="8m") == "ac"
    assert names("in/*.{csv,txt}", modifiedAfter="2021-01-01T00:00:00") == "b"
    assert names("in", recursiveFileLookup=False, ignoreCorruptFiles=True) == "ab"
    assert names("in", pathGlobFilter="[^a]*.csv") == "c"
    assert names("in/**/*.csv") == "ac"
    assert names("empty") == ""
    with pytest.raises(Exception, match="input.unreadable"):
        names("in", mode="DROPMALFORMED")


def test_a_stream_reads_each_file_once_across_restarts(spark):
    Path("in").mkdir()

    def arrive(*names):
        for name in names:
            Path("in", name).write_text(f"n,x\n{name},1\n")
            os.utime(Path("in", name), (0, 1))
        stream = spark.readStream.format("recordmill").schema("n string")
        writer = stream.option("maxFilesPerTrigger", 2).load(os.path.abspath("in")).writeStream
        writer = writer.option("checkpointLocation", os.path.abspath("checkpoint"))
        query = writer.trigger(availableNow=True).start(os.path.abspath("out"))
        query.awaitTermination()
        return sorted(row.n for row in spark.read.parquet(os.path.abspath("out")).collect())

    assert arrive("b", "c", "d", "e.part") == ["b", "c", "d"]
    assert len(list(Path("checkpoint/commits").glob("[0-9]"))) == 2
    Path("in/b").unlink()
    assert arrive("a") == ["a", "b", "c", "d"]


def test_a_bucket_needs_no_mount(spark, bucket):
    for name in ["a.csv", "deep/b.csv", "_SUCCESS.csv"]:
        recordmill.write([{"n": name, "x": 1}], f"{bucket}/in/{name}")
    keys = {
        "endpoint": "ENDPOINT_URL",
        "access.key": "ACCESS_KEY_ID",
        "secret.key": "SECRET_ACCESS_KEY",
    }
    options = {f"fs.s3a.{key}": os.environ[f"AWS_{name}"] for key, name in keys.items()}
    reader = spark.read.format("recordmill").schema("n string").options(**options)
    rows = reader.load(["s3a://bucket/in", f"{bucket}/in/a.csv"]).collect()
    assert [row.n for row in rows] == ["a.csv", "deep/b.csv", "a.csv"]


def test_a_profile_travels_to_an_executor_that_lacks_it():
    Path("own").mkdir()
    Path("own/p.toml").write_text("map.file = '../m.jq'")
    Path("m.jq").write_text(".a + 1")
    shipped = ShippedFiles({"profile": os.path.abspath("own/p.toml")})
    Path("m.jq").unlink()
    with shipped.options() as options:
        assert list(recordmill.read(b'{"a":1}', **options)) == [2]
