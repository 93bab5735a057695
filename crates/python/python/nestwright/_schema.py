"""Converts schema arguments, and describes and compares schemas."""

import json
import os
from dataclasses import dataclass, field
from typing import Any

from nestwright._native import Schema
from nestwright._types import SchemaLike, SparkSchema


def to_schema(schema: SchemaLike) -> Schema:
    """Converts `schema` to a `Schema`. A string or a path is read as a location."""
    if isinstance(schema, Schema):
        return schema
    if isinstance(schema, str | os.PathLike):
        return Schema.load(schema)
    if not hasattr(schema, "__arrow_c_schema__") and not isinstance(schema, SparkSchema):
        raise TypeError(f"expected a schema, such as table.schema, or a path, not {type(schema).__name__}")
    return Schema(schema)


@dataclass(frozen=True)
class DatasetSchema:
    """The unified schema of a dataset, and its partition keys."""

    schema: Schema
    """The fields of all files, each with the widest of its types."""
    partition_keys: list[str]
    """The keys of the `key=value` directories, outermost first, with the names that the recipe assigns to them."""


@dataclass(frozen=True)
class SchemaGroup:
    """The files of a dataset that have the same fields after the recipe."""

    schema: Schema
    example: str
    """The path or URL of the first file."""
    files: int
    """The number of files."""


@dataclass(frozen=True)
class Diff:
    """The differences between two schemas. It is truthy if there are any, and `str()` returns one line for each."""

    changes: list[dict[str, Any]]
    """One dict for each difference, with a `path` and a `kind`.

    The kinds are `added`, `removed`, `renamed`, `moved`, `retyped`, `nullability` and `field_id`.
    """
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __str__(self) -> str:
        return self._text


def diff(old: SchemaLike, new: SchemaLike) -> Diff:
    """Returns the differences from `old` to `new`. Fields match by field id if they have one, and otherwise by name."""
    text, diff_json = to_schema(old)._compute_diff(to_schema(new))
    return Diff(json.loads(diff_json)["changes"], text.rstrip("\n"))
