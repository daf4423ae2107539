"""The viewer in a real Chromium. With RECORDMILL_SCREENSHOTS, a folder gets pictures of it."""

import gzip
import http.client
import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlparse

import pytest
from conftest import COMMAND, ORDERS, PROJECT, converted, orders
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def view(browser):
    """Starts a viewer and opens it. No page may have an error, or ask another server."""
    servers, problems = [], []
    page = browser.new_page(viewport={"width": 1360, "height": 800})
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))

    def start(*arguments):
        servers.append(
            subprocess.Popen(
                [COMMAND, "view", "--no-open", *arguments], stdout=subprocess.PIPE, text=True
            )
        )
        address = servers[-1].stdout.readline().strip()
        page.on(
            "request",
            lambda asked: (
                urlparse(asked.url).hostname in ("127.0.0.1", None) or problems.append(asked.url)
            ),
        )
        page.goto(address)
        return page

    yield start
    page.close()
    for server in servers:
        server.kill()
        server.wait()
    assert problems == []


def picture(page, name):
    if folder := os.environ.get("RECORDMILL_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def row(page, key, nth=0):
    expect(page.locator("#tree li").first).to_be_visible()
    return page.locator("#tree li", has=page.locator(f'.key:text-is("{key}")')).nth(nth)


def lit_by(page, key, nth=0):
    row(page, key, nth).click()
    return "".join(page.locator("#raw .lit").all_text_contents())


def before_lit(page):
    return page.evaluate("""() => {
        const range = new Range();
        range.setStart(document.getElementById("raw"), 0);
        range.setEndBefore(document.querySelector("#raw .lit"));
        return range.toString();
    }""")


def test_a_value_lights_up_on_the_other_side(view):
    page = view(ORDERS)
    expect(page.locator("#summary")).to_contain_text("edifact · 2 records · 0 faults")
    assert lit_by(page, "NAD04") == "Larkfield?'s Hardware"
    page.locator("#raw [data-row]", has_text="4000001000029").click()
    expect(page.locator("#tree [aria-selected=true]")).to_have_text("LIN034000001000029")


LAYOUT = """[[node]]
name = "head"
match.starts = "H"
fields = [{ name = "kind", width = 1 }, { name = "day", width = 6, type = "date", format = "YYMMDD" }]
[[node]]
name = "line"
parent = "head"
fields = [{ name = "sku", width = 3 }, { name = "price", width = 5, type = "decimal", scale = 2 }]
"""
LINKS = {
    "csv": ('a;b;c\n1;"x;""1""\ny";1\n'.encode("utf-16"), [], ("c", 0), "1", 'y";'),
    "json": (b'[{"1": {"k": "\\u00e9", "1" : [1, 1]}}]', [], ("[2]", 0), "1", "[1, "),
    "xml": (
        b"<r><o><a>1</a><b k='1'>1</b><a>&lt;2</a></o><o/></r>",
        ["--each", "o"],
        ("[2]", 0),
        "&lt;2",
        "</b><a>",
    ),
    "fixed": (
        b"H250314\nA1 00150\nA1 00150\n",
        ["--profile", "layout.toml"],
        ("price", 1),
        "00150",
        "00150\nA1 ",
    ),
    "idoc": (
        (PROJECT / "tests/samples/parcels.idoc").read_bytes(),
        [],
        ("data", 3),
        "B8",
        "00000002",
    ),
    "wrapped": (
        gzip.compress(orders(1).replace(b"ller", b"l\r\nler")),
        [],
        ("NAD04", 0),
        "Mül\r\nler?~s",
        "BY|||",
    ),
}


@pytest.mark.parametrize("name", LINKS)
def test_each_type_is_linked(view, name):
    data, flags, (key, nth), lit, before = LINKS[name]
    Path("in").write_bytes(data)
    Path("layout.toml").write_text(LAYOUT)
    page = view("in", *flags)
    assert lit_by(page, key, nth) == lit
    assert before_lit(page).endswith(before)


def test_faults_jump_to_their_place(view):
    Path("in").write_bytes(orders(300, damaged=[5]).replace(b"UNT|9|250", b"UNT|7|250")[:-13])
    page = view("in")
    faults = page.locator("#faults li")
    expect(faults).to_have_count(3)
    faults.nth(1).click()
    expect(page.locator("#records [aria-selected=true]")).to_contain_text("PO-250")
    expect(page.locator("#raw .lit")).to_have_text("UNT")
    expect(page.locator("#advice")).to_contain_text("UNT says 7")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#rejection")).to_contain_text("rejected")
    expect(page.locator("#raw")).to_contain_text("PO-5~")


def test_search_and_keys(view):
    Path("in").write_bytes(orders(5000, damaged=[4321]))
    page = view("in")
    expect(page.locator("#summary")).to_contain_text("4,999 records")
    chosen = page.locator("#records [aria-selected=true]")
    expect(chosen).to_contain_text("PO-0")
    page.keyboard.type("jjk")
    expect(chosen).to_contain_text("PO-1")
    page.keyboard.type("/b432\n")
    expect(page.locator("#records-pager output")).to_have_text("11 hits")
    expect(page.locator("#raw .lit")).to_have_text("B432")
    page.locator("#wanted").fill("BGM02")
    page.keyboard.press("Enter")
    expect(page.locator("#records-pager output")).to_have_text("0 hits")
    page.get_by_label("Go to record").fill("4000")
    page.keyboard.press("Enter")
    expect(chosen).to_contain_text("PO-3999")
    for key in ["Escape", "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("#tree")).to_contain_text("PO-4000")
    for key in ["t", "End", "ArrowLeft"]:
        page.keyboard.press(key)
    expect(page.locator("#raw .lit")).to_have_text("UNT")


def test_rules_move_the_boundaries_and_become_a_profile(view):
    Path("in").write_bytes(orders(250))
    page = view("in")
    summary = page.locator("#summary")

    def choose(name, text):
        page.locator(f"[name={name}]").fill(text)
        page.keyboard.press("Tab")

    expect(summary).to_contain_text("250 records")
    page.get_by_label("Force single").check()
    expect(summary).to_contain_text("· 1 record ·")
    page.get_by_label("Force single").uncheck()
    expect(summary).to_contain_text("250 records")
    choose("group_by", "UNB01,UNB05")
    expect(summary).to_contain_text("· 3 records")
    choose("group_by", "")
    expect(summary).to_contain_text("250 records")
    choose("new_record_on", "UNB05")
    expect(summary).to_contain_text("· 3 records")
    choose("new_record_on", "")
    expect(summary).to_contain_text("250 records")
    choose("each", "LIN")
    expect(page.locator("#problem")).to_contain_text("--schema")
    choose("schema", "bundled")
    expect(summary).to_contain_text("500 records")
    page.locator("#records li").nth(1).click()
    expect(page.locator("#tree")).to_contain_text("B0")
    assert lit_by(page, "LIN01") == "2"

    for code, words in [
        (".[", "column 3"),
        ("last(range(1e18))", "has not ended"),
        ("[$index, .envelope.BGM02]", '[2,"PO-0"]'),
    ]:
        page.locator("#jq").fill(code)
        expect(page.locator("#output")).to_contain_text(words)
    with page.expect_download() as download:
        page.get_by_text("Download profile").click()
    download.value.save_as("profile.toml")
    assert tomllib.loads(Path("profile.toml").read_text())["records"] == {"each": "LIN"}
    assert converted("in", "--profile", "profile.toml")[499] == [500, "PO-249"]


def test_dropped_and_named_files_stay_text(view):
    page = view()
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    picture(page, "welcome")
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        const markup = "<img src=x onerror=alert(1)>";
        dataTransfer.items.add(new File([`a,${markup}\\n${markup},2\\n1,2,${markup}\\n`], `${markup}.csv`));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }""")
    expect(page.locator("#summary")).to_contain_text(
        "<img src=x onerror=alert(1)>.csv · csv · 1 record · 1 rejected"
    )
    assert lit_by(page, "a") == "<img src=x onerror=alert(1)>"
    expect(page.locator("img")).to_have_count(1)
    Path("prose").write_text("Dear partner, here is no order at all.\nYours")
    for path, place, words in [
        ("absent", "#problem", "cannot read absent"),
        ("prose", "#raw", "Dear partner"),
        (ORDERS, "#tree", "PO-7001"),
    ]:
        page.get_by_label("Path of a file").fill(str(path))
        page.keyboard.press("Enter")
        expect(page.locator(place)).to_contain_text(words)


def test_a_giant_record_shows_its_start_and_its_faults(view):
    lines = b"".join(b"LIN|%d~" % line for line in range(100_000))
    Path("in").write_bytes(orders(1).replace(b"UNS|", lines + b"UNS|"))
    page = view("in", "--memory", "1MiB")
    expect(page.locator("#tree-note")).to_contain_text("only its start")
    page.locator("#faults li").click()
    expect(page.locator("#raw .lit")).to_have_text("UNT")


def test_a_jobs_account(view):
    Path("job.toml").write_text("[[output]]\nfile = 'out.jsonl'")
    Path("in.edi").write_bytes(orders(3, damaged=[1]))
    subprocess.run([COMMAND, "run", "job.toml", "in.edi"], check=False)
    page = view("--state", ".recordmill")
    expect(page.locator("#totals dd")).to_have_text(["3", "2", "0", "0", "1"])
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#jobs pre")).to_contain_text("PO-1~DTM|137~NAD|BY|||Müller")
    picture(page, "jobs")


def test_only_its_own_page_is_answered(view):
    address = urlparse(view(ORDERS).url)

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
        assert status(**headers) == 403, headers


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
    page.emulate_media(color_scheme="dark")
    picture(page, "dark")
