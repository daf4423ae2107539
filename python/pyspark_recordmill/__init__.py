"""The data source `recordmill`. Spark finds it by this package's name.

The driver finds the files and cuts them into slices. Each task reads the slices of one partition.
"""

from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceStreamReader
from pyspark.sql.types import StructType

from ._reader import BatchReader, SliceReader
from ._schema import default_schema
from ._settings import Settings
from ._stream import FolderStreamReader

__all__ = ["DefaultSource"]


class DefaultSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "recordmill"

    def schema(self) -> StructType:
        return default_schema(Settings(self.options))

    def reader(self, schema: StructType) -> DataSourceReader:
        return BatchReader(SliceReader(Settings(self.options), schema))

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        return FolderStreamReader(SliceReader(Settings(self.options), schema))
