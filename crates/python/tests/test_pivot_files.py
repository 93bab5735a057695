"""Pivots of Parquet files, checked with independent readers."""

import datetime
import decimal
import random

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright as nw

KEYS = ["a", "b", "c"]
ROW_COUNT = 45_000
PIVOT = nw.Recipe().pivot("m").flatten()


def write_maps(path, maps, map_type, **options):
    pq.write_table(pa.table({"m": pa.array(maps, map_type)}), path, **options)


@pytest.mark.parametrize(
    ("value", "value_type", "options"),
    [
        (True, pa.bool_(), {}),
        (2**32 - 1, pa.uint32(), {}),
        (-0.5, pa.float32(), {"use_dictionary": False, "use_byte_stream_split": ["m.key_value.value"]}),
        (b"\xff", pa.binary(1), {}),
        ("text", pa.large_string(), {"compression": "zstd", "data_page_version": "2.0"}),
        (decimal.Decimal("-1.50"), pa.decimal128(9, 2), {}),
        (decimal.Decimal("-1.50"), pa.decimal128(9, 2), {"store_decimal_as_integer": True}),
        (datetime.date(2024, 2, 29), pa.date32(), {}),
        (datetime.datetime(2024, 2, 29), pa.timestamp("ns"), {"use_deprecated_int96_timestamps": True}),
        (datetime.timedelta(seconds=3), pa.duration("s"), {}),
        ([1, None], pa.list_(pa.int64()), {}),
        ([("k", 1)], pa.map_(pa.string(), pa.int64()), {}),
        (None, pa.null(), {}),
    ],
)
def test_values_of_every_type(tmp_path, value, value_type, options):
    maps = [[("b", value)], None, [], [("b", None), ("a", value)]]
    write_maps(tmp_path / "in.parquet", maps, pa.map_(pa.string(), value_type), **options)
    nw.rewrite(tmp_path / "in.parquet", tmp_path / "out.parquet", nw.Recipe().pivot("m"), verify=True)
    assert pq.read_table(tmp_path / "out.parquet")["m"].to_pylist() == [
        {"a": None, "b": value},
        None,
        {"a": None, "b": None},
        {"a": value, "b": None},
    ]


def test_integer_keys_are_named_by_their_text(tmp_path):
    write_maps(tmp_path / "in.parquet", [[(7, "x")], [(-1, "y")]], pa.map_(pa.int32(), pa.string()))
    nw.rewrite(tmp_path / "in.parquet", tmp_path / "out.parquet", PIVOT)
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"m_-1": [None, "y"], "m_7": ["x", None]}


def test_filtered_reads_agree_with_the_input(tmp_path):
    rng = random.Random(14)
    # Each key has its own increasing range of values, so that readers can skip pages and row groups.
    maps = [
        {key: index * ROW_COUNT + row for index, key in enumerate(KEYS) if rng.random() < 0.6}
        for row in range(ROW_COUNT)
    ]
    source, output = tmp_path / "in.parquet", tmp_path / "out.parquet"
    map_type = pa.map_(pa.string(), pa.int64())
    write_maps(source, maps, map_type, row_group_size=40_000, dictionary_pagesize_limit=100_000)
    nw.rewrite(source, output, PIVOT)

    context = datafusion.SessionContext()
    context.register_parquet("t", output)
    for low, high in [(0, 100), (ROW_COUNT + 30_000, ROW_COUNT + 30_100), (2 * ROW_COUNT - 50, 3 * ROW_COUNT)]:
        expected = [entries["b"] for entries in maps if low <= entries.get("b", -1) <= high]
        condition = f"m_b BETWEEN {low} AND {high}"
        assert (
            sorted(row[0] for row in duckdb.sql(f"SELECT m_b FROM '{output}' WHERE {condition}").fetchall()) == expected
        )
        assert (
            pl.scan_parquet(output).filter(pl.col("m_b").is_between(low, high)).collect()["m_b"].to_list() == expected
        )
        assert sorted(pa.table(context.sql(f"SELECT m_b FROM t WHERE {condition}"))["m_b"].to_pylist()) == expected
    null_count = duckdb.sql(f"SELECT count(*) FROM '{output}' WHERE m_c IS NULL").fetchall()[0][0]
    assert null_count == sum("c" not in entries for entries in maps)
