"""The viewer's jobs page, in real browsers and with real jobs."""

import json
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from conftest import COMMAND, PROJECT, orders
from playwright.sync_api import expect
from viewer_page import expect_lit, hold_answers, picture


def run(*arguments):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False).stdout


def troubles(page, kind, count):
    """Opens one of the lists of what needs a person, once it has so many items."""
    tab = page.locator("#trouble-kinds button", has_text=kind)
    expect(tab.locator("b")).to_have_text(str(count))
    tab.click()
    items = page.locator("#troubles li:not(.empty)")
    expect(items).to_have_count(min(count, 20))
    return items


def dismiss(page, item, reason):
    item.get_by_role("button", name="Dismiss").focus()
    page.keyboard.press("Enter")
    page.keyboard.type(f"{reason}\n")
    expect(page.locator("#action-result")).to_contain_text("Dismissed")


def open_reject(page, item):
    opened = page.context.new_page()
    opened.goto(page.url + item.get_by_role("link", name="Open").get_attribute("href"))
    return opened


@pytest.fixture
def supplier(monkeypatch):
    """Two jobs that have taken orders, sent invoices, and got the answer to those."""
    shutil.copytree(PROJECT / "examples/supplier", "supplier")
    monkeypatch.chdir("supplier")
    shutil.copytree("samples/orders", "inbox")
    shutil.copytree("samples/erp", "from-erp")
    order = Path("inbox/bigbox.x12").read_text().replace("A-", "T-")
    Path("inbox/test.x12").write_text(order.replace("*P*>", "*T*>").replace("101", "102"))
    Path("inbox/stranger.x12").write_text(order.replace("BIGBOX", "NOBODY"))
    run("run", "receive.toml", "--once")
    run("run", "send.toml", "--once")
    shutil.copy("samples/bigbox.997", "inbox")
    run("run", "receive.toml", "--once")


def test_a_document_is_followed_and_runs_are_filtered(view, supplier):
    page = view("--state", ".recordmill")
    expect(page.locator("#runs table")).to_be_visible()
    picture(page, "jobs-page")
    page.set_viewport_size({"width": 800, "height": 600})
    assert page.locator("#runs").evaluate("runs => runs.scrollWidth <= runs.clientWidth")
    page.keyboard.type("/A-2\n")
    ways = page.locator("#trace dl")
    expect(ways).to_have_count(3)
    expect(ways.last).to_contain_text("850 · from BIGBOX to QUILLMART")
    expect(ways.last).to_contain_text("1 record to order_lines: delivered")
    expect(ways.last).to_contain_text("bigbox.997 (3 accepted, 0 rejected)")
    expect(ways.nth(1)).to_contain_text("810 0002 to BIGBOX")
    expect(ways.nth(1)).to_contain_text("BIG03 (segment 2): a required value is missing")
    page.locator("#key").fill("invoice=I-3")
    page.keyboard.press("Enter")
    expect(ways).to_have_count(1)

    def listed():
        return page.locator("#runs td.text")

    page.get_by_label("Partner", exact=True).fill("BigBox")
    page.get_by_label("Type", exact=True).fill("810")
    expect(listed()).to_contain_text(["bigbox-invoices.csv"])
    expect(listed().filter(has_not_text="bigbox-invoices.csv")).to_have_count(0)
    page.get_by_label("Type", exact=True).fill("850")
    page.locator("[name=state]").select_option("held")
    expect(listed()).to_contain_text(["test.x12"])
    expect(listed()).to_have_count(1)
    page.locator("[name=day]").fill("2020-01-01")
    expect(page.locator("#runs")).to_have_text("No run fits.")
    today = page.locator("#chart button").last
    # The orders are 3 + 2, with 3 tests and 3 strangers. There are 4 files of the ERP, and one 997.
    expect(today).to_have_attribute("title", f"{datetime.now(UTC).date()}: 16 messages, 5 failures")
    today.click()
    expect(listed()).to_have_count(1)


def test_what_needs_a_person_is_replayed_released_or_dismissed(view, supplier):
    page = view("--state", ".recordmill")
    reject = troubles(page, "Rejected records", 2).filter(has_text="012345678929")
    opened = open_reject(page, reject)
    expect(opened.locator("#notice")).to_contain_text("we do not sell 012345678929")
    expect(opened.locator("#tree-note")).to_have_text("record 3")
    expect(opened.locator("#output")).to_contain_text("we do not sell 012345678929")
    opened.close()

    reject.get_by_role("button", name="Replay").click()
    expect(page.locator("#action-result")).to_contain_text("1 record rejected again")
    articles = Path("articles.csv")
    articles.write_text(articles.read_text() + "012345678929,INK\n")
    troubles(page, "Rejected records", 2).first.get_by_role("button", name="Replay").click()
    expect(page.locator("#action-result")).to_contain_text("Replayed reject")
    assert "A-3" in run("convert", "erp.db", "--query", "SELECT * FROM order_lines")
    dismiss(page, troubles(page, "Rejected records", 1), "cancelled by phone")
    troubles(page, "Rejected records", 0)
    assert "cancelled by phone" in run("status", "receive.toml")

    expect(troubles(page, "Strangers", 3).first).to_contain_text("NOBODY")
    troubles(page, "Held tests", 1).get_by_role("button", name="Release").click()
    troubles(page, "Held tests", 0)
    assert "T-1" in run("convert", "erp.db", "--query", "SELECT * FROM order_lines")
    invoice = troubles(page, "Rejected or overdue", 1)
    expect(invoice).to_contain_text("invoice I-2")
    dismiss(page, invoice, "sent again as I-9")
    troubles(page, "Rejected or overdue", 0)
    assert "I-2" not in run("acks", "send.toml", "--open")
    assert "sent again as I-9" in run("acks", "send.toml", "--json")


def test_a_running_job_is_followed_and_takes_a_replay(view, start):
    Path("inbox").mkdir()
    Path("map.jq").write_text(".a | dec")
    Path("job.toml").write_text(
        "input.inbox = 'inbox'\nmap.file = 'map.jq'\n[[output]]\nfile = 'out/{input}.jsonl'"
    )
    Path("inbox/first.csv").write_text("a,b\n1,2\n")
    job = start("run", "job.toml")
    while not Path("out/first.jsonl").exists():
        time.sleep(0.05)
    page = view("--profile", "job.toml")
    expect(page.locator("#runs")).to_contain_text("first.csv")
    Path("inbox/second.csv").write_text("a,b\nMüller,2\n1,2,3\n1,2\n1,2\n", "utf-16")
    rejects = troubles(page, "Rejected records", 2)
    opened = open_reject(page, rejects.first)
    expect(opened.locator("#raw")).to_contain_text("Müller,2")
    expect_lit(opened, "1,2", after="Müller,2\n")
    opened.close()

    Path("map.jq").write_text(".a")
    rejects.last.get_by_role("button", name="Replay").click()
    expect(page.locator("#action-result")).to_contain_text("Replayed reject")
    assert '"Müller"' in Path("out/second.jsonl").read_text()
    assert job.poll() is None
    # Its counts are: read, delivered, filtered, waiting, rejected, replayed and dismissed.
    expect(page.locator("#runs tr").nth(2).locator(".number")).to_have_text(list("4200110"))


def test_dead_letters_failed_inputs_and_overdue_messages(view):
    # The port is this test's own, and refuses since nothing listens on it.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Path("job.toml").write_text(
            f"""retry.attempts = 1
            ack.deadline = "1ms"
            [[output]]
            http.url = "http://127.0.0.1:{closed.getsockname()[1]}/"
            [[output]]
            file = "{{input}}.out.edi"
            """
        )
        Path("in.edi").write_bytes(orders(1))
        run("run", "job.toml", "in.edi", "absent.edi")
        page = view("--profile", "job.toml")
        letter = troubles(page, "Dead letters", 1)
        dismiss(page, letter, "the shop has closed")
    troubles(page, "Dead letters", 0)
    assert json.loads(run("status", "job.toml", "--json"))["totals"]["dismissed"] == 1
    expect(troubles(page, "Rejected or overdue", 1)).to_contain_text("overdue since")
    dismiss(page, troubles(page, "Failed inputs", 1), "a typing error")
    troubles(page, "Failed inputs", 0)
    expect(page.locator("#runs")).to_contain_text("dismissed: a typing error")


def test_a_list_never_shows_the_items_of_another(view):
    Path("job.toml").write_text("map.jq = '.a | dec'\n[[output]]\nfile = 'out.jsonl'")
    Path("in.csv").write_text("a,b\nx,2\n1,2\n")
    run("run", "job.toml", "in.csv", "absent.csv")
    page = view("--profile", "job.toml")
    troubles(page, "Rejected records", 1)
    hold_answers(page, "troubles")
    page.locator("#trouble-kinds button", has_text="Failed inputs").click()
    expect(page.locator("#troubles")).to_have_text("Loading…")
    page.evaluate("answer()")
    expect(page.locator("#troubles")).to_contain_text("absent.csv")


def test_any_number_of_runs_and_rejects_is_paged(view):
    Path("job.toml").write_text("map.jq = '.a | dec'\n[[output]]\nfile = 'out.jsonl'")
    names = [f"{'long-name-' * 20}{number}.csv" for number in range(1, 222)]
    for name in names:
        Path(name).write_text(f"a,b\nx,{name}\n1,2\n")
    run("run", "job.toml", *names)
    page = view("--profile", "job.toml")
    page.set_viewport_size({"width": 800, "height": 600})
    for first in [221, 171, 121, 71]:
        expect(page.locator("#runs-pager output")).to_have_text(f"Runs {first} to {first - 49}")
        page.get_by_label("Older runs").press("Enter")
    expect(page.locator("#runs td.text")).to_have_count(21)
    assert page.locator("#runs").evaluate("runs => runs.scrollWidth <= runs.clientWidth")
    page.get_by_label("File", exact=True).fill("-221.")
    expect(page.locator("#runs-pager output")).to_have_text("Runs 221 to 221")
    rejects = troubles(page, "Rejected records", 221)
    for first in range(1, 221, 20):
        expect(page.locator("#troubles-pager output")).to_contain_text(f"{first}–")
        page.get_by_label("Older items").press("Enter")
    expect(rejects).to_contain_text(["name-1.csv:2"])


def test_a_dead_letter_is_sent_again_without_its_run_s_rejects(view):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Path("map.jq").write_text(".a | dec")
        Path("job.toml").write_text(
            f"""retry.attempts = 1
            map.file = "map.jq"
            [[output]]
            http.url = "http://127.0.0.1:{closed.getsockname()[1]}/"
            """
        )
        Path("in.csv").write_text("a,b\n1,2\nx,2\n")
        run("run", "job.toml", "in.csv")
        Path("map.jq").write_text(".a")
        page = view("--profile", "job.toml")
        troubles(page, "Dead letters", 1).get_by_role("button", name="Send again").dblclick()
        expect(page.locator("#action-result")).to_contain_text("another try")
    expect(troubles(page, "Dead letters", 1)).to_contain_text("2 attempts")
    troubles(page, "Rejected records", 1)


def test_a_failed_batch_is_sent_again(view):
    output = "\n[[output]]\nfile = 'out.jsonl'"
    Path("job.toml").write_text("bucket.jq = 'error'" + output)
    Path("in.csv").write_text("a,b\n1,2\n3,4\n")
    run("run", "job.toml", "in.csv")
    Path("job.toml").write_text("bucket.jq = 'length'" + output)
    page = view("--profile", "job.toml")
    troubles(page, "Dead letters", 1).get_by_role("button", name="Send again").click()
    troubles(page, "Dead letters", 0)
    assert Path("out.jsonl").read_text() == "2\n"


def test_a_replay_has_the_job_s_profile_and_not_the_viewer_s_flags(view):
    Path("map.jq").write_text(".a | dec")
    Path("job.toml").write_text("map.file = 'map.jq'\n[[output]]\nfile = 'out.jsonl'")
    Path("in.csv").write_text("a,b\nx,2\n1,2\n")
    run("run", "job.toml", "in.csv")
    Path("map.jq").write_text(".a")
    page = view("--profile", "job.toml", "--jq", ".b")
    troubles(page, "Rejected records", 1).get_by_role("button", name="Replay").click()
    expect(page.locator("#action-result")).to_contain_text("Replayed reject")
    assert '"x"' in Path("out.jsonl").read_text()


def text_so_far(name):
    """A job moves a growing file aside for each commit, so the file may be missing."""
    try:
        return Path(name).read_text()
    except FileNotFoundError:
        return ""


def test_a_job_that_polls_seldom_answers_but_not_with_a_faulty_profile(view, start):
    Path("inbox").mkdir()
    Path("map.jq").write_text(".a | dec")
    Path("job.toml").write_text(
        "input.inbox = 'inbox'\ninput.poll = '1h'\ninput.settle = '0s'\nmap.file = 'map.jq'\n"
        "[[output]]\nfile = 'out.jsonl'"
    )
    Path("inbox/in.csv").write_text("a,b\nx,2\n1,2\n")
    run("run", "job.toml", "--once")
    Path("inbox/next.csv").write_text("a,b\n3,4\n")
    job = start("run", "job.toml")
    while "3" not in text_so_far("out.jsonl"):
        assert job.poll() is None
        time.sleep(0.05)
    page = view("--profile", "job.toml")
    replay = troubles(page, "Rejected records", 1).get_by_role("button", name="Replay")
    Path("map.jq").write_text(".a |")
    replay.click()
    expect(page.locator("#action-result")).to_contain_text("nothing is replayed")
    Path("map.jq").write_text(".a")
    replay.click()
    expect(page.locator("#action-result")).to_contain_text("Replayed reject")


def test_a_dismissed_input_is_left_out_of_a_replay_and_can_be_pruned(view):
    Path("inbox").mkdir()
    Path("map.jq").write_text(".a | dec")
    Path("job.toml").write_text(
        "input.inbox = 'inbox'\nmap.file = 'map.jq'\nlimits.max_rejects = 0\n"
        "[[output]]\nfile = 'out.jsonl'"
    )
    Path("inbox/in.csv").write_text("a,b\nx,2\n1,2\n")
    run("run", "job.toml", "--once")
    page = view("--profile", "job.toml")
    dismiss(page, troubles(page, "Failed inputs", 1), "sent by mistake")
    troubles(page, "Rejected records", 0)
    Path("map.jq").write_text(".a")
    run("replay", "job.toml")
    assert not Path("out.jsonl").exists()
    run("prune", "job.toml", "--older-than", "0s")
    expect(page.locator("#runs")).not_to_contain_text("in.csv")
