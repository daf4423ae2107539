"""Generated shipments in each type, the same on every run."""

import csv
import gzip
import io
import json
import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

WORDS = {
    "plain": [
        "crate",
        "drum",
        "linen",
        "pump",
        "lamp",
        "seed",
        "tile",
        "rope",
        "12x40",
        "blue",
        "cable",
        "grade A",
    ]
    * 8
    + ["Café", "1+1", '6"'],
    "utf-8": ["Größe", "żółty", "ящик", "貨物", "κιβώτιο", "crème", "båt"],
    "quotes": ['6"', '"A"', "o'clock", "a,b", "1+1", "why?", "<b>", "R&D", "a\\b"],
}
POOL = 2000
COLUMNS = {
    "shipment": 9,
    "day": 8,
    "carrier": 24,
    "article": 13,
    "name": 30,
    "count": 5,
    "weight": 8,
}
LAYOUT = (
    "[[node]]\nname = 'row'\nfields = ["
    + ", ".join(f"{{ name = '{name}', width = {width} }}" for name, width in COLUMNS.items())
    + "]\n"
)


@dataclass
class Shipment:
    number: str
    day: str
    carrier: str
    items: list[dict[str, str]]

    def rows(self) -> list[list[str]]:
        return [[self.number, self.day, self.carrier, *item.values()] for item in self.items]


def shipments(variant: str) -> list[Shipment]:
    chance, words = random.Random(1), WORDS.get(variant, WORDS["plain"])

    def item() -> dict[str, str]:
        return {
            "article": str(chance.randrange(10**12, 10**13)),
            "name": " ".join(chance.choices(words, k=3)),
            "count": str(chance.randint(1, 900)),
            "weight": f"{chance.uniform(0, 900):.2f}",
        }

    def shipment(number: int) -> Shipment:
        items = [item() for _ in range(1 if variant == "tiny" else chance.randint(2, 18))]
        day = f"2025{chance.randint(1, 12):02}{chance.randint(1, 28):02}"
        return Shipment(f"S{number:08}", day, " ".join(chance.choices(words, k=2)), items)

    return [shipment(number) for number in range(POOL)]


def edifact(one: Shipment) -> str:
    def released(text: str) -> str:
        return re.sub(r"[?+:']", r"?\g<0>", text)

    body = [
        f"BGM+351+{one.number}+9",
        f"DTM+137:{one.day}:102",
        f"NAD+CA+++{released(one.carrier)}",
        "CPS+1",
    ]
    for line, item in enumerate(one.items, 1):
        body += [
            f"LIN+{line}++{item['article']}:EN",
            f"IMD+F++:::{released(item['name'])}",
            f"MEA+AAE+G+KGM:{item['weight']}",
            f"QTY+12:{item['count']}",
        ]
    return "'".join(
        [f"UNH+{one.number}+DESADV:D:96A:UN", *body, f"UNT+{len(body) + 2}+{one.number}", ""]
    )


def x12(one: Shipment) -> str:
    body = [f"BSN*00*{one.number}*{one.day}*0800", "HL*1**S", f"N1*CA*{one.carrier}"]
    for line, item in enumerate(one.items, 2):
        body += [
            f"HL*{line}*1*I",
            f"LIN**EN*{item['article']}",
            f"SN1**{item['count']}*EA",
            f"PID*F****{item['name']}",
            f"MEA*PD*G*{item['weight']}*KG",
        ]
    return "~".join([f"ST*856*{one.number}", *body, f"SE*{len(body) + 2}*{one.number}", ""])


def remittance(one: Shipment) -> str:
    """A claim of two services for each item."""
    body = [
        f"BPR*I*{80 * len(one.items)}*C*CHK{12 * '*'}{one.day}",
        f"TRN*1*{one.number}*1",
        "N1*PR*A",
        "N1*PE*B",
        "LX*1",
    ]
    for item in one.items:
        body += [
            f"CLP*{item['count']}*1*200.00*80.00*20.00*12*{item['article']}*11*1",
            f"NM1*QC*1*{item['name']}*A****MI*{item['article']}",
            f"NM1*82*2*{one.carrier}*****XX*1234567893",
            f"DTM*232*{one.day}",
        ]
        service = ["SVC*HC:99213:25*100.00*40.00**1", f"DTM*472*{one.day}", "CAS*CO*45*50.00"]
        body += 2 * [*service, "CAS*PR*2*10.00", f"REF*6R*{item['count']}", "AMT*B6*50.00"]
    return "~".join([f"ST*835*{one.number}", *body, f"SE*{len(body) + 2}*{one.number}", ""])


def idoc(one: Shipment) -> str:
    document = f"100{one.number[1:]:0>16}"
    segments = [("Z1HEAD", 0, f"{one.number:35}{one.day}{one.carrier}")]
    segments += [
        ("Z1ITEM", 1, "".join(f"{value:35}" for value in item.values())) for item in one.items
    ]
    lines = (
        f"{tag:30}{document}{at:06}{parent:06}{parent + 2:02}{data}"
        for at, (tag, parent, data) in enumerate(segments, 1)
    )
    return f"EDI_DC40  {document}740 3012  {'ZSHIP01':60}ZSHIP\n" + "".join(
        f"{line.rstrip()}\n" for line in lines
    )


def table(one: Shipment) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(one.rows())
    return text.getvalue()


def fixed(one: Shipment) -> str:
    return "".join("".join(map(str.ljust, row, COLUMNS.values())) + "\n" for row in one.rows())


def xml(one: Shipment) -> str:
    items = (
        "".join(f"<{key}>{escape(value)}</{key}>" for key, value in item.items())
        for item in one.items
    )
    inner = "".join(f"    <item>{item}</item>\n" for item in items)
    return f'  <shipment number="{one.number}">\n    <day>{one.day}</day>\n    <carrier>{escape(one.carrier)}</carrier>\n{inner}  </shipment>\n'


ISA = "ISA*00*          *00*          *ZZ*A              *ZZ*B              *250314*0800*U*00401*000000001*0*P*>~"
# What opens a file, each pool and each shipment, and what closes a pool and the file.
TYPES: dict[str, tuple[str, str, Callable[[Shipment], str], str, str]] = {
    "edifact": (
        "UNA:+.? '",
        "UNB+UNOW:3+A+B+250314:0800+{number}'",
        edifact,
        f"UNZ+{POOL}+{{number}}'",
        "",
    ),
    "x12": (
        ISA,
        "GS*SH*A*B*20250314*0800*{number}*X*004010~",
        x12,
        f"GE*{POOL}*{{number}}~",
        "IEA*{pools}*000000001~",
    ),
    "idoc": ("", "", idoc, "", ""),
    "csv": (",".join(COLUMNS) + "\n", "", table, "", ""),
    "fixed": ("", "", fixed, "", ""),
    "json": ("", "", lambda one: json.dumps(vars(one), ensure_ascii=False) + "\n", "", ""),
    "xml": ("<shipments>\n", "", xml, "", "</shipments>\n"),
}
REMITTANCE_GROUP = "GS*HP*A*B*20250314*0800*{number}*X*004010X091A1~"
TYPES["835"] = (ISA, REMITTANCE_GROUP, remittance, *TYPES["x12"][3:])
VARIANTS = ["crlf", "wrapped", "utf-8", "quotes", "tiny", "gzip"]


def make(
    folder: Path, kind: str, megabytes: int, variant: str = "plain"
) -> tuple[Path, int] | None:
    """The file, and its size without compression. Only EDI can be wrapped."""
    terminator = {"edifact": "'", "x12": "~"}.get(kind)
    if variant == "wrapped" and not terminator:
        return None
    opening, before, write, after, closing = TYPES[kind]
    text = "".join(map(write, shipments(variant)))
    if variant == "crlf":
        text = re.sub(rf"(?<!\?){terminator or chr(10)}", f"{terminator or ''}\r\n", text)
    if variant == "wrapped":
        text = re.sub(".{80}", "\\g<0>\r\n", text)
    pool = text.encode()
    pools = max(1, megabytes * 10**6 // len(pool))
    path = folder / f"{kind}-{variant}-{megabytes}"
    if not path.exists():
        with gzip.open(path, "wb") if variant == "gzip" else open(path, "wb") as out:
            out.write(opening.encode())
            for number in range(1, pools + 1):
                out.write(
                    before.format(number=number).encode()
                    + pool
                    + after.format(number=number).encode()
                )
            out.write(closing.format(pools=pools).encode())
    return path, pools * len(pool)


def single_orders(numbers: Iterable[int]) -> str:
    """An interchange of one short order for each control number."""
    order = "UNH+1+ORDERS:D:96A:UN'BGM+220+P{0}'LIN+1++4000000000112:EN'QTY+21:3'UNT+5+1'"
    interchange = "UNB+UNOC:3+A+B+250314:0800+{0}'" + order + "UNZ+1+{0}'"
    return "".join(map(interchange.format, numbers))
