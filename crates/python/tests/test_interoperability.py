"""Lazy queries, Spark schemas and lists of paths as arguments, and the conversions of `Stream`."""

import gc
import pickle
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import nestwright
from helpers import expect_plan_error, write_table
from nestwright import Recipe, Schema

FLATTEN = Recipe().drop("ids").flatten()
FLAT_ROWS = [
    {"name_first": "Ann", "name_last": "Lee", "age": 31},
    {"name_first": None, "name_last": None, "age": 45},
    {"name_first": None, "name_last": "Kim", "age": None},
]
CONVERSION_METHODS = ["to_arrow", "to_polars", "to_pandas"]


def run_script(code, *arguments):
    """Runs `code` in a new interpreter. The timeout turns a deadlock into a failure."""
    subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True, timeout=120)


@pytest.fixture
def spark_types():
    return pytest.importorskip("pyspark.sql.types")


def test_lazy_frame_returns_stream(people):
    query = pl.LazyFrame(people)
    for applier in FLATTEN, FLATTEN.plan(query.collect_schema()):
        stream = applier.apply(query)
        assert type(stream) is nestwright.Stream
        assert stream.to_polars().to_dicts() == FLAT_ROWS
    assert pl.DataFrame(FLATTEN.apply(query)).to_dicts() == FLAT_ROWS
    assert pa.table(FLATTEN.apply(query)).to_pylist() == FLAT_ROWS


def test_lazy_frame_without_rows_keeps_schema(people):
    table = FLATTEN.apply(pl.LazyFrame(people).filter(pl.col("age") < 0)).to_arrow()
    assert (table.column_names, table.num_rows) == (list(FLAT_ROWS[0]), 0)


def test_lazy_frame_is_not_executed_before_first_read(people):
    batch_heights = []

    def record_height(frame):
        batch_heights.append(frame.height)
        return frame

    query = pl.LazyFrame(people).map_batches(record_height)
    with expect_plan_error("not_found", "nmae"):
        Recipe().drop("nmae").apply(query)
    stream = FLATTEN.apply(query)
    assert batch_heights == []
    assert stream.to_arrow().to_pylist() == FLAT_ROWS
    assert batch_heights == [3]


def test_lazy_frame_is_streamed_in_order():
    row_count = 1_000_000
    query = pl.DataFrame({"n": pl.int_range(row_count, eager=True)}).lazy().select(s=pl.struct("n"))
    batches = [pa.record_batch(batch) for batch in Recipe().flatten().apply(query)]
    assert len(batches) > 1
    assert np.array_equal(pa.Table.from_batches(batches)["s_n"].to_numpy(), np.arange(row_count))


def test_failing_lazy_frame_raises_data_error():
    query = pl.LazyFrame({"text": ["1", "invalid"]}).select(pl.col("text").cast(pl.Int64))
    with pytest.raises(nestwright.DataError, match="invalid"):
        Recipe().apply(query).to_arrow()


@pytest.mark.parametrize("expression", ["stream.to_polars()", "pl.DataFrame(stream)", "pa.table(stream)"])
def test_lazy_frame_with_python_function_does_not_deadlock(expression):
    run_script(
        "import nestwright, polars as pl, pyarrow as pa\n"
        "query = pl.LazyFrame({'n': [1, 2]}).select(pl.col('n').map_elements(abs, return_dtype=pl.Int64))\n"
        "stream = nestwright.Recipe().apply(query)\n"
        f"assert len({expression}) == 2"
    )


def test_pyarrow_dataset_includes_partition_columns(dataset):
    stream = FLATTEN.apply(ds.dataset(dataset, partitioning="hive"))
    assert type(stream) is nestwright.Stream
    assert len(next(stream)) == 3
    expected_rows = [row | {"day": day} for day in (0, 0, 1, 1, 1) for row in FLAT_ROWS]
    assert stream.to_arrow().to_pylist() == expected_rows


def test_pyarrow_dataset_and_scanner_keep_filter(dataset):
    files = ds.dataset(dataset)
    condition = ds.field("age") == 31
    for query in files.filter(condition), files.scanner(filter=condition):
        stream = FLATTEN.apply(query)
        gc.collect()
        assert stream.to_arrow().to_pylist() == FLAT_ROWS[:1] * 6


def test_conversions_return_rows(people):
    def create_stream():
        return FLATTEN.apply(ds.dataset(people))

    assert create_stream().to_arrow().to_pylist() == FLAT_ROWS
    assert create_stream().to_polars().to_dicts() == FLAT_ROWS
    pd.testing.assert_frame_equal(create_stream().to_pandas(), pa.Table.from_pylist(FLAT_ROWS).to_pandas())
    assert create_stream().to_pandas(types_mapper=pd.ArrowDtype).to_dict("records") == FLAT_ROWS
    stream = create_stream()
    assert duckdb.connect().from_arrow(stream).fetchall() == [tuple(row.values()) for row in FLAT_ROWS]


def test_to_pandas_restores_index():
    frame = pd.DataFrame({"a": [1, 2]}, index=pd.Index([7, 9], name="key"))
    result = Recipe().rename({"a": "b"}).apply(frame).to_pandas()
    pd.testing.assert_frame_equal(result, frame.rename(columns={"a": "b"}))


@pytest.mark.parametrize("method", CONVERSION_METHODS)
def test_conversion_consumes_stream(method, dataset):
    stream = nestwright.head(dataset, rows=4)
    assert getattr(stream, method)().shape == (4, 3)
    with pytest.raises(nestwright.UsageError):
        getattr(stream, method)()


@pytest.mark.parametrize("method", CONVERSION_METHODS)
def test_conversion_of_empty_stream_keeps_columns(method, dataset):
    assert getattr(nestwright.head(dataset, rows=0), method)().shape == (0, 3)


@pytest.mark.parametrize("method", CONVERSION_METHODS)
def test_conversion_raises_typed_error(method):
    stream = Recipe().cast({"n": "tinyint"}).apply(pl.LazyFrame({"n": [1, 1000]}))
    with pytest.raises(nestwright.DataError) as caught:
        getattr(stream, method)()
    assert (caught.value.path, caught.value.row) == ("n", 1)


@pytest.mark.parametrize(
    ("method", "module"), [("to_arrow", "pyarrow"), ("to_polars", "polars"), ("to_pandas", "pandas")]
)
def test_missing_library_does_not_consume_stream(method, module, dataset, monkeypatch):
    stream = nestwright.head(dataset, rows=2)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError):
        getattr(stream, method)()
    assert len(next(stream)) == 2


@pytest.mark.parametrize("constructor", [pd.DataFrame, np.array])
def test_pandas_and_numpy_constructors_reject_stream(constructor, dataset):
    stream = nestwright.head(dataset, rows=2)
    with pytest.raises(TypeError, match="to_pandas"):
        constructor(stream)
    assert len(stream.to_pandas()) == 2


@pytest.mark.parametrize(
    ("code", "unused_modules"),
    [
        ("import polars as pl; recipe.apply(pl.LazyFrame({'n': [1]})).to_polars()", "pyarrow pandas pyspark"),
        ("import pyarrow.dataset as ds; recipe.apply(ds.dataset(sys.argv[1])).to_arrow()", "polars pyspark"),
        ("list(recipe.apply(nestwright.head(sys.argv[1])))", "polars pyarrow pandas pyspark"),
    ],
    ids=["polars", "pyarrow", "none"],
)
def test_unused_libraries_are_not_imported(code, unused_modules, dataset):
    assertion = f"assert not set({unused_modules.split()}) & set(sys.modules)"
    run_script(f"import sys, nestwright; recipe = nestwright.Recipe()\n{code}\n{assertion}", dataset)


def test_struct_type_is_accepted_as_schema(spark_types, tmp_path):
    name_type = spark_types.StructType().add("first", "string").add("title", "string")
    struct_type = spark_types.StructType().add("age", "long", nullable=False).add("name", name_type)
    expected = Schema.parse("age bigint not null, name struct<first: string, title: string>")
    assert Schema(struct_type).to_ddl() == expected.to_ddl()
    assert not nestwright.diff(struct_type, expected)
    assert Recipe().flatten().plan(struct_type).output.names == ["age", "name_first", "name_title"]

    expected_rows = [{"age": 31, "name": {"first": "Ann", "title": None}}]
    source = write_table(tmp_path / "input.parquet", {"name": [{"first": "Ann"}], "age": [31]})
    assert nestwright.head(source, Recipe().conform(struct_type)).to_arrow().to_pylist() == expected_rows
    lines = tmp_path / "input.jsonl"
    lines.write_text('{"name": {"first": "Ann"}, "age": 31}\n')
    assert nestwright.head(lines, schema=struct_type).to_arrow().to_pylist() == expected_rows


def test_other_spark_type_is_rejected_as_schema(spark_types):
    with pytest.raises(TypeError, match="LongType"):
        Recipe().conform(spark_types.LongType())


@pytest.mark.parametrize("method", ["drop", "drop_if_exists", "keep", "select"])
def test_paths_are_accepted_as_lists(method, people):
    append_step = getattr(Recipe(), method)
    paths = ["name.first", "age"]
    expected = append_step(*paths).apply(people)
    for arguments in [paths], [tuple(paths)], [iter(paths)], [pd.Index(paths)], [paths[:1], paths[1]]:
        recipe = append_step(*arguments)
        assert pickle.loads(pickle.dumps(recipe)).apply(people) == expected


def test_names_are_accepted_as_lists(people):
    assert Recipe().names(["a", "b", "c"]).apply(people).column_names == ["a", "b", "c"]
    assert Recipe().to_df(["a", "b", "c"]).apply(people).column_names == ["a", "b", "c"]
    assert Recipe().nest("rest", ["age", "ids"]).apply(people).column_names == ["name", "rest"]
    assert Recipe().select(["age", {"name.first": "given"}]).apply(people).column_names == ["age", "given"]


@pytest.mark.parametrize("method", ["drop", "drop_if_exists", "keep", "select"])
def test_nested_list_of_paths_is_rejected(method):
    with pytest.raises(TypeError):
        getattr(Recipe(), method)([["age"]])
