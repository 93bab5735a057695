"""Values and annotations that pass through Arrow types."""

import datetime as dt
import json
import math
import zoneinfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error, read_head, run_command, write_table
from nestwright import Recipe, Schema
from parquet_builder import build_list, wrap_list, write_file
from parquet_types import TYPES

UTC = dt.timezone.utc


@pytest.mark.parametrize(
    "text, arrow_type, annotation",
    [
        ("2024-05-01T09:30:00", pa.timestamp("s"), "TIMESTAMP"),
        ("2024-05-01", pa.date64(), "DATE"),
        ("09:30:00", pa.time32("s"), "TIME"),
    ],
)
@pytest.mark.parametrize("recipe", [Recipe(), Recipe().explode("l")], ids=["cast", "explode"])
def test_cast_to_type_that_parquet_lacks_is_annotated(tmp_path, convert_file, text, arrow_type, annotation, recipe):
    source = write_table(tmp_path / "input.parquet", {"v": [text], "l": [[1]]})
    output = convert_file(source, recipe.cast({"v": arrow_type}))
    assert pq.read_metadata(output).schema.column(0).logical_type.type == annotation
    assert pq.read_table(output)["v"][0].as_py().isoformat() == text


def test_zone_of_embedded_schema_applies_to_another_unit(tmp_path, convert_file):
    instants = pa.array([dt.datetime(2024, 4, 30, 23, tzinfo=UTC)], pa.timestamp("ns", "Europe/Paris"))
    source = write_table(tmp_path / "input.parquet", {"t": instants}, coerce_timestamps="us")
    output = convert_file(source, Recipe().cast({"t": "date"}, lossy=True))
    assert pq.read_table(output)["t"].to_pylist() == [dt.date(2024, 5, 1)]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Sydney", "Europe/Dublin", "Asia/Tokyo"])
def test_zone_rules_continue_after_2099(zone):
    instants = [dt.datetime(year, month, 28, 1, tzinfo=UTC) for year in (2100, 2437, 9998) for month in range(1, 13)]
    table = Recipe().cast({"t": "timestamp_ntz"}).apply(pa.table({"t": pa.array(instants, pa.timestamp("us", zone))}))
    expected = [instant.astimezone(zoneinfo.ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    assert table["t"].to_pylist() == expected


def test_cast_that_could_make_map_keys_equal_is_rejected():
    schema = pa.schema({"m": pa.map_(pa.timestamp("us", "Europe/Oslo"), pa.int32())})
    with expect_plan_error("type", "m.key"):
        Recipe().cast({"m": "map<timestamp_ntz, int>"}).plan(schema)


@pytest.mark.parametrize("recipe", [Recipe(), Recipe().explode("l").add("n", "int")], ids=["cast", "explode"])
def test_copy_of_int96_outside_nanosecond_range_can_be_cast(tmp_path, convert_file, recipe):
    int96 = TYPES["int96_wide"]
    columns = [int96.node.with_name("t"), build_list(int96.node).with_name("l")]
    source = write_file(tmp_path / "input.parquet", columns, [{"t": int96.values[0], "l": wrap_list(int96.values[:1])}])
    output = convert_file(source, recipe.copy({"t": "u"}).cast({"u": pa.timestamp("us")}))
    physical_types = {leaf.path: leaf.physical_type for leaf in pq.read_metadata(output).schema}
    assert (physical_types["t"], physical_types["u"]) == ("INT96", "INT64")
    table = pq.read_table(output, coerce_int96_timestamp_unit="us")
    assert table["t"].to_pylist() == table["u"].to_pylist() == [dt.datetime(9999, 12, 31, microsecond=1)]


def test_interval_that_parquet_cannot_store_is_an_error(tmp_path, convert_file):
    for interval in [(-1, 0, 0), (0, 0, 1)]:
        source = write_table(tmp_path / "input.arrow", {"v": pa.array([interval], pa.month_day_nano_interval())})
        with pytest.raises(nestwright.DataError, match="(?i)interval") as caught:
            convert_file(source)
        assert (caught.value.file, caught.value.path) == (str(source), "v")


def test_float_statistics_follow_type_order(tmp_path, convert_file):
    source = write_table(tmp_path / "input.arrow", {"plain": [2.0, 1.0], "with_nan": [1.0, math.nan]})
    group = pq.read_metadata(convert_file(source)).row_group(0)
    # pyarrow ignores bounds that have another column order.
    assert (group.column(0).statistics.min, group.column(0).statistics.max) == (1.0, 2.0)
    assert not group.column(1).statistics.has_min_max


def test_extension_type_inside_dictionary_is_kept_at_any_depth():
    uuids = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), pa.array([b"0" * 16, b"1" * 16], pa.uuid()))
    table = pa.table({"s": pa.StructArray.from_arrays([uuids, pa.ListArray.from_arrays([0, 2, 2], uuids)], ["d", "l"])})
    expected = table.flatten().rename_columns(["s_d", "s_l"])
    recipe = Recipe().flatten()
    for result in (recipe.apply(table), recipe.apply(table.to_reader()).read_all()):
        assert result.equals(expected, check_metadata=True)
    assert recipe.apply(table.to_batches()[0]).schema == expected.schema


def build_batch(field_metadata=None, schema_metadata=None, nullable=True):
    inner = pa.field("x", pa.int8(), nullable)
    fields = [pa.field("a", pa.int8(), nullable, field_metadata), pa.field("s", pa.struct([inner]))]
    return pa.record_batch([[1], [{"x": 2}]], pa.schema(fields, schema_metadata))


@pytest.mark.parametrize("key", ["ARROW:extension:metadata", "PARQUET:field_id"])
def test_plan_rejects_batch_with_other_significant_metadata(key):
    plan = Recipe().flatten().plan(build_batch({key: "1"}).schema)
    with pytest.raises(nestwright.DataError) as caught:
        plan.apply(build_batch({key: "2"}))
    for expected_text in (key, '"1"', '"2"'):
        assert expected_text in str(caught.value)


def test_plan_accepts_required_fields_and_takes_schema_metadata_from_data():
    plan = Recipe().rename({"a": "b"}).plan(build_batch(schema_metadata={"source": "plan"}).schema)
    batch = build_batch(schema_metadata={"source": "data"}, nullable=False)
    for result in (plan.apply(batch), plan.apply(pa.table(batch))):
        assert result.to_pylist() == [{"b": 1, "s": {"x": 2}}]
        assert result.schema.metadata == {b"source": b"data"}


INDEXED_FRAME = pd.DataFrame({"l": [[1, 2], [], [3]]}, index=pd.RangeIndex(10, 40, 10, name="key"))


def test_explode_stores_named_range_index_on_every_interface(tmp_path, convert_file):
    table = pa.table(INDEXED_FRAME)
    recipe = Recipe().explode("l")
    parquet = write_table(tmp_path / "input.parquet", table, row_group_size=2)
    stream = write_table(tmp_path / "input.arrows", table)
    piped = tmp_path / "piped.parquet"
    run_command("rewrite", "-", "--from", "ipc-stream", "-o", piped, "--explode", "l", stdin=stream.read_bytes())
    results = [
        recipe.apply(table),
        recipe.apply(table.to_batches()[0]),
        recipe.apply(table.to_reader(max_chunksize=1)).read_all(),
        read_head(parquet, recipe),
        pq.read_table(convert_file(parquet, recipe)),
        pq.read_table(convert_file(stream, recipe)),
        pq.read_table(piped),
    ]
    for result in results:
        index = result.to_pandas().index
        assert (index.name, list(index)) == ("key", [10, 10, 20, 30])
    assert nestwright.read_schema(parquet, recipe).names == ["l", "key"]


def test_range_index_of_another_length_is_ignored_as_in_pandas(tmp_path, convert_file):
    table = pa.table(INDEXED_FRAME).slice(1)
    recipe = Recipe().explode("l")
    assert recipe.apply(table.to_reader()).read_all().column_names == ["l"]
    assert pq.read_table(convert_file(write_table(tmp_path / "input.parquet", table), recipe)).column_names == ["l"]


@pytest.mark.parametrize(
    "type_name, text",
    [
        ("timestamp_ntz", "2024-05-01T09:30:00.0000000001"),
        ("timestamp", "2016-12-31T23:59:60Z"),
        ("time", "23:59:60"),
        ("date", "2024-05-01T09:30:00"),
    ],
)
def test_temporal_text_that_type_cannot_represent_is_an_error(tmp_path, type_name, text):
    source = tmp_path / "input.jsonl"
    source.write_text(json.dumps({"v": text}))
    with pytest.raises(nestwright.DataError) as caught:
        read_head(source, schema=Schema.parse(f"v {type_name}"))
    assert (caught.value.file, caught.value.path) == (str(source), "v")
    with pytest.raises(nestwright.DataError) as caught:
        read_head(source, Recipe().cast({"v": type_name}))
    assert (caught.value.path, caught.value.row) == ("v", 0)


@pytest.mark.parametrize("arrow_type, annotation", [(pa.uuid(), "UUID"), (pa.json_(), "JSON")])
def test_added_extension_type_is_annotated(tmp_path, convert_file, arrow_type, annotation):
    output = convert_file(write_table(tmp_path / "input.parquet", {"a": [1]}), Recipe().add("v", arrow_type))
    assert pq.read_metadata(output).schema.column(1).logical_type.type == annotation


@pytest.mark.parametrize("values", [[True, None], [str(number) for number in range(200)]], ids=["boolean", "many"])
def test_verify_accepts_dictionaries_in_json(tmp_path, convert_file, values):
    halves = [values[: len(values) // 2], values[len(values) // 2 :]]
    dictionary_type = pa.dictionary(pa.int8(), pa.array(values).type)
    column = pa.chunked_array([pa.array(half, dictionary_type.value_type).dictionary_encode() for half in halves])
    source = write_table(tmp_path / "input.arrows", {"v": column.cast(dictionary_type)})
    lines = convert_file(source, output_name="output.jsonl").read_text().splitlines()
    assert [json.loads(line)["v"] for line in lines] == values


def test_explode_of_int96_keeps_absent_writer_name(tmp_path, convert_file):
    int96 = TYPES["int96"]
    rows = [{"l": wrap_list(int96.values)}]
    source = write_file(tmp_path / "input.parquet", [build_list(int96.node).with_name("l")], rows, created_by=None)
    output = convert_file(source, Recipe().explode("l"))
    assert pq.read_metadata(output).created_by == pq.read_metadata(source).created_by
    assert pq.read_table(output)["l"].combine_chunks() == pq.read_table(source)["l"][0].values
