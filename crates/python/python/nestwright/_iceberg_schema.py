"""Converts between the schemas of Iceberg tables, of their data files and of a recipe's result."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import pyarrow_to_schema
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema, assign_fresh_schema_ids
from pyiceberg.table.name_mapping import MappedField, NameMapping

from nestwright._files import rewrite
from nestwright._recipe import Recipe

_FIELD_ID_KEY = b"PARQUET:field_id"
# The native module reads a field's source from this key. Its value is a JSON object.
_SOURCE_KEY = b"nestwright.source"


def get_field_id(field: pa.Field) -> int | None:
    """Returns the Parquet field id of `field`, if it has one."""
    text = (field.metadata or {}).get(_FIELD_ID_KEY)
    return None if text is None else int(text)


def iter_leaves(fields: Iterable[pa.Field]) -> Iterator[pa.Field]:
    """Yields the leaves of `fields` in the order of their Parquet columns."""
    for field in fields:
        data_type = getattr(field.type, "storage_type", field.type)
        if data_type.num_fields:
            yield from iter_leaves(data_type.field(index) for index in range(data_type.num_fields))
        else:
            yield field


def _map_field(field: pa.Field, convert: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """Applies `convert` to the descendants of `field`, and then to `field`."""
    data_type = field.type
    if pa.types.is_struct(data_type):
        data_type = pa.struct([_map_field(child, convert) for child in data_type])
    elif pa.types.is_map(data_type):
        data_type = pa.map_(_map_field(data_type.key_field, convert), _map_field(data_type.item_field, convert))
    elif hasattr(data_type, "value_field"):
        data_type = pa.list_(_map_field(data_type.value_field, convert))
    return convert(field.with_type(data_type))


def _index_names(fields: Iterable[MappedField]) -> dict[int | None, list[str]]:
    """Returns the names that a name mapping with `fields` has for each field id."""
    names_by_id: dict[int | None, list[str]] = {}
    for field in fields:
        names_by_id |= {field.field_id: field.names} | _index_names(field.fields)
    return names_by_id


def build_input_mapping(schema: pa.Schema, name_mapping: NameMapping | None) -> pa.Schema:
    """Returns the mapping from a data file to the table's `schema`: by field id, or else by `name_mapping`."""
    names_by_id = _index_names(name_mapping.root if name_mapping else [])

    def attach_source(field: pa.Field) -> pa.Field:
        field_id = get_field_id(field)
        source = {"id": field_id, "names": names_by_id.get(field_id, [])}
        return field.with_metadata((field.metadata or {}) | {_SOURCE_KEY: json.dumps(source)})

    return pa.schema([_map_field(field, attach_source) for field in schema])


def convert_result_schema(schema: pa.Schema) -> Schema:
    """Returns an Iceberg schema with new field ids for `schema`, the result of a recipe."""
    unsigned_types = {
        pa.uint8(): pa.int32(),
        pa.uint16(): pa.int32(),
        pa.uint32(): pa.int64(),
        pa.uint64(): pa.decimal128(20, 0),
    }
    field_count = 0

    def prepare_field(field: pa.Field) -> pa.Field:
        nonlocal field_count
        field_count += 1
        data_type = pa.string() if isinstance(field.type, pa.JsonType) else field.type
        if pa.types.is_unsigned_integer(data_type):
            data_type = unsigned_types[data_type]
        return field.with_type(data_type).with_metadata((field.metadata or {}) | {_FIELD_ID_KEY: str(field_count)})

    numbered_schema = pa.schema([_map_field(field, prepare_field) for field in schema])
    return assign_fresh_schema_ids(pyarrow_to_schema(numbered_schema))


def convert_partition_spec(
    spec: PartitionSpec, recipe: Recipe, input_schema: pa.Schema, output_schema: Schema
) -> dict[PartitionField, PartitionField]:
    """Returns the fields of `spec` whose source column `recipe` keeps unchanged, each with its form in `output_schema`."""
    with tempfile.TemporaryDirectory() as directory:
        pq.write_table(input_schema.empty_table(), Path(directory, "input.parquet"))
        report = rewrite(Path(directory, "input.parquet"), Path(directory, "output.parquet"), recipe, dry_run=True)
    result_leaves = iter_leaves(pa.schema(recipe.plan(input_schema).output))
    output_leaves = iter_leaves(output_schema.as_arrow())
    new_ids = {
        get_field_id(result_leaf): get_field_id(output_leaf)
        for result_leaf, output_leaf, column in zip(
            result_leaves, output_leaves, report.schemas[0].columns, strict=True
        )
        if column.route != "encode"
    }
    new_fields = {}
    for field in spec.fields:
        new_id = new_ids.get(field.source_id)
        if new_id is not None and str(field.transform) != "void":
            name = output_schema.find_column_name(new_id)
            if str(field.transform) != "identity":
                name = f"{name}_{str(field.transform).replace('[', '_').rstrip(']')}"
            new_fields[field] = field.model_copy(update={"source_id": new_id, "name": name})
    return new_fields
