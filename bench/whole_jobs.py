"""Jobs from a partner's file to a table, and the same work in DuckDB and Polars."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import polars

# A peer reads the first path, and writes the second.
Peer = Callable[[Path, Path], object]


@dataclass
class WholeJob:
    name: str
    kind: str
    output: str
    mapping: str | None = None
    flags: list[str] = field(default_factory=list)
    # Where no peer reads the input, the job is compared with a plain `convert`.
    peers: dict[str, Peer] = field(default_factory=dict)


def by_duckdb(query: str) -> Peer:
    def run(source: Path, output: Path) -> None:
        duckdb.execute(f"COPY ({query.format(source=source)}) TO '{output}'")

    return run


def polars_rows(source: Path, output: Path) -> None:
    polars.scan_csv(source, infer_schema=False).sink_parquet(output, compression="snappy")


def polars_totals(source: Path, output: Path) -> None:
    weight = polars.col("weight").cast(polars.Decimal(12, 2))
    total = weight * polars.col("count").cast(polars.Int64)
    rows = polars.scan_csv(source, infer_schema=False)
    rows.select("shipment", "article", "count", total=total).sink_csv(output)


def polars_items(source: Path, output: Path) -> None:
    items = polars.scan_ndjson(source).explode("items").unnest("items")
    items.select("number", "carrier", "article", "count").sink_parquet(output, compression="snappy")


def total_count(table: Path) -> object:
    """The rows of a table, and the sum of their counts. Each contender must give the same."""
    return duckdb.sql(f"SELECT count(*), sum(count::BIGINT) FROM '{table}'").fetchall()[0]


CSV = "read_csv('{source}', all_varchar = true)"
JOBS = [
    WholeJob(
        "CSV to Parquet",
        "csv",
        "out.parquet",
        peers={"DuckDB": by_duckdb(f"FROM {CSV}"), "Polars": polars_rows},
    ),
    WholeJob(
        "CSV with a computed column, to CSV",
        "csv",
        "out.csv",
        "{shipment, article, count, total: ((.weight | dec) * (.count | dec))}",
        peers={
            "DuckDB": by_duckdb(
                f"SELECT shipment, article, count, weight::DECIMAL(12,2) * count::INT FROM {CSV}"
            ),
            "Polars": polars_totals,
        },
    ),
    WholeJob(
        "JSON items to Parquet",
        "json",
        "out.parquet",
        "{number, carrier} + (.items[] | {article, count})",
        peers={
            "DuckDB": by_duckdb(
                "SELECT number, carrier, item.article, item.count "
                "FROM (SELECT *, unnest(items) AS item FROM read_json('{source}'))"
            ),
            "Polars": polars_items,
        },
    ),
    WholeJob(
        "XML items to Parquet",
        "xml",
        "out.parquet",
        '.["@number"] as $number | .item[] | {$number, article, count: (.count | dec)}',
    ),
    WholeJob(
        "EDIFACT lines to Parquet, by `loops`",
        "edifact",
        "out.parquet",
        'seg("BGM").BGM02 as $number | loops("LIN")'
        ' | {$number, article: .LIN03, count: (seg("QTY").QTY01_2 | dec)}',
    ),
    WholeJob(
        "X12 lines to Parquet, by `--each`",
        "x12",
        "out.parquet",
        '{number: .envelope.BSN02, article: seg("LIN").LIN03, count: (seg("SN1").SN102 | dec)}',
        ["--schema=bundled", "--each=LIN"],
    ),
    WholeJob("835 claims, by `--table`", "835", "/dev/null", flags=["--table=claims"]),
    WholeJob("835 claims to Parquet, by `--table`", "835", "out.parquet", flags=["--table=claims"]),
    WholeJob("X12 lines, by `--table`", "x12", "/dev/null", flags=["--table=lines"]),
    WholeJob("EDIFACT lines, by `--table`", "edifact", "/dev/null", flags=["--table=lines"]),
    WholeJob("EDIFACT to EDIFACT", "edifact", "/dev/null", flags=["--to=edifact"]),
]
