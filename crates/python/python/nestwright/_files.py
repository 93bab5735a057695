"""Reads and rewrites files and datasets."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from nestwright import _native
from nestwright._native import Schema, Stream
from nestwright._options import Options, ReadOptions, create_native_rewrite, resolve_options
from nestwright._recipe import Recipe, get_native_recipe
from nestwright._report import Progress, Report, parse_report
from nestwright._schema import DatasetSchema, SchemaGroup
from nestwright._types import Location

if TYPE_CHECKING:
    from typing_extensions import Unpack


def rewrite(
    source: Location,
    target: Location,
    recipe: Recipe,
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Applies `recipe` to `source`, which is a file, a directory or a glob, and writes the result to `target`.

    Both locations may be `s3://`, `gs://` or `az://` URLs. Each output file is committed atomically. `progress` is
    called on the calling thread, at most twenty times per second. If it raises, or on Ctrl-C, the rewrite stops and
    can be resumed. `Options` describes the other keyword arguments.
    """
    return _run_rewrite(source, require_target(target), recipe, progress, options)


def rewrite_in_place(
    source: Location,
    recipe: Recipe,
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Like `rewrite`, but replaces each file of `source` with its output."""
    return _run_rewrite(source, None, recipe, progress, options)


def read_schema(
    source: Location,
    recipe: Recipe | None = None,
    **options: Unpack[ReadOptions],
) -> Schema:
    """Returns the schema of the file or dataset `source`, after `recipe`. From Parquet it reads only footers.

    For files with different schemas, the result has the fields of all of them, each with the widest of its types.
    """
    return _create_input(source, recipe, options).read_schema()


def read_dataset_schema(
    source: Location,
    recipe: Recipe | None = None,
    **options: Unpack[ReadOptions],
) -> DatasetSchema:
    """Like `read_schema`, but also returns the partition keys of `source`."""
    return DatasetSchema(*_create_input(source, recipe, options).read_dataset_schema())


def list_schemas(
    source: Location,
    recipe: Recipe | None = None,
    **options: Unpack[ReadOptions],
) -> list[SchemaGroup]:
    """Returns each distinct schema of the files of `source`, after `recipe`, in the order of their first files.

    Unlike `read_schema`, it accepts conflicting types. JSON files have one schema, which is inferred from all of them.
    """
    return [SchemaGroup(*group) for group in _create_input(source, recipe, options).list_schemas()]


def head(
    source: Location,
    recipe: Recipe | None = None,
    *,
    rows: int = 10,
    **options: Unpack[ReadOptions],
) -> Stream:
    """Returns the first `rows` rows of the file or dataset `source`, after `recipe`."""
    return _create_input(source, recipe, options).read_head(rows)


def require_target(target: Location | None) -> Location:
    """Returns `target`. Raises `TypeError` for `None`, which the native module would take for a rewrite in place."""
    if target is None:
        raise TypeError("target must not be None; call rewrite_in_place() to replace the source")
    return target


def _create_input(source: Location, recipe: Recipe | None, options: ReadOptions) -> _native.Input:
    read_options = _native.ReadOptions(**resolve_options(options))
    return _native.Input(source, get_native_recipe(recipe or Recipe()), read_options)


def _run_rewrite(
    source: Location,
    target: Location | None,
    recipe: Recipe,
    progress: Callable[[Progress], object] | None,
    options: Options,
) -> Report:
    """Rewrites `source` to `target`, or in place if `target` is `None`."""
    progress_callback = None if progress is None else lambda *counters: progress(Progress(*counters))
    native_rewrite = create_native_rewrite(recipe, resolve_options(options))
    return parse_report(native_rewrite.run_locally(source, target, progress_callback))
