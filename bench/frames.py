"""Ways from a file to a data frame: by recordmill, by its peers, and in Spark."""

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CLAIMS = {"table": "claims"}
LINES = {"jq": 'seg("BGM").BGM02 as $order | segs("LIN") | {$order, article: .LIN03}'}
# A name, the type of input, the options, and for Spark the schema.
ROWS = [
    ("835 claims", "835", CLAIMS),
    ("EDIFACT lines by jq", "edifact", LINES),
    ("CSV", "csv", {}),
]
SPARK_ROWS = [
    ("835 claims", "835", CLAIMS, None),
    ("EDIFACT lines by jq", "edifact", LINES, "order string, article string"),
    ("X12 messages as JSON", "x12", {"each": "message"}, None),
]


def with_recordmill(path: Path) -> Any:
    import recordmill

    return recordmill.read_arrow(path, table="claims").read_pandas()


def with_edi_835_parser(path: Path) -> Any:
    """Its own `to_dataframe` has a row for each service, which would be more work."""
    import edi_835_parser
    import pandas

    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        claims = [claim for one in edi_835_parser.parse(str(path)) for claim in one.claims]
    rows = [
        (one.claim.marker, one.claim.charge_amount, one.claim.paid_amount, one.patient.name)
        for one in claims
    ]
    return pandas.DataFrame(rows, columns=["claim_id", "charged", "paid", "patient"])


def with_pyx12_segments(path: Path) -> Any:
    """It takes only each CLP's own elements, by the reader that knows no loops."""
    import pandas
    import pyx12.x12file

    with path.open(encoding="utf-8") as text:
        reader = pyx12.x12file.X12Reader(text)
        claims = (segment for segment in reader if segment.get_seg_id() == "CLP")
        rows = [[claim.get_value(f"CLP0{at}") for at in "134"] for claim in claims]
    return pandas.DataFrame(rows, columns=["claim_id", "charged", "paid"])


def with_pyx12_loops(path: Path) -> Any:
    """This is the reader by which it can tell a claim's patient."""
    import pandas
    from pyx12 import error_handler, params, x12context

    keys = ["CLP01", "CLP03", "CLP04", "NM1[QC]03"]
    with path.open(encoding="utf-8") as text:
        reader = x12context.X12ContextReader(params.params(), error_handler.errh_null(), text)
        claims = (node for node in reader.iter_segments("2100") if node.id == "2100")
        rows = [[claim.get_value(key) for key in keys] for claim in claims]
    return pandas.DataFrame(rows, columns=["claim_id", "charged", "paid", "patient"])


PEERS = {
    "pyx12, by its loops": with_pyx12_loops,
    "pyx12, CLP segments alone": with_pyx12_segments,
    "edi-835-parser, its objects": with_edi_835_parser,
}


def total_paid(frame: Any) -> tuple[int, float]:
    return len(frame), float(frame["paid"].astype(float).sum())


def read_batches(path: Path, options: Any) -> int:
    import recordmill

    return sum(batch.num_rows for batch in recordmill.read_arrow(path, **options))


@contextlib.contextmanager
def spark_session() -> Iterator[Any]:
    from pyspark.sql import SparkSession

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False)
    spark = builder.config("spark.ui.showConsoleProgress", False).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


def run_in_spark(spark: Any, path: Path, options: Any, schema: str | None) -> None:
    """Every column of every row reaches the JVM, where a sink drops it."""
    reader = spark.read.format("recordmill").options(**options)
    frame = (reader.schema(schema) if schema else reader).load(str(path))
    frame.write.format("noop").mode("overwrite").save()
