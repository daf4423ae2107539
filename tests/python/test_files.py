"""What `write` does to the file at its destination."""

import os
import stat
from pathlib import Path

import pytest
import recordmill

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")

LINE = b'{"a":"1"}\n'


@pytest.fixture(autouse=True)
def known_umask():
    before = os.umask(0o027)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def old_file(mode):
    path = Path("out.jsonl")
    path.write_text("old")
    path.chmod(mode)
    return path


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664], ids=oct)
def test_a_replaced_file_and_its_draft_keep_the_permissions(mode):
    path = old_file(mode)
    drafts = []

    def records():
        yield {"a": "1"}
        drafts.extend(mode_of(draft) for draft in Path().glob("*.tmp"))

    recordmill.write(records(), path)
    assert drafts == [mode]
    assert mode_of(path) == mode
    assert path.read_bytes() == LINE


def test_a_new_file_follows_the_umask():
    recordmill.write([{"a": "1"}], "new.jsonl")
    assert mode_of("new.jsonl") == 0o640


def test_a_replaced_file_keeps_its_owner_and_group():
    path = old_file(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    else:
        os.chown(path, -1, max(os.getgroups(), default=os.getegid()))
    before = path.stat()
    recordmill.write([{"a": "1"}], path)
    assert (path.stat().st_uid, path.stat().st_gid) == (before.st_uid, before.st_gid)


def test_a_link_stays_and_its_target_is_replaced():
    path = old_file(0o600)
    os.symlink(path, "link.jsonl")
    recordmill.write([{"a": "1"}], "link.jsonl")
    assert os.path.islink("link.jsonl")
    assert mode_of(path) == 0o600
    assert path.read_bytes() == LINE


def test_a_named_pipe_is_written_to():
    os.mkfifo("pipe.jsonl")
    with open(os.open("pipe.jsonl", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        recordmill.write([{"a": "1"}], "pipe.jsonl")
        assert pipe.read() == LINE


def test_a_failure_leaves_the_old_file_and_no_draft():
    path = old_file(0o600)

    def records():
        yield {"a": "1"}
        raise KeyError

    with pytest.raises(KeyError):
        recordmill.write(records(), path)
    assert os.listdir() == [path.name]
    assert path.read_text() == "old"
