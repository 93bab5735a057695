"""Types of the arguments that the package accepts."""

import os
from typing import Any, Protocol, TypeAlias, runtime_checkable


class HasArrowSchema(Protocol):
    """A schema, a field or a data type of any library that implements the Arrow PyCapsule interface."""

    def __arrow_c_schema__(self) -> object: ...


class HasArrowArray(Protocol):
    """A record batch or a struct array of any library that implements the Arrow PyCapsule interface."""

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class HasArrowStream(Protocol):
    """A table or a batch reader of any library that implements the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class PolarsLazyFrame(Protocol):
    """Matches a Polars `LazyFrame`, without importing Polars."""

    def collect_batches(self) -> Any: ...


class PyarrowDataset(Protocol):
    """Matches a pyarrow `Dataset` or `Scanner`, without importing pyarrow."""

    def count_rows(self) -> int: ...
    def to_batches(self) -> Any: ...


@runtime_checkable
class SparkSchema(Protocol):
    """Matches Spark's `StructType`, without importing PySpark."""

    def fieldNames(self) -> list[str]: ...
    def json(self) -> str: ...


Location: TypeAlias = str | os.PathLike[str]
"""The path of a file or a directory, a glob, or a URL."""

SchemaLike: TypeAlias = HasArrowSchema | SparkSchema | Location
"""A schema of any Arrow library or of Spark, or the location of a dataset or of a file of Spark DDL or JSON."""
