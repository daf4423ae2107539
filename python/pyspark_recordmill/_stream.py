"""Reads each file that appears in a folder, once.

An offset is the set of the folder's files that have been taken, as hashes of their paths. So Spark's
checkpoint holds all the state, and a file is found whatever its name or time. A file that leaves the
folder leaves the set, which thus grows no larger than the folder.
"""

import base64
import hashlib
import os
from collections.abc import Iterator
from typing import Any

from pyspark.sql.datasource import DataSourceStreamReader, InputPartition
from recordmill import Error
from recordmill._paths import WILDCARD, FoundFile, is_remote

from ._reader import SliceReader

try:
    from pyspark.sql.streaming.datasource import SupportsTriggerAvailableNow
except ImportError:
    # Spark before 4.2 has neither that trigger for Python nor a limit on a batch.
    class SupportsTriggerAvailableNow:  # type: ignore[no-redef]
        pass


HASH_BYTES = 12
# Programs give such names to files that they are still writing.
UNFINISHED_ENDINGS = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "._COPYING_", "~")

Offset = dict[str, Any]


class FolderStreamReader(DataSourceStreamReader, SupportsTriggerAvailableNow):
    def __init__(self, slices: SliceReader) -> None:
        self._slices = slices
        # With `availableNow`, the files that were there when the query began.
        self._available: set[bytes] | None = None

    def initialOffset(self) -> Offset:
        return encode(set())

    def prepareForTriggerAvailableNow(self) -> None:
        self._available = set(self._list())

    def latestOffset(self, start: Offset | None = None, limit: object = None) -> Offset:
        files = self._list()
        if start is None:
            return encode(set(files))
        taken = decode(start)
        new = [key for key in files if key not in taken]
        if self._available is not None:
            new = [key for key in new if key in self._available]
        still_there = taken & set(files)
        return encode(still_there | self._limited(new, files))

    def _limited(self, new: list[bytes], files: dict[bytes, FoundFile]) -> set[bytes]:
        """The first of the new files, as many as one batch may have."""
        settings = self._slices.settings
        batch: set[bytes] = set()
        size = 0
        max_bytes = settings.max_bytes_per_trigger
        for key in new[: settings.max_files_per_trigger]:
            size += files[key].size
            if batch and max_bytes and size > max_bytes:
                break
            batch.add(key)
        return batch

    def partitions(self, start: Offset, end: Offset) -> list[InputPartition]:
        wanted = decode(end) - decode(start)
        files = [file for key, file in self._list().items() if key in wanted]
        if len(files) < len(wanted) and not self._slices.settings.ignores_missing_files:
            raise Error(
                f"of this batch's {len(wanted)} files, only {len(files)} are still there; "
                "put the others back, or set ignoreMissingFiles"
            )
        return self._slices.partitions(files)

    def read(self, partition: InputPartition) -> Iterator[Any]:
        return self._slices.read(partition)

    def _list(self) -> dict[bytes, FoundFile]:
        """The files by their hashes, oldest first."""
        settings = self._slices.settings
        files = []
        for path in settings.paths:
            try:
                files += settings.find_files(path)
            except FileNotFoundError:
                if not may_be_empty(path):
                    raise
        files = [file for file in files if not file.path.endswith(UNFINISHED_ENDINGS)]
        return {hash_of(file.path): file for file in sorted(files, key=lambda file: file.modified)}


def may_be_empty(path: str) -> bool:
    """A folder that is missing must not pass for an empty one, or its files would be read again."""
    wildcard = WILDCARD.search(path)
    if is_remote(path):
        return path.startswith("s3://")
    return wildcard is not None and os.path.isdir(os.path.dirname(path[: wildcard.start()]))


def hash_of(path: str) -> bytes:
    """Checkpoints hold the hashes, which must never change. So a password is left out."""
    if path.startswith("sftp://"):
        path = path[path.rindex("@", 0, path.index("/", len("sftp://"))) :]
    return hashlib.blake2b(os.fsencode(path), digest_size=HASH_BYTES).digest()


def encode(hashes: set[bytes]) -> Offset:
    return {"files": base64.b64encode(b"".join(sorted(hashes))).decode()}


def decode(offset: Offset) -> set[bytes]:
    packed = base64.b64decode(offset["files"])
    return {packed[start : start + HASH_BYTES] for start in range(0, len(packed), HASH_BYTES)}
