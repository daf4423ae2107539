"""Writes a file whole or not at all, and keeps who may read it."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from typing import IO

ACCESS_LIST = "system.posix_acl_access"


@contextlib.contextmanager
def replacing(destination: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Gives a file that takes the place of `destination` if the block raises nothing."""
    try:
        old = os.stat(destination)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        # A device or a named pipe cannot be replaced.
        with open(destination, "wb") as out:
            yield out
        return

    # If the path is a link, the file that it points to is replaced.
    path = os.path.realpath(destination)
    draft = f"{path}.{secrets.token_hex(4)}.tmp"
    # The draft stays private until it has the old file's owner. A new file follows the umask.
    mode = old.st_mode & 0o600 if old else 0o666
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as out:
        try:
            if old and os.name == "posix":
                copy_access(path, old, out.fileno())
            yield out
            out.close()
            os.replace(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                out.close()
            os.remove(draft)
            raise


def copy_access(path: str, old: os.stat_result, draft_fd: int) -> None:
    """Gives the draft the owner, group and permissions of the old file, as far as is allowed."""
    with contextlib.suppress(OSError):
        os.fchown(draft_fd, -1, old.st_gid)
    with contextlib.suppress(OSError):
        os.fchown(draft_fd, old.st_uid, -1)
    mode = stat.S_IMODE(old.st_mode)
    keeps_group = os.fstat(draft_fd).st_gid == old.st_gid
    if not keeps_group:
        # Another group gets no more than everybody had.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if hasattr(os, "setxattr"):
        # The folder may have handed down an access list that the old file does not have.
        with contextlib.suppress(OSError):
            os.removexattr(draft_fd, ACCESS_LIST)
        if keeps_group:
            with contextlib.suppress(OSError):
                os.setxattr(draft_fd, ACCESS_LIST, os.getxattr(path, ACCESS_LIST))
    if stat.S_IMODE(os.fstat(draft_fd).st_mode) != mode:
        os.fchmod(draft_fd, mode)
