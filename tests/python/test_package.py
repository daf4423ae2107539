import datetime
import gzip
import inspect
import io
import json
import multiprocessing
import os
import pickle
import pydoc
import re
import runpy
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import duckdb
import jsonschema
import polars
import pytest
import recordmill
from conftest import ORDERS, PROJECT, converted, orders

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


@pytest.mark.parametrize("path", [ORDERS, *sorted((PROJECT / "tests/samples").iterdir())], ids=str)
def test_records_are_those_of_the_command(path):
    assert list(recordmill.read(path, errors="report")) == converted(path)


def test_every_kind_of_source():
    data = orders(3)
    Path("in.gz").write_bytes(gzip.compress(data))
    expected = converted("in.gz")
    with gzip.open("in.gz") as unpacked:
        for source in [
            "in.gz",
            data,
            io.BytesIO(data),
            io.StringIO(data.decode("latin1")),
            unpacked,
        ]:
            assert list(recordmill.read(source)) == expected
    assert list(recordmill.read([data, "in.gz"])) == expected * 2


def test_folders_patterns_and_any_iterable():
    for name in ["in/b.csv", "in/a.csv", "in/deep/c.txt", "in/.hidden.csv"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"n,x\n{name[-5]},1\n")

    def names(source):
        return "".join(recordmill.read(source, jq=".n", format="csv"))

    assert names("in") == names(Path("in")) == names("in/**/*.{csv,txt}") == "abc"
    assert names("in/*.csv") == "ab"
    assert sorted(names(Path("in").glob("?.csv"))) == ["a", "b"]
    assert names({"in/deep"}) == "c"
    assert recordmill.read_arrow("in").read_all().num_rows == 3
    with pytest.raises(FileNotFoundError):
        recordmill.read("in/*.edi")
    with pytest.raises(TypeError, match="not int"):
        recordmill.read([7])


def test_a_text_stream_leaves_the_encoding_of_the_other_sources():
    Path("latin.csv").write_bytes("n,c\nMüller,b\n".encode("latin1"))
    sources = ["latin.csv", io.StringIO("n,c\nŠa,b\n")]
    assert list(recordmill.read(sources, jq=".n", encoding="latin1")) == ["Müller", "Ša"]


def test_a_profile_may_be_a_dict():
    Path("names.csv").write_text("id,name\n1,one\n")
    profile = {"map": {"jq": '.a | lookup("t").name', "tables": {"t": Path("names.csv")}}}
    assert list(recordmill.read(b"a,b\n1,2\n", profile=profile)) == ["one"]
    with pytest.raises(recordmill.ProfileError, match="eachh"):
        recordmill.read(ORDERS, profile={"records": {"eachh": "LIN"}})


def test_signatures_name_the_options():
    for function in [recordmill.read, recordmill.read_arrow, recordmill.validate, recordmill.ack]:
        assert set(recordmill.Options.__annotations__) < set(inspect.signature(function).parameters)
    assert "envelope:" in pydoc.render_doc(recordmill.write)


def test_ack():
    claims = PROJECT / "examples/claims.837"
    answers = [recordmill.ack(claims, kind=kind, state="state") for kind in ["999", "997"]]
    assert [next(recordmill.read(one, each="message"))["type"] for one in answers] == ["999", "997"]
    assert b"CONTRL" in recordmill.ack(ORDERS.read_bytes(), state="state")
    assert recordmill.ack(answers[0], state="state") == b""
    with pytest.raises(recordmill.Error, match="no EDIFACT or X12"):
        recordmill.ack(b"a,b\n1,2\n")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_reader_that_a_fork_has_inherited_raises():
    reader = recordmill.read(orders(20_000))
    next(reader)

    def child():
        with pytest.raises(recordmill.Error, match="fork"):
            next(reader)
        reader.close()
        assert len(list(recordmill.read(orders(3)))) == 3

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert sum(1 for _ in reader) == 19_999


def test_threads_share_a_reader():
    reader = recordmill.read(orders(20_000), jq=".segments[1].BGM02")
    with ThreadPoolExecutor(4) as threads:
        shares = list(threads.map(list, [reader] * 4))
    assert sorted(one for share in shares for one in share) == sorted(
        f"PO-{number}" for number in range(20_000)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
@pytest.mark.parametrize(
    "call",
    [
        "list(read(b'[1]', jq='last(range(1e15))', profile={'limits': {'mapping_time': '1h'}}))",
        "validate('endless')",
        "read_arrow('endless', jq='empty')",
    ],
)
def test_ctrl_c_stops_the_work(call):
    Path("script.py").write_text(f"""
import os, pathlib, signal, subprocess, time
from recordmill import *
os.mkfifo("endless")
feeder = subprocess.Popen("exec yes '{{}}' > endless", shell=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(2)
try:
    {call}
except KeyboardInterrupt as error:
    kept = error
def may_be_working():
    try:
        return any("recordmill" in task.read_text() for task in pathlib.Path("/proc/self/task").glob("*/comm"))
    except (FileNotFoundError, ProcessLookupError):
        # A thread has ended since it was listed, so the others are looked at again.
        return True
while may_be_working():
    time.sleep(0.05)
feeder.kill()
""")
    subprocess.run([sys.executable, "script.py"], check=True, timeout=60)


def test_options():
    lines = recordmill.read(ORDERS, schema="bundled", each="LIN", jq=".segments[0].LIN01")
    assert list(lines) == ["1", "2", "1"]
    rows = recordmill.read(b"a|1\na|2\n", delimiter="|", header=False, new_record_on=["c1"])
    assert list(rows) == [{"items": [{"c1": "a", "c2": "1"}, {"c1": "a", "c2": "2"}]}]
    stock, profile = PROJECT / "examples/stock.txt", PROJECT / "examples/stock.toml"
    assert list(recordmill.read(stock, profile=profile)) == converted(stock, "--profile", profile)


def test_numbers_are_exact():
    (record,) = recordmill.read(b'{"n":[7,1.10,123456789012345678901234567890,1e-30,null,true]}')
    assert (
        repr(record["n"])
        == "[7, Decimal('1.10'), 123456789012345678901234567890, Decimal('1E-30'), None, True]"
    )


def test_reading_is_lazy_and_on_the_thread_that_asks():
    class Endless:
        given = 0

        def read(self, size):
            assert threading.current_thread() is threading.main_thread()
            self.given += size
            return b'{"a":1}\n' * (size // 8)

    source = Endless()
    with recordmill.read(source) as records:
        assert next(records) == {"a": 1}
    assert source.given < 20e6
    assert list(records) == []


def test_other_threads_run_while_it_waits():
    os.mkfifo("pipe")
    writer = threading.Timer(0.2, Path("pipe").write_bytes, [orders(2)])
    writer.start()
    assert len(list(recordmill.read("pipe"))) == 2


def test_a_rejected_record_raises_after_the_sound_ones():
    data, taken = orders(3, damaged=[1]), []
    with pytest.raises(recordmill.DataError, match="unclosed-message") as raised:
        taken.extend(recordmill.read(data))
    assert len(taken) == 2
    assert pickle.loads(pickle.dumps(raised.value)).report.rejected == 1
    reader = recordmill.read(data, errors="report")
    assert len(list(reader)) == 2
    assert [(one.code, one.line) for one in reader.report.diagnostics] == [
        ("edifact.unclosed-message", 5)
    ]


def test_a_fault_that_costs_nothing_warns():
    with pytest.warns(recordmill.DataWarning, match="unt-count"):
        assert len(list(recordmill.read(orders(1).replace(b"UNT|9", b"UNT|8")))) == 1


def test_mistakes_are_exceptions():
    class Broken:
        def read(self, size):
            if size:
                raise ConnectionError
            return b""

    with pytest.raises(ConnectionError):
        list(recordmill.read(Broken()))
    with pytest.raises(FileNotFoundError):
        recordmill.read("absent")
    with pytest.raises(TypeError, match="eachh"):
        recordmill.read(ORDERS, eachh="LIN")
    with pytest.raises(recordmill.ProfileError, match="column 3"):
        recordmill.read(ORDERS, jq=".[")
    with pytest.raises(recordmill.ProfileError, match="message"):
        list(recordmill.read(ORDERS, each="mesage"))


@pytest.mark.parametrize(
    "options",
    [
        {"format": "edi"},
        {"delimiter": "ab"},
        {"skip_rows": -1},
        {"threads": 0},
        {"memory": "much"},
        {"schema": ""},
        {"each": ["a", "b"]},
        {"map": "a.jq", "jq": "."},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(recordmill.ProfileError, match=f"`{next(iter(options))}`"):
        recordmill.read(ORDERS, **options)


def test_inspect_and_validate():
    report = recordmill.inspect(ORDERS)
    assert (report.format, report.records, report.types) == ("edifact", 2, {"ORDERS": 2})
    assert recordmill.validate(ORDERS, schema="bundled").succeeded
    report = recordmill.validate(PROJECT / "examples/faulty.edi", schema="bundled")
    assert [one.element for one in report.diagnostics] == ["DTM01_2", "UNS01"]


def test_writing():
    assert recordmill.write(recordmill.read(ORDERS), "out.edi").records == 2
    assert converted("out.edi") == converted(ORDERS)
    out = io.BytesIO()
    row = {"price": Decimal("1.50"), "day": datetime.date(2025, 3, 14), "tiny": Decimal("1E-7")}
    recordmill.write([row], out, to="csv")
    assert out.getvalue().splitlines() == [b"price,day,tiny", b"1.50,2025-03-14,0.0000001"]
    recordmill.write(({"n": n} for n in range(100_000)), "many.jsonl")
    assert converted("many.jsonl") == [{"n": n} for n in range(100_000)]


def test_a_write_that_fails_leaves_the_file():
    Path("out.edi").write_text("before")
    for records, error in [
        ([{"a": 1}], recordmill.DataError),
        ([{1}], TypeError),
        ([float("inf")], ValueError),
    ]:
        with pytest.raises(error):
            recordmill.write(records, "out.edi")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.edi", "before")]


def test_arrow():
    data = b'{"sku":"A","price":1.10}\n{"sku":"B","price":0.2,"late":{"n":3}}\n'
    assert polars.DataFrame(recordmill.read_arrow(data)).to_dict(as_series=False) == {
        "sku": ["A", "B"],
        "price": [Decimal("1.10"), Decimal("0.20")],
        "late.n": [None, 3],
    }
    assert list(recordmill.read_arrow(data).read_pandas()["sku"]) == ["A", "B"]
    assert duckdb.from_arrow(recordmill.read_arrow(data)).sum("price").fetchall() == [
        (Decimal("1.30"),)
    ]
    assert [len(batch) for batch in recordmill.read_arrow(data, batch_size=1)] == [1, 1]
    with pytest.warns(recordmill.DataWarning, match="input.empty"):
        assert recordmill.read_arrow(b"").read_all().num_rows == 0
    with pytest.raises(recordmill.DataError):
        recordmill.read_arrow(data + b"{")


def test_arrow_has_each_declared_type():
    parse_time = datetime.datetime.fromisoformat
    types = {
        "text": ("é", "é"),
        "boolean": ("true", True),
        "integer": ("-7", -7),
        "double": ("0.5", 0.5),
        "decimal(18,2)": ("1.5", Decimal("1.50")),
        "date": ("2025-03-14", datetime.date(2025, 3, 14)),
        "timestamp": ("2025-03-14T09:15:00", parse_time("2025-03-14T09:15:00")),
        "timestamptz": ("2025-03-14T09:15:00+01:00", parse_time("2025-03-14T08:15Z")),
    }
    Path("p.toml").write_text("".join(f'write.types."{name}" = "{name}"\n' for name in types))
    row = json.dumps({name: text for name, (text, _) in types.items()})
    table = recordmill.read_arrow(f"{{}}\n{row}\n".encode(), profile="p.toml").read_all()
    table.validate(full=True)
    assert table.to_pylist() == [
        dict.fromkeys(types),
        {name: value for name, (_, value) in types.items()},
    ]


def test_arrow_batches_come_before_the_source_ends():
    source = io.BytesIO(b"n,text\n" + (b"1.5," + b"x" * 1000 + b"\n") * 150_000 + b"x,y\n")
    reader = recordmill.read_arrow(source, jq="{n: (.n | dec), text}", batch_size=100)
    assert reader.read_next_batch()["n"].to_pylist() == [Decimal("1.5")] * 100
    assert source.tell() < len(source.getbuffer())
    with pytest.raises(recordmill.DataError, match="no number"):
        reader.read_all()


def test_the_examples_of_the_manual_run():
    Path("examples").symlink_to(PROJECT / "examples")
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.DOTALL)
    Path("manual.py").write_text("\n".join(blocks))
    runpy.run_path("manual.py")
    assert len(converted("lines.csv")) == 3


def test_the_json_schema_takes_every_profile_and_no_misspelt_key():
    schema = json.loads((PROJECT / "formats/profile.schema.json").read_text())
    paths = [*PROJECT.glob("formats/profiles/*.toml"), *PROJECT.glob("examples/**/*.toml")]
    # The payer's guide is an EDI schema and no profile.
    paths.remove(PROJECT / "examples/payer/837.toml")
    for path in paths:
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
    for wrong in [{"records": {"eachh": "x"}}, {"input": {"format": "edi"}}]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)
