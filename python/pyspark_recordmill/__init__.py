"""The data source `recordmill`. Spark finds it by this package's name."""

import glob
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlparse

from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.types import StructType
from recordmill import ProfileError, _native, _options

__all__ = ["DefaultSource"]

COLUMNS = {
    "record": "string",
    "file": "string",
    "line": "bigint",
    "start": "bigint",
    "end": "bigint",
    "code": "string",
    "error": "string",
}
PARTITION_BYTES = 128 << 20
# What a file costs beyond its bytes, so that many small ones are spread too.
OPENING_BYTES = 256 << 10
BATCH_BYTES = 4 << 20
PATH_OPTIONS = ("profile", "schema", "map", "swap_dir")


class DefaultSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "recordmill"

    def schema(self) -> str:
        return ", ".join(f"`{name}` {kind}" for name, kind in COLUMNS.items())

    def reader(self, schema: StructType) -> DataSourceReader:
        if schema.fieldNames() != list(COLUMNS):
            raise ProfileError("the columns are fixed; give your schema to from_json(record, …)")
        return _Reader(dict(self.options))


@dataclass
class _Partition(InputPartition):
    slices: list[str]


class _Reader(DataSourceReader):
    def __init__(self, options: dict[str, Any]) -> None:
        paths = json.loads(options.pop("paths", "[]"))
        paths += [options.pop("path")] if "path" in options else []
        self.files = [file for path in paths for file in _files(path)]
        if not self.files:
            raise ProfileError("give load() a file, a folder or a pattern that has files")
        self.size = max(1, int(options.pop("partition_bytes", PARTITION_BYTES)))
        for key in options.keys() & _options.SWITCHES.keys():
            if options[key].lower() not in ("true", "false"):
                raise ProfileError(f"{key} is true or false, not {options[key]!r}")
            options[key] = options[key].lower() == "true"
        # Executors have other working folders.
        for key in PATH_OPTIONS:
            if os.path.exists(options.get(key, "")):
                options[key] = os.path.abspath(options[key])
        # Spark gives a task one core.
        self.flags = _options.flags({"threads": 1, **options})

    def partitions(self) -> list[InputPartition]:
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            files = threads.map(lambda file: _native.cut(file, self.flags, self.size), self.files)
            slices = [one for file in files for one in file]
        partitions: list[InputPartition] = []
        filled = 0
        for size, text in slices:
            if not partitions or filled + size > self.size:
                own: list[str] = []
                partitions.append(_Partition(own))
                filled = 0
            own.append(text)
            filled += max(size, OPENING_BYTES)
        return partitions

    def read(self, partition: InputPartition) -> Iterator[Any]:
        assert isinstance(partition, _Partition)
        lines = bytearray()
        for text in partition.slices:
            for piece in iter(_native.start_slice(text, self.flags).piece, None):
                lines += piece
                if len(lines) >= BATCH_BYTES and b"\n" in piece:
                    end = lines.rindex(b"\n") + 1
                    yield from _batches(lines[:end])
                    del lines[:end]
        if lines:
            yield from _batches(lines)


def _files(path: str) -> list[str]:
    """As Spark's own sources do, a folder's listing leaves out names that begin with . or _."""
    address = urlparse(path)
    if address.scheme == "file":
        path = unquote(address.path)
    elif "://" in path:
        raise ProfileError(f"{path} is no file; mount it on the driver and on each executor")
    found = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not found:
        raise FileNotFoundError(path)
    files = []
    for one in found:
        files += [] if os.path.isdir(one) else [one]
        for folder, folders, names in os.walk(one):
            folders[:] = sorted(name for name in folders if name[0] not in "._")
            files += sorted(os.path.join(folder, name) for name in names if name[0] not in "._")
    return list(dict.fromkeys(map(os.path.abspath, files)))


def _batches(lines: bytearray) -> Any:
    import pyarrow
    import pyarrow.json

    kinds = {"string": pyarrow.string(), "bigint": pyarrow.int64()}
    schema = pyarrow.schema([(name, kinds[kind]) for name, kind in COLUMNS.items()])
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema)
    return pyarrow.json.read_json(pyarrow.BufferReader(lines), reading, parsing).to_batches()
