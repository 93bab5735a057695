"""Rewrites an Iceberg table to a new one. It needs the extra `nestwright[iceberg]`.

PyIceberg reads and commits the metadata, and the native module rewrites the data files.
"""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import (
    ArrowScan,
    _dataframe_to_data_files,
    compute_statistics_plan,
    data_file_statistics_from_parquet_metadata,
)
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table.locations import load_location_provider
from pyiceberg.typedef import Record

from nestwright import _native
from nestwright._cluster import create_cluster
from nestwright._errors import ExistsError
from nestwright._iceberg_schema import (
    build_input_mapping,
    convert_partition_spec,
    convert_result_schema,
    get_field_id,
    iter_leaves,
)
from nestwright._options import create_native_rewrite
from nestwright._recipe import Recipe, get_native_recipe
from nestwright.spark import _partition_by_size

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog
    from pyiceberg.table import FileScanTask, Table
    from pyiceberg.table.metadata import TableMetadata
    from pyspark.sql import SparkSession

__all__ = ["rewrite"]


@dataclass(frozen=True)
class _FileRewrite:
    """A data file that the native module rewrites."""

    source: DataFile
    target_path: str
    partition: Record
    """The partition values under the spec of the new table."""


def rewrite(
    table: Table,
    catalog: Catalog,
    identifier: str | tuple[str, ...],
    recipe: Recipe,
    *,
    snapshot_id: int | None = None,
    properties: Mapping[str, str] | None = None,
    compression: str | None = None,
    verify: bool = False,
    spark: SparkSession | None = None,
) -> Table:
    """Creates the table `identifier` in `catalog` with the result of `recipe` for one snapshot of `table`.

    The default snapshot is the current one. The new table has `properties`, and the partition fields whose source
    column the recipe keeps unchanged. It appears with all its rows in one commit, or not at all. `compression` and
    `verify` are those of `nestwright.rewrite`. With `spark`, the executors rewrite the files.
    """
    if catalog.table_exists(identifier):
        raise ExistsError(f"the table {identifier} already exists")
    scan = table.scan(snapshot_id=snapshot_id)
    tasks = list(scan.plan_files())
    input_schema = scan.projection().as_arrow()
    if not get_native_recipe(recipe).is_resolved():
        recipe = recipe.resolve(scan.to_arrow_batch_reader())
    schema = convert_result_schema(pa.schema(recipe.plan(input_schema).output))
    partition_fields = convert_partition_spec(table.spec(), recipe, input_schema, schema)
    spec = PartitionSpec(*partition_fields.values())
    transaction = catalog.create_table_transaction(identifier, schema, partition_spec=spec, properties=properties or {})
    metadata, file_io = transaction.table_metadata, transaction._table.io

    locations = load_location_provider(metadata.location, metadata.properties)
    run_id = uuid.uuid4()
    file_rewrites, decoded_tasks = [], []
    for index, task in enumerate(tasks):
        partition = _convert_partition(task, table, partition_fields)
        if partition is None or _needs_decoding(task, table, scan.projection()):
            decoded_tasks.append(task)
        else:
            target_path = locations.new_data_location(f"{index:05}-{run_id}.parquet")
            file_rewrites.append(_FileRewrite(task.file, target_path, partition))
    native_options = {
        "input_mapping": _native.Schema(build_input_mapping(input_schema, table.name_mapping())),
        "output_mapping": _native.Schema(metadata.schema().as_arrow()),
        "compression": compression,
        "verify": verify,
    }

    written_paths = [file_rewrite.target_path for file_rewrite in file_rewrites]
    try:
        _run_rewrites(file_rewrites, recipe, native_options, spark)
        with ThreadPoolExecutor() as executor:
            data_files = list(executor.map(partial(_describe_file, metadata, file_io), file_rewrites))
        reader = ArrowScan(table.metadata, table.io, scan.projection(), AlwaysTrue())
        for task in decoded_tasks:
            rows = recipe.apply(reader.to_table([task])).cast(metadata.schema().as_arrow())
            for data_file in _dataframe_to_data_files(metadata, rows, file_io) if rows.num_rows else ():
                data_files.append(data_file)
                written_paths.append(data_file.file_path)
        with transaction.update_snapshot().fast_append() as append:
            for data_file in data_files:
                append.append_data_file(data_file)
    except BaseException:
        for path in written_paths:
            with suppress(OSError):
                file_io.delete(path)
        raise
    # After an error of the commit, the table may exist, so its files must remain.
    transaction.commit_transaction()
    return catalog.load_table(identifier)


def _convert_partition(task: FileScanTask, table: Table, fields: Iterable[PartitionField]) -> Record | None:
    """Returns the values of `fields` for the file of `task`, or `None` if it was written without one of them."""
    file_fields = table.specs()[task.file.spec_id].fields
    values = {(field.source_id, str(field.transform)): task.file.partition[i] for i, field in enumerate(file_fields)}
    keys = [(field.source_id, str(field.transform)) for field in fields]
    return Record(*(values[key] for key in keys)) if values.keys() >= set(keys) else None


def _needs_decoding(task: FileScanTask, table: Table, schema: Schema) -> bool:
    """Returns whether the rows of `task` are more than the contents of a Parquet file.

    That is the case with deletes, and if a field that the file may lack has a default or a partition value.
    """
    constant_ids = {field_id for field_id, field in index_by_id(schema).items() if field.initial_default is not None}
    partition_fields = table.specs()[task.file.spec_id].fields
    constant_ids |= {field.source_id for field in partition_fields if str(field.transform) == "identity"}
    has_all_values = constant_ids <= set(task.file.column_sizes or ())
    return bool(task.delete_files) or task.file.file_format != FileFormat.PARQUET or not has_all_values


def _run_rewrites(
    file_rewrites: list[_FileRewrite], recipe: Recipe, native_options: dict[str, Any], spark: SparkSession | None
) -> None:
    """Writes the target of each of `file_rewrites`, on the executors of `spark` or else in this process."""
    tasks = [
        (item.source.file_size_in_bytes, json.dumps([item.source.file_path, item.target_path]))
        for item in file_rewrites
    ]
    if not tasks:
        return
    if spark is not None:
        cluster = create_cluster(spark)
        run_partition = partial(_rewrite_files, recipe, native_options | {"jobs": 1})
        cluster.map_partitions(run_partition, _partition_by_size(tasks, cluster.count_cores()))
        return
    core_count = os.cpu_count() or 1
    partitions = _partition_by_size(tasks, core_count)
    run_partition = partial(_rewrite_files, recipe, native_options | {"jobs": core_count // len(partitions)})
    with ThreadPoolExecutor(len(partitions)) as executor:
        list(executor.map(run_partition, partitions))


def _rewrite_files(recipe: Recipe, native_options: dict[str, Any], tasks: list[str]) -> str:
    """Runs `tasks`, each the JSON text of a source and a target. A retry replaces the targets."""
    native_rewrite = create_native_rewrite(recipe, native_options | {"overwrite": True})
    for source, target in map(json.loads, tasks):
        if "://" not in target or target.startswith("file:"):
            os.makedirs(os.path.dirname(target.removeprefix("file:")), exist_ok=True)
        native_rewrite.run_locally(source, target, None)
    return ""


def _describe_file(metadata: TableMetadata, file_io: FileIO, file_rewrite: _FileRewrite) -> DataFile:
    """Returns the manifest entry of the target of `file_rewrite`, with the metrics of its footer."""
    input_file = file_io.new_input(file_rewrite.target_path)
    with input_file.open() as stream:
        footer = pq.read_metadata(stream)
    schema = metadata.schema()
    field_ids = [get_field_id(leaf) for leaf in iter_leaves(schema.as_arrow())]
    ids_by_path = {footer.schema.column(index).path: field_id for index, field_id in enumerate(field_ids)}
    metrics_plan = compute_statistics_plan(schema, metadata.properties)
    statistics = data_file_statistics_from_parquet_metadata(footer, metrics_plan, ids_by_path)
    # PyIceberg ignores a chunk whose values have no bounds, so the file's bounds would exclude them.
    for row_group in map(footer.row_group, range(footer.num_row_groups)):
        for index, field_id in enumerate(field_ids):
            chunk = row_group.column(index)
            if not chunk.is_stats_set or not chunk.statistics.has_null_count:
                statistics.null_value_counts.pop(field_id, None)
            if not chunk.is_stats_set or not (
                chunk.statistics.has_min_max or chunk.statistics.null_count == chunk.num_values
            ):
                statistics.column_aggregates.pop(field_id, None)
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=file_rewrite.target_path,
        file_format=FileFormat.PARQUET,
        partition=file_rewrite.partition,
        file_size_in_bytes=len(input_file),
        spec_id=metadata.default_spec_id,
        **statistics.to_serialized_dict(),
    )
