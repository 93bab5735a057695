"""Files with Spark's own conventions: the legacy calendar, INT96, Hadoop's LZ4 frames and intervals."""

import contextlib
import json

import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import read_head, write_table
from nestwright import Recipe

pytestmark = pytest.mark.spark

DATES = ["0001-01-01", "0100-02-28", "1000-03-01", "1582-10-04", "1582-10-15", "1899-12-31", "2024-02-29"]


@contextlib.contextmanager
def override_settings(spark, settings):
    original_values = {key: spark.conf.get(key) for key in settings}
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key, value in original_values.items():
            spark.conf.set(key, value)


def write_query(spark, directory, query, **options):
    spark.sql(query).coalesce(1).write.parquet(str(directory), **options)
    return next(directory.glob("*.parquet"))


def select_rows(spark, path, *expressions):
    return [tuple(row) for row in spark.read.parquet(str(path)).selectExpr(*expressions).collect()]


def build_legacy_settings(zone, timestamp_type="TIMESTAMP_MICROS"):
    return {
        "spark.sql.session.timeZone": zone,
        "spark.sql.parquet.outputTimestampType": timestamp_type,
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    }


@pytest.mark.parametrize("timestamp_type", ["INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"])
@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Europe/Amsterdam", "Asia/Kolkata", "Africa/Monrovia"])
def test_legacy_calendar_is_read_as_spark_reads_it(spark, tmp_path, convert_file, zone, timestamp_type):
    query = f"select date(d) d, timestamp(d || ' 12:30:00') t from (select explode(array{tuple(DATES)}) d)"
    with override_settings(spark, build_legacy_settings(zone, timestamp_type)):
        source = write_query(spark, tmp_path / "input", query)
        expected = select_rows(spark, source, "unix_date(d)", "unix_micros(t)")
        from_ipc = convert_file(convert_file(source, output_name="middle.arrow"))
        assert select_rows(spark, from_ipc, "unix_date(d)", "unix_micros(t)") == expected
    assert read_head(source, Recipe().cast({"d": "string"})).column("d").to_pylist() == DATES


def test_new_values_follow_legacy_calendar_of_file(spark, tmp_path, convert_file):
    with override_settings(spark, build_legacy_settings("America/Los_Angeles")):
        source = write_query(spark, tmp_path / "input", "select '1000-03-01T12:00:00Z' t, array(1, 2) l")
    recipe = Recipe().cast({"t": "timestamp"}).add("d", "date", default="0001-01-01")
    for output in (convert_file(source, recipe), convert_file(source, recipe.explode("l"), "exploded.parquet")):
        assert set(select_rows(spark, output, "string(t)", "string(d)")) == {("1000-03-01 12:00:00", "0001-01-01")}


def test_void_and_int96_are_preserved_by_two_explodes(spark, tmp_path, convert_file):
    query = "select null v, timestamp '9999-12-31' t, array(1, 2) a, array(3) b"
    with override_settings(spark, {"spark.sql.parquet.outputTimestampType": "INT96"}):
        source = write_query(spark, tmp_path / "input", query)
    output = convert_file(source, Recipe().explode("a").explode("b"))
    assert select_rows(spark, output, "v", "string(t)", "a", "b") == [
        (None, "9999-12-31 00:00:00", a, 3) for a in (1, 2)
    ]
    assert pq.read_metadata(output).schema.column(1).physical_type == "INT96"
    # Spark shifts INT96 values by the session's zone unless parquet-mr has written them.
    assert pq.read_metadata(output).created_by == pq.read_metadata(source).created_by


@pytest.mark.parametrize(
    "recipe, column",
    [
        (Recipe().flatten(), "s_text"),
        (Recipe().explode("l"), "s.text"),
        (Recipe().cast({"s.text": "binary"}), "s.text"),
    ],
    ids=["relevel", "explode", "encode"],
)
def test_hadoop_lz4_pages_over_256_kib_stay_readable(spark, tmp_path, convert_file, recipe, column):
    query = "select if(id = 0, null, named_struct('text', sha2(string(id), 512))) s, array(id) l from range(6000)"
    source = write_query(spark, tmp_path / "input", query, compression="lz4")
    output = convert_file(source, recipe)
    assert select_rows(spark, output, f"sum(crc32({column}))") == select_rows(spark, source, "sum(crc32(s.text))")
    assert pq.read_table(output).num_rows == 6000


def test_spark_schema_with_intervals_and_geometry_is_a_conform_target(spark, tmp_path, convert_file):
    point = "x'0101000000000000000000F03F0000000000000040'"
    query = f"""select 1 a, interval '-1-2' year to month m, interval '1 02:03:04' day to second d,
        st_geomfromwkb({point}) unknown_crs, st_geogfromwkb({point}) geography"""
    source = write_query(spark, tmp_path / "input", query)
    target = nestwright.Schema.parse(spark.read.parquet(str(source)).schema.json())
    expressions = ["string(m)", "string(d)", "st_srid(unknown_crs)", "hex(st_asbinary(geography))"]
    assert select_rows(spark, convert_file(source, Recipe().conform(target)), *expressions) == select_rows(
        spark, source, *expressions
    )

    filled = convert_file(write_query(spark, tmp_path / "other", "select 1 a"), Recipe().conform(target))
    assert spark.read.parquet(str(filled)).dtypes == spark.sql(query).dtypes
    assert select_rows(spark, filled, *expressions) == [(None,) * 4]


def test_spark_filter_finds_nan_in_encoded_column(spark, tmp_path, convert_file):
    source = tmp_path / "input.jsonl"
    source.write_text("".join(json.dumps({"x": value}) + "\n" for value in (1.0, float("nan"))))
    assert spark.read.parquet(str(convert_file(source))).where("x > 2").count() == 1


def test_text_with_offset_casts_to_local_time_as_in_spark(spark, tmp_path, convert_file):
    source = write_table(tmp_path / "input.parquet", {"t": ["2024-05-01T09:30:00+02:00", "2024-05-01 09:30:00Z"]})
    output = convert_file(source, Recipe().cast({"t": "timestamp_ntz"}))
    assert select_rows(spark, output, "t") == select_rows(spark, source, "cast(t as timestamp_ntz)")
