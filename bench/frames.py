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


def with_pyx12(path: Path) -> Any:
    """It takes only each CLP's own elements, by the reader that knows no loops."""
    import pandas
    import pyx12.x12file

    with pyx12.x12file.X12Reader(str(path)) as reader:
        claims = (segment for segment in reader if segment.get_seg_id() == "CLP")
        rows = [[claim.get_value(f"CLP0{at}") for at in "134"] for claim in claims]
    return pandas.DataFrame(rows, columns=["claim_id", "charged", "paid"])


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
