"""Other libraries read rewritten files with the expected names, types and values."""

import datetime
import decimal
import json

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import nestwright
from helpers import expect_plan_error
from nestwright import Recipe


@pytest.fixture
def write_and_rewrite(tmp_path):
    """Returns a function that calls `write_input` with a path, applies `recipe` to it and returns the output."""

    def rewrite_input(write_input, recipe):
        write_input(tmp_path / "in.parquet")
        nestwright.rewrite(tmp_path / "in.parquet", tmp_path / "out.parquet", recipe, overwrite=True)
        return tmp_path / "out.parquet"

    return rewrite_input


def build_pyarrow_writer(table, **options):
    return lambda path: pq.write_table(table, path, **options)


def test_time_zones_and_durations_keep_their_types(write_and_rewrite):
    leaves = {
        "paris": pa.array([0], pa.timestamp("ms", "Europe/Paris")),
        "secs": pa.array([5], pa.duration("s")),
        "millis": pa.array([5], pa.duration("ms")),
    }
    table = pa.table({"s": pa.StructArray.from_arrays(list(leaves.values()), list(leaves))})
    path = write_and_rewrite(
        build_pyarrow_writer(table), Recipe().flatten().select({"s_millis": "a", "s_secs": "b", "s_paris": "c"})
    )
    expected = pa.table({"a": leaves["millis"], "b": leaves["secs"], "c": leaves["paris"]})
    assert pq.read_table(path) == expected
    assert pl.read_parquet(path).schema == pl.DataFrame(expected).schema
    assert pl.read_parquet(path).rows() == pl.DataFrame(expected).rows()
    assert_frame_equal(pd.read_parquet(path), expected.to_pandas())
    assert duckdb.read_parquet(str(path)).types[2] == "TIMESTAMP WITH TIME ZONE"


def test_polars_enum_type_is_preserved(write_and_rewrite):
    size = pl.Series(["small", None, "large"], dtype=pl.Enum(["small", "medium", "large"]))
    frame = pl.DataFrame({"n": [1, 2, 3], "size": size}).select("n", s=pl.struct("size"))
    result = pl.read_parquet(write_and_rewrite(frame.write_parquet, Recipe().flatten().select({"s_size": "fit"}, "n")))
    assert (result["fit"].dtype, result["fit"].to_list()) == (size.dtype, size.to_list())


INDEXED_FRAME = pd.DataFrame(
    {"big": pd.array([2**53 + 1, None], "Int64"), "small": pd.array([1, None], "Int16"), "secret": ["a", "b"]},
    index=pd.Index([7, 9], name="key"),
)
INTEGER_NAMES_FRAME = pd.DataFrame([[1, 2]])
TUPLE_NAMES_FRAME = pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")]))
STRUCT_FRAME = pd.DataFrame({"s": pd.array([{"a": 1}], pd.ArrowDtype(pa.struct({"a": pa.int64()})))})


@pytest.mark.parametrize(
    ("frame", "recipe", "expected"),
    [
        (
            INDEXED_FRAME,
            Recipe().rename({"key": "id", "big": "n"}),
            INDEXED_FRAME.rename(columns={"big": "n"}).rename_axis("id"),
        ),
        (
            INDEXED_FRAME,
            Recipe().rename({"big": "small", "small": "big"}),
            INDEXED_FRAME.set_axis(["small", "big", "secret"], axis=1),
        ),
        (INDEXED_FRAME, Recipe().drop("key"), INDEXED_FRAME.reset_index(drop=True)),
        (INDEXED_FRAME, Recipe().copy({"key": "key_copy"}), INDEXED_FRAME.assign(key_copy=[7, 9])),
        (INDEXED_FRAME, Recipe().cast({"small": "bigint"}), INDEXED_FRAME.astype({"small": "Int64"})),
        (INDEXED_FRAME, Recipe().cast({"small": "string"}), INDEXED_FRAME.assign(small=["1", None])),
        (
            INDEXED_FRAME.rename_axis(None).iloc[[1, 0, 0]],
            Recipe().drop("secret"),
            INDEXED_FRAME.rename_axis(None).iloc[[1, 0, 0], :2],
        ),
        (INTEGER_NAMES_FRAME, Recipe().drop("0"), INTEGER_NAMES_FRAME.drop(columns=0)),
        (INTEGER_NAMES_FRAME, Recipe().rename({"0": "a"}), INTEGER_NAMES_FRAME.set_axis(["a", "1"], axis=1)),
        (TUPLE_NAMES_FRAME, Recipe().names("x", "y"), TUPLE_NAMES_FRAME.set_axis(["x", "y"], axis=1)),
        (STRUCT_FRAME, Recipe().rename({"s.a": "b"}), pd.DataFrame({"s": [{"b": 1}]})),
        (
            pd.DataFrame({"l": [[1, 2], []]}, index=pd.RangeIndex(5, 7)),
            Recipe().explode("l", drop_empty=True),
            pd.DataFrame({"l": [1, 2]}),
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, Recipe) else "",
)
def test_pandas_restores_its_index_and_dtypes(write_and_rewrite, frame, recipe, expected):
    assert_frame_equal(pd.read_parquet(write_and_rewrite(frame.to_parquet, recipe)), expected)
    assert_frame_equal(recipe.apply(pa.Table.from_pandas(frame)).to_pandas(), expected)


def test_name_of_dropped_column_is_not_in_file(write_and_rewrite):
    path = write_and_rewrite(INDEXED_FRAME.to_parquet, Recipe().drop("secret"))
    assert b"secret" not in path.read_bytes()
    assert b"secret" not in pq.read_schema(path).serialize().to_pybytes()


def test_annotations_and_field_ids_are_preserved(write_and_rewrite):
    columns = {
        "text": pa.array(["é"]),
        "price": pa.array([decimal.Decimal("1.50")], pa.decimal128(20, 2)),
        "hash": pa.array([b"abcd"], pa.binary(4)),
        "days": pa.array([[datetime.date(2024, 2, 29)]]),
    }
    table = Recipe().field_ids().apply(pa.table(columns))
    path = write_and_rewrite(build_pyarrow_writer(table, store_schema=False), Recipe().rename_all("upper"))
    result = pq.read_table(path)
    assert result.to_pydict() == {name.upper(): column.to_pylist() for name, column in columns.items()}
    assert [field.metadata for field in result.schema] == [field.metadata for field in table.schema]
    assert result.schema.types == table.schema.types
    assert duckdb.read_parquet(str(path)).types == ["VARCHAR", "DECIMAL(20,2)", "BLOB", "DATE[]"]


def test_readers_prune_by_preserved_statistics_and_bloom_filters(write_and_rewrite):
    rows = range(20_000)
    table = pa.table({"pad": list(rows), "s": [{"n": n, "t": f"t{n}"} if n % 7 else None for n in rows]})
    options = {"row_group_size": 5000, "data_page_size": 1024, "write_page_index": True}
    write_input = build_pyarrow_writer(
        table.replace_schema_metadata({"owner": "billing"}), bloom_filter_options={"s.t": True}, **options
    )
    path = write_and_rewrite(write_input, Recipe().drop("pad").flatten())
    chunk = pq.read_metadata(path).row_group(2).column(0)
    assert (chunk.has_column_index, chunk.has_offset_index, chunk.statistics.min) == (True, True, 10_000)
    assert pq.read_metadata(path).metadata[b"owner"] == b"billing"
    assert pq.read_table(path, filters=[("s_n", "=", 12_345)]).to_pylist() == [{"s_n": 12_345, "s_t": "t12345"}]
    assert pl.scan_parquet(path).filter(pl.col("s_n").is_null()).collect().height == len(rows[::7])
    assert duckdb.read_parquet(str(path)).filter("s_t = 't12345'").fetchall() == [(12_345, "t12345")]
    probe_results = duckdb.execute(
        "select bloom_filter_excludes from parquet_bloom_probe(?, 's_t', 't12345')", [str(path)]
    )
    assert probe_results.fetchall() == [(True,), (True,), (False,), (True,)]


def test_sorting_columns_are_renumbered_and_truncated(write_and_rewrite):
    table = pa.table({"x": [0], "p": [1], "a": [2]})
    write_input = build_pyarrow_writer(table, sorting_columns=[pq.SortingColumn(1), pq.SortingColumn(2)])
    for recipe, expected in [(Recipe().select("a", "p"), [1, 0]), (Recipe().drop("a"), [1]), (Recipe().drop("p"), [])]:
        sorting_columns = pq.read_metadata(write_and_rewrite(write_input, recipe)).row_group(0).sorting_columns
        assert [column.column_index for column in sorting_columns] == expected


def test_duckdb_reads_renamed_geometry_column(write_and_rewrite):
    point = bytes.fromhex("0101000000000000000000f03f0000000000000040")
    covering = {"bbox": {edge: ["box", edge] for edge in ("xmin", "ymin", "xmax", "ymax")}}
    column = {"encoding": "WKB", "geometry_types": ["Point"], "covering": covering}
    geo = {"version": "1.1.0", "primary_column": "geom", "columns": {"geom": column}}
    box = {"xmin": 1.0, "ymin": 2.0, "xmax": 1.0, "ymax": 2.0}
    write_input = build_pyarrow_writer(
        pa.table({"geom": [point], "box": [box], "s": [{"a": 1}]}, metadata={"geo": json.dumps(geo)})
    )

    path = write_and_rewrite(write_input, Recipe().rename({"geom": "shape", "box": "bounds"}).flatten("s"))
    relation = duckdb.read_parquet(str(path))
    assert relation.columns == ["shape", "bounds", "s_a"]
    assert relation.select("shape::varchar").fetchall() == [("POINT (1 2)",)]
    geo_metadata = json.loads(pq.read_metadata(path).metadata[b"geo"])
    assert geo_metadata["columns"]["shape"]["covering"]["bbox"]["xmin"] == ["bounds", "xmin"]
    with expect_plan_error("type", "geom"):
        write_and_rewrite(write_input, Recipe().nest("location", "geom"))
