"""Each place that the viewer lights is compared with where the value was put."""

import gzip
import zipfile
from pathlib import Path

import openpyxl
import placed_files as make
import pytest
from placed_files import Placed, PlacedFile
from playwright.sync_api import expect
from viewer_page import ServerTab, expect_lit

CASES = {
    "edifact": (make.edifact, "latin1"),
    "edifact with other signs": (make.edifact_with_other_signs, "utf-8"),
    "edifact by lines": (make.edifact, "utf-8", "--schema=bundled", "--each=LIN"),
    "x12": (make.x12, "utf-8"),
    "x12 with moved levels": (make.x12, "utf-8", "--schema=bundled", "--each", "interchange"),
    "csv": (make.csv, "utf-8"),
    "csv in UTF-16": (make.csv, "utf-16-le"),
    "csv in groups": (make.csv, "cp1252", "--encoding=cp1252", "--group-by=id"),
    "csv by a layout": (make.csv_layout, "utf-8"),
    "fixed": (make.fixed, "utf-8"),
    "fixed by items": (make.fixed, "cp850", "--encoding=cp850", "--each=item"),
    "fixed without a layout": (make.whole_lines, "utf-8"),
    "bwa": (make.bwa, "utf-8"),
    "mainframe": (make.mainframe, "cp037"),
    "json": (make.json_array, "utf-8"),
    "xml": (make.xml, "utf-8"),
    "xml in UTF-16": (make.xml, "utf-16-le"),
    "idoc": (make.idoc, "utf-8"),
    "idoc by boxes": (make.idoc, "utf-8", "--each=Z1BOX"),
    "idoc in xml": (make.idoc_xml, "utf-8"),
    "cargo-imp": (make.cargo_imp, "utf-8"),
}
# The records of these cases leave such values out, or have them only in their envelopes.
IN_NO_RECORD = {
    "edifact": {"UNB"},
    "edifact with other signs": {"UNB"},
    "edifact by lines": {"UNB", "UNS", "UNS01", "UNT", "UNT01", "UNT02"},
    "x12": {"GS", "GE", "GE01", "GE02", "IEA", "IEA01", "IEA02"},
    "fixed by items": {"head"},
}


def generate(name, count):
    write, encoding, *flags = CASES[name]
    out = PlacedFile(name, encoding, *flags)
    write(out, count)
    return out


def shown_values(detail):
    """The values and tags of a record that have a place. The raw text must have each one's bytes."""
    for row in detail["rows"]:
        for place in row["places"] if row["role"] != "group" else []:
            yield Placed(row["key"], row["value"], place["start"], place["end"]), row["spans"]


def assert_places_are_true(out, detail):
    known = set(out.values)
    raw = detail["raw"].encode("utf-16-le")
    for value, spans in shown_values(detail):
        assert value in known
        for span in spans:
            lit = raw[2 * span["start"] : 2 * span["end"]].decode("utf-16-le")
            assert lit == out.data[value.start : value.end].decode(out.encoding)


@pytest.mark.parametrize("name", CASES)
def test_every_value_has_its_true_place(serve, name):
    out = generate(name, 12)
    Path("in").write_bytes(out.data)
    tab = ServerTab(serve("in", *out.flags))
    assert tab.session["rejected"] == 0, tab.ask("faults")
    found = set()
    for index in range(tab.session["records"]):
        detail = tab.ask("record", target={"record": index})
        assert_places_are_true(out, detail)
        found |= {value for value, _ in shown_values(detail)}
    assert {value.key for value in set(out.values) - found} == IN_NO_RECORD.get(name, set())


@pytest.mark.parametrize(
    ("name", "packing"),
    [*((name, "plain") for name in CASES), ("edifact by lines", "gzip"), ("csv in UTF-16", "gzip")],
)
def test_places_hold_far_into_a_file(serve, name, packing):
    out = generate(
        name, 12 * 600_000 // len(generate(name, 12).data) if name != "mainframe" else 60_000
    )
    Path("in").write_bytes(gzip.compress(out.data, 1) if packing == "gzip" else out.data)
    tab = ServerTab(serve("in", *out.flags))
    # A head's fields stand between the records of its items.
    outside = {"kind", "day", *IN_NO_RECORD.get(name, set())}
    wanted = [value for value in out.values if value.key not in outside and value.value]
    for value in [*out.random.sample(wanted, 3), wanted[-1]]:
        place = {"document": 0, "bytes": {"start": value.start, "end": value.end}}
        detail = tab.ask("record", target={"bytes": place})
        assert_places_are_true(out, detail)
        chosen = detail["rows"][detail["chosen"]["row"]]
        assert (chosen["key"], chosen["value"]) == (value.key, value.value)
        assert chosen["places"] == [place["bytes"]]


def test_a_large_json_or_xml_record_is_marked_as_it_streams(serve):
    for name, opening, closing in [("json", b'{"all":', b"}"), ("xml", b"<Order>", b"</Order>")]:
        out = PlacedFile(name, "utf-8")
        out.text(opening)
        CASES[name][0](out, 12_000)
        out.text(closing)
        Path("in").write_bytes(out.data)
        tab = ServerTab(serve("in", *(["--each=Order"] if name == "xml" else ["--each=$"])))
        assert tab.session["records"] == 1
        value = out.values[-1]
        place = {"document": 0, "bytes": {"start": value.start, "end": value.end}}
        detail = tab.ask("record", target={"bytes": place})
        assert_places_are_true(out, detail)
        assert detail["has_earlier_rows"]
        assert detail["rows"][detail["chosen"]["row"]]["places"] == [place["bytes"]]


def test_cells_of_sheets_and_members_of_archives(serve):
    book = openpyxl.Workbook()
    for cells in [["a", "b", "c"], *([1, 'x"\n', "1"] for _ in range(30_000))]:
        book.active.append(cells)
    book.save("book.xlsx")
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("first.csv", "a,b,c\n1,1,1\n")
        archive.write("book.xlsx")
    tab = ServerTab(serve("in.zip"))
    assert [record["member"][:9] for record in tab.ask("records")[:2]] == ["first.csv", "book.xlsx"]
    for index in [1, 30_000]:
        detail = tab.ask("record", target={"record": index})
        start = detail["own"]["start"]
        assert detail["raw"][start : detail["own"]["end"]].rstrip("\n") == r'1,"x\u0022\n","1"'
        spans = [
            (span["start"] - start, span["end"] - start)
            for row in detail["rows"]
            for span in row["spans"]
        ]
        assert spans == [(0, 1), (3, 12), (15, 16)]


@pytest.mark.parametrize("name", ["edifact by lines", "csv in UTF-16", "fixed", "xml"])
def test_the_page_lights_the_true_place_in_both_directions(view, name):
    out = generate(name, 1)
    Path("in").write_bytes(out.data)
    page = view("in", *out.flags)
    detail = ServerTab(page.url).ask("record", target={"record": 0})
    rows = [
        (index, row) for index, row in enumerate(detail["rows"]) if row["value"] and row["places"]
    ]
    assert len(rows) > 1
    for index, row in rows[-6:]:
        start, end = row["places"][0]["start"], row["places"][0]["end"]
        assert Placed(row["key"], row["value"], start, end) in out.values
        item = page.locator(f'#tree [data-row="{index}"]')
        item.click()
        before = out.data[max(start - 40, detail["bytes"]["start"]) : start]
        expect_lit(
            page, out.data[start:end].decode(out.encoding), before.decode(out.encoding, "ignore")
        )
        page.keyboard.press("Home")
        page.locator(f'#raw [data-row="{index}"]').first.click()
        expect(item).to_have_attribute("aria-selected", "true")
