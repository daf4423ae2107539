import gzip
import json
import os
import re
import runpy
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import PROJECT, converted, orders
from pyspark.sql import SparkSession
from recordmill import Error, _native

ROWS = range(30_000)
STOCK = PROJECT / "examples/stock.toml"


def repeated(name, times):
    return (PROJECT / name).read_bytes() * times


INPUTS = {
    "edifact": (lambda: orders(9000, damaged=[17, 4500, 8999]), {}),
    "cut off": (lambda: orders(9000)[:-40].replace(b"UNZ|100|4000", b"UNZ|101|4000"), {}),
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


def rows_of(slices, options):
    runs = (_native.read_slice(text, options) for _, text in slices)
    return [{"record": None, **row} for run in runs for row in run]


@pytest.mark.parametrize("name", INPUTS)
def test_slices_of_any_size_give_the_same_rows(name):
    make, options = INPUTS[name]
    Path("in").write_bytes(make())
    whole = rows_of(_native.cut("in", options, 1 << 40), options)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    assert records(whole) == converted("in", *flags)
    for size in [1, 500_000]:
        slices = _native.cut("in", options, size)
        assert (len(slices) == 1) == (name in NOT_CUT)
        rows = rows_of(slices, options)
        assert records(rows) == records(whole)
        assert sorted(map(str, rows)) == sorted(map(str, whole))


def test_a_file_that_changes_is_noticed():
    Path("in").write_bytes(orders(9000))
    slices = _native.cut("in", {}, 1)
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
    (code,) = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/spark.md").read_text(), re.DOTALL)
    Path("manual.py").write_text(code.replace("/data/orders", str(PROJECT / "examples/orders.edi")))
    assert runpy.run_path("manual.py", {"spark": spark})["lines"].count() == 3
