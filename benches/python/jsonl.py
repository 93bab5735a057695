"""Format conversions: JSON Lines to flat Parquet, Parquet to JSON Lines, and Parquet to and from Arrow IPC."""

from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from harness import Bench, data, workloads
from harness.peers import (
    apply_with_pyarrow,
    compute_expected_table,
    get_duckdb_connection,
    quote_sql_string,
    to_polars_expression,
    to_sql_select_list,
)
from harness.rewrites import find_difference

JSON_ROW_COUNTS = {"people": 3_000_000, "events": 1_000_000, "wide": 10_000, "sparse": 1_000_000, "dominant": 500_000}
IPC_ROW_COUNTS = {"people": 10_000_000, "events": 3_000_000}
MAX_MIB = 512

IpcCodec = Literal["uncompressed", "zstd"]


def get_parquet_and_json_files(bench: Bench, shape: str, row_count: int) -> tuple[Path, Path]:
    """Returns the same rows as Parquet and as JSON Lines, in types that every tool can infer from JSON."""

    def to_json_compatible_type(data_type: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(data_type):
            return pa.struct([(field.name, to_json_compatible_type(field.type)) for field in data_type])
        if pa.types.is_list(data_type):
            return pa.list_(to_json_compatible_type(data_type.value_type))
        return pa.int64() if pa.types.is_integer(data_type) or pa.types.is_timestamp(data_type) else data_type

    def write_parquet(path: Path) -> None:
        table = data.SHAPES[shape](bench.scale_count(row_count))
        schema = pa.schema(
            [
                (field.name, to_json_compatible_type(field.type))
                for field in table.schema
                if not pa.types.is_map(field.type)
            ]
        )
        pq.write_table(table.select(schema.names).cast(schema), path)

    parquet = bench.data_directory / f"{shape}.{bench.scale_count(row_count)}.plain.parquet"
    data.create_if_missing(parquet, write_parquet)
    lines = data.create_if_missing(parquet.with_suffix(".jsonl"), pl.scan_parquet(parquet).sink_ndjson)
    return parquet, lines


def compare_json_to_parquet(bench: Bench, label: str, parquet: Path, source: Path) -> None:
    """The peers use their default settings, so Polars and DuckDB infer from the first rows only."""
    workload = workloads.build_flatten_workload(parquet)
    output = bench.scratch_directory / "out.parquet"
    columns = [to_polars_expression(column).alias(name) for name, column in workload.columns.items()]
    query = f"SELECT {to_sql_select_list(workload, '', '')} FROM read_ndjson({quote_sql_string(source)})"

    def convert_with_pyarrow() -> None:
        batches = pyarrow.json.read_json(source).to_batches()
        pq.write_table(pa.Table.from_batches([apply_with_pyarrow(workload, batch) for batch in batches]), output)

    bench.compare_implementations(
        label,
        interfaces={"cli": bench.build_command("rewrite", source, "-o", output, *workload.flags)},
        peers={
            "polars": lambda: pl.scan_ndjson(source).select(columns).sink_parquet(output, compression="snappy"),
            "duckdb": lambda: get_duckdb_connection().execute(f"COPY ({query}) TO {quote_sql_string(output)}"),
            "pyarrow": convert_with_pyarrow,
        },
        check=lambda _: find_difference(compute_expected_table(workload), pq.read_table(output), cast=True),
        max_mib=MAX_MIB,
    )


def compare_parquet_to_json(bench: Bench, label: str, source: Path, _: Path) -> None:
    output = bench.scratch_directory / "out.jsonl"
    options = pyarrow.json.ParseOptions(explicit_schema=pq.read_schema(source))
    query = f"COPY (FROM {quote_sql_string(source)}) TO {quote_sql_string(output)} (FORMAT json)"
    bench.compare_implementations(
        label,
        interfaces={"cli": bench.build_command("rewrite", source, "-o", output)},
        peers={
            "polars": lambda: pl.scan_parquet(source).sink_ndjson(output),
            "duckdb": lambda: get_duckdb_connection().execute(query),
        },
        check=lambda _: find_difference(
            pq.read_table(source), pyarrow.json.read_json(output, parse_options=options), cast=True
        ),
        max_mib=MAX_MIB,
    )


def write_ipc(table: pa.Table, path: Path, codec: IpcCodec) -> None:
    options = pa.ipc.IpcWriteOptions(compression=None if codec == "uncompressed" else codec)
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=65_536)


def read_ipc(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def compare_parquet_to_ipc(bench: Bench, label: str, source: Path, codec: IpcCodec) -> None:
    """nestwright uses zstd level 1, which is pyarrow's default."""
    output = bench.scratch_directory / "out.arrow"
    bench.compare_implementations(
        label,
        interfaces={
            "cli": bench.build_command(
                "rewrite", source, "-o", output, "--compression", codec.replace("zstd", "zstd:1")
            )
        },
        peers={
            "polars": lambda: pl.scan_parquet(source).sink_ipc(output, compression=codec),
            "pyarrow": lambda: write_ipc(pq.read_table(source), output, codec),
        },
        check=lambda _: find_difference(pq.read_table(source), read_ipc(output), cast=True),
        max_mib=MAX_MIB,
    )


def compare_ipc_to_parquet(bench: Bench, label: str, parquet: Path, codec: IpcCodec) -> None:
    source = data.create_if_missing(
        parquet.with_suffix(f".{codec}.arrow"), lambda path: write_ipc(pq.read_table(parquet), path, codec)
    )
    output = bench.scratch_directory / "out.parquet"
    bench.compare_implementations(
        label,
        interfaces={"cli": bench.build_command("rewrite", source, "-o", output)},
        peers={
            "polars": lambda: pl.scan_ipc(source).sink_parquet(output, compression="snappy"),
            "pyarrow": lambda: pq.write_table(read_ipc(source), output),
        },
        check=lambda _: find_difference(read_ipc(source), pq.read_table(output), cast=True),
        max_mib=MAX_MIB,
    )


def measure_json_scaling(bench: Bench, label: str) -> None:
    output = bench.scratch_directory / "out.parquet"
    row_count = JSON_ROW_COUNTS["events"]
    small, large = (get_parquet_and_json_files(bench, "events", count)[1] for count in (row_count // 10, row_count))
    bench.measure_scaling(
        label,
        small=bench.build_command("rewrite", small, "-o", output, "--flatten"),
        large=bench.build_command("rewrite", large, "-o", output, "--flatten"),
        check=lambda _: (
            None
            if pq.read_metadata(output).num_rows == bench.scale_count(row_count)
            else "the output has another row count than the input"
        ),
    )


def run_suite(bench: Bench) -> None:
    for conversion, compare_json in (
        ("jsonl to flat parquet", compare_json_to_parquet),
        ("parquet to jsonl", compare_parquet_to_json),
    ):
        for shape, row_count in JSON_ROW_COUNTS.items():
            if bench.is_selected(label := f"{conversion} {shape}"):
                compare_json(bench, label, *get_parquet_and_json_files(bench, shape, row_count))
    codecs: tuple[IpcCodec, ...] = ("uncompressed", "zstd")
    for conversion, compare_ipc in (
        ("parquet to ipc", compare_parquet_to_ipc),
        ("ipc to parquet", compare_ipc_to_parquet),
    ):
        for shape, row_count in IPC_ROW_COUNTS.items():
            for codec in codecs:
                if bench.is_selected(label := f"{conversion} {shape} {codec}"):
                    compare_ipc(bench, label, bench.get_input_file(shape, row_count), codec)
    if bench.is_selected(label := "jsonl with ten times the lines"):
        measure_json_scaling(bench, label)
