"""These tests use the installed wheel, and the command that came with it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlparse

import pytest
import recordmill
from playwright.sync_api import expect, sync_playwright

COMMAND = Path(sys.executable).with_name("recordmill")
PROJECT = Path(__file__).parents[2]
PROGRAMS = os.environ.get("RECORDMILL_TEST_S3_PROGRAMS")
ORDERS = PROJECT / "examples/orders.edi"
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=20_000)


def converted(*arguments):
    ran = subprocess.run([COMMAND, "convert", *arguments], capture_output=True, check=False)
    assert ran.returncode < 2, ran.stderr
    return [json.loads(line, parse_float=Decimal) for line in ran.stdout.splitlines()]


def orders(count, damaged=()):
    """An interchange for each hundred orders. Those in `damaged` have no trailer."""
    text = "UNA:|.? ~\n"
    for first in range(0, count, 100):
        numbers = range(first, min(first + 100, count))
        text += "UNA:|.? ~\n" * (first > 0) + f"UNB|UNOC:3|A|B|250314:0915|{first}~\n"
        for number in numbers:
            text += f"UNH|{number}|ORDERS:D:96A:UN~BGM|220|PO-{number}~DTM|137~NAD|BY|||Müller?~s~"
            text += f"LIN|1||A{number}~QTY|21:1~LIN|2||B{number}~UNS|S~"
            text += "\n" if number in damaged else f"UNT|9|{number}~\n"
        text += f"UNZ|{len(numbers)}|{first}~\n"
    return text.encode("latin1")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    if not PROGRAMS:
        pytest.skip("needs MinIO")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": "a-secret",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "a-secret",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # MinIO takes each folder that is there at its first start for a bucket.
    (tmp_path / "data/bucket").mkdir(parents=True)
    command = [f"{PROGRAMS}/minio", "server", "data", "--certs-dir=certs", f"--address={address}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                try:
                    recordmill.write([], "s3://bucket/probe.jsonl")
                    break
                except OSError:
                    time.sleep(0.1)
            yield "s3://bucket"
        finally:
            server.kill()


@pytest.fixture
def start():
    """Starts the command in the background, and ends it after the test."""
    processes = []

    def start_process(*arguments):
        processes.append(subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def serve(start):
    """Starts a viewer, and returns its address."""
    return lambda *arguments: start("view", "--no-open", *arguments).stdout.readline().strip()


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    program = shutil.which(request.param)
    if not program:
        pytest.skip(f"needs {request.param}")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)
        else:
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")


@pytest.fixture
def view(browser, serve):
    """Starts a viewer and opens it. No page may have an error, or ask another server."""
    problems = []
    context = browser.new_context(viewport={"width": 1360, "height": 800})
    context.set_default_timeout(20_000)
    # Firefox also reports the server's refusals, which the page has shown. They are plain errors.
    context.on("weberror", lambda web: web.error.name == "Error" or problems.append(web.error))
    context.on("dialog", lambda dialog: problems.append(dialog))
    context.on(
        "request",
        lambda asked: (
            urlparse(asked.url).hostname in ("127.0.0.1", None) or problems.append(asked.url)
        ),
    )

    def open_page(*arguments):
        page = context.new_page()
        page.goto(serve(*arguments))
        return page

    yield open_page
    context.close()
    assert problems == []
