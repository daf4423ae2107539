"""The viewer's page for files, in real browsers."""

import csv
import http.client
import os
import shutil
import sqlite3
import subprocess
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import urlparse

import openpyxl
from conftest import COMMAND, ORDERS, PROJECT, converted, orders
from playwright.sync_api import expect
from viewer_page import (
    ServerTab,
    choose,
    download,
    expect_lit,
    expect_summary,
    hold_answers,
    open_path,
    picture,
    row,
)

REMITTANCE = PROJECT / "examples/remittance.835"


def test_faults_light_the_wrong_value_in_its_own_record(view):
    data = orders(300, damaged=[5]).replace(b"UNT|9|250", b"UNT|7|250")
    Path("in").write_bytes(data.replace(b"UNZ|100|200", b"UNZ|99|200"))
    page = view("in")
    faults = page.locator("#faults li")
    faults.filter(has_text="UNT says 7").click()
    expect(page.locator("#records [aria-selected=true]")).to_contain_text("PO-250")
    expect_lit(page, "7", after="UNT|")
    expect(page.locator("#advice")).to_contain_text("UNT says 7")
    page.keyboard.press("End")
    expect_lit(page, "99", after="UNZ|")
    page.keyboard.press("Home")
    expect(page.locator("#rejection")).to_contain_text("rejected")
    expect(page.locator("#raw")).to_contain_text("PO-5~")


def test_a_missing_element_lights_its_segment_in_its_own_loop(view):
    lines = "LIN+1++A'QTY+21:1'LIN+2++B'QTY+21:1'LIN+3++C'QTY+21'"
    Path("in").write_text(f"UNH+1+ORDERS:D:96A:UN'BGM+220+1'DTM+137'{lines}UNS+S'UNT+11+1'")
    page = view("in", "--schema=bundled", "--each=LIN")
    page.locator("#faults li", has_text="QTY01_2").click()
    expect(page.locator("#tree-note")).to_have_text("record 3")
    expect_lit(page, "QTY", after="LIN+3++C'")


def test_every_fault_is_listed_and_marks_its_record(view):
    Path("in").write_bytes(orders(1200).replace(b"UNT|9", b"UNT|8"))
    page = view("in")
    expect_summary(page, "1,200 faults")
    page.locator("#faults li").nth(99).click()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#tree-note")).to_have_text("record 101")
    page.keyboard.press("End")
    expect(page.locator("#records [aria-selected=true].warning")).to_contain_text("PO-1199")


def test_search_and_keys(view):
    Path("in").write_bytes(orders(5000, damaged=[4321]))
    page = view("in")
    expect_summary(page, "4,999 records")
    chosen = page.locator("#records [aria-selected=true]")
    count = page.locator("#records-pager output")
    expect(chosen).to_contain_text("PO-0")
    page.keyboard.type("jjk")
    expect(chosen).to_contain_text("PO-1")
    page.keyboard.type("/b432\n")
    expect(count).to_have_text("11 hits")
    expect_lit(page, "B432")
    page.keyboard.press("j")
    expect_lit(page, "B432", after="A4320~QTY|21:1~LIN|2||")
    page.keyboard.press("Escape")
    expect(count).to_have_text("4,301–4,400 of 5,000")
    page.get_by_label("Go to record").fill("4000")
    page.keyboard.press("Enter")
    expect(chosen).to_contain_text("PO-3999")
    for key in ["Escape", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("#tree")).to_contain_text("PO-4000")
    for key in ["t", "End", "ArrowLeft"]:
        page.keyboard.press(key)
    expect_lit(page, "UNT")
    for key in ["r", "Home", "ArrowDown", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    expect(page.locator("#tree [aria-selected=true]")).to_have_text("BGM02PO-4000")


def test_search_finds_raw_text_values_and_what_is_in_no_record(serve):
    def lit(tab, text):
        found = tab.ask("search", text=text)
        details = [tab.ask("record", target=hit["target"]) for hit in found["hits"]]
        assert found["is_done"]
        return [
            one["raw"][span["start"] : span["end"]]
            for one in details
            for span in one["chosen"]["spans"]
        ]

    tab = ServerTab(serve(ORDERS))
    assert lit(tab, "larkfield?'s") == ["Larkfield?'s"] * len(lit(tab, "Larkfield's")) != []
    assert set(lit(tab, "Larkfield's")) == {"Larkfield?'s Hardware"}
    Path("in.xml").write_text(
        "<r><id>N-1</id>" + "<l><a>é </a><b>é </b></l>" * 2 + "</r>", "utf-16"
    )
    tab = ServerTab(serve("in.xml", "--each=l"))
    assert lit(tab, "n-1") == ["N-1"]
    assert lit(tab, "É ") == ["é "] * 4


def test_rules_move_the_boundaries_and_become_a_profile(view):
    Path("in").write_bytes(orders(250))
    page = view("in")
    expect_summary(page, "250 records")
    expect(page.locator("#each-options [value=LIN]")).to_have_count(1)
    page.get_by_label("Force single").check()
    expect_summary(page, "· 1 record ·")
    page.get_by_label("Force single").uncheck()
    for name, text in [("group_by", "UNB01,UNB05"), ("new_record_on", "UNB05")]:
        expect_summary(page, "250 records")
        choose(page, name, text)
        expect_summary(page, "· 3 records")
        choose(page, name, "")
    choose(page, "each", "LIN")
    expect(page.locator("#problem")).to_contain_text("with “Schema”")
    choose(page, "schema", "bundled")
    expect_summary(page, "500 records")
    page.locator("#records li").nth(1).click()
    expect(page.locator("#tree")).to_contain_text("B0")

    for code, words in [
        (".[", "column 3"),
        ("1 |\n .a", "line 2, column 2"),
        ("last(range(1e18))", "has not ended"),
        ("[$index, $records, .envelope.BGM02]", '[2,500,"PO-0"]'),
    ]:
        page.locator("#jq").fill(code)
        expect(page.locator("#output")).to_contain_text(words)
    download(page, "Download profile", "profile.toml")
    assert tomllib.loads(Path("profile.toml").read_text())["records"] == {"each": "LIN"}
    assert converted("in", "--profile", "profile.toml")[499] == [500, 500, "PO-249"]


def test_the_profile_is_what_the_page_shows_and_runs_elsewhere(view):
    Path("a").mkdir()
    Path("a/names.csv").write_text("code,name\n1,one\n")
    Path("a/map.jq").write_text('."x, y" | lookup("names"; "name")')
    Path("a/p.toml").write_text('[map]\nfile = "map.jq"\ntables.names = "names.csv"')
    Path("in.csv").write_text('"x, y",z\n1,a\n1,b\n')
    page = view("in.csv", "--profile", "a/p.toml")
    expect(page.get_by_label("Use a/p.toml")).to_be_checked()
    expect(page.locator("#output")).to_contain_text("one")
    download(page, "Download profile", "b/mapped.toml")
    assert converted("in.csv", "--profile", "b/mapped.toml") == converted(
        "in.csv", "--profile", "a/p.toml"
    )

    page.locator("#jq").fill("")
    page.locator("[name=group_by]").fill('"x, y"')
    download(page, "Download profile", "b/grouped.toml")
    assert [
        len(group["items"]) for group in converted("in.csv", "--profile", "b/grouped.toml")
    ] == [2]

    for box, text, words in [("#jq", ".[", "column 3"), ("[name=schema]", "absent", "absent")]:
        page.locator(box).fill(text)
        page.get_by_role("button", name="Download profile").click()
        expect(page.locator("#problem")).to_contain_text(words)


def test_tables_are_shown_and_downloaded(view):
    page = view(REMITTANCE)
    page.locator("[name=table]").select_option("claims")
    claims = converted(REMITTANCE, "--table=claims")
    expect(page.locator("#table th")).to_have_text(list(claims[0]))
    expect(page.locator("#table tr")).to_have_count(len(claims) + 1)
    picture(page, "table")
    download(page, "Download as CSV", "claims.csv")
    with open("claims.csv", newline="") as file:
        assert [one["paid"] for one in csv.DictReader(file)] == [str(one["paid"]) for one in claims]
    download(page, "Download profile", "claims.toml")
    assert converted(REMITTANCE, "--profile", "claims.toml") == claims

    Path("in").write_bytes(orders(300, damaged=[7]))
    open_path(page, "in")
    expect_summary(page, "299 records")
    page.get_by_role("button", name="Whole file").click()
    page.locator("#jq").fill('{order: seg("BGM").BGM02, sum: "=1+1"}')
    expect(page.locator("#table tr").nth(1)).to_have_text("PO-0=1+1")
    expect(page.locator("#output-note")).to_contain_text("The first 200 rows · 1 record rejected")
    download(page, "Download as xlsx", "orders.xlsx")
    sheet = openpyxl.load_workbook("orders.xlsx").active
    assert (sheet.max_row, sheet["A300"].value, sheet["B300"].data_type) == (300, "PO-299", "s")
    expect(page.locator("#output-note")).to_contain_text("The download lacks something")


def test_each_tab_has_its_own_file(view):
    first = view(ORDERS)
    first.locator("#jq").fill("$input")
    second = first.context.new_page()
    second.goto(first.url)
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("member.csv", "a,b\n1,2\n")
    open_path(second, "in.zip")
    expect(second.locator("#records")).to_contain_text("member.csv")
    second.locator("#jq").fill("$input")
    expect(second.locator("#output")).to_have_text(f'"{converted("in.zip", "--jq=$input")[0]}"')

    first.bring_to_front()
    first.locator("#records li").nth(1).click()
    expect(first.locator("#tree")).to_contain_text("PO-7002")
    choose(first, "each", "interchange")
    expect_summary(first, "· 1 record ·")
    first.reload()
    expect_summary(first, "orders.edi · edifact · 1 record ·")
    expect(first.locator("[name=each]")).to_have_value("interchange")
    expect(first.locator("#output")).to_have_text('"orders.edi"')


def test_a_changed_file_is_read_again_with_its_rules_and_its_mapping(view):
    Path("in").write_bytes(orders(3).replace(b"UNT|9|1", b"UNT|8|1"))
    page = view("in", "--schema=bundled")
    choose(page, "each", "LIN")
    expect_summary(page, "6 records")
    page.locator("#records li").nth(3).click()
    page.locator("#jq").fill("[$records, .segments[0].LIN03]")
    expect(page.locator("#output")).to_have_text('[6,"B1"]')
    Path("in").write_text("a,b\n1,2\n")
    expect(page.locator("#notice")).to_be_visible()
    expect(page.locator("#tree li")).to_have_count(0)
    Path("saved").write_bytes(orders(4).replace(b"B1~", b"mended~"))
    os.replace("saved", "in")
    expect(page.locator("#output")).to_have_text('[8,"mended"]')
    expect(page.locator("#raw")).to_contain_text("mended")
    expect(page.locator("#faults li", has_text="UNT says")).to_have_count(0)


def test_a_late_answer_does_not_overwrite_typing(view):
    Path("in.csv").write_text("order,line\n1,1\n1,2\n")
    page = view("in.csv")
    expect_summary(page, "2 records")
    hold_answers(page, "open")
    choose(page, "group_by", "order")
    page.keyboard.type("li")
    page.evaluate("answer()")
    expect_summary(page, "· 1 record ·")
    page.keyboard.type("ne")
    expect(page.locator("[name=new_record_on]")).to_have_value("line")


def test_other_files_open_whatever_the_start_flags(view, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with zipfile.ZipFile("whole.zip", "w") as archive:
        archive.writestr("a.csv", os.urandom(9000))
    Path("cut.zip").write_bytes(Path("whole.zip").read_bytes()[:3000])
    Path("empty").touch()
    Path("grey.gif").write_bytes(b"GIF89a\x01\0\x01\0\xf7\0\0" + bytes(n // 3 for n in range(768)))
    Path("a b.json").write_text('{"number": "N-1", "addresses": [{"a": 1}, {"a": 2}]}')
    Path("prose").write_text("Dear partner, here is no order at all.\nYours")
    page = view(ORDERS, "--schema", "bundled")
    expect(page.locator("#tree")).to_contain_text("PO-7001")
    open_path(page, "cut.zip")
    expect(page.locator("#notice")).to_contain_text("gives no record")
    expect(page.locator("#file")).not_to_contain_text("PO-7001")
    for path, place, words in [
        ("empty", "#notice", "The file is empty"),
        ("grey.gif", "#faults", "a GIF picture"),
        ("prose", "#raw", "Dear partner"),
        ('"~/a b.json"', "#tree", "N-1"),
        (PROJECT / "examples/prices.csv", "#summary", "csv · 3 records"),
        ("absent", "#problem", "cannot read absent"),
    ]:
        open_path(page, path)
        expect(page.locator(place)).to_contain_text(words)
    page.get_by_label("Close this message").click()
    expect(page.locator("#problem")).to_be_hidden()


def test_a_query_is_shown(view):
    with sqlite3.connect("shop.db") as database:
        database.executescript("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, '1'), (2, 'x')")
    for source in [["shop.db"], ["--url", "sqlite:shop.db"]]:
        page = view(*source, "--query", "SELECT * FROM t WHERE a >= $1", "--param", "1")
        expect_summary(page, "database · 2 records")
        row(page, "b").click()
        expect_lit(page, "1", after='1,"')
    download(page, "Download profile", "elsewhere/query.toml")
    assert converted("--profile", "elsewhere/query.toml") == [
        {"a": 1, "b": "1"},
        {"a": 2, "b": "x"},
    ]


def test_a_dropped_file_stays_text(view):
    page = view()
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    picture(page, "welcome")
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        const markup = "<img src=x onerror=alert(1)>";
        dataTransfer.items.add(new File([`a,${markup}\\n${markup},2\\n1,2,${markup}\\n`], `${markup}.csv`));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }""")
    summary = "<img src=x onerror=alert(1)>.csv · csv · 1 record · 1 rejected"
    expect_summary(page, summary)
    page.reload()
    expect_summary(page, summary)
    page.get_by_role("button", name="Whole file").click()
    expect(page.locator("#table td").first).to_contain_text("<img")
    row(page, "a").click()
    expect_lit(page, "<img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(1)


def test_any_part_of_a_giant_record_can_be_reached(view):
    lines = b"".join(b"LIN|%d~" % line for line in range(100_000))
    Path("in").write_bytes(orders(1).replace(b"UNS|", lines + b"UNS|"))
    page = view("in", "--memory", "1MiB")
    expect(page.locator("#tree-note")).to_contain_text("only its start")
    page.get_by_label("Later part of the record").click()
    expect(page.locator("#tree-note")).to_contain_text("a later part")
    page.locator("#faults li").click()
    expect_lit(page, "9", after="UNT|")
    page.keyboard.type("/54321\n")
    expect(page.locator("#tree [aria-selected=true]")).to_have_text("LIN0154321")


def test_it_fits_800_by_600(view):
    page = view(PROJECT / "examples/faulty.edi", "--schema", "bundled")
    page.set_viewport_size({"width": 800, "height": 600})
    page.locator("#faults li").first.click()
    for part in [
        "#summary",
        "#download",
        "#records li",
        "#raw .lit",
        "#tree [aria-selected=true]",
        "#jq",
        "#download-xlsx",
        "#keys",
    ]:
        expect(page.locator(part).first).to_be_in_viewport(ratio=0.9)
    picture(page, "small")
    assert page.evaluate(
        "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    ) == [800, 600]
    row(page, "LIN").click()
    expect(row(page, "LIN")).to_have_attribute("aria-expanded", "true")
    open_path(page, PROJECT / "examples/prices.csv")
    expect(page.locator("#faults-pane")).to_be_hidden()


def test_a_mistyped_state_folder_is_refused():
    ran = subprocess.run(
        [COMMAND, "view", "--no-open", "--state", "absent"],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (ran.returncode != 0, "absent" in ran.stderr) == (True, True)


def test_only_its_own_page_is_answered(serve):
    address = urlparse(serve(ORDERS))

    def status(path=f"{address.path}status", **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("POST", path, "{}", {"content-type": "application/json", **headers})
        return connection.getresponse().status

    assert status() == status(origin=f"http://{address.netloc}") == 200
    assert status("/status") == 404
    for headers in [
        {"host": f"other.example:{address.port}"},
        {"host": "127.0.0.1.other.example"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site"},
    ]:
        for route in ["status", "replay", "dismiss", "export", "download"]:
            assert status(address.path + route, **headers) == 403, headers


def test_the_picture_of_the_manual(view):
    shutil.copy(PROJECT / "examples/faulty.edi", "orders.edi")
    with open("orders.edi", "a") as out:
        out.write(ORDERS.read_text().replace("1042", "1043").replace("PO-70", "PO-71"))
    page = view("orders.edi", "--schema", "bundled")
    page.locator("#jq").fill(
        '.segments[1].BGM02 as $order\n| .segments[] | select(.tag == "LIN")\n| {$order, article: .LIN03, quantity: .segments[0].QTY01_2}'
    )
    expect(page.locator("#output")).to_contain_text('"quantity":"40"')
    page.locator("#faults li").first.click()
    expect(page.locator("#tree [aria-selected=true]")).to_contain_text("20250231")
    picture(page, "viewer")


def test_a_layout_is_learned_and_downloaded_with_its_comments(view):
    lines = [
        f"L{n * 7919 % 99991:05}{'NUT BOLT'[n % 2 * 4 :]:<10}202503{n % 28 + 1:02}"
        for n in range(99)
    ]
    Path("in.txt").write_text("\n".join(lines) + "\n")
    page = view("in.txt", "--from=fixed")
    expect(page.locator("#tree")).to_contain_text("data")
    page.get_by_role("button", name="Learn a layout").click()
    expect(page.locator("#notice")).to_contain_text("99")
    expect(page.locator("#tree")).to_contain_text("2025-03-01")
    download(page, "Download profile", "learned.toml")
    assert Path("learned.toml").read_text().startswith("# A profile")
    assert "2025-03-01" in str(converted("in.txt", "--profile=learned.toml"))
    page.get_by_role("button", name="Learn a layout").click()
    expect(page.locator("#notice")).to_be_hidden()


def test_the_chosen_fault_is_downloaded_as_a_redacted_example(view):
    data = orders(300).replace(b"UNT|9|250", b"UNT|19|250").replace(b"UNT|9|7~", b"UNT|9|8~")
    Path("in.edi").write_bytes(data)
    page = view("in.edi")
    expect(page.get_by_role("button", name="Learn a layout")).to_be_hidden()
    page.locator("#faults li", has_text="UNT says 19").click()
    download(page, "Download a redacted example", "example.edi")
    expect(page.locator("#redacted")).to_contain_text("UNB, UNH, UNT, UNZ")
    assert b"UNT|12|" in Path("example.edi").read_bytes()
