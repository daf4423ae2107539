"""Remote addresses, against MinIO."""

import os
import socket
import subprocess
import time

import pytest
import recordmill

PROGRAMS = os.environ.get("RECORDMILL_TEST_S3_PROGRAMS")
pytestmark = pytest.mark.skipif(not PROGRAMS, reason="needs MinIO")


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": "a-secret",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "a-secret",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # MinIO takes each folder that is there at its first start for a bucket.
    (tmp_path / "data/bucket").mkdir(parents=True)
    command = [f"{PROGRAMS}/minio", "server", "data", "--certs-dir=certs", f"--address={address}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                try:
                    recordmill.write([], "s3://bucket/probe.jsonl")
                    break
                except OSError:
                    time.sleep(0.1)
            yield "s3://bucket"
        finally:
            server.kill()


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
