"""Measures recordmill against its peers, and prints the tables of docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import frames
import inputs
import jobs_page
import learning
import redacting
import transports
import whole_jobs
from plot import plot

HERE = Path(__file__).resolve().parent
Command = Sequence[str | Path]
Contender = Command | Callable[[], object]
Rows = Iterator[Sequence[object]]
PEERS = {
    "edifact": ["edifact-parser"],
    "x12": ["x12-stream-parser"],
    "idoc": ["std"],
    "csv": ["csv", "polars"],
    "fixed": ["polars"],
    "json": ["serde_json"],
    "xml": ["quick-xml"],
}


class Bench:
    def __init__(self, binary: Path, work: Path, megabytes: int, runs: int) -> None:
        self.binary, self.work, self.megabytes, self.runs = binary, work, megabytes, runs
        self.baseline: Path | None = None
        (work / "layout.toml").write_text(inputs.LAYOUT)

    def input(self, kind: str, megabytes: int = 0) -> tuple[Path, int]:
        made = inputs.make(self.work, kind, megabytes or self.megabytes)
        assert made
        return made

    def options(self, kind: str) -> Any:
        by_kind = {
            "x12": {"each": "message"},
            "835": {"each": "message"},
            "xml": {"each": "shipment"},
            "fixed": {"profile": f"{self.work}/layout.toml"},
        }
        return by_kind.get(kind, {})

    def flags(self, kind: str) -> list[str]:
        return [f"--{key}={value}" for key, value in self.options(kind).items()]

    def convert(self, kind: str, *flags: str, path: Path | None = None) -> Command:
        return [self.binary, "convert", path or self.input(kind)[0], *self.flags(kind), *flags]

    def seconds(self, *commands: Contender, before: Callable[[], object] = list) -> list[float]:
        """The best time of each. They take turns, so that a busy moment hits them alike."""

        def once(command: Contender) -> float:
            before()
            began = time.perf_counter()
            execute(command)
            return time.perf_counter() - began

        return [
            min(times)
            for times in zip(*([once(one) for one in commands] for _ in range(self.runs)))
        ]

    def peers(self) -> Rows:
        build = [
            "cargo",
            "build",
            "--quiet",
            "--profile=peers",
            "--package=recordmill-peers",
            "--example=peer",
        ]
        subprocess.run([*build, f"--target-dir={self.work}/target"], cwd=HERE, check=True)
        yield "Type", "Fastest peer", "Its MB/s", "recordmill MB/s", "Ratio", "With one thread"
        ratios = {}
        for kind, names in PEERS.items():

            def peer(name: str, path: Path, kind: str = kind) -> Command:
                if name == "polars":
                    return [sys.executable, HERE / "polars_peer.py", kind, path]
                return [self.work / "target/peers/examples/peer", name, path]

            small, (path, size) = self.input(kind, 1)[0], self.input(kind)
            for name in names:
                agree(self.convert(kind, path=small), peer(name, small))
            own, alone, *others = self.seconds(
                self.convert(kind),
                self.convert(kind, "--threads=1"),
                *(peer(name, path) for name in names),
            )
            best, name = min(zip(others, names))
            ratios[kind] = best / own, best / alone
            yield (
                kind,
                name,
                round(size / best / 1e6),
                round(size / own / 1e6),
                *(f"{one:.1f}" for one in ratios[kind]),
            )
        (self.work / "performance.svg").write_text(plot(ratios))

    def variants(self) -> Rows:
        yield "Type", *inputs.VARIANTS
        for kind in PEERS:
            made = {
                name: one
                for name in ["plain", *inputs.VARIANTS]
                if (one := inputs.make(self.work, kind, self.megabytes, name))
            }
            times = self.seconds(*(self.convert(kind, path=path) for path, _ in made.values()))
            cost = {name: seconds / size for (name, (_, size)), seconds in zip(made.items(), times)}
            yield (
                kind,
                *(
                    f"{cost[name] / cost['plain']:.1f}" if name in cost else ""
                    for name in inputs.VARIANTS
                ),
            )

    def small(self) -> Rows:
        example = HERE.parent / "examples/orders.edi"
        files = [shutil.copy(example, self.work / f"small-{number}") for number in range(10_000)]
        yield "Input", "recordmill ms", "`cat` ms"
        for name, paths in [("One small file", files[:1]), ("10,000 of them", files)]:
            yield (
                name,
                *(
                    f"{1000 * one:.1f}"
                    for one in self.seconds([self.binary, "convert", *paths], ["cat", *paths])
                ),
            )

    def memory(self) -> Rows:
        yield (
            "Type",
            "MiB",
            "MiB at ten times the input",
            "Its CPU time",
            "MiB with all that as one record",
            "Its CPU time, against a tenth as one record",
            "Its share of the speed",
        )
        for kind in PEERS:
            large = self.input(kind, 10 * self.megabytes)[0]
            plain, tenfold, single, large_single = map(
                usage,
                [
                    self.convert(kind),
                    self.convert(kind, path=large),
                    self.convert(kind, "--force-single"),
                    self.convert(kind, "--force-single", path=large),
                ],
            )
            large.unlink()
            yield (
                kind,
                plain[0],
                tenfold[0],
                f"{tenfold[1] / plain[1]:.1f}",
                large_single[0],
                f"{large_single[1] / single[1]:.1f}",
                f"{tenfold[2] / large_single[2]:.2f}",
            )

    def whole_job(self, job: whole_jobs.WholeJob, path: Path) -> Command:
        mapping = [f"--jq={job.mapping}"] if job.mapping else []
        flags = job.flags or self.flags(job.kind)
        return [self.binary, "convert", path, *flags, *mapping, "-o", self.work / job.output]

    def jobs(self) -> Rows:
        yield "Job", "Against", "Its MB/s", "recordmill MB/s", "Ratio", "MiB", "MiB at ten times"
        for job in whole_jobs.JOBS:
            path, size = self.input(job.kind)
            output = self.work / job.output
            own = self.whole_job(job, path)
            others: dict[str, Contender] = {"Plain `convert`": self.convert(job.kind)}
            if job.peers:
                others = {name: partial(peer, path, output) for name, peer in job.peers.items()}
                totals = set()
                for contender in [own, *others.values()]:
                    execute(contender)
                    totals.add(whole_jobs.total_count(output))
                assert len(totals) == 1, f"{job.name}: the tables differ"

            own_time, *other_times = self.seconds(own, *others.values())
            best_time, best_name = min(zip(other_times, others))
            large = self.input(job.kind, 10 * self.megabytes)[0]
            memory = [usage(self.whole_job(job, one))[0] for one in (path, large)]
            large.unlink()
            speeds = [round(size / seconds / 1e6) for seconds in (best_time, own_time)]
            yield job.name, best_name, *speeds, f"{best_time / own_time:.2f}", *memory

    def work_beyond_reading(self) -> Rows:
        forms = "Its own form", "To XML", "To Parquet"
        yield "Type", "Validation", "jq mapping", *forms, "A job", "Its MiB"
        job, out = self.work / "job.toml", self.work / "out"

        def clean() -> None:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()

        for kind in ["edifact", "x12", "idoc", "csv"]:
            path, mapping = self.input(kind)[0], ".name" if kind == "csv" else "[.segments[].tag]"
            # The IDocs' numbers repeat.
            settings = "state = 'out/state'\ninput.duplicates = 'accept'"
            job.write_text(f"{settings}\n[[output]]\nfile = 'out/all.jsonl'")
            commands: list[Command] = [
                [
                    self.binary,
                    "validate",
                    path,
                    *["--schema=bundled"] * (kind in ("edifact", "x12")),
                ],
                self.convert(kind, f"--jq={mapping}"),
                self.convert(kind, f"--to={kind}"),
                self.convert(kind, "--to=xml"),
                self.convert(kind, "--to=parquet"),
            ]
            plain, *others = self.seconds(self.convert(kind), *commands)
            run_job: Command = [self.binary, "run", job, path, *self.flags(kind), "--log=json"]
            to_file, in_job = self.seconds(
                self.convert(kind, f"--output={out}/all.jsonl"), run_job, before=clean
            )
            clean()
            shares = [f"{plain / one:.2f}" for one in others]
            yield kind, *shares, f"{to_file / in_job:.2f}", usage(run_job)[0]

    def inbox(self) -> Rows:
        yield "Output", "Files a second", "Those of the baseline", "Ratio"
        folder = self.work / "inbox-job"
        count = 2000
        outputs = {
            "A file for each": "file = 'out/{input}.jsonl'",
            "One growing file": "file = 'out/all.jsonl'",
            "SQLite": "sql = { url = 'sqlite:out.db', table = 'rows' }",
        }

        def fill(output: str) -> None:
            shutil.rmtree(folder, ignore_errors=True)
            (folder / "in").mkdir(parents=True)
            profile = f"input = {{ inbox = 'in', settle = '0s' }}\n[[output]]\n{output}"
            (folder / "job.toml").write_text(profile)
            for number in range(count):
                (folder / f"in/{number}.csv").write_text(f"id,count\n{number},1\n")
            os.sync()

        binaries = [self.binary, self.baseline or self.binary]
        commands: list[Command] = [[one, "run", folder / "job.toml", "--once"] for one in binaries]
        for name, output in outputs.items():
            own, other = self.seconds(*commands, before=partial(fill, output))
            yield name, round(count / own), round(count / other), f"{other / own:.1f}"

    def partners(self) -> Rows:
        yield "Input", "Plain job MB/s", "With routes", "With a million messages in the journal"
        folder = self.work / "partners"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        state, million = folder / "state", folder / "million"
        output = "[[output]]\nfile = 'out.jsonl'\nif_exists = 'append'"
        (folder / "route.toml").write_text(output)
        plain = "input = { duplicates = 'accept', test = 'accept' }\nrecords.each = 'message'"
        (folder / "plain.toml").write_text(f"{plain}\n{output}")
        senders = [*(f"OTHER{number}" for number in range(50)), "A"]
        routes = [f"[[route]]\nwhen.sender = '{one}'\nprofile = 'route.toml'\n" for one in senders]
        (folder / "routed.toml").write_text("".join(routes))

        def run(profile: str, state: Path, paths: Sequence[Path]) -> Command:
            return [self.binary, "run", folder / profile, *paths, "--state", state]

        def clean() -> None:
            (folder / "out.jsonl").unlink(missing_ok=True)
            shutil.rmtree(state, ignore_errors=True)
            shutil.copytree(million, state / "full")
            os.sync()

        (folder / "earlier").write_text(inputs.single_orders(range(10**6, 2 * 10**6)))
        execute(run("routed.toml", million, [folder / "earlier"]))
        (folder / "single").write_text(inputs.single_orders(range(1, 100_001)))
        files = [folder / f"small-{number}" for number in range(1, 2001)]
        for number, path in enumerate(files, 1):
            path.write_text(inputs.single_orders([number]))
        for name, paths in [
            ("EDIFACT", [self.input("edifact")[0]]),
            ("X12", [self.input("x12")[0]]),
            ("100,000 interchanges of one short order", [folder / "single"]),
            ("2,000 files of one such order", files),
        ]:
            plain_time, *others = self.seconds(
                run("plain.toml", state / "empty", paths),
                run("routed.toml", state / "empty", paths),
                run("routed.toml", state / "full", paths),
                before=clean,
            )
            speed = sum(path.stat().st_size for path in paths) / plain_time / 1e6
            yield name, f"{speed:.3g}", *(f"{plain_time / one:.2f}" for one in others)

    def transports(self) -> Rows:
        return transports.table(self.binary, self.work, 10 * self.megabytes, self.runs)

    def jobs_page(self) -> Rows:
        return jobs_page.table(self.binary, self.work, self.runs)

    def learning(self) -> Rows:
        # The guesses were tuned on lower seeds.
        return learning.table(self.binary, first_seed=1000)

    def redacting(self) -> Rows:
        return redacting.table(self.binary, self.work, 10 * self.megabytes, usage)

    def python(self) -> Rows:
        yield "Type", "Peer", "Its MB/s", "recordmill MB/s", "Ratio"
        for kind, peer in [("edifact", "pydifact"), ("x12", "pyx12")]:
            path, size = self.input(kind, max(1, self.megabytes // 10))
            printed = [
                [
                    subprocess.check_output(
                        [sys.executable, HERE / "python_peers.py", name, path]
                    ).split()
                    for _ in range(self.runs)
                ]
                for name in (peer, "recordmill")
            ]
            assert printed[0][0][0] == printed[1][0][0], "the numbers of messages differ"
            other, own = (min(float(seconds) for _, seconds in runs) for runs in printed)
            yield (
                kind,
                peer,
                f"{size / other / 1e6:.1f}",
                round(size / own / 1e6),
                f"{other / own:.0f}",
            )

    def frames(self) -> Rows:
        """Claims to a DataFrame. The peers are too slow for more than a few megabytes."""
        path, size = self.input("835", max(1, self.megabytes // 10))
        yield "835 claims to a DataFrame", "Its MB/s", "recordmill MB/s", "Ratio"
        for name, peer in frames.PEERS.items():
            paid = [frames.total_paid(read(path)) for read in (peer, frames.with_recordmill)]
            assert paid[0] == paid[1], f"the claims differ: {paid}"
            other, own = self.seconds(partial(peer, path), partial(frames.with_recordmill, path))
            yield name, f"{size / other / 1e6:.2f}", round(size / own / 1e6), f"{other / own:.0f}"

    def arrow(self) -> Rows:
        yield "Rows", "Time of `read_arrow` / the command to Parquet"
        for name, kind, options in frames.ROWS:
            path = self.input(kind)[0]
            flags = [f"--{key}={value}" for key, value in options.items()]
            command: Command = [self.binary, "convert", path, *flags, "-o", self.work / "o.parquet"]
            to_parquet, own = self.seconds(command, partial(frames.read_batches, path, options))
            yield name, f"{own / to_parquet:.2f}"

    def spark(self) -> Rows:
        yield "Rows", "The command's seconds", "A warm job's seconds", "Ratio"
        with frames.spark_session() as spark:
            for name, kind, options, schema in frames.SPARK_ROWS:
                path = self.input(kind, 5 * self.megabytes)[0]
                flags = [f"--{key}={value}" for key, value in options.items()]
                form = "jsonl" if name.endswith("JSON") else "parquet"
                command: Command = [self.binary, "convert", path, *flags, f"--to={form}"]
                job = partial(frames.run_in_spark, spark, path, options, schema)
                job()
                alone, own = self.seconds(command, job)
                yield name, f"{alone:.2f}", f"{own:.2f}", f"{own / alone:.1f}"

    def framing(self) -> Rows:
        yield "Type", "Serial share", "4 cores", "8 cores", "16 cores", "MiB with 16 threads"
        for kind in PEERS:
            command = self.convert(kind, "--serial-time")
            serial = min(serial_seconds(command) for _ in range(self.runs))
            (alone,) = self.seconds(self.convert(kind, "--threads=1"))
            share = serial / alone
            gains = (f"{1 / (share + (1 - share) / cores):.1f}" for cores in (4, 8, 16))
            yield kind, f"{share:.0%}", *gains, usage(self.convert(kind, "--threads=16"))[0]


def serial_seconds(command: Command) -> float:
    ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return float(ran.stderr.split()[0])


def execute(contender: Contender) -> None:
    if callable(contender):
        contender()
    else:
        subprocess.run(contender, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


def agree(own: Command, peer: Command) -> None:
    outputs = [subprocess.check_output(command).splitlines() for command in (own, peer)]
    for ours, theirs in zip_longest(*outputs, fillvalue=b"null"):
        if json.loads(ours) != json.loads(theirs):
            sys.exit(f"{peer} writes {theirs!r}, and recordmill {ours!r}")


def usage(command: Command) -> tuple[int, float, float]:
    """Resident MiB, CPU seconds and seconds, by GNU time."""
    ran = subprocess.run(
        ["time", "--format=%M %U %S %e", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    kib, user, system, wall = map(float, ran.stderr.splitlines()[-1].split())
    return round(kib / 1024), user + system, wall


TABLES = {
    "peers": Bench.peers,
    "variants": Bench.variants,
    "small": Bench.small,
    "memory": Bench.memory,
    "jobs": Bench.jobs,
    "inbox": Bench.inbox,
    "partners": Bench.partners,
    "transports": Bench.transports,
    "jobs-page": Bench.jobs_page,
    "work": Bench.work_beyond_reading,
    "learning": Bench.learning,
    "redacting": Bench.redacting,
    "python": Bench.python,
    "frames": Bench.frames,
    "arrow": Bench.arrow,
    "spark": Bench.spark,
    "framing": Bench.framing,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)} (default: all)")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/recordmill")
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir(), "recordmill-bench")
    )
    parser.add_argument("--mb", type=int, default=100, help="the size of each input")
    parser.add_argument("--baseline", type=Path, help="another build, for the table `inbox`")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        arguments.binary.resolve(), arguments.work.resolve(), arguments.mb, arguments.runs
    )
    bench.baseline = arguments.baseline
    for name in arguments.tables or TABLES:
        for number, row in enumerate(TABLES[name](bench)):
            print("|", " | ".join(map(str, row)), "|")
            print("|---" * len(row) + "|\n" if number == 0 else "", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
