"""Packs files into partitions on the driver, and reads a partition on an executor."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow
from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.types import StructType
from recordmill import ProfileError, _columns, _native
from recordmill._paths import FoundFile, is_remote

from ._schema import arrow_fields, own_names
from ._settings import Settings
from ._shipping import ShippedFiles

# Between these, a partition has the size that gives each core one.
MIN_PARTITION_BYTES = 4 << 20
MAX_PARTITION_BYTES = 128 << 20
# A smaller slice counts as this many bytes, so that many small files are spread over tasks too.
MIN_SLICE_COST = 256 << 10
# `native/spark/warnings.rs` puts this between the warnings of a row.
WARNING_SEPARATOR = "\x1f"


@dataclass
class Partition(InputPartition):
    # Each slice's file, and its text.
    slices: list[tuple[str, str]]


class SliceReader:
    """Made on the driver, and pickled for the executors."""

    def __init__(self, settings: Settings, schema: StructType) -> None:
        if not settings.paths:
            raise ProfileError("give load() a file, a folder or a pattern")
        self.settings = settings
        self._schema = pyarrow.schema(arrow_fields(schema))
        self._own_names = own_names(self._schema, settings)
        values = [field for field in self._schema if field.name not in self._own_names]
        self._rows = {
            "columns": _columns.select(values, settings.zone),
            "own_columns": list(self._own_names.values()),
            "mode": settings.mode,
            "ignores_corrupt_files": settings.ignores_corrupt_files,
        }
        # A mistake in the options shows here, and not once in each task.
        _native.read_slices([], settings.options, self._rows).close()
        self._files = ShippedFiles(settings.options)

    def partitions(self, files: list[FoundFile]) -> list[InputPartition]:
        """Cuts the files into slices, and packs neighbouring slices into partitions."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        even_share = sum(max(file.size, MIN_SLICE_COST) for file in files) // (cores or 1) + 1
        size = min(max(even_share, MIN_PARTITION_BYTES), MAX_PARTITION_BYTES)
        size = self.settings.partition_bytes or size

        partitions = [Partition([])]
        filled = 0
        for file, slices in zip(files, self._cut(files, size, cores)):
            for length, text in slices:
                # An object in a store is not cut, and only its listing knows its size.
                length = max(length or file.size, MIN_SLICE_COST)
                if filled and filled + length // 2 > size:
                    partitions.append(Partition([]))
                    filled = 0
                partitions[-1].slices.append((file.path, text))
                filled += length
        return list(partitions)

    def _cut(self, files: list[FoundFile], size: int, cores: int | None) -> list[Any]:
        """The slices of each file. Each large file takes a thread, and all others share one."""
        large = [[file.path] for file in files if file.size > size]
        groups = [*large, [file.path for file in files if file.size <= size]]
        with self._files.options() as options, ThreadPoolExecutor(cores) as threads:
            results = threads.map(lambda paths: _native.cut(paths, options, size), groups)
            slices: dict[str, Any] = {}
            for paths, slices_of_paths in zip(groups, results):
                slices.update(zip(paths, slices_of_paths))
        return [slices[file.path] for file in files]

    def read(self, partition: InputPartition) -> Iterator[pyarrow.RecordBatch]:
        assert isinstance(partition, Partition)
        slices = [text for path, text in partition.slices if not self._is_passed_over(path)]
        with self._files.options() as options:
            run = _native.read_slices(slices, options, self._rows)
        kinds = [kind for _, kind in _columns.read_fields(run)]
        for arrays in _columns.read_groups(run, kinds):
            yield self._batch(arrays)

    def _is_passed_over(self, path: str) -> bool:
        return (
            self.settings.ignores_missing_files and not is_remote(path) and not os.path.exists(path)
        )

    def _batch(self, arrays: list[pyarrow.Array]) -> pyarrow.RecordBatch:
        own = dict(zip(self._own_names, arrays[len(arrays) - len(self._own_names) :]))
        if self._own_names.get("warnings"):
            own["warnings"] = split_warnings(own["warnings"])
        values = iter(arrays)
        columns = [
            _columns.assemble(field, iter([own[field.name]]) if field.name in own else values)
            for field in self._schema
        ]
        return pyarrow.RecordBatch.from_arrays(columns, schema=self._schema)


def split_warnings(cells: pyarrow.Array) -> pyarrow.Array:
    import pyarrow.compute

    return pyarrow.compute.split_pattern(cells, WARNING_SEPARATOR)


class BatchReader(DataSourceReader):
    def __init__(self, slices: SliceReader) -> None:
        self._slices = slices

    def partitions(self) -> list[InputPartition]:
        settings = self._slices.settings
        files = [file for path in settings.paths for file in settings.find_files(path)]
        return self._slices.partitions(files)

    def read(self, partition: InputPartition) -> Iterator[Any]:
        return self._slices.read(partition)
