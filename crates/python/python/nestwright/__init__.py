"""Flatten, rename, drop, nest and conform nested Arrow and Parquet data.

A `Recipe` is a list of steps. `Recipe.apply` reshapes data in memory without copying its values, `rewrite` reshapes
files without decoding them, and `nestwright.spark` distributes such a rewrite over a cluster.

>>> import nestwright
>>> recipe = nestwright.Recipe().rename({"name.firstname": "first"}).flatten()
>>> recipe.plan(nestwright.Schema.parse("name struct<firstname: string>")).output.names
['name_first']
"""

from nestwright._errors import (
    DataError,
    Error,
    ExistsError,
    IncompleteError,
    NotFoundError,
    PlanError,
    RefusedError,
    StorageError,
    UsageError,
)
from nestwright._files import head, list_schemas, read_dataset_schema, read_schema, rewrite, rewrite_in_place
from nestwright._native import VERSION, Batch, Schema, Stream
from nestwright._options import Options, ReadOptions
from nestwright._plan import Plan
from nestwright._recipe import Recipe
from nestwright._relational import Relationalizer, relationalize
from nestwright._report import Column, Failure, Progress, Report, SchemaReport, TableReport
from nestwright._schema import DatasetSchema, Diff, SchemaGroup, diff

__version__ = VERSION

__all__ = [
    "Batch",
    "Column",
    "DataError",
    "DatasetSchema",
    "Diff",
    "Error",
    "ExistsError",
    "Failure",
    "IncompleteError",
    "NotFoundError",
    "Options",
    "Plan",
    "PlanError",
    "Progress",
    "ReadOptions",
    "Recipe",
    "RefusedError",
    "Relationalizer",
    "Report",
    "Schema",
    "SchemaGroup",
    "SchemaReport",
    "StorageError",
    "Stream",
    "TableReport",
    "UsageError",
    "diff",
    "head",
    "list_schemas",
    "read_dataset_schema",
    "read_schema",
    "relationalize",
    "rewrite",
    "rewrite_in_place",
]
