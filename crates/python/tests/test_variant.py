"""Variants that DuckDB and Spark write are shown and converted as those engines read them."""

import csv
import datetime
import decimal
import json
import random

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import read_head, run_command
from nestwright import Recipe

TYPED_COLUMNS = """true AS flag, 7::TINYINT AS tiny, -9007199254740993 AS big, 0.1::FLOAT AS single, 0.1::DOUBLE AS real,
    12.50::DECIMAL(9, 2) AS small_decimal, -1.5::DECIMAL(30, 10) AS large_decimal, DATE '1500-03-01' AS date,
    TIME '01:02:03.000004' AS time, TIMESTAMP '2026-01-02 03:04:05.678' AS local, TIMESTAMPTZ '2026-01-02 00:00:00Z' AS utc,
    TIMESTAMP_NS '2026-01-02 03:04:05.000000006' AS nanos, '\\xff\\x00'::BLOB AS bytes, repeat('é', 100) AS text,
    UUID '01234567-89ab-cdef-0123-456789abcdef' AS uuid, [[1, NULL], [], NULL]::BIGINT[][] AS lists"""


def generate_document(rng, is_regular):
    """Returns an object. Unless `is_regular`, some have a field of another type, or a rare key."""
    document = {
        "id": rng.randrange(10**12),
        "geo": rng.choice([None, {"city": rng.choice(["Oslo", "Łódź", None]), "zip": rng.randrange(10**5)}]),
        "tags": [rng.choice("abc") for _ in range(rng.randrange(3))],
    }
    if not is_regular and rng.random() < 0.02:
        document |= rng.choice([{"id": "12"}, {"rare": [1]}, {"geo": {"city": 5}}, {"tags": [{"a": 1}]}])
    return document


def build_expected_row(document):
    def to_text(value):
        return value if value is None or isinstance(value, str) else json.dumps(value, separators=(",", ":"))

    geo = document["geo"] or {}
    tags = [to_text(tag) for tag in document["tags"]]
    return {
        "v_id": int(document["id"]),
        "v_geo_city": to_text(geo.get("city")),
        "v_geo_zip": geo.get("zip"),
        "v_tags": tags,
    }


FLAT_RECIPE = (
    Recipe()
    .parse_variant(
        {"v": "struct<id: bigint, geo: struct<city: string, zip: bigint>, tags: array<string>>"}, extra="drop"
    )
    .flatten()
)


@pytest.fixture(scope="module")
def documents():
    """The first two of the row groups of `duckdb_file` are fully shredded."""
    rng = random.Random(1)
    return [generate_document(rng, is_regular=index < 4096) for index in range(8192)]


@pytest.fixture(scope="module")
def duckdb_file(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("variant") / "duckdb.parquet"
    texts = duckdb.from_arrow(pa.table({"text": [json.dumps(document) for document in documents]}))
    texts.select("text::JSON::VARIANT AS v").write_parquet(str(path), row_group_size=2048)
    assert pq.read_metadata(path).num_row_groups == 4
    return path


def test_text_formats_show_the_value(duckdb_file, documents, convert_file, tmp_path):
    lines = convert_file(duckdb_file, output_name="output.jsonl").read_text().splitlines()
    assert [json.loads(line)["v"] for line in lines] == documents
    nestwright.rewrite(duckdb_file, tmp_path / "output.csv", Recipe())
    with (tmp_path / "output.csv").open(newline="") as file:
        assert [json.loads(row["v"]) for row in csv.DictReader(file)] == documents
    texts = pq.read_table(convert_file(duckdb_file, Recipe().to_json("v")))["v"]
    assert [json.loads(text) for text in texts.to_pylist()] == documents
    assert json.loads(run_command("head", duckdb_file, "-n", 1).splitlines()[2]) == documents[0]


@pytest.mark.parametrize("output_name", ["output.parquet", "output.arrow"])
def test_conversion_of_mixed_row_groups(duckdb_file, documents, convert_file, output_name):
    output = convert_file(duckdb_file, FLAT_RECIPE, output_name)
    table = pq.read_table(output) if output.suffix == ".parquet" else pa.ipc.open_file(output).read_all()
    assert table.to_pylist() == [build_expected_row(document) for document in documents]


@pytest.mark.parametrize(
    "predicate",
    [
        "v_id = 12",
        "v_id > 999000000000",
        "v_geo_city = '5'",
        "v_geo_city = 'Łódź'",
        "v_geo_zip IS NULL",
        "v_geo_zip < 50",
    ],
)
def test_filtered_reads_equal_unfiltered_ones(duckdb_file, convert_file, predicate):
    output = str(convert_file(duckdb_file, FLAT_RECIPE))
    expected = pl.DataFrame(pq.read_table(output)).filter(pl.sql_expr(predicate))["v_id"].sort().to_list()
    assert expected
    context = datafusion.SessionContext()
    context.register_parquet("output", output)
    assert sorted(context.sql(f"SELECT v_id FROM output WHERE {predicate}").to_pydict()["v_id"]) == expected
    assert sorted(row[0] for row in duckdb.read_parquet(output).filter(predicate).fetchall()) == expected
    assert pl.scan_parquet(output).filter(pl.sql_expr(predicate)).collect()["v_id"].sort().to_list() == expected


@pytest.mark.parametrize("is_shredded", [True, False])
def test_inference_keeps_the_types_of_duckdb(tmp_path, convert_file, is_shredded):
    source, expected_path = tmp_path / "in.parquet", tmp_path / "expected.parquet"
    options = "" if is_shredded else "(SHREDDING {v: 'BOOLEAN'})"
    duckdb.sql(f"COPY (SELECT t::VARIANT AS v FROM (SELECT {TYPED_COLUMNS}) t) TO '{source}' {options}")
    duckdb.sql(f"SELECT {TYPED_COLUMNS}").write_parquet(str(expected_path))
    actual = pq.read_table(convert_file(source, Recipe().parse_variant("v").flatten()))
    expected = pq.read_table(expected_path)
    assert actual.column_names == sorted(f"v_{name}" for name in expected.column_names)
    for name in expected.column_names:
        assert actual[f"v_{name}"].cast(expected[name].type) == expected[name], name
        if name not in ("tiny", "large_decimal"):
            assert actual[f"v_{name}"].type == expected[name].type, name
    assert actual["v_tiny"].type == pa.int64()


def test_files_of_a_dataset_get_one_type(tmp_path):
    (tmp_path / "in").mkdir()
    for index, value in enumerate(["{'a': 1, 'b': 1}", "{'a': 2.5::DOUBLE, 'c': 'late'}"]):
        duckdb.sql(f"SELECT {value}::VARIANT AS v").write_parquet(str(tmp_path / "in" / f"{index}.parquet"))
    nestwright.rewrite(tmp_path / "in", tmp_path / "out", Recipe().parse_variant("v").flatten(), verify=True)
    rows = [pq.read_table(path).to_pylist()[0] for path in sorted((tmp_path / "out").glob("*.parquet"))]
    assert rows == [{"v_a": 1.0, "v_b": 1, "v_c": None}, {"v_a": 2.5, "v_b": None, "v_c": "late"}]


@pytest.mark.parametrize(
    ("recipe", "output_name"), [(Recipe().parse_variant("v"), "out.parquet"), (Recipe(), "out.jsonl")]
)
def test_corrupt_bytes_are_an_error(tmp_path, recipe, output_name):
    values = pa.array([{"metadata": b"\x01\x00\x00", "value": value} for value in (b"\x0c\x07", b"\x02\x05")])
    field = pa.field("v", values.type, metadata={"ARROW:extension:name": "arrow.parquet.variant"})
    with pa.ipc.new_file(tmp_path / "in.arrow", pa.schema([field])) as writer:
        writer.write_table(pa.table([values], pa.schema([field])))
    with pytest.raises(nestwright.Error, match="invalid Variant"):
        nestwright.rewrite(tmp_path / "in.arrow", tmp_path / output_name, recipe)
    assert not (tmp_path / output_name).exists()
    table = read_head(tmp_path / "in.arrow", Recipe().parse_variant("v", on_invalid="null"))
    assert table["v"].to_pylist() == [7, None]


@pytest.mark.parametrize(
    "values",
    [[{"a": 1}, {"a": [{"b": {"email": "x"}}]}], [{"a": {key: "x"}} for key in ["email", *map(str, range(1001))]]],
    ids=["mixed", "map"],
)
def test_inference_hides_no_key_from_a_wildcard(tmp_path, convert_file, values):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"v": value}) + "\n" for value in values))
    source = convert_file(tmp_path / "in.jsonl", output_name="in.parquet", schema=nestwright.Schema.parse("v variant"))
    with pytest.raises(nestwright.PlanError, match="email"):
        convert_file(source, Recipe().parse_variant("v").drop_if_exists("**.email"))
    output = convert_file(source, Recipe().parse_variant("v").drop_if_exists("**.phone"))
    assert "hidden_keys" not in pq.read_schema(output).to_string(truncate_metadata=False)


def test_variant_that_only_the_spark_schema_marks(testdata, convert_file):
    outputs = [
        convert_file(testdata / f"{name}.parquet", output_name=f"{name}.jsonl").read_text()
        for name in ("spark_variant", "spark_variant_unannotated")
    ]
    assert outputs[0] == outputs[1]


@pytest.mark.spark
@pytest.mark.parametrize("is_shredded", [True, False])
def test_variants_of_spark(spark, documents, tmp_path, convert_file, is_shredded):
    documents = documents[-500:]
    frame = spark.createDataFrame([(json.dumps(document),) for document in documents], "text string").coalesce(1)
    typed_value = "named_struct('price', 9.50, 'day', DATE '2026-03-01', 'at', TIMESTAMP '2026-03-01 00:00:00Z')"
    frame = frame.selectExpr("parse_json(text) AS v", f"to_variant_object({typed_value}) AS typed")
    setting = "spark.sql.variant.writeShredding.enabled"
    spark.conf.set(setting, is_shredded)
    try:
        frame.write.parquet(str(tmp_path / "in"))
    finally:
        spark.conf.unset(setting)
    source = next((tmp_path / "in").glob("*.parquet"))

    texts = pq.read_table(convert_file(source, Recipe().to_json("v")))["v"].to_pylist()
    assert texts == [row[0] for row in spark.read.parquet(str(source)).selectExpr("to_json(v)").collect()]
    output = convert_file(source, FLAT_RECIPE.parse_variant("typed"))
    rows = [row.asDict(recursive=True) for row in spark.read.parquet(str(output)).drop("typed").collect()]
    assert rows == [build_expected_row(document) for document in documents]
    at = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)
    assert pq.read_table(output)["typed"][0].as_py() == {"at": at, "day": at.date(), "price": decimal.Decimal("9.5")}
