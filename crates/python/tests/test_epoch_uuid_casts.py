"""Casts between numbers and timestamps or dates, and between UUIDs and text."""

import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error, run_command, write_table
from nestwright import Recipe

MILLISECONDS = pa.timestamp("ms", "UTC")
MICROSECONDS = pa.timestamp("us", "UTC")


def cast_array(array, target, unit=None, *, lossy=False):
    output = Recipe().cast({"a": target}, epoch_unit=unit, lossy=lossy).apply(pa.table({"a": array}))
    output.validate(full=True)
    return output["a"].combine_chunks()


@pytest.mark.parametrize(
    "numbers, unit, target, expected",
    [
        (pa.array([1, -1, None], pa.int32()), "s", "timestamp", pa.array([1000, -1000, None], MILLISECONDS)),
        (pa.array([1, None], pa.uint64()), "ms", "timestamp_ntz", pa.array([1, None], pa.timestamp("ms"))),
        (pa.array([1]), "us", "timestamp", pa.array([1], MICROSECONDS)),
        (pa.array([-2000]), "ns", "timestamp", pa.array([-2], MICROSECONDS)),
        (pa.array([1]), "ns", pa.timestamp("ns", "Asia/Tokyo"), pa.array([1], pa.timestamp("ns", "Asia/Tokyo"))),
        (pa.array([1]), "s", MICROSECONDS, pa.array([10**6], MICROSECONDS)),
        (pa.array([2]), "day", "timestamp", pa.array([2 * 86_400 * 10**6], MICROSECONDS)),
        (pa.array([-3]), "day", "date", pa.array([-3], pa.date32())),
        (pa.array([86_400]), "s", pa.date64(), pa.array([86_400_000], pa.date64())),
        (pa.array([1700000000.123, None]), "s", "timestamp", pa.array([1700000000123, None], MILLISECONDS)),
        (pa.array([Decimal("-0.25")]), "day", "timestamp", pa.array([-21_600 * 10**6], MICROSECONDS)),
    ],
)
def test_epoch_cast_round_trips(numbers, unit, target, expected):
    assert cast_array(numbers, target, unit) == expected
    assert cast_array(expected, numbers.type, unit) == numbers


def test_null_column_gets_the_type_of_a_number_column():
    assert cast_array(pa.nulls(1), "timestamp", "s").type == MILLISECONDS


@pytest.mark.parametrize(
    "array, unit, target, expected",
    [
        (pa.array([0, -1]), "ns", "timestamp", pa.array([0, -1], MICROSECONDS)),
        (pa.array([0, 86_401]), "s", "date", pa.array([0, 1], pa.date32())),
        (pa.array([0, 1.0005]), "s", "timestamp", pa.array([0, 1000], MILLISECONDS)),
        (pa.array([0, -1], MILLISECONDS), "s", "bigint", pa.array([0, -1])),
    ],
)
def test_rounding_requires_lossy(array, unit, target, expected):
    with pytest.raises(nestwright.DataError) as caught:
        cast_array(array, target, unit)
    assert caught.value.row == 1
    assert "lossy" in caught.value.hint
    assert cast_array(array, target, unit, lossy=True) == expected


@pytest.mark.parametrize(
    "array, unit, target",
    [
        (pa.array([0, 2**63 - 1]), "s", "timestamp"),
        (pa.array([0, 2**31]), "day", "date"),
        (pa.array([0, float("nan"), 1e25]), "s", "timestamp"),
        (pa.array([0, 1e28, float("inf")]), "day", "timestamp"),
        (pa.array([0, 2**31], MILLISECONDS), "ms", "int"),
    ],
)
def test_out_of_range_value_is_rejected(array, unit, target):
    with pytest.raises(nestwright.DataError) as caught:
        cast_array(array, target, unit, lossy=True)
    assert (caught.value.path, caught.value.row) == ("a", 1)


def test_epoch_unit_is_required():
    with expect_plan_error("type", "a") as caught:
        cast_array(pa.array([1]), "timestamp")
    assert "epoch_unit" in caught.value.hint


@pytest.mark.parametrize("unit, factor, route", [("s", 1000, "encode"), ("ms", 1, "copy")])
def test_epoch_cast_in_parquet(tmp_path, unit, factor, route):
    source = write_table(tmp_path / "input.parquet", {"t": [1_700_000_000, None], "l": [[5], None]})
    output, restored = tmp_path / "output.parquet", tmp_path / "restored.parquet"
    recipe = Recipe().cast({"t": "timestamp", "l": "array<timestamp>"}, epoch_unit=unit)
    report = nestwright.rewrite(source, output, recipe, verify=True)
    assert [column.route for column in report.schemas[0].columns] == [route] * 2
    rows = duckdb.sql(f"SELECT epoch_ms(t), epoch_ms(l[1]) FROM '{output}'").fetchall()
    assert rows == [(1_700_000_000 * factor, 5 * factor), (None, None)]
    assert pq.read_schema(output).field("t").type == MILLISECONDS
    steps = ["--cast", "t=bigint,l=array<bigint>", "--epoch-unit", unit]
    run_command("rewrite", output, "-o", restored, "--verify", *steps)
    assert pq.read_table(restored) == pq.read_table(source)


def test_int96_is_not_copied_as_integers(tmp_path, convert_file):
    table = {"t": pa.array([123], pa.timestamp("ns"))}
    source = write_table(tmp_path / "input.parquet", table, use_deprecated_int96_timestamps=True)
    output = convert_file(source, Recipe().cast({"t": "bigint"}, epoch_unit="ns"))
    assert pq.read_table(output).to_pydict() == {"t": [123]}


def test_epoch_cast_with_explode(tmp_path, convert_file):
    source = write_table(tmp_path / "input.parquet", {"d": pa.array([1], pa.int32()), "l": [[5, 6]]})
    recipe = Recipe().cast({"d": "date"}, epoch_unit="day").explode("l").cast({"l": "timestamp"}, epoch_unit="us")
    expected = pa.table({"d": pa.array([1, 1], pa.date32()), "l": pa.array([5, 6], MICROSECONDS)})
    assert pq.read_table(convert_file(source, recipe)) == expected


@pytest.mark.parametrize("target", ["uuid", pa.uuid()], ids=str)
def test_uuid_round_trips_through_text(tmp_path, convert_file, target):
    value = uuid.UUID("123e4567-e89b-12d3-a456-426614174abc")
    source = write_table(tmp_path / "input.parquet", {"a": [str(value).upper(), None]})
    uuids = convert_file(source, Recipe().cast({"a": target}), "uuids.parquet")
    assert duckdb.sql(f"FROM '{uuids}'").fetchall() == [(value,), (None,)]
    texts = convert_file(uuids, Recipe().cast({"a": "string"}))
    assert pq.read_table(texts) == pa.table({"a": [str(value), None]})


@pytest.mark.parametrize("text", ["", "sixteen bytes xx", "123e4567-e89b-12d3-a456-426614174abg"])
def test_invalid_uuid_text_is_rejected(text):
    with pytest.raises(nestwright.DataError) as caught:
        cast_array(pa.array([None, text]), pa.uuid())
    assert (caught.value.path, caught.value.row) == ("a", 1)
