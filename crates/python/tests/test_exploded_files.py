"""Exploded Parquet files whose leaves keep their pages or are generated, checked with independent readers."""

import math
import random

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright as nw

ROW_COUNT = 30_000
WRITERS = {
    "pyarrow": lambda table, path: pq.write_table(table, path, row_group_size=20_000, data_page_size=8192),
    "pyarrow-v2": lambda table, path: pq.write_table(
        table, path, data_page_version="2.0", compression="zstd", write_page_index=True, use_dictionary=False
    ),
    "polars": lambda table, path: pl.DataFrame(table).write_parquet(path, data_page_size=8192),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
}
CONDITIONS = [
    "n BETWEEN 25000 AND 25100",
    "n IS NULL",
    "name >= 'item 29990'",
    "price > 29990",
    "score > 29990",
    "i = 3 AND id < 500",
    "i IS NULL",
]


@pytest.fixture(scope="module")
def orders():
    """Rows whose elements increase, so that readers can skip pages. One `score` is a NaN."""
    rng = random.Random(14)

    def build_item(row):
        item = {"n": row, "name": f"item {row:05}", "price": row + 0.5, "score": math.nan if row == 100 else row + 0.5}
        return None if rng.random() < 0.05 else {key: None if rng.random() < 0.05 else item[key] for key in item}

    items = [[build_item(row) for _ in range(4 if row == 100 else rng.randrange(5))] for row in range(ROW_COUNT)]
    return pa.table({"id": range(ROW_COUNT), "items": [None if rng.random() < 0.1 else value for value in items]})


def get_keys(table):
    return sorted(zip(table["id"].to_pylist(), table["i"].fill_null(-1).to_pylist(), strict=True))


@pytest.mark.parametrize("drop_empty", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_filtered_reads_equal_unfiltered_ones(tmp_path, orders, writer, drop_empty):
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    WRITERS[writer](orders, source)
    recipe = nw.Recipe().explode("items", drop_empty=drop_empty, index="i").select("id", "i", "items.*")
    nw.rewrite(source, output, recipe, verify=True)

    table = pq.read_table(output)
    assert get_keys(table) == [
        (row["id"], index)
        for row in orders.to_pylist()
        for index in range(len(row["items"] or [])) or ([] if drop_empty else [-1])
    ]
    context = datafusion.SessionContext()
    context.register_parquet("file", output)
    context.from_arrow(table, "memory")
    connection = duckdb.connect()
    connection.from_parquet(str(output)).create_view("file")
    connection.execute("CREATE TABLE memory AS SELECT * FROM file")
    frames = pl.SQLContext(file=pl.scan_parquet(output), memory=pl.DataFrame(table))
    for run_query in [
        lambda query: pa.table(context.sql(query)),
        lambda query: pa.table(connection.sql(query)),
        lambda query: frames.execute(query).collect().to_arrow(),
    ]:
        assert get_keys(run_query("SELECT id, i FROM file")) == get_keys(table)
        for condition in CONDITIONS:
            actual, expected = (run_query(f"SELECT id, i FROM {name} WHERE {condition}") for name in ["file", "memory"])
            assert get_keys(actual) == get_keys(expected), condition


def test_spark_reads_generated_positions(tmp_path, orders, spark):
    pq.write_table(orders.slice(0, 1000), tmp_path / "in.parquet")
    nw.rewrite(tmp_path / "in.parquet", tmp_path / "out.parquet", nw.Recipe().explode("items", index="i"))
    actual = spark.read.parquet(str(tmp_path / "out.parquet")).selectExpr("id", "i", "items.name")
    exploded = spark.read.parquet(str(tmp_path / "in.parquet")).selectExpr("id", "posexplode_outer(items) AS (i, item)")
    assert actual.collect() == exploded.selectExpr("id", "i", "item.name").collect()
