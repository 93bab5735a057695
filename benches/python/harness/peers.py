"""Implements a workload with each peer.

The peers run in this process, so their times exclude start-up, imports and building the query.
"""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.bench import Command, Operation
from harness.workloads import CastToInt64, Expression, FieldPath, InputField, StringLiteral, Struct, Workload


def compute_expected_table(workload: Workload) -> pa.Table:
    """Computes the output of `workload` with pyarrow. nestwright's output is checked against it."""
    if workload.prunes_input:
        input_paths = [".".join(path) for column in workload.columns.values() for path in list_input_paths(column)]
        table = pq.ParquetFile(workload.source).read(input_paths)
    else:
        table = pq.read_table(workload.source)
    return pa.Table.from_batches([apply_with_pyarrow(workload, batch) for batch in table.to_batches()])


def list_input_paths(column: Expression) -> Iterator[FieldPath]:
    """Yields the path of each input field that `column` reads."""
    match column:
        case InputField(path) | CastToInt64(path):
            yield path
        case Struct(children):
            for child in children.values():
                yield from list_input_paths(child)


def apply_with_pyarrow(workload: Workload, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Computes the output columns of `workload` for one input `batch`."""
    arrays_by_path: dict[FieldPath, pa.Array] = {
        (name,): array for name, array in zip(batch.schema.names, batch.columns, strict=True)
    }

    def get_field(path: FieldPath) -> pa.Array:
        if path not in arrays_by_path:
            parent = get_field(path[:-1])
            arrays_by_path.update(
                zip([(*path[:-1], name) for name in parent.type.names], parent.flatten(), strict=True)
            )
        return arrays_by_path[path]

    def evaluate_expression(column: Expression) -> pa.Array:
        match column:
            case InputField(path):
                return get_field(path)
            case CastToInt64(path):
                return get_field(path).cast(pa.int64())
            case StringLiteral(value):
                return pa.repeat(pa.scalar(value, pa.string()), len(batch))
            case Struct(children, validity_path):
                mask = get_field(validity_path).is_null() if validity_path else None
                return pa.StructArray.from_arrays(
                    [evaluate_expression(child) for child in children.values()], list(children), mask=mask
                )

    arrays = {name: evaluate_expression(column) for name, column in workload.columns.items()}
    if workload.exploded_column:
        parent_indices = pc.list_parent_indices(arrays[workload.exploded_column])
        arrays = {
            name: values.flatten() if name == workload.exploded_column else values.take(parent_indices)
            for name, values in arrays.items()
        }
    return pa.record_batch(arrays)


def build_pyarrow_operation(workload: Workload, output: Path) -> Operation:
    codec = workload.output_codec.replace("uncompressed", "none")
    level = workload.compression_level
    return lambda: pq.write_table(compute_expected_table(workload), output, compression=codec, compression_level=level)


def to_polars_expression(column: Expression) -> pl.Expr:
    match column:
        case InputField(path):
            return reduce(lambda parent, name: parent.struct.field(name), path[1:], pl.col(path[0]))
        case CastToInt64(path):
            return to_polars_expression(InputField(path)).cast(pl.Int64)
        case StringLiteral(value):
            return pl.lit(value, pl.String)
        case Struct(children, validity_path, only_renames):
            if validity_path and only_renames:
                return to_polars_expression(InputField(validity_path)).struct.rename_fields(list(children))
            struct = pl.struct(to_polars_expression(child).alias(name) for name, child in children.items())
            if not validity_path:
                return struct
            return pl.when(to_polars_expression(InputField(validity_path)).is_not_null()).then(struct)


def build_polars_operation(workload: Workload, output: Path) -> Operation:
    columns = [to_polars_expression(column).alias(name) for name, column in workload.columns.items()]
    options: dict[str, Any] = {"compression": workload.output_codec, "compression_level": workload.compression_level}

    def run_query() -> None:
        frame = pl.scan_parquet(workload.source).select(columns)
        if workload.exploded_column:
            frame = frame.explode(workload.exploded_column, empty_as_null=False, keep_nulls=False)
        frame.sink_parquet(output, **options)

    return run_query


def quote_sql_string(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def to_sql_select_list(workload: Workload, struct_function: str, argument_template: str) -> str:
    """Returns the SQL of the output columns.

    `struct_function` constructs a struct, and `argument_template` formats the name and the SQL of each child.
    """

    def to_sql(column: Expression) -> str:
        match column:
            case InputField(path):
                return ".".join(f'"{name}"' for name in path)
            case CastToInt64(path):
                return f"CAST({to_sql(InputField(path))} AS BIGINT)"
            case StringLiteral(value):
                return f"CAST({'NULL' if value is None else quote_sql_string(value)} AS VARCHAR)"
            case Struct(children, validity_path):
                arguments = [argument_template.format(name, to_sql(child)) for name, child in children.items()]
                struct = f"{struct_function}({', '.join(arguments)})"
                if not validity_path:
                    return struct
                return f"CASE WHEN {to_sql(InputField(validity_path))} IS NOT NULL THEN {struct} END"

    return ", ".join(
        f'unnest({to_sql(column)}) AS "{name}"' if name == workload.exploded_column else f'{to_sql(column)} AS "{name}"'
        for name, column in workload.columns.items()
    )


@cache
def get_duckdb_connection() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    return connection


def build_duckdb_query(workload: Workload, output: Path) -> str:
    columns = to_sql_select_list(workload, "struct_pack", '"{}" := {}')
    query = f"SELECT {columns} FROM {quote_sql_string(workload.source)}"
    options = f"FORMAT parquet, COMPRESSION {workload.output_codec}"
    if workload.output_codec == "zstd":
        options += f", COMPRESSION_LEVEL {workload.compression_level}"
    return f"COPY ({query}) TO {quote_sql_string(output)} ({options})"


def build_duckdb_operation(workload: Workload, output: Path) -> Operation:
    query = build_duckdb_query(workload, output)
    connection = get_duckdb_connection()
    return lambda: connection.execute(query)


def build_duckdb_command(workload: Workload, output: Path) -> Operation:
    """Runs DuckDB's executable directly, without the Python wrapper script that its package installs."""
    return Command((str(files("duckdb_cli") / "duckdb"), "-no-init", "-c", build_duckdb_query(workload, output)))


def build_datafusion_operation(workload: Workload, output: Path) -> Operation:
    columns = to_sql_select_list(workload, "named_struct", "'{}', {}")
    codec = workload.output_codec.replace("lz4", "lz4_raw")
    if workload.compression_level:
        codec += f"({workload.compression_level})"
    options = f"STORED AS PARQUET OPTIONS ('compression' '{codec}')"
    query = f"COPY (SELECT {columns} FROM t) TO {quote_sql_string(output)} {options}"
    context = datafusion.SessionContext()
    context.register_parquet("t", str(workload.source))
    return lambda: context.sql(query).collect()


LIBRARY_PEERS: dict[str, Callable[[Workload, Path], Operation]] = {
    "polars": build_polars_operation,
    "duckdb": build_duckdb_operation,
    "pyarrow": build_pyarrow_operation,
    "datafusion": build_datafusion_operation,
}
COMMAND_PEERS = {"duckdb's command": build_duckdb_command}
"""The peers that start a process, as the nestwright command does."""
