"""The keyword arguments of the functions that read and rewrite files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from nestwright import _native
from nestwright._recipe import Recipe, get_native_recipe
from nestwright._schema import to_schema
from nestwright._types import HasArrowSchema, SchemaLike


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of every function that reads files."""

    source_format: str | None
    """`parquet`, `ipc`, `ipc-stream` or `jsonl`. By default the file extension determines it."""
    schema: SchemaLike | None
    """The schema of JSON Lines input. By default it is inferred."""
    types: Mapping[str, str | HasArrowSchema] | None
    """The types of JSON fields by path, in Spark DDL or as Arrow types. All other fields are inferred."""
    on_conflict: Literal["text", "error"]
    """What to do with a JSON field whose values have several types. By default it becomes text."""
    partition_columns: bool
    """Add the keys of `key=value` directories as string columns, which steps can use."""
    filename_column: str | None
    """The name of a new column with the path of each row's file, relative to the source."""
    table_version: int | None
    """The version of a Delta table to read. The default is the latest."""


class Options(ReadOptions, total=False):
    """The keyword arguments of `rewrite` and `rewrite_in_place`. Every Boolean option defaults to `False`."""

    dry_run: bool
    """Plan the rewrite and return its report, but write nothing."""
    overwrite: bool
    """Replace existing files at the target."""
    verify: bool
    """Decode each output and compare it with its input before committing it."""
    resume: bool
    """Continue a rewrite of a dataset that an earlier run with the same recipe did not complete."""
    patch_footer: bool
    """In place, append a new footer and move no data. Every column must keep its data and its position."""
    compression: str | None
    """The codec of the output, such as `zstd` or `zstd:3`. By default each column keeps its codec."""
    jobs: int | None
    """The maximum number of busy threads. The default is the number of cores."""
    target_format: str | None
    """Like `source_format`, for the target. It may also be `csv`, `tsv` or `delta`."""
    incremental: bool
    """From one Delta table to another, append only the rows that the source gained since the last such run."""
    csv_raw: bool
    """In CSV and TSV output, add no leading `'` to the strings that a spreadsheet would evaluate as formulas."""
    single_file: bool
    """Write all inputs to one file, in path order, with the partition keys as columns."""
    target_file_size: int | str | None
    """Within each partition, merge and split the inputs into files of about this size, in bytes or as in `128MiB`."""
    row_group_size: int | None
    """Join and split Parquet row groups to about this number of rows."""


def resolve_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `options` in the form that the native module takes. It can be pickled, and refers to no schema file."""
    resolved = dict(options)
    if options.get("schema") is not None:
        resolved["schema"] = to_schema(options["schema"])
    resolved["types"] = list((options.get("types") or {}).items())
    return resolved


def create_native_rewrite(recipe: Recipe, resolved_options: dict[str, Any]) -> _native.Rewrite:
    """Returns the rewrite with `recipe` and `resolved_options`, a result of `resolve_options`."""
    options = dict(resolved_options)
    read_options = {name: options.pop(name) for name in ReadOptions.__annotations__ if name in options}
    return _native.Rewrite(get_native_recipe(recipe), _native.ReadOptions(**read_options), **options)
