"""The `Recipe` class, with a typed method for each step."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from nestwright import _native
from nestwright._apply import ApplyMixin, resolve_native_recipe
from nestwright._plan import Plan
from nestwright._schema import to_schema
from nestwright._types import HasArrowSchema, Location, SchemaLike

NamingFunction: TypeAlias = Callable[[tuple[str, ...]], str]
"""Takes the segments of a field's path, outermost first, and returns the field's new name."""

TypeLike: TypeAlias = str | HasArrowSchema
"""Spark DDL, such as `"array<bigint>"`, or a type of an Arrow library, such as `pyarrow.int64()`."""

ParsedFields: TypeAlias = str | Mapping[str, TypeLike | None]
"""A path whose type is inferred, or a mapping from paths to types."""

Constant: TypeAlias = str | bytes | bool | int | float | decimal.Decimal | datetime.date | datetime.time
"""The default value of a new field."""


class _Call(NamedTuple):
    """A call that appended steps to a recipe. Unlike the native recipe that it creates, it can be pickled."""

    name: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def to_native_recipe(self) -> _native.Recipe:
        if self.name == "then":
            return get_native_recipe(*self.arguments)
        if self.name == "from_json":
            return _native.Recipe.from_json(*self.arguments)
        return _native.Recipe.from_step(self.name, self.arguments, self.keywords)

    def format_source(self) -> str:
        """Returns the call as Python source, without the keywords that have their default values."""
        defaults = getattr(getattr(Recipe, self.name, None), "__kwdefaults__", None) or {}
        parts = [repr(argument) for argument in self.arguments]
        if self.name == "pivot" and len(parts) > 1:
            parts[1:] = [repr(list(self.arguments[1:]))]
        parts += [f"{key}={value!r}" for key, value in self.keywords.items() if value != defaults.get(key)]
        return f".{self.name}({', '.join(parts)})"


class _CallNode(NamedTuple):
    """A node of a linked list of calls. Recipes share their prefixes, so appending a step takes constant time."""

    previous: _CallNode | None
    call: _Call
    native_recipe: _native.Recipe


class Recipe(ApplyMixin):
    """An immutable list of steps, independent of any schema. Each method returns a new recipe with one more step.

    A path such as `user.geo.city` descends through structs and lists; a map has the fields `key` and `value`.
    Backticks quote a name, `*` matches any one name and `**` any number of names. New names are plain strings, without
    quoting. With `ignore_case`, a name without an exact match also matches the single field that differs from it only
    in letter case.

    A segment such as `*_at` that equals no name is a pattern for names, except in a step that gives a new name. A
    method that takes several paths or names also takes lists of them.

    A recipe can be shared between threads. It can be pickled if its naming functions can.
    """

    __module__ = "nestwright"

    def __init__(self, *, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        self._last_node: _CallNode | None = None

    @classmethod
    def load(cls, path: Location) -> Recipe:
        """Reads the TOML recipe file at `path`, and the schema files that it refers to."""
        return cls()._append_call("from_json", _native.Recipe.load(path))

    def save(self, path: Location) -> None:
        """Writes the recipe to the local TOML file `path`, with its schemas inline.

        Raises `PlanError` if a step has a naming function.
        """
        Path(path).write_text(self._native_recipe.to_toml(), encoding="utf-8")

    def resolve(self, data: Any) -> Recipe:
        """Returns the recipe with each inferred type and each list of pivot keys taken from all rows of `data`.

        `data` is any input of `apply`; a reader or a stream is consumed. The result can be planned, saved and pickled.
        """
        resolved = resolve_native_recipe(self._native_recipe, data)
        recipe = self._replace_unresolved_steps(iter(resolved.serialize_steps()))
        # Unlike the serialized steps, this form knows the keys that an inferred type hides from wildcards.
        recipe._native_recipe = resolved
        return recipe

    def then(self, other: Recipe) -> Recipe:
        """Appends the steps of `other`. They ignore letter case if either recipe does."""
        return self._append_call("then", other)

    def plan(self, schema: SchemaLike) -> Plan:
        """Checks every step against `schema`, without data. Raises `PlanError` with all diagnostics."""
        return Plan(self, to_schema(schema))

    def flatten(
        self,
        path: str | None = None,
        *,
        separator: str = "_",
        leaf_names: bool = False,
        max_depth: int | None = None,
        on_collision: Literal["error", "suffix"] = "error",
        through_lists: bool = False,
        names: Mapping[str, str] | None = None,
        name_with: NamingFunction | None = None,
    ) -> Recipe:
        """Replaces each struct with its leaf fields. A leaf is null wherever an enclosing struct was.

        `path` limits the step to one struct, or to the structs inside one list, and `max_depth` limits the number of
        levels. `through_lists` converts a list of structs to a list for each leaf.

        A leaf's name is the first of: its entry in `names`, which maps paths to names; the result of `name_with`; its
        own name, if `leaf_names` is set; its path, joined with `separator`. If two leaves have the same name,
        `on_collision` selects an error or the suffixes `_2`, `_3` and so on.
        """
        return self._append_call(
            "flatten",
            *([] if path is None else [path]),
            separator=separator,
            leaf_names=leaf_names,
            max_depth=max_depth,
            on_collision=on_collision,
            through_lists=through_lists,
            names=None if names is None else dict(names),
            name_with=name_with,
        )

    def rename(self, names: Mapping[str, str]) -> Recipe:
        """Renames fields at any depth. `names` maps paths to new names, which apply simultaneously."""
        return self._append_call("rename", dict(names))

    def rename_if_exists(self, names: Mapping[str, str]) -> Recipe:
        """Like `rename`, but ignores a path that matches no field."""
        return self._append_call("rename_if_exists", dict(names))

    def with_column_renamed(self, existing: str, new: str) -> Recipe:
        """Spark's `withColumnRenamed`: `rename_if_exists` from the path `existing` to the name `new`."""
        return self.rename_if_exists({existing: new})

    def rename_all(
        self,
        style: Literal["snake", "camel", "pascal", "lower", "upper", "safe", "sql"],
        *,
        on_collision: Literal["error", "suffix"] = "error",
    ) -> Recipe:
        """Converts every field name, at every depth, to `style`.

        `safe` leaves only letters, digits and `_`. `sql` is lower snake case in ASCII, without a leading digit, and at
        most 63 bytes long. If two siblings get the same name, `on_collision` selects an error or the suffixes `_2`,
        `_3` and so on.
        """
        return self._append_call("rename_all", style, on_collision=on_collision)

    def rename_regex(self, pattern: str, to: str, *, on_collision: Literal["error", "suffix"] = "error") -> Recipe:
        """Replaces each match of `pattern` in every field name with `to`. `on_collision` is as in `rename_all`.

        The syntax is that of Rust's `regex` crate: `${1}` in `to` is the first capture group.
        """
        return self._append_call("rename_regex", pattern, to, on_collision=on_collision)

    def rename_with(self, function: NamingFunction) -> Recipe:
        """Renames every field, at every depth, to the result of `function`, which is called during planning."""
        return self._append_call("rename_with", function)

    def names(self, *names: str | Iterable[str]) -> Recipe:
        """Renames all top-level columns by position. `names` must have one element for each column."""
        return self._append_call("names", *_expand_lists(names))

    def to_df(self, *names: str | Iterable[str]) -> Recipe:
        """Spark's `toDF`: the same as `names`."""
        return self.names(*names)

    def cast(
        self,
        types: Mapping[str, TypeLike],
        *,
        lossy: bool = False,
        epoch_unit: Literal["s", "ms", "us", "ns", "day"] | None = None,
    ) -> Recipe:
        """Converts fields to other types. `types` maps paths to types. Struct fields are paired by position.

        A value that would overflow or does not parse raises `DataError`. So does one that would be rounded or
        truncated, unless `lossy` is set. An extension type other than UUID specifies its storage type.

        With `epoch_unit`, numbers convert to and from timestamps and dates, and count that unit since 1970-01-01 UTC.
        """
        return self._append_call("cast", dict(types), lossy=lossy, epoch_unit=epoch_unit)

    def nullify(self, *paths: str | Iterable[str]) -> Recipe:
        """Replaces every value of the fields at `paths` with null. They keep their names and types."""
        return self._append_call("nullify", *_expand_lists(paths))

    def hash(self, *paths: str | Iterable[str], hash_key_env: str) -> Recipe:
        """Replaces each string, binary or integer value at `paths` with its HMAC-SHA-256 in hexadecimal.

        Nulls stay null. The key is the value that the environment variable `hash_key_env` has during planning; the
        recipe contains only the name of the variable.
        """
        return self._append_call("hash", *_expand_lists(paths), hash_key_env=hash_key_env)

    def select(self, *columns: str | Mapping[str, str] | Iterable[str | Mapping[str, str]]) -> Recipe:
        """Makes `columns` the only top-level columns. Each is a path, or a mapping from paths to new names."""
        return self._append_call("select", *_copy_items(columns))

    def copy(self, names: Mapping[str, str]) -> Recipe:
        """Copies fields to top-level columns. `names` maps paths to column names; an existing column is replaced."""
        return self._append_call("copy", dict(names))

    def with_column(self, name: str, path: str) -> Recipe:
        """Spark's `withColumn`: `copy` of the field at `path` to the column `name`."""
        return self.copy({path: name})

    def drop(self, *paths: str | Iterable[str]) -> Recipe:
        """Removes the fields at `paths`, at any depth. A struct that becomes empty is removed too."""
        return self._append_call("drop", *_expand_lists(paths))

    def drop_if_exists(self, *paths: str | Iterable[str]) -> Recipe:
        """Like `drop`, but ignores a path that matches no field.

        It is still an error if a path matches only in another letter case, leads into JSON text or a Variant, or names
        an entry of a map.
        """
        return self._append_call("drop_if_exists", *_expand_lists(paths))

    def keep(self, *paths: str | Iterable[str]) -> Recipe:
        """Removes all fields except those at `paths`. Nesting and order are preserved."""
        return self._append_call("keep", *_expand_lists(paths))

    def nest(self, name: str, *paths: str | Iterable[str]) -> Recipe:
        """Moves the sibling fields at `paths` into a non-nullable struct `name`, at the position of the first."""
        return self._append_call("nest", name, *_expand_lists(paths))

    def unflatten(self, separator: str) -> Recipe:
        """Splits every field name at `separator`, and nests the fields in non-nullable structs."""
        return self._append_call("unflatten", separator)

    def add(self, path: str, type: TypeLike, *, default: Constant | None = None) -> Recipe:
        """Adds a field of `type` at `path`, with the value `default` or null. It is null where its parent is null."""
        return self._append_call("add", path, type, default=default)

    def conform(
        self,
        target: SchemaLike,
        *,
        match: Literal["name", "id"] = "name",
        extra: Literal["error", "drop", "keep"] = "error",
    ) -> Recipe:
        """Reorders fields, fills missing ones with null and widens types to match `target`, at every depth.

        `match` pairs fields by name or by Parquet field id. `extra` selects what happens to fields that `target`
        lacks. If `target` is a location, it is read by this call, not during planning.
        """
        return self._append_call("conform", to_schema(target), match=match, extra=extra)

    def field_ids(self, source: SchemaLike | None = None) -> Recipe:
        """Assigns Parquet field ids: by name from `source`, or otherwise in order to the fields that have none."""
        return self._append_call("field_ids", *([] if source is None else [to_schema(source)]))

    def explode(
        self, path: str | Iterable[str], *paths: str, drop_empty: bool = False, index: str | None = None
    ) -> Recipe:
        """Makes a row of each element of the list, or each entry of the map, at `path`.

        Several lists are exploded side by side, and must have equal lengths in each row. A null or empty list keeps its
        row, with a null element, unless `drop_empty` is set. `index` names a new last column with the zero-based
        position of the element.
        """
        return self._append_call("explode", *_expand_lists([path, *paths]), drop_empty=drop_empty, index=index)

    def pivot(
        self,
        path: str,
        keys: Iterable[str | int] | None = None,
        *,
        key_field: str = "key",
        value_field: str = "value",
        extra: Literal["error", "drop"] = "error",
    ) -> Recipe:
        """Converts the map, or the list of key/value structs, at `path` to a struct with one field for each key.

        Without `keys`, they are all keys in the data, sorted; see `resolve`. A missing key is null. A null key, or one
        that a row repeats, raises `DataError`. `extra` selects what happens to unlisted keys and to other fields of the
        entries.
        """
        key_list = [] if keys is None else _expand_lists([keys])
        if keys is not None and not key_list:
            raise ValueError("pivot(): keys is empty; pass None to take the keys from the data")
        return self._append_call("pivot", path, *key_list, key_field=key_field, value_field=value_field, extra=extra)

    def parse_json(
        self,
        *fields: ParsedFields | Iterable[ParsedFields],
        extra: Literal["error", "drop"] = "error",
        on_invalid: Literal["error", "null"] = "error",
    ) -> Recipe:
        """Converts JSON text to typed values. Each of `fields` is a path, or a mapping from paths to types.

        A type that is not given is inferred from all rows; see `resolve`. `extra` selects what happens to keys that the
        type lacks, and `on_invalid` to text that is malformed or does not fit the type.
        """
        return self._append_call("parse_json", *_copy_items(fields), extra=extra, on_invalid=on_invalid)

    def parse_variant(
        self,
        *fields: ParsedFields | Iterable[ParsedFields],
        extra: Literal["error", "drop"] = "error",
        on_invalid: Literal["error", "null"] = "error",
    ) -> Recipe:
        """Like `parse_json`, for Variant values. Inference keeps their types, and widens integers to `bigint`."""
        return self._append_call("parse_variant", *_copy_items(fields), extra=extra, on_invalid=on_invalid)

    def to_json(self, *paths: str | Iterable[str]) -> Recipe:
        """Replaces each value at `paths` with its JSON text, which includes null fields. Nulls stay null."""
        return self._append_call("to_json", *_expand_lists(paths))

    def __repr__(self) -> str:
        constructor = "Recipe(ignore_case=True)" if self._ignore_case else "Recipe()"
        return constructor + "".join(node.call.format_source() for node in self._list_nodes())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._ignore_case, [tuple(node.call) for node in self._list_nodes()])

    def _append_call(self, name: str, /, *arguments: Any, **keywords: Any) -> Recipe:
        return self._append_calls([_Call(name, arguments, keywords)])

    def _append_calls(self, calls: Iterable[_Call]) -> Recipe:
        recipe = Recipe(ignore_case=self._ignore_case)
        recipe._last_node = self._last_node
        for call in calls:
            recipe._last_node = _CallNode(recipe._last_node, call, call.to_native_recipe())
        return recipe

    def _replace_unresolved_steps(self, resolved_steps: Iterator[str]) -> Recipe:
        """Returns the recipe with `resolved_steps`, which has the JSON form of each step, for its unresolved calls."""
        calls: list[_Call] = []
        for _, call, native_recipe in self._list_nodes():
            if call.name == "then":
                calls.append(_Call("then", (call.arguments[0]._replace_unresolved_steps(resolved_steps),), {}))
                continue
            steps = [_Call("from_json", (next(resolved_steps),), {}) for _ in range(native_recipe.count_steps())]
            calls += [call] if native_recipe.is_resolved() else steps
        return Recipe(ignore_case=self._ignore_case)._append_calls(calls)

    def _list_nodes(self) -> list[_CallNode]:
        """Returns the nodes from the first call to the last."""
        nodes = []
        node = self._last_node
        while node is not None:
            nodes.append(node)
            node = node.previous
        return nodes[::-1]

    @cached_property
    def _native_recipe(self) -> _native.Recipe:
        return _native.Recipe.chain([node.native_recipe for node in self._list_nodes()], self._ignore_case)

    @cached_property
    def _applier(self) -> _native.Applier:  # type: ignore[override]
        return _native.Applier(self._native_recipe)


def get_native_recipe(recipe: Recipe) -> _native.Recipe:
    """Returns the native form of `recipe`. Raises `TypeError` if `recipe` is not a `Recipe`."""
    if not isinstance(recipe, Recipe):
        raise TypeError(f"expected a Recipe, not {type(recipe).__name__}")
    return recipe._native_recipe


def _expand_lists(arguments: Iterable[Any]) -> list[Any]:
    """Returns `arguments` with each list, tuple or other iterable of paths or names replaced by its elements."""
    expanded: list[Any] = []
    for argument in arguments:
        if isinstance(argument, Iterable) and not isinstance(argument, str | bytes | Mapping):
            expanded.extend(argument)
        else:
            expanded.append(argument)
    return expanded


def _copy_items(arguments: Iterable[Any]) -> list[Any]:
    """Like `_expand_lists`, and replaces each mapping by a copy."""
    return [dict(item) if isinstance(item, Mapping) else item for item in _expand_lists(arguments)]


def _restore(ignore_case: bool, calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]]) -> Recipe:
    """Unpickles a recipe. Existing pickles refer to this function by name."""
    return Recipe(ignore_case=ignore_case)._append_calls(_Call(*call) for call in calls)
