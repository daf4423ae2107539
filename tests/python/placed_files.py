"""Makes files of every type, and notes where each value is put.

The values come from a short list, so that no search by name or text could tell them apart.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path

WORDS = ["1", "2", "1", "+", "a'b", "??", 'x "y"', "é", "A, B", "<&>", "1:2", "~"]
# X12 has no release character.
X12_WORDS = [word for word in WORDS if not set(word) & set("*>~")]


@dataclass(frozen=True)
class Placed:
    key: str
    value: str
    start: int
    end: int


class PlacedFile:
    def __init__(self, seed, encoding, *flags):
        self.random = random.Random(seed)
        self.encoding = encoding
        self.flags = list(flags)
        self.data = bytearray("\ufeff".encode(encoding) if encoding == "utf-16-le" else b"")
        self.values = []

    def word(self, words=WORDS):
        return self.random.choice(words)

    def text(self, text):
        self.data += text if isinstance(text, bytes) else text.encode(self.encoding)

    def value(self, key, value, written=None, before="", after=""):
        self.text(before)
        start = len(self.data)
        self.text(value if written is None else written)
        self.values.append(Placed(key, value, start, len(self.data)))
        self.text(after)

    def padded(self, key, value, width):
        left = self.random.randrange(width - len(value) + 1)
        self.value(key, value, before=" " * left, after=" " * (width - len(value) - left))

    def define(self, flag, name, text):
        Path(name).write_text(text)
        self.flags += [flag, name]


def segment(out, tag, elements, signs, release=""):
    """An element is a value, or a list of components. Some values are wrapped over two lines."""
    separator, component, terminator = signs
    out.value(tag, "", tag)
    for number, element in enumerate(elements, 1):
        for place, value in enumerate([element] if isinstance(element, str) else element, 1):
            out.text(separator if place == 1 else component)
            written = "".join(release + s if s in signs + release else s for s in value)
            if len(value) > 2 and tag == "FTX" and out.random.random() < 0.3:
                written = f"{written[0]}\r\n{written[1:]}"
            if value:
                out.value(f"{tag}{number:02}" + f"_{place}" * (place > 1), value, written)
    out.text(terminator + out.word(["", "\n"]))


def edifact(out, count, signs="+:'", release="?"):
    def put(tag, *elements):
        segment(out, tag, elements, signs, release)

    out.text(f"UNA{signs[1]}{signs[0]}.{release} {signs[2]}")
    put(
        "UNB",
        ["UNOC" if out.encoding == "latin1" else "UNOY", "4"],
        "A",
        "B",
        ["20250314", "0915"],
        "1",
    )
    for number in range(count):
        put("UNH", str(number), ["ORDERS", "D", "96A", "UN"])
        put("BGM", "220", out.word())
        put("DTM", ["137", "20250314", "102"])
        for _ in range(3):
            put("LIN", out.word("12"), "", [out.word(), "EN"])
            put("QTY", ["21", out.word("12")])
            put("FTX", "AAI", "", "", [out.word(), "", out.word() + release])
        put("UNS", "S")
        put("UNT", "14", str(number))
    out.text(f"UNZ{signs[0]}{count}{signs[0]}1{signs[2]}")


def edifact_with_other_signs(out, count):
    edifact(out, count, "|>~", "\\")


def x12(out, count):
    """The last level belongs under the first, and so is moved."""

    def put(tag, *elements):
        segment(out, tag, elements, "*>~")

    out.value("ISA", "", "ISA") if "interchange" in out.flags else out.text("ISA")
    values = ["00", "", "00", "", "ZZ", "A", "ZZ", "A", "250314", "0915", "U", "00401"]
    widths = [2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1]
    for number, (value, width) in enumerate(zip([*values, "000000001", "0", "P", ">"], widths), 1):
        out.text("*")
        out.padded(f"ISA{number:02}", value, width) if value else out.text(" " * width)
    out.text("~")
    put("GS", "SH", "A", "A", "20250314", "0915", "1", "X", "004010")
    for number in range(count):
        put("ST", "856", f"{number:04}")
        put("BSN", "00", out.word(X12_WORDS), "20250314", "0915")
        for level, parent, code in [
            ("1", "", "S"),
            ("2", "1", "O"),
            ("3", "1", "O"),
            ("4", "2", "I"),
        ]:
            put("HL", level, parent, code)
            put("REF", "BM", out.word(X12_WORDS))
        put("SE", "11", f"{number:04}")
    put("GE", str(count), "1")
    put("IEA", "1", "000000001")


def cell(out, key):
    value = out.word([*WORDS, "", "two\nlines"])
    if any(sign in value for sign in ',"\n') or out.random.random() < 0.2:
        out.value(key, value, value.replace('"', '""'), '"', '"')
    else:
        out.value(key, value)


def csv(out, count):
    out.text("id,a,b\r\n")
    for number in range(count):
        out.value("id", str(number // 2), after=",")
        if number == 1:
            out.value("a", '"5" x 3" bolt')
        else:
            cell(out, "a")
        out.text(",")
        cell(out, "b")
        out.text("\r\n")


def line(out, tag, write_fields):
    """A line's place is all of it."""
    start = len(out.data)
    write_fields()
    out.values.append(Placed(tag, "", start, len(out.data)))
    out.text("\n")


def csv_layout(out, count):
    out.define(
        "--profile",
        "layout.toml",
        """input.delimiter = ","
        [[node]]
        name = "item"
        fields = [{ name = "a" }, { name = "n", type = "integer" }, { name = "b" }]""",
    )

    def fields():
        out.value("a", 'x"', 'x""', '"', '",')
        out.value("n", "1", "001", after=",")
        out.value("b", out.word("12"))

    for _ in range(count):
        line(out, "item", fields)


def fixed(out, count):
    out.define(
        "--profile",
        "layout.toml",
        """[[node]]
        name = "head"
        match.starts = "H"
        fields = [{ name = "kind", width = 1 }, { name = "day", width = 6, type = "date", format = "YYMMDD" }]
        [[node]]
        name = "item"
        parent = "head"
        match.regex = "^[^H]"
        fields = [{ name = "a", width = 6 }, { name = "b", width = 6 }, { name = "price", width = 5, type = "decimal", scale = 2 }]""",
    )

    def head():
        out.value("kind", "H")
        out.value("day", "2025-03-14", "250314")

    def item():
        out.padded("a", out.word(), 6)
        out.padded("b", out.word(), 6)
        out.value("price", "1.50", "00150")

    for _ in range(count):
        line(out, "head", head)
        line(out, "item", item)
        line(out, "item", item)


def whole_lines(out, count):
    out.flags += ["--from", "fixed"]
    for _ in range(count):
        out.value("data", f"{out.word():6}1", after="  \n")


def bwa(out, count):
    out.flags += ["--from", "bwa"]
    for _ in range(count):
        line(out, "B101", lambda: out.value("data", f"ORDER {out.word('12')}", before="B101"))


def mainframe(out, count):
    out.flags += ["--encoding", "cp037"]
    out.define(
        "--schema",
        "book.cob",
        """       01  ACCOUNT.
           05  NAME    PIC X(2).
           05  AMOUNT  PIC S9(3) COMP-3 OCCURS 2.
        """,
    )
    for _ in range(count):
        start = len(out.data)
        out.value("NAME", out.word(["11", "AB"]))
        out.value("[1]", "12", b"\x01\x2c")
        out.value("[2]", "-12", b"\x01\x2d")
        out.values.append(Placed("ACCOUNT", "", start, len(out.data)))


def json_value(out, key, depth):
    out.text(out.word(["", " ", "\n  "]))
    kind = (
        out.word(["text", "number", "lone"] + ["object", "array"] * (depth < 3))
        if depth
        else "object"
    )
    if kind == "text":
        value = out.word()
        out.value(
            key, value, json.dumps(value, ensure_ascii=out.random.random() < 0.5)[1:-1], '"', '"'
        )
    elif kind == "lone":
        out.value(key, "\ufffd" * 3, "\\ud800", '"', '"')
    elif kind == "number":
        out.value(key, out.word(["1", "1.0", "null", "true"]))
    else:
        out.text("{" if kind == "object" else "[")
        for number, name in enumerate(out.random.sample("12k", 2), 1):
            out.text("," * (number > 1) + f'"{name}" :' * (kind == "object"))
            json_value(out, name if kind == "object" else f"[{number}]", depth + 1)
        out.text("}" if kind == "object" else "]")


def json_array(out, count):
    for number in range(count):
        out.text("," if number else "[")
        json_value(out, "", 0)
    out.text("]")


def xml_text(out, key, before, after):
    value = out.word()
    if after.startswith("<") and out.random.random() < 0.2:
        out.value(key, value, value, f"{before}<![CDATA[", f"]]>{after}")
    else:
        written = value.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&#34;")
        out.value(key, value, written, before, after)


def xml(out, count):
    """Lines and gifts alternate, and are gathered by their names."""
    out.flags += ["--each", "Order"]
    out.text("<All>")
    for _ in range(count):
        xml_text(out, "@id", '\n<Order id="', '">')
        for name in ["Line", "Gift", "Line"]:
            xml_text(out, "Qty", f"<{name}><!-- 1 --><Qty>", "</Qty>")
            out.value("None", "null", "None", "<", f"/></{name}>")
        out.value("@k", "1", before='<Note k="', after='">')
        xml_text(out, "#text", "", "</Note></Order>")
    out.text("</All>")


def idoc(out, count):
    out.define("--schema", "segments.csv", "segment,field,width,parent\nZ1BOX,A,6,\nZ1BOX,B,6,\n")
    for number in range(1, count + 1):
        document = f"{number:016}"
        out.value("TABNAM", "EDI_DC40", after="  ")
        out.value("MANDT", "100")
        out.value("DOCNUM", document, after=" " * 10)
        out.value("IDOCTYP", "ZBOX01", after=" " * 500 + "\n")
        for place, (tag, parent) in enumerate([("Z1BOX", 0), ("Z1BOX", 0), ("Z1TAG", 1)], 1):
            out.value(
                tag, "", tag, after=" " * 25 + f"100{document}{place:06}{parent:06}{parent + 2:02}"
            )
            if tag == "Z1BOX":
                out.padded("A", out.word(), 6)
                out.padded("B", out.word(), 6)
            else:
                out.value("data", out.word())
            out.text("\n")


def idoc_xml(out, count):
    out.text("<ZBOX01>")
    for _ in range(count):
        out.value(
            "IDOCTYP",
            "ZBOX01",
            None,
            '<IDOC BEGIN="1"><EDI_DC40><IDOCTYP>',
            "</IDOCTYP></EDI_DC40>",
        )
        for _ in range(2):
            out.value("Z1BOX", "", "Z1BOX", "<", ' SEGMENT="1">')
            xml_text(out, "A", "<A>", "</A>")
            out.value("Z1TAG", "", "Z1TAG", "<", ">")
            xml_text(out, "A", "<A>", "</A></Z1TAG>")
            xml_text(out, "B", "<B>", "</B></Z1BOX>")
        out.text("</IDOC>\n")
    out.text("</ZBOX01>")


def cargo_imp(out, count):
    for _ in range(count):
        out.value("priority", "QK", after=" ")
        out.value("recipients", "FRAFMLH", after="\n.")
        out.value("sender", "FRAFMLH", after="\n")
        out.value("FWB", "", "FWB", after="/")
        out.value("version", "17", after="\n")
        out.value("prefix", "020", after="-")
        for key, value in [("serial", "12345675"), ("origin", "FRA"), ("destination", "FRA")]:
            out.value(key, value)
        out.text("/")
        for key, value in [("part", "T"), ("pieces", "1"), ("weight_unit", "K"), ("weight", "1")]:
            out.value(key, value)
        out.text("\n")
        out.value("ZZZ", "", "ZZZ", after="/")
        out.value("data", out.word("12"), after="\n/")
        out.value("[1]", out.word("12"), after="\n")
        out.value("ISU", "", "ISU", after="/")
        out.value("data", "1", after="\n\n")
