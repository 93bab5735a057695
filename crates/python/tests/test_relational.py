"""Child tables from data in memory and from files, as other engines read them."""

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error, write_table
from nestwright import Recipe, Relationalizer

ORDERS = [
    {"id": 7, "buyer": {"name": "Ann"}, "items": [{"id": 1, "taxes": [0.5, None]}, None]},
    {"id": 8, "buyer": None, "items": None},
    {"id": 9, "buyer": {"name": "Kim"}, "items": [{"id": 2, "taxes": [0.25]}]},
]


def test_tables_in_memory_have_ids_positions_and_keys():
    relationalizer = Relationalizer(Recipe().rename({"buyer": "user"}), root_name="orders", keys=["id", "user.name"])
    tables = relationalizer.apply(pa.Table.from_pylist(ORDERS))
    assert {name: list(table.to_pydict().items()) for name, table in tables.items()} == {
        "orders": [("_row_id", [0, 1, 2]), ("id", [7, 8, 9]), ("user_name", ["Ann", None, "Kim"])],
        "orders__items": [
            ("_row_id", [0, 1, 2]),
            ("_parent_id", [0, 0, 2]),
            ("_index", [0, 1, 0]),
            ("orders_id", [7, 7, 9]),
            ("user_name", ["Ann", "Ann", "Kim"]),
            ("id", [1, None, 2]),
        ],
        "orders__items__taxes": [
            ("_parent_id", [0, 0, 2]),
            ("_index", [0, 1, 0]),
            ("id", [7, 7, 9]),
            ("user_name", ["Ann", "Ann", "Kim"]),
            ("value", [0.5, None, 0.25]),
        ],
    }


def test_row_ids_continue_across_calls():
    relationalizer = Relationalizer()
    frame = pl.DataFrame(ORDERS)
    relationalizer.apply(frame)
    with pytest.raises(nestwright.Error):
        relationalizer.apply(frame.drop("id"))
    tables = relationalizer.apply(frame.lazy())
    assert tables["root"]["_row_id"].to_list() == [3, 4, 5]
    assert tables["root__items__taxes"]["_parent_id"].to_list() == [3, 3, 5]


def test_first_call_resolves_the_recipe():
    tables = Relationalizer(Recipe().parse_json("body")).apply(pa.record_batch({"body": ['{"tags": ["a", "b"]}']}))
    assert tables["root__body_tags"]["value"].to_pylist() == ["a", "b"]


@pytest.mark.parametrize(
    ("row", "keys", "kind", "path"),
    [
        ({"items": [{"_index": 1}]}, [], "collision", "items._index"),
        ({"a": {"b": 1}, "a_b": 2}, [], "collision", "a_b"),
        ({"a": [{"b": [1]}], "a__b": [2]}, [], "collision", "a__b"),
        ({"id": 1, "items": [{"id": 2, "root_id": 3}]}, ["id"], "collision", "id"),
        ({"items": [{"id": 2}]}, ["items.id"], "type", "items.id"),
        ({"id": 1}, ["code"], "not_found", "code"),
    ],
)
def test_conflicting_name_or_invalid_key_is_an_error(row, keys, kind, path):
    with expect_plan_error(kind, path):
        Relationalizer(keys=keys).apply(pa.Table.from_pylist([row]))


def test_files_with_different_schemas_get_the_same_tables(tmp_path):
    write_table(tmp_path / "log" / "0.parquet", {"n": pa.array([1], pa.int32())})
    write_table(tmp_path / "log" / "1.parquet", {"n": [2], "tags": [[{"a": "x"}]]})
    write_table(tmp_path / "log" / "2.parquet", {"tags": [[{"a": "y", "codes": [5, 6]}]], "n": [3]})
    report = nestwright.relationalize(tmp_path / "log", tmp_path / "out", verify=True)

    assert {table.name: pq.read_table(table.location).to_pydict() for table in report.tables} == {
        "log": {"_row_id": [0, 1, 2], "n": [1, 2, 3]},
        "log__tags": {"_row_id": [0, 1], "_parent_id": [1, 2], "_index": [0, 0], "a": ["x", "y"]},
        "log__tags__codes": {"_parent_id": [1, 1], "_index": [0, 1], "value": [5, 6]},
    }


def test_named_pandas_index_adds_no_column_to_children(tmp_path):
    frame = pa.Table.from_pylist(ORDERS).to_pandas().rename_axis("position")
    frame.to_parquet(tmp_path / "orders.parquet")
    for table in nestwright.relationalize(tmp_path / "orders.parquet", tmp_path / "out").tables:
        assert list(pq.read_table(table.location).to_pandas().columns) == table.columns


@pytest.fixture(scope="module", params=["1.0", "2.0"])
def large_tables(request, tmp_path_factory):
    """The tables of a file with many pages, page indexes, dictionary fallback, and runs of empty and null lists."""

    def create_item(row, index):
        taxes = [None if row % 11 == 0 else row + rate for rate in range(row % 3)]
        return None if row % 13 == 0 else {"sku": None if 900 < row < 1500 else f"s{row:05}.{index}", "taxes": taxes}

    def create_items(row):
        return None if row % 7 == 0 else [create_item(row, index) for index in range(row % 4 * (row // 500 % 2))]

    directory = tmp_path_factory.mktemp("relational")
    options = {"data_page_size": 256, "write_batch_size": 32, "dictionary_pagesize_limit": 1024}
    source = write_table(
        directory / "orders.parquet",
        {"id": range(6000), "items": [create_items(row) for row in range(6000)]},
        row_group_size=1700,
        write_page_index=True,
        data_page_version=request.param,
        **options,
    )
    report = nestwright.relationalize(source, directory / "out", keys="id", verify=True)
    routes = {column.path: column.route for schema in report.schemas for column in schema.columns}
    assert (routes["sku"], routes["value"]) == ("relevel", "relevel")
    return {table.name: table.location for table in report.tables}


@pytest.mark.parametrize(
    ("table_name", "condition"),
    [
        ("orders", "_row_id between 1690 and 1710"),
        ("orders__items", "sku is null"),
        ("orders__items", "sku is not null and _index = 2"),
        ("orders__items", "sku = 's03503.1'"),
        ("orders__items", "sku > 's05900'"),
        ("orders__items", "_row_id between 2000 and 2010"),
        ("orders__items", "_parent_id < 510"),
        ("orders__items", "id = 2503"),
        ("orders__items__taxes", "value is null"),
        ("orders__items__taxes", "value between 4600 and 4620"),
        ("orders__items__taxes", "_parent_id > 3000"),
    ],
)
def test_filtered_reads_equal_filtered_full_reads(large_tables, table_name, condition):
    path = large_tables[table_name]
    expected = pl.from_arrow(pq.read_table(path)).filter(pl.sql_expr(condition)).rows()
    assert expected
    context = datafusion.SessionContext(
        datafusion.SessionConfig().set("datafusion.execution.parquet.pushdown_filters", "true")
    )
    context.register_parquet("t", path)
    results = {
        "duckdb": duckdb.sql(f"SELECT * FROM '{path}' WHERE {condition}").fetchall(),
        "polars": pl.scan_parquet(path).filter(pl.sql_expr(condition)).collect().rows(),
        "datafusion": [tuple(row.values()) for row in context.sql(f"SELECT * FROM t WHERE {condition}").to_pylist()],
    }
    for engine, rows in results.items():
        assert sorted(rows, key=repr) == sorted(expected, key=repr), engine
