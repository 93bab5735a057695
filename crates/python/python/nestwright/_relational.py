"""Splits nested data into a root table, and a child table for each list or map."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nestwright import _native
from nestwright._apply import open_arrow_data
from nestwright._options import Options, create_native_rewrite, resolve_options
from nestwright._recipe import Recipe, get_native_recipe
from nestwright._report import Progress, Report, parse_report
from nestwright._types import Location

if TYPE_CHECKING:
    from typing_extensions import Unpack


def relationalize(
    source: Location,
    target: Location,
    recipe: Recipe | None = None,
    *,
    root_name: str | None = None,
    keys: str | Iterable[str] = (),
    ddl: bool = False,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Applies `recipe` to the file or dataset `source`, and writes its flat tables to the directory `target`.

    The root table is named `root_name`, or else after `source`. Every child table repeats the root columns `keys`.
    With `ddl`, each of `Report.tables` has its `CREATE TABLE` statement, and `csv_raw` is implied. The other arguments
    are those of `rewrite`.
    """
    progress_callback = None if progress is None else lambda *counters: progress(Progress(*counters))
    native_rewrite = create_native_rewrite(recipe or Recipe(), resolve_options(options))
    table_rewrite = _native.TableRewrite(native_rewrite, root_name, list_keys(keys), ddl)
    return parse_report(table_rewrite.run_locally(source, target, progress_callback))


class Relationalizer:
    """Applies `recipe` to data in memory, and splits the result into flat tables.

    The root table is named `root_name`, and every child table repeats the root columns `keys`.
    """

    def __init__(
        self, recipe: Recipe | None = None, *, root_name: str = "root", keys: str | Iterable[str] = ()
    ) -> None:
        self._native = _native.Relationalizer(get_native_recipe(recipe or Recipe()), root_name, list_keys(keys))

    def apply(self, data: Any) -> dict[str, Any]:
        """Returns the tables of `data`, which is any input of `Recipe.apply`, by name. A parent precedes its children.

        Row ids continue from the previous call. The first call determines the tables, so later data must have the same
        schema. The tables are `pyarrow.Table`s for pyarrow input, `polars.DataFrame`s for Polars input, and otherwise
        `Stream`s.
        """
        library = type(data).__module__.partition(".")[0]
        streams = dict(self._native.split_data(open_arrow_data(data)))
        if library == "pyarrow":
            return {name: stream.to_arrow() for name, stream in streams.items()}
        if library == "polars":
            return {name: stream.to_polars() for name, stream in streams.items()}
        return streams


def list_keys(keys: str | Iterable[str]) -> list[str]:
    """Returns the paths in `keys`, where a string is one path."""
    return [keys] if isinstance(keys, str) else list(keys)
