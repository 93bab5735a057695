"""`Recipe.apply` and `Plan.apply` on data in memory."""

import gc
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nestwright
from nestwright import Recipe

FLATTEN = Recipe().drop("ids").flatten()
FLAT_ROWS = [
    {"name_first": "Ann", "name_last": "Lee", "age": 31},
    {"name_first": None, "name_last": None, "age": 45},
    {"name_first": None, "name_last": "Kim", "age": None},
]


def test_pyarrow_and_polars_results_have_type_of_input(people):
    for data in people, people.to_batches()[0], people.to_reader(), pl.DataFrame(people):
        result = FLATTEN.apply(data)
        assert type(result) is type(data)
        assert pa.table(result).to_pylist() == FLAT_ROWS


def test_other_input_returns_stream_or_batch(people):
    for data in duckdb.from_arrow(people), people.to_pandas(types_mapper=pd.ArrowDtype):
        stream = FLATTEN.apply(data)
        assert stream.schema.names == list(FLAT_ROWS[0])
        assert pa.table(stream).to_pylist() == FLAT_ROWS
        with pytest.raises(nestwright.UsageError):
            next(stream)
    batch = FLATTEN.apply(people.to_batches()[0].to_struct_array())
    assert (type(batch), len(batch)) == (nestwright.Batch, 3)
    assert pa.record_batch(batch).to_pylist() == FLAT_ROWS


def test_buffers_are_shared_and_freed():
    gc.collect()
    initial_bytes = pa.total_allocated_bytes()
    table = pa.table({"s": [{"text": "x" * 1000}, None] * 100})
    result = Recipe().flatten().apply(table)
    assert result["s_text"].chunk(0).buffers()[2].address == table["s"].chunk(0).field(0).buffers()[2].address
    unconsumed_streams = Recipe().apply(table.to_reader()), Recipe().apply(table.to_struct_array()).__arrow_c_stream__()
    del table, unconsumed_streams
    assert result["s_text"][0].as_py() == "x" * 1000
    del result
    gc.collect()
    assert pa.total_allocated_bytes() == initial_bytes


def test_reader_is_reshaped_lazily(people):
    produced_batches = []

    def generate_batches():
        while True:
            produced_batches.append(1)
            yield people.to_batches()[0]

    reader = FLATTEN.apply(pa.RecordBatchReader.from_batches(people.schema, generate_batches()))
    assert (reader.schema.names, len(produced_batches)) == (list(FLAT_ROWS[0]), 0)
    assert (reader.read_next_batch().to_pylist(), len(produced_batches)) == (FLAT_ROWS, 1)


LEAF_ARRAYS = [
    pa.nulls(5),
    pa.array([True, False, None, True, False]),
    pa.array(list("abcde"), pa.string_view()),
    pa.array(list("abcab")).dictionary_encode(),
    pa.array([[1], None, [2, 3], [], [4]], pa.list_view(pa.int8())),
    pa.array([[1, 2], None, [3, 4], [5, 6], [7, 8]], pa.list_(pa.int8(), 2)),
    pa.array([[("k", n)] for n in range(5)], pa.map_(pa.string(), pa.int8(), keys_sorted=True)),
    pa.array([bytes([n]) * 16 for n in range(5)], pa.uuid()),
    pa.RunEndEncodedArray.from_arrays([2, 5], ["x", "y"]),
    pa.UnionArray.from_sparse(pa.array([0, 1, 0, 1, 0], pa.int8()), [pa.array(range(5)), pa.array(list("abcde"))]),
    pa.UnionArray.from_dense(
        pa.array([0, 1, 0, 1, 0], pa.int8()),
        pa.array([0, 0, 1, 1, 2], pa.int32()),
        [pa.array(range(3)), pa.array(list("ab"))],
    ),
]


@pytest.mark.parametrize("leaf", LEAF_ARRAYS, ids=lambda leaf: str(leaf.type)[:20])
def test_every_sliced_layout_is_imported_and_exported(leaf):
    parent = pa.StructArray.from_arrays([leaf], ["v"], mask=pa.array([False, False, True, False, False]))
    table = pa.table({"top": leaf, "s": parent}).slice(1, 3)
    result = Recipe().flatten().apply(table)
    result.validate(full=True)
    values = leaf.to_pylist()
    assert result.to_pydict() == {"top": values[1:4], "s_v": [values[1], None, values[3]]}
    assert result.schema.types == [leaf.type, leaf.type]


def test_polars_types_are_preserved():
    frame = pl.DataFrame(
        {"e": pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), "c": pl.Series(["x", "y"], dtype=pl.Categorical)}
    ).with_columns(d=pl.duration(milliseconds=5), l=pl.concat_list("e"), n=None)
    result = Recipe().select("s.*").apply(frame.select(s=pl.struct(pl.all())))
    assert (result.schema, result.rows()) == (frame.schema, frame.rows())


def test_tables_without_rows_or_columns(people):
    assert FLATTEN.apply(people.schema.empty_table()).schema.names == list(FLAT_ROWS[0])
    assert Recipe().flatten().apply(pa.table({"e": pa.array([{}] * 3, pa.struct([]))})).shape == (3, 0)


def test_invalid_value_raises_data_error_with_row_index():
    table = pa.concat_tables([pa.table({"x": ["1", "2"]}), pa.table({"x": ["3", "\0"]})])
    recipe = Recipe().cast({"x": "int"})
    for data in table, table.to_reader(), table.combine_chunks().to_batches()[0], pl.DataFrame(table):
        with pytest.raises(nestwright.DataError) as caught:
            result = recipe.apply(data)
            if isinstance(result, pa.RecordBatchReader):
                result.read_all()
        assert (caught.value.path, caught.value.row) == ("x", 3)
    # Through the C stream interface, only the message of the error reaches the consumer.
    with pytest.raises(pa.ArrowInvalid, match=re.escape(str(caught.value))):
        pa.table(recipe.apply(table.to_struct_array()))


def test_parallel_explode_preserves_row_order_and_reports_first_error():
    ids = range(150_000)
    recipe = Recipe().explode("x").cast({"x": "int"})

    def build_table(invalid_rows=()):
        table = pa.table({"id": ids, "x": [["no" if i in invalid_rows else str(i)] * (i % 3) for i in ids]})
        return pa.Table.from_batches(table.to_batches(40_000))

    expected_rows = [(i, i if i % 3 else None) for i in ids for _ in range(i % 3 or 1)]
    assert list(zip(*recipe.apply(build_table()).to_pydict().values(), strict=True)) == expected_rows
    for invalid_rows in (140_000,), (74_999, 75_001):
        with pytest.raises(nestwright.DataError) as caught:
            recipe.apply(build_table(invalid_rows))
        assert caught.value.row == invalid_rows[0]


@pytest.mark.parametrize("row_count", [1, 100_000], ids=["one_partition", "several_partitions"])
def test_signal_interrupts_explode_of_table(row_count):
    # The output has 10^15 rows, so only the signal can end the call. Values of the null type use no memory.
    element_count = 100_000
    lists = pa.ListArray.from_arrays([0] + [element_count] * row_count, pa.nulls(element_count))
    table = pa.table({"a": lists, "b": lists, "c": lists})
    recipe = Recipe().explode("a").explode("b").explode("c")
    # This timer counts CPU time, so it expires during the call however loaded the machine is.
    original_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            recipe.apply(table)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, original_handler)


def test_non_tabular_input_is_rejected():
    with pytest.raises(TypeError, match="expected Arrow data"):
        Recipe().apply({"a": [1]})
    with pytest.raises(TypeError, match="not a column of Int64"):
        Recipe().apply(pa.array([1]))
    struct_with_null_row = pa.StructArray.from_arrays([pa.array([1, 2])], ["a"], mask=pa.array([False, True]))
    with pytest.raises(nestwright.DataError, match="1 of its 2 rows are null"):
        Recipe().apply(struct_with_null_row)
    with pytest.raises(nestwright.DataError, match="1 of its 2 rows are null"):
        list(Recipe().apply(pa.chunked_array([struct_with_null_row])))


def test_recipe_accepts_any_schema_and_plan_only_its_own(people):
    renamed = Recipe().rename({"age": "years"}).apply(people)
    with ThreadPoolExecutor(4) as executor:
        results = executor.map(FLATTEN.apply, [people, renamed] * 50)
    assert [result.column_names[-1] for result in results] == ["age", "years"] * 50

    plan = FLATTEN.plan(people.schema)
    assert plan.apply(people).to_pylist() == FLAT_ROWS
    for data in renamed, renamed.slice(0, 0):
        with pytest.raises(nestwright.DataError) as caught:
            plan.apply(data)
        assert caught.value.row is None
        assert "years" in str(caught.value)


def test_schema_metadata_comes_from_each_input(people):
    for owner in b"billing", b"sales":
        assert FLATTEN.apply(people.replace_schema_metadata({"owner": owner})).schema.metadata == {b"owner": owner}


def test_dictionary_ordered_flag_comes_from_each_input():
    recipe = Recipe().flatten()
    for ordered in False, True:
        column = pa.DictionaryArray.from_arrays([0], ["a"], ordered=ordered)
        assert recipe.apply(pa.table({"d": column})).schema.types == [column.type]


def test_duckdb_reads_stream(people):
    stream = FLATTEN.apply(duckdb.from_arrow(people))
    assert duckdb.connect().from_arrow(stream).fetchall() == [tuple(row.values()) for row in FLAT_ROWS]


def test_error_of_input_stream_is_reported(people):
    def generate_batches():
        yield people.to_batches()[0]
        raise ConnectionError("connection reset")

    reader = FLATTEN.apply(pa.RecordBatchReader.from_batches(people.schema, generate_batches()))
    assert reader.read_next_batch().to_pylist() == FLAT_ROWS
    with pytest.raises(nestwright.DataError, match="connection reset"):
        reader.read_next_batch()
