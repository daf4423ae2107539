"""How much of a known fixed-length layout `recordmill init` finds in about 200 lines."""

import datetime
import itertools
import json
import random
import string
import subprocess
import tempfile
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LINES = 200
WORD_LIST = (
    "Alder Birch Cedar Dale Elm Fern Glen Hazel Ivy Juniper Kestrel Larch Moss Nettle Oak Pine "
    "Quarry Reed Sorrel Thistle Upland Vale Willow Yarrow North Mill Bay Co Supply Hardware"
)
WORDS = WORD_LIST.split()

# Makes one value, which has its field's width.
Maker = Callable[[], str]


@dataclass
class Sample:
    # Each line, with the widths of its true fields. Those also tell its kind.
    lines: list[tuple[str, str, list[int]]]


def words(rng: random.Random, width: int) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 1 + width // 12)))[:width]


def digits(rng: random.Random, count: int) -> str:
    return "".join(rng.choices(string.digits, k=count))


def amount(rng: random.Random, most_digits: int) -> int:
    return int(10 ** rng.uniform(1, most_digits))


def random_field(rng: random.Random) -> Maker:
    width, text_width = rng.randint(6, 13), rng.randint(10, 35)
    most = rng.randint(3, width - 2)
    spellings: list[Callable[[str], str]] = [str.upper, str]
    case = rng.choice(spellings)
    picture = rng.choice(["%Y%m%d", "%Y%m%d", "%d%m%Y", "%y%m%d", "%Y-%m-%d", "%d.%m.%Y"])
    codes = ["".join(rng.choices(string.ascii_uppercase, k=width % 3 + 1)) for _ in range(4)]
    counter = itertools.count(rng.choice([1, amount(rng, most)]))

    def date() -> str:
        day = datetime.date(2024, 1, 1) + datetime.timedelta(rng.randrange(700))
        return day.strftime(picture)

    def overpunched() -> str:
        number = amount(rng, most)
        signs = rng.choice(["{ABCDEFGHI", "{ABCDEFGHI", "}JKLMNOPQR"])
        return f"{number // 10:0{width - 1}}{signs[number % 10]}"

    makers: list[Maker] = [
        lambda: case(words(rng, text_width)).ljust(text_width),
        lambda: case(words(rng, text_width)).ljust(text_width),
        lambda: (case(words(rng, text_width)) if rng.random() < 0.6 else "").ljust(text_width),
        lambda: f"{amount(rng, most):0{width}}",
        lambda: f"{amount(rng, most):0{width}}",
        lambda: f"{amount(rng, most):{width}}",
        lambda: f"{amount(rng, most) / 100:{width}.2f}",
        lambda: f"{amount(rng, most):0{width}}{rng.choice('++-')}",
        lambda: digits(rng, width),
        lambda: f"{next(counter):0{width}}",
        lambda: f"{rng.choice(codes)}-{digits(rng, 4)}".ljust(width + 3),
        lambda: rng.choice(codes),
        overpunched,
        date,
        date,
    ]
    return rng.choice(makers)


def random_fields(rng: random.Random) -> list[Maker]:
    return [random_field(rng) for _ in range(rng.randint(4, 12))]


def generated(rng: random.Random, _binary: Path) -> Sample:
    """A header, groups of up to three kinds of line, and a trailer; or lines of one kind."""
    codes = rng.choice(["H G D N T", "0 1 2 3 9", "00 10 20 30 99", "HDR ORD LIN TXT END"]).split()
    fields = {code: random_fields(rng) for code in codes}
    order: list[str] = []
    depth = rng.randint(0, 3)
    while len(order) < LINES - 2:
        order.append(codes[1])
        for _ in range(rng.randint(1, 6) if depth > 1 else 0):
            order += [codes[2], *[codes[3]] * (rng.randint(0, 2) if depth > 2 else 0)]
    lines = []
    for code in [codes[0], *order, codes[4]] if depth else order:
        values = [code] * (depth > 0) + [make() for make in fields[code]]
        lines.append((code, "".join(values), [len(value) for value in values]))
    return Sample(lines)


def written(binary: Path, layout: str, records: list[dict[str, Any]]) -> list[str]:
    command = [str(binary), "convert", "-", "--layout", layout, "--to", "fixed"]
    text = "\n".join(map(json.dumps, records))
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def nacha(rng: random.Random, binary: Path) -> Sample:
    traces = itertools.count(123456780000001)

    def entry() -> dict[str, Any]:
        notes = [{"tag": "addenda", "text": words(rng, 60).upper()}] * (rng.random() < 0.3)
        return {
            "tag": "entry",
            "transaction_code": rng.choice(["22", "27", "32"]),
            "bank": digits(rng, 8),
            "account": digits(rng, rng.randint(6, 12)),
            "amount": amount(rng, 7) / 100,
            "id": f"E{digits(rng, 5)}",
            "name": words(rng, 22).upper(),
            "trace": str(next(traces)),
            "segments": notes,
        }

    def batch() -> dict[str, Any]:
        return {
            "tag": "batch",
            "service_class": "200",
            "company_name": words(rng, 16).upper(),
            "company_id": digits(rng, 10),
            "sec_code": rng.choice(["PPD", "CCD"]),
            "description": rng.choice(["PAYROLL", "RENT", "INVOICE"]),
            "effective_date": f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "originating_bank": "12345678",
            "segments": [entry() for _ in range(rng.randint(3, 14))],
        }

    envelope = {"destination": "123456780", "origin": digits(rng, 10), "origin_name": "OAK MILL"}
    records = [{"envelope": envelope, "segments": [batch()]} for _ in range(15)]
    layout = subprocess.run([binary, "formats", "nacha"], capture_output=True, check=True).stdout
    nodes = {node["name"]: node for node in tomllib.loads(layout.decode())["node"]}
    names = {"1": "file", "5": "domestic_batch", "6": "domestic_entry", "7": "payment_addenda"}
    names |= {"8": "batch_total", "9": "file_total"}
    lines: list[tuple[str, str, list[int]]] = []
    for line in written(binary, "nacha", records):
        widths = [field["width"] for field in nodes[names[line[0]]]["fields"]]
        lines.append(("filler", line, [94]) if set(line) == {"9"} else (line[0], line, widths))
    return Sample(lines)


def bank_data(fields: list[Maker], width: int) -> tuple[str, list[int]]:
    """Each bank has its own fields in `data`. Those that have no room are left out."""
    values = [make() for make in fields]
    while sum(map(len, values)) > width:
        values.pop()
    return "".join(values), [*map(len, values), width - sum(map(len, values))]


def cnab240(rng: random.Random, binary: Path) -> Sample:
    fields = {kind: random_fields(rng) for kind in "1PQ"}
    widths = {"0": [3, 4, 1, 232], "5": [3, 4, 1, 9, 6, 217], "9": [3, 4, 1, 9, 6, 6, 211]}
    records = []
    for number in range(1, 11):
        start = {"bank": "341", "lot": f"{number:04}"}
        details = []
        for index, segment in enumerate("PQ" * rng.randint(4, 14), 1):
            data, own = bank_data(fields[segment], 226)
            widths[f"3{segment}"] = [3, 4, 1, 5, 1, *own]
            details.append(
                {"tag": "detail", **start, "number": index, "segment": segment, "data": data}
            )
        data, own = bank_data(fields["1"], 232)
        widths["1"] = [3, 4, 1, *own]
        lot = {"tag": "lot", **start, "data": data, "segments": details}
        records.append({"envelope": {"bank": "341", "lot": "0000"}, "segments": [lot]})
    lines = written(binary, "cnab240", records)
    kinds = [line[7] + line[13] * (line[7] == "3") for line in lines]
    return Sample([(kind, line, widths[kind]) for kind, line in zip(kinds, lines)])


def cnab400(rng: random.Random, binary: Path) -> Sample:
    fields = random_fields(rng) + random_fields(rng)
    records = []
    for number in range(2, LINES):
        data, own = bank_data(fields, 393)
        detail = {"tag": "detail", "data": data, "number": number}
        records.append({"envelope": {"header": "1REMESSA", "number": 1}, "segments": [detail]})
    widths = {"0": [1, 393, 6], "1": [1, *own, 6], "9": [1, 393, 6]}
    return Sample(
        [(line[0], line, widths[line[0]]) for line in written(binary, "cnab400", records)]
    )


def score(binary: Path, sample: Sample) -> Counter[str]:
    """A boundary counts as found if a cut gives the same values, which it may do anywhere among blanks."""
    with tempfile.TemporaryDirectory() as folder:
        path, profile = Path(folder, "sample.txt"), Path(folder, "profile.toml")
        path.write_text("".join(f"{line}\n" for _, line, _ in sample.lines))
        subprocess.run(
            [binary, "init", path, "--from", "fixed", "-o", profile],
            capture_output=True,
            check=True,
        )
        result: Counter[str] = Counter()
        nodes = {node["name"]: node for node in tomllib.loads(profile.read_text())["node"]}
        command: list[str | Path] = [
            binary,
            "convert",
            path,
            "--profile",
            profile,
            "--force-single",
            "--jq",
            ".. | .tag? // empty",
        ]
        read = subprocess.run(command, capture_output=True, check=False)
    tags = [json.loads(line) for line in read.stdout.splitlines()]
    result["working"] = read.returncode == 0 and len(tags) == len(sample.lines)
    pairs = {(kind, tag) for (kind, _, _), tag in zip(sample.lines, tags)}
    for kind in {kind for kind, _, _ in sample.lines}:
        own_tags = [tag for other, tag in pairs if other == kind]
        result["kinds"] += 1
        result["kinds found"] += (
            len(own_tags) == 1 and sum(tag == own_tags[0] for _, tag in pairs) == 1
        )
        lines = [line for other, line, _ in sample.lines if other == kind]
        widths = next(widths for other, _, widths in sample.lines if other == kind)
        found = [field["width"] for field in nodes[own_tags[0]]["fields"]] if own_tags else []
        true_cuts, found_cuts = cuts(lines, widths), cuts(lines, found)
        result["boundaries"] += len(true_cuts)
        result["boundaries found"] += len(true_cuts & found_cuts)
        result["cuts"] += len(found_cuts)
    return result


def cuts(lines: list[str], widths: Sequence[int]) -> set[int]:
    """The boundaries between filled fields, each as the number of filled columns before it."""
    filled = [any(line[at : at + 1].strip() for line in lines) for at in range(sum(widths))]
    all_filled = sum(
        any(line[at : at + 1].strip() for line in lines) for at in range(max(map(len, lines)))
    )
    return {sum(filled[:end]) for end in itertools.accumulate(widths)} - {0, all_filled}


def table(binary: Path, first_seed: int) -> Iterator[Sequence[object]]:
    yield (
        "Files",
        "Profiles that work",
        "Kinds found",
        "Boundaries found",
        "Cuts that are boundaries",
    )
    for name, make, count in [
        ("Generated layouts", generated, 60),
        ("NACHA", nacha, 5),
        ("CNAB 240", cnab240, 5),
        ("CNAB 400", cnab400, 5),
    ]:
        total: Counter[str] = Counter()
        for seed in range(first_seed, first_seed + count):
            total.update(score(binary, make(random.Random(seed), binary)))
        yield (
            name,
            f"{total['working']} of {count}",
            f"{total['kinds found']} of {total['kinds']}",
            f"{total['boundaries found'] / total['boundaries']:.0%}",
            f"{total['boundaries found'] / max(1, total['cuts']):.0%}",
        )
