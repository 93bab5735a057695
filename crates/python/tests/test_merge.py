"""Merging and splitting files from pyarrow, Polars, DuckDB and Spark, checked with four readers.

For a long run, set NESTWRIGHT_CASES.
"""

import datetime
import decimal
import json
import os
import random

import datafusion
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import write_table
from nestwright import Recipe
from test_random import (
    generate_fields,
    generate_value,
    read_with_each_reader,
    write_with_duckdb,
    write_with_polars,
    write_with_pyarrow,
)

CASE_COUNT = int(os.environ.get("NESTWRIGHT_CASES", "36"))
WRITERS = [write_with_pyarrow, write_with_polars, write_with_duckdb]


def merge_files(source, target, **options):
    """Returns the outputs of a verified merge of the directory `source`, in row order."""
    single_file = "target_file_size" not in options
    target = target.with_suffix(".parquet") if single_file else target
    nestwright.rewrite(source, target, Recipe(), verify=True, single_file=single_file, **options)
    return [target] if single_file else sorted(target.glob("*.parquet"))


def read_with_four_readers(paths, name=None, value=None):
    """Returns the rows of `paths` by reader name. With `name`, only the rows in which that column is `value`."""
    config = datafusion.SessionConfig().with_target_partitions(1)
    context = datafusion.SessionContext(config.set("datafusion.execution.parquet.pushdown_filters", "true"))
    rows_by_reader = {}
    for path in paths:
        frame = context.read_parquet(str(path))
        if name:
            column = datafusion.col(name)
            frame = frame.filter(column.is_null() if value is None else column == datafusion.lit(value))
        file_rows = read_with_each_reader(path, name, value) | {"datafusion": frame.to_pylist()}
        for reader, rows in file_rows.items():
            rows_by_reader.setdefault(reader, []).extend(rows)
    return rows_by_reader


def check_readers(rng, paths, expected_rows, filter_names):
    """Checks that every reader returns `expected_rows`, also with a filter on each of `filter_names`."""
    for reader, rows in read_with_four_readers(paths).items():
        assert rows == expected_rows, reader
    for name in filter_names if expected_rows else []:
        value = rng.choice(expected_rows)[name]
        for reader, rows in read_with_four_readers(paths, name, value).items():
            assert rows == [row for row in expected_rows if row[name] == value], f"{reader}, {name} = {value!r}"


def generate_rows(rng, fields, first_row, row_count):
    null_probability = rng.choice([0, 0.2, 0.7])
    return [
        {field.name: generate_value(rng, field, row, null_probability) for field in fields}
        for row in range(first_row, first_row + row_count)
    ]


def choose_size_options(rng):
    return rng.choice([{}, {}, {"row_group_size": 37}, {"target_file_size": 40_000, "row_group_size": 100}])


def list_flat_names(fields):
    return [field.name for field in fields if not pa.types.is_nested(field.type)][:2]


@pytest.mark.parametrize("seed", range(CASE_COUNT))
def test_readers_return_the_concatenation_of_random_files(tmp_path, seed):
    rng = random.Random(seed)
    (tmp_path / "in").mkdir()
    fields = [pa.field("id", pa.int64()), *generate_fields(rng, 0)]
    # With one writer, the statistics of the inputs are reused.
    writers = rng.choice([WRITERS, WRITERS, [WRITERS[seed % 3]]])
    expected_rows = []
    for index in range(rng.randint(1, 5)):
        file_fields = [field for field in fields if index == 0 or field.name == "id" or rng.random() < 0.8]
        if index > 0:
            rng.shuffle(file_fields)
        rows = generate_rows(rng, file_fields, len(expected_rows), rng.choice([0, 1, 9, 150]))
        table = pa.Table.from_pylist(rows, pa.schema(file_fields))
        rng.choice(writers)(rng, table, tmp_path / "in" / f"{index}.parquet")
        expected_rows += [dict.fromkeys(field.name for field in fields) | row for row in rows]
    compression = rng.choice([None] * 4 + ["zstd"])
    outputs = merge_files(tmp_path / "in", tmp_path / "out", compression=compression, **choose_size_options(rng))
    check_readers(rng, outputs, expected_rows, list_flat_names(fields))


def create_large_table(first_row, row_count):
    """Columns whose pages are moved, whose dictionaries overflow, and whose dictionaries are united."""
    generator = np.random.default_rng(first_row)
    ids = pa.array(np.arange(first_row, first_row + row_count))
    mask = generator.random(row_count) < 0.1
    offsets = np.concatenate([[0], generator.integers(0, 4, row_count).cumsum()]).astype("int32")
    return pa.table(
        {
            "id": ids,
            "url": pc.binary_join_element_wise(
                "https://example.com/" * 4, pa.array(ids.to_numpy(), mask=mask).cast(pa.string()), ""
            ),
            "word": pa.array(generator.integers(0, 300, row_count), mask=mask).cast(pa.string()),
            "flag": pa.array(generator.random(row_count) < 0.5),
            "values": pa.ListArray.from_arrays(offsets, generator.random(offsets[-1])),
        }
    )


LARGE_FILE_WRITERS = [
    lambda table, path: pq.write_table(table, path, data_page_version="1.0"),
    lambda table, path: pq.write_table(table, path, data_page_version="2.0", use_dictionary=False),
    lambda table, path: pq.write_table(
        table,
        path,
        use_dictionary=False,
        column_encoding={
            "id": "DELTA_BINARY_PACKED",
            "url": "DELTA_BYTE_ARRAY",
            "values.list.element": "BYTE_STREAM_SPLIT",
        },
    ),
    lambda table, path: pl.DataFrame(table).write_parquet(path),
    lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
]


@pytest.mark.parametrize(
    ("writer_indices", "options"),
    [
        ([0, 0, 0], {}),
        ([0, 1, 2], {"row_group_size": 20_000}),
        ([2, 3, 4], {}),
        ([4, 0, 1], {"target_file_size": 500_000}),
    ],
)
def test_readers_return_the_concatenation_of_large_pages(tmp_path, writer_indices, options):
    (tmp_path / "in").mkdir()
    tables = [create_large_table(index * 12_000, 12_000) for index in range(3)]
    for index, table in enumerate(tables):
        LARGE_FILE_WRITERS[writer_indices[index]](table, tmp_path / "in" / f"{index}.parquet")
    outputs = merge_files(tmp_path / "in", tmp_path / "out", **options)
    check_readers(random.Random(0), outputs, pa.concat_tables(tables).to_pylist(), ["id", "url", "word"])


@pytest.mark.parametrize("write_input", LARGE_FILE_WRITERS)
def test_output_is_as_small_as_a_full_encoding(tmp_path, write_input):
    (tmp_path / "in").mkdir()
    table = create_large_table(0, 20_000)
    for offset in range(0, table.num_rows, 500):
        write_input(table.slice(offset, 500), tmp_path / "in" / f"{offset:05}.parquet")
    [output] = merge_files(tmp_path / "in", tmp_path / "out", compression="snappy")
    assert pq.read_metadata(output).num_row_groups == 1
    pq.write_table(table, tmp_path / "pyarrow.parquet")
    pl.DataFrame(table).write_parquet(tmp_path / "polars.parquet", compression="snappy")
    for name in ["pyarrow", "polars"]:
        assert output.stat().st_size <= 1.1 * (tmp_path / f"{name}.parquet").stat().st_size, name


@pytest.mark.spark
@pytest.mark.parametrize("seed", range(max(CASE_COUNT // 18, 1)))
def test_spark_files_merge_with_those_of_other_writers(spark, tmp_path, seed):
    rng = random.Random(seed)
    fields = [pa.field("id", pa.int64()), *generate_fields(rng, 0)]
    (tmp_path / "in").mkdir()
    expected_rows = []
    for index, version in enumerate(["v1", None, "v2"]):
        rows = generate_rows(rng, fields, len(expected_rows), 150)
        table = pa.Table.from_pylist(rows, pa.schema(fields))
        path = tmp_path / "in" / f"{index}.parquet"
        if version:
            write_table(tmp_path / "staged.parquet", table)
            frame = spark.read.parquet(str(tmp_path / "staged.parquet"))
            writer = frame.write.option("parquet.writer.version", version).option("parquet.page.row.count.limit", 40)
            writer.parquet(str(tmp_path / version), compression=rng.choice(["snappy", "zstd", "gzip"]))
            next((tmp_path / version).glob("*.parquet")).rename(path)
        else:
            rng.choice(WRITERS)(rng, table, path)
        expected_rows += rows
    outputs = merge_files(tmp_path / "in", tmp_path / "out", **choose_size_options(rng))
    check_readers(rng, outputs, expected_rows, list_flat_names(fields))
    frame = spark.read.parquet(*map(str, outputs))
    assert frame.toArrow().num_rows == len(expected_rows)
    value = next(row["id"] for row in reversed(expected_rows) if row["id"] is not None)
    assert frame.filter(frame.id == value).count() == sum(row["id"] == value for row in expected_rows)


def test_physical_types_and_list_layouts_are_converted(tmp_path):
    schema = pa.schema({"time": pa.timestamp("ns"), "price": pa.decimal128(9, 2), "ids": pa.list_(pa.int32())})
    rows = [
        {"time": datetime.datetime.fromisoformat(f"202{year}-01-02"), "price": decimal.Decimal("-1.25"), "ids": [year]}
        for year in range(2)
    ]
    write_table(tmp_path / "in" / "0.parquet", pa.Table.from_pylist(rows[:1], schema), store_decimal_as_integer=True)
    write_table(
        tmp_path / "in" / "1.parquet",
        pa.Table.from_pylist(rows[1:], schema),
        use_deprecated_int96_timestamps=True,
        use_compliant_nested_type=False,
    )
    outputs = merge_files(tmp_path / "in", tmp_path / "out")
    check_readers(random.Random(0), outputs, rows, ["price"])
    assert [column.physical_type for column in pq.read_metadata(outputs[0]).schema] == ["INT64", "INT32", "INT32"]


def test_categories_keep_their_order_and_unused_values(tmp_path):
    for index, categories in enumerate([["low", "medium", "high"], ["low", "high", "extreme"]]):
        column = pa.DictionaryArray.from_arrays(pa.array([2, None, 2], pa.int8()), categories, ordered=True)
        write_table(tmp_path / "in" / f"{index}.parquet", pa.table({"level": column}))
    [output] = merge_files(tmp_path / "in", tmp_path / "out")
    column = pq.read_table(output)["level"].combine_chunks()
    assert column.dictionary.to_pylist() == ["low", "medium", "high", "extreme"]
    assert column.to_pylist() == ["high", None, "high", "extreme", None, "extreme"]


def test_nan_is_found_by_filters(tmp_path):
    for index, values in enumerate([[1.0, 2.0], [float("nan"), -0.0]]):
        write_table(tmp_path / "in" / f"{index}.parquet", pa.table({"x": values}))
    [output] = merge_files(tmp_path / "in", tmp_path / "out")
    assert duckdb.sql("SELECT count(*) FROM read_parquet(?) WHERE x > 5", params=[str(output)]).fetchall() == [(1,)]
    assert pl.scan_parquet(output).filter(pl.col("x").is_nan()).collect().height == 1


def test_geospatial_statistics_and_geoparquet_bounds_are_merged(tmp_path):
    (tmp_path / "in").mkdir()
    for index, text in enumerate(["POINT (1 2)", "LINESTRING (-3 4, 0 5)"]):
        path = tmp_path / "in" / f"{index}.parquet"
        duckdb.execute(f"COPY (SELECT '{text}'::GEOMETRY AS g) TO '{path}' (GEOPARQUET_VERSION 'BOTH')")
    [output] = merge_files(tmp_path / "in", tmp_path / "out")
    metadata = pq.read_metadata(output)
    statistics = metadata.row_group(0).column(0).geo_statistics
    assert (statistics.xmin, statistics.ymin, statistics.xmax, statistics.ymax) == (-3, 2, 1, 5)
    assert statistics.geospatial_types == [1, 2]
    assert json.loads(metadata.metadata[b"geo"])["columns"]["g"]["bbox"] == [-3, 2, 1, 5]
