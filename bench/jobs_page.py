"""The slowest answers of the viewer's jobs page, with a million messages in the journal."""

import json
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import inputs

MESSAGES = 10**6
# One order in a hundred is rejected, and each of the others is sent on and awaits an answer.
PROFILE = """
journal.keys.order = "BGM02"
map.jq = 'if seg("BGM").BGM02 | endswith("00") then error("refused") else . end'
[[output]]
file = "out.edi"
if_exists = "append"
"""
QUESTIONS: list[tuple[str, list[tuple[str, Any]]]] = [
    ("The counts and the chart", [("overview", {})]),
    ("The first and the last page of runs", [("runs", {}), ("runs", {"before": 50})]),
    (
        "A filter that no run fits",
        [("runs", {key: "x"}) for key in ("partner", "type", "state", "input")]
        + [("runs", {"day": 1})],
    ),
    (
        "What needs a person",
        [("troubles", {"kind": kind, "skipped": 9000}) for kind in ("rejects", "unaccepted")],
    ),
    ("A document, and an input", [("trace", {"key": "P777"}), ("trace", {"run": 1})]),
]


def table(binary: Path, work: Path, runs: int) -> Iterator[Sequence[object]]:
    yield "Milliseconds for", "A thousand inputs", "A million inputs"
    few = make_journal(
        binary, work / "jobs-page-few", per_input=1000, inputs_count=MESSAGES // 1000
    )
    many = make_journal(binary, work / "jobs-page-many", per_input=1, inputs_count=1000)
    multiply_runs(many / ".recordmill/journal.db", MESSAGES // 1000)
    columns = [list(measure(binary, folder, runs)) for folder in (few, many)]
    names = [name for name, _ in QUESTIONS] + ["`recordmill status`, to compare"]
    yield from zip(names, *columns)


def make_journal(binary: Path, folder: Path, per_input: int, inputs_count: int) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "job.toml").write_text(PROFILE)
    names = [f"orders-{number}.edi" for number in range(inputs_count)]
    for number, name in enumerate(names):
        first = number * per_input + 1
        (folder / name).write_text(inputs.single_orders(range(first, first + per_input)))
    command: list[str | Path] = [binary, "run", "job.toml", *names]
    subprocess.run(command, cwd=folder, stderr=subprocess.DEVNULL, check=False)
    return folder


def multiply_runs(journal: Path, times: int) -> None:
    """Copies the runs with their rows, since a job would take long over a million files."""
    with closing(sqlite3.connect(journal)) as database, database:
        (count,) = database.execute("SELECT max(id) FROM runs").fetchone()
        for name in ("runs", "trails", "rejects", "interchanges", "business_keys", "sent"):
            changed = {
                "id": f"id + {count} * copy" if name == "runs" else "NULL",
                "run": f"run + {count} * copy",
                "root": f"root + {count} * copy",
                "value": "value || '-' || copy",
            }
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({name})")]
            values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
            database.execute(
                f"""WITH RECURSIVE copies (copy) AS (
                    SELECT 1 UNION ALL SELECT copy + 1 FROM copies WHERE copy + 1 < {times}
                ) INSERT INTO {name} SELECT {values} FROM copies CROSS JOIN {name}"""
            )


def measure(binary: Path, folder: Path, runs: int) -> Iterator[int]:
    command: list[str | Path] = [binary, "view", "--no-open", "--profile", folder / "job.toml"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as viewer:
        try:
            assert viewer.stdout
            address = viewer.stdout.readline().strip()
            for _, requests in QUESTIONS:
                yield max(
                    min(milliseconds(address + route, body) for _ in range(runs))
                    for route, body in requests
                )
        finally:
            viewer.kill()
    began = time.perf_counter()
    subprocess.run([binary, "status", folder / "job.toml"], stdout=subprocess.DEVNULL, check=True)
    yield round(1000 * (time.perf_counter() - began))


def milliseconds(url: str, body: Any) -> int:
    request = Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    began = time.perf_counter()
    with urlopen(request) as answer:
        answer.read()
    return round(1000 * (time.perf_counter() - began))
