"""The data source `recordmill`. Spark finds it by this package's name.

The driver cuts the files into slices, and each task reads the slices of one partition.
"""

import glob
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import unquote, urlparse

from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.types import StructType
from recordmill import ProfileError, _native
from recordmill._options import Options, check_names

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
# A smaller slice counts as this many bytes, so that many small files are spread over tasks too.
MIN_SLICE_COST = 256 << 10
BATCH_BYTES = 4 << 20
BOOLEAN_OPTIONS = ("header", "strict", "force_single")
PATH_OPTIONS = ("profile", "schema", "map", "swap_dir")


class DefaultSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "recordmill"

    def schema(self) -> str:
        return ", ".join(f"`{name}` {sql_type}" for name, sql_type in COLUMNS.items())

    def reader(self, schema: StructType) -> DataSourceReader:
        if schema.fieldNames() != list(COLUMNS):
            raise ProfileError("the columns are fixed; give your schema to from_json(record, …)")
        return _Reader(dict(self.options))


@dataclass
class _Partition(InputPartition):
    slices: list[str]


class _Reader(DataSourceReader):
    """Made on the driver, and pickled for the executors."""

    def __init__(self, spark_options: dict[str, Any]) -> None:
        paths = json.loads(spark_options.pop("paths", "[]"))
        if "path" in spark_options:
            paths.append(spark_options.pop("path"))
        self.files = [file for path in paths for file in _find_files(path)]
        if not self.files:
            raise ProfileError("give load() a file, a folder or a pattern that has files")
        self.partition_bytes = max(1, int(spark_options.pop("partition_bytes", PARTITION_BYTES)))
        self.options = _typed_options(spark_options)

    def partitions(self) -> list[InputPartition]:
        """Cuts the files into slices, and packs neighbouring slices into partitions."""
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            slices = [piece for pieces in threads.map(self._cut, self.files) for piece in pieces]
        partitions: list[_Partition] = []
        filled_bytes = 0
        for size, text in slices:
            if not partitions or filled_bytes + size > self.partition_bytes:
                partitions.append(_Partition([]))
                filled_bytes = 0
            partitions[-1].slices.append(text)
            filled_bytes += max(size, MIN_SLICE_COST)
        return list(partitions)

    def _cut(self, file: str) -> list[tuple[int, str]]:
        return _native.cut(file, self.options, self.partition_bytes)

    def read(self, partition: InputPartition) -> Iterator[Any]:
        assert isinstance(partition, _Partition)
        lines = bytearray()
        for text in partition.slices:
            run = _native.read_slice(text, self.options)
            for piece in iter(run.piece, None):
                lines += piece
                if len(lines) >= BATCH_BYTES and b"\n" in piece:
                    end = lines.rindex(b"\n") + 1
                    yield from _arrow_batches(lines[:end])
                    del lines[:end]
        if lines:
            yield from _arrow_batches(lines)


def _typed_options(spark_options: dict[str, Any]) -> Options:
    """The package's options from Spark's, which are all text. Numbers may stay text."""
    # Spark gives a task one core.
    options: dict[str, Any] = {"threads": 1, **spark_options}
    for name in BOOLEAN_OPTIONS:
        if name in options:
            options[name] = _parse_boolean(name, options[name])
    # Executors have other working folders. What is no file may be the name of something bundled.
    for name in PATH_OPTIONS:
        if name in options and os.path.exists(options[name]):
            options[name] = os.path.abspath(options[name])
    check_names(options)
    return cast(Options, options)


def _parse_boolean(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ProfileError(f"{name} is true or false, not {text!r}")
    return text.lower() == "true"


def _find_files(path: str) -> list[str]:
    """The absolute paths of the files that a file, a folder or a pattern stands for."""
    address = urlparse(path)
    if address.scheme == "file":
        path = unquote(address.path)
    elif "://" in path:
        raise ProfileError(f"{path} is no file; mount it on the driver and on each executor")
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        raise FileNotFoundError(path)
    files: list[str] = []
    for match in matches:
        if os.path.isdir(match):
            files.extend(_files_below(match))
        else:
            files.append(match)
    # A pattern may match both a folder and the files in it.
    return list(dict.fromkeys(map(os.path.abspath, files)))


def _files_below(root: str) -> Iterator[str]:
    """As Spark's own sources do, this leaves out names that begin with . or _."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if name[0] not in "._")
        yield from sorted(os.path.join(folder, name) for name in names if name[0] not in "._")


def _arrow_batches(json_lines: bytearray) -> Any:
    import pyarrow
    import pyarrow.json

    arrow_types = {"string": pyarrow.string(), "bigint": pyarrow.int64()}
    schema = pyarrow.schema([(name, arrow_types[sql_type]) for name, sql_type in COLUMNS.items()])
    # One block holds all lines, so that no row is too long for a block.
    read_options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(json_lines))
    parse_options = pyarrow.json.ParseOptions(explicit_schema=schema)
    table = pyarrow.json.read_json(pyarrow.BufferReader(json_lines), read_options, parse_options)
    return table.to_batches()
