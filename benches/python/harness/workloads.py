"""A workload describes the output of a rewrite independently of any tool, so that every tool can run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FieldPath = tuple[str, ...]


@dataclass(frozen=True)
class InputField:
    """The input field at `path`, unchanged."""

    path: FieldPath


@dataclass(frozen=True)
class Struct:
    """A struct of `children`. It is null wherever the input struct at `validity_path` is null."""

    children: dict[str, "Expression"]
    validity_path: FieldPath | None = None
    only_renames: bool = False
    """Whether `children` are all children of `validity_path`, in order. Some tools have a faster path for that."""


@dataclass(frozen=True)
class CastToInt64:
    """The input field at `path`, as a 64-bit integer."""

    path: FieldPath


@dataclass(frozen=True)
class StringLiteral:
    """A constant string, or null."""

    value: str | None


Expression = InputField | Struct | CastToInt64 | StringLiteral


@dataclass(frozen=True)
class Workload:
    """A rewrite of the Parquet file `source`."""

    source: Path
    columns: dict[str, Expression]
    """The expression for each output column, by name."""
    flags: Sequence[object]
    """The equivalent arguments of the nestwright command."""
    add_steps: Callable[[Any], Any] | None = None
    """Takes an empty `nestwright.Recipe`, and returns the equivalent recipe."""
    exploded_column: str | None = None
    """The name of a list in `columns` that becomes one row for each element."""
    compression: str | None = None
    """The codec of the output, if it differs from that of the input."""
    prunes_input: bool = False
    """Whether the output needs only some of the input columns."""

    @cached_property
    def input_metadata(self) -> pq.FileMetaData:
        return pq.read_metadata(self.source)

    @property
    def output_codec(self) -> str:
        return self.compression or str(self.input_metadata.row_group(0).column(0).compression).lower()

    @property
    def compression_level(self) -> int | None:
        """The default level of the input's writer, so that every output has about the size of the input."""
        if self.output_codec == "zstd":
            return 1 if self.input_metadata.created_by.startswith("parquet-cpp") else 3
        return {"gzip": 9, "brotli": 8}.get(self.output_codec)


def select_field(dotted_path: str) -> InputField:
    return InputField(tuple(dotted_path.split(".")))


def select_all(source: Path, struct_name: str | None = None) -> dict[str, Expression]:
    """Returns the top-level columns of `source`, or the children of its column `struct_name`."""
    schema = pq.read_schema(source)
    if struct_name is None:
        return {name: InputField((name,)) for name in schema.names}
    return {name: InputField((struct_name, name)) for name in schema.field(struct_name).type.names}


def rename_children(source: Path, struct_name: str, rename: Callable[[str], str]) -> Struct:
    """Returns the column `struct_name` of `source`, with `rename` applied to the name of each child."""
    children = {rename(name): child for name, child in select_all(source, struct_name).items()}
    return Struct(children, validity_path=(struct_name,), only_renames=True)


def list_leaf_paths(fields: pa.Schema | pa.StructType, parent_path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yields the path of each field that is not a struct. Does not descend into lists or maps."""
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from list_leaf_paths(field.type, (*parent_path, field.name))
        else:
            yield (*parent_path, field.name)


def build_flatten_workload(source: Path) -> Workload:
    """Returns a workload that flattens every struct."""
    paths = list_leaf_paths(pq.read_schema(source))
    columns: dict[str, Expression] = {"_".join(path): InputField(path) for path in paths}
    return Workload(source, columns, ["--flatten"], lambda recipe: recipe.flatten())


def build_rename_workload(source: Path) -> Workload:
    """Returns a workload that renames the first child of the first struct."""
    struct = next(field for field in pq.read_schema(source) if pa.types.is_struct(field.type))
    old_name = struct.type.names[0]
    renamed = rename_children(source, struct.name, lambda name: "renamed" if name == old_name else name)
    columns = select_all(source) | {struct.name: renamed}
    path = f"{struct.name}.{old_name}"
    return Workload(source, columns, ["--rename", f"{path}=renamed"], lambda recipe: recipe.rename({path: "renamed"}))


BASIC_WORKLOADS = {"rename": build_rename_workload, "flatten": build_flatten_workload}
"""The workloads that apply to any input with a struct, by the name of their step."""
