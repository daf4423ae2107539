"""Remote addresses, against MinIO."""

import pytest
import recordmill


def test_an_address_is_written_whole_or_not_at_all_and_read(bucket):
    address = f"{bucket}/a.csv"
    recordmill.write([{"n": "1", "x": "a"}], address)

    def failing():
        yield {"n": "2", "x": "b"}
        raise KeyError

    with pytest.raises(KeyError):
        recordmill.write(failing(), address)
    assert list(recordmill.read(address)) == [{"n": "1", "x": "a"}]
    with pytest.raises(recordmill.DataError, match="is not there"):
        list(recordmill.read(f"{bucket}/none.csv"))


def test_a_folder_or_a_pattern_in_a_bucket(bucket):
    for name in ["a.csv.gz", "deep/b.csv", "deep/.c.csv"]:
        recordmill.write([{"n": name, "x": "1"}], f"{bucket}/in/{name}")
    assert list(recordmill.read(f"{bucket}/in/", jq=".n")) == ["a.csv.gz", "deep/b.csv"]
    assert list(recordmill.read(f"{bucket}/in/*/*.csv", jq=".n")) == ["deep/b.csv"]
    with pytest.raises(FileNotFoundError):
        recordmill.read(f"{bucket}/in/*.edi")
