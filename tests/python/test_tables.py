"""Ready-made tables, against pyx12's reading of the same files."""

from decimal import Decimal

import polars
import pytest
import pyx12.x12file
import recordmill
from conftest import PROJECT

REMITTANCE = PROJECT / "examples/remittance.835"
CLAIMS = PROJECT / "examples/claims.837"


def segments(path, tag):
    with pyx12.x12file.X12Reader(str(path)) as reader:
        return [segment for segment in reader if segment.get_seg_id() == tag]


@pytest.mark.parametrize(
    ("path", "table", "tag", "columns"),
    [
        (REMITTANCE, "claims", "CLP", {"claim_id": "01", "charged": "03", "paid": "04"}),
        (REMITTANCE, "services", "SVC", {"procedure_code": "01-2", "charged": "02", "paid": "03"}),
        (CLAIMS, "claims", "CLM", {"claim_id": "01", "charged": "02"}),
        (CLAIMS, "services", "SV1", {"procedure_code": "01-2", "charged": "02"}),
    ],
)
def test_rows_have_the_values_that_pyx12_reads(path, table, tag, columns):
    rows = [[str(row[name]) for name in columns] for row in recordmill.read(path, table=table)]
    expected = [[one.get_value(tag + at) for at in columns.values()] for one in segments(path, tag)]
    assert rows == expected
    assert len(rows) > 1


def test_a_frame_has_the_types_of_the_table():
    frame = polars.DataFrame(recordmill.read_arrow([REMITTANCE, CLAIMS], table="claims"))
    assert frame.schema["paid"] == polars.Decimal(18, 2)
    assert frame.schema["patient_birth_date"] == polars.Date
    assert frame["paid"].to_list() == [Decimal(190), Decimal(-40), None, None]
