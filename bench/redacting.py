"""How long `redact` takes on a large 835 that has one bad claim."""

import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from inputs import ISA, REMITTANCE_GROUP

Command = Sequence[str | Path]
# Gives a command's resident MiB, its CPU seconds and its seconds.
Usage = Callable[[Command], tuple[int, float, float]]
CLAIM_BYTES = 140


def claim(number: int, is_bad: bool) -> str:
    paid = 100 + number % 700
    return (
        f"CLP*K{number}*1*{paid + 20 + is_bad}.50*{paid}.25**12*P{number}~\n"
        f"NM1*QC*1*OKAFOR*ADA****MI*M{number % 99991}~\n"
        f"SVC*HC:99213*{paid + 20}.50*{paid}.25~\nDTM*472*20250314~\nCAS*CO*45*20.25~\n"
    )


def write_remittance(path: Path, megabytes: int, claims_in_message: int) -> None:
    count = megabytes * 10**6 // CLAIM_BYTES
    messages = range(0, count, claims_in_message)
    with path.open("w") as out:
        out.write(ISA + REMITTANCE_GROUP.format(number=1))
        for control, first in enumerate(messages, 1):
            numbers = range(first, min(count, first + claims_in_message))
            cents = sum(10_025 + number % 700 * 100 for number in numbers)
            out.write(f"ST*835*{control:09}~\nBPR*I*{cents // 100}.{cents % 100:02}*C*CHK~\n")
            out.write("TRN*1*EFT1*1512345678~\nN1*PR*HERON~\nLX*1~\n")
            out.writelines(claim(number, number == count * 9 // 10) for number in numbers)
            out.write(f"SE*{6 + 5 * len(numbers)}*{control:09}~\n")
        out.write(f"GE*{len(messages)}*1~\nIEA*1*000000001~\n")


def table(binary: Path, work: Path, megabytes: int, usage: Usage) -> Iterator[Sequence[object]]:
    yield "Claims in a message", "`--shrink` / `convert`", "Lines left", "MiB", "Whole MB/s", "MiB"
    path, small, out = work / "bad.835", work / "small.835", work / "example.835"
    flags = ["--schema=bundled"]
    for name, claims in [("20", 20), ("All", 10**9)]:
        write_remittance(path, megabytes, claims)
        write_remittance(small, megabytes // 10, claims)
        reading = usage([binary, "convert", path, *flags, "--each=message"])[2]
        shrink_memory, _, shrinking = usage([binary, "redact", path, *flags, "--shrink", "-o", out])
        found = subprocess.run([binary, "validate", out, *flags], capture_output=True, check=False)
        assert b"balance.claim" in found.stdout
        lines = len(out.read_text().splitlines())
        memory, _, whole = usage([binary, "redact", small, *flags, "-o", out])
        speed = round(small.stat().st_size / whole / 1e6)
        yield name, f"{shrinking / reading:.1f}", lines, shrink_memory, speed, memory
    path.unlink()
