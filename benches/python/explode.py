"""`explode` on a table in memory. Each tool starts from its native representation, and may use every core."""

from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import nestwright
from harness import Bench, data

OUTPUT_ROWS = 4_000_000
CHUNK_ROWS = 131_072


def generate_table(row_count: int, max_length: int, has_struct_elements: bool) -> pa.Table:
    """Returns three scalar columns, and lists of 0 to `max_length` integers or structs."""
    rng = np.random.default_rng(1)
    offsets = np.concatenate([[0], rng.integers(0, max_length + 1, row_count).cumsum()])
    items = pa.array(np.arange(offsets[-1]))
    if has_struct_elements:
        items = pa.StructArray.from_arrays([items, items.cast(pa.string())], ["count", "sku"])
    ids = pa.array(np.arange(row_count))
    columns = {"id": ids, "price": pa.array(rng.random(row_count)), "name": ids.cast(pa.string())}
    table = pa.table(columns | {"items": pa.ListArray.from_arrays(offsets, items)})
    return data.copy_into_chunks(table, CHUNK_ROWS)


def explode_with_pyarrow(table: pa.Table, drop_empty: bool) -> pa.Table:
    def explode_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        items = batch["items"]
        if not drop_empty:
            items = pc.if_else(pc.equal(pc.list_value_length(items), 0), pa.scalar([None], items.type), items)
        other_columns = batch.drop_columns("items").take(pc.list_parent_indices(items))
        return other_columns.append_column("items", pc.list_flatten(items))

    return pa.Table.from_batches([explode_batch(batch) for batch in table.to_batches()])


def compare_explode(bench: Bench, max_length: int, has_struct_elements: bool, drop_empty: bool) -> None:
    elements = "structs" if has_struct_elements else "integers"
    empty = "dropped" if drop_empty else "kept"
    if not bench.is_selected(label := f"explode lists of up to {max_length:,} {elements}, empty ones {empty}"):
        return
    table = generate_table(bench.scale_count(OUTPUT_ROWS * 2 // max_length), max_length, has_struct_elements)
    frame = pl.DataFrame(table)
    expected = explode_with_pyarrow(table, drop_empty)
    recipe = nestwright.Recipe().explode("items", drop_empty=drop_empty)
    items = "items" if drop_empty else "CASE WHEN len(items) = 0 THEN [NULL] ELSE items END"
    connection = duckdb.connect()
    connection.register("input", table)

    def check_row_count(result: Any) -> str | None:
        return None if len(result) == len(expected) else f"the output has {len(result)} rows, expected {len(expected)}"

    bench.compare_implementations(
        label,
        interfaces={"python": lambda: recipe.apply(table)},
        peers={
            "polars": lambda: frame.explode("items", empty_as_null=not drop_empty),
            "duckdb": lambda: connection.sql(f"SELECT id, price, name, unnest({items}) FROM input").to_arrow_table(),
            "pyarrow": lambda: explode_with_pyarrow(table, drop_empty),
        },
        check=lambda result: None if result.equals(expected) else "differs from pyarrow's result",
        check_peer=check_row_count,
        setup=lambda: None,
    )


def run_suite(bench: Bench) -> None:
    for max_length, has_struct_elements in [(6, False), (6, True), (2000, False)]:
        for drop_empty in (False, True):
            compare_explode(bench, max_length, has_struct_elements, drop_empty)
