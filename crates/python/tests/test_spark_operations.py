"""Each step produces the same schema and rows as the equivalent operation in Spark."""

import datetime
import decimal
import json
import random

import pytest
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as f
from pyspark.sql import types as t

import nestwright
from nestwright import Recipe, Schema

pytestmark = pytest.mark.spark

INPUT_DDL = """id int, name struct<first: string, last: string, home: struct<city: string, zip: int>>,
    items array<struct<sku: string, price: decimal(9,2)>>, tags map<string, struct<n: bigint, ok: boolean>>,
    born date, seen timestamp, score double"""
COLUMNS = ["id", "name", "items", "tags", "born", "seen", "score"]
TARGET_DDL = "score double, name struct<home: struct<zip: bigint>, first: string>, id bigint, extra string"


def generate_value(data_type, rng, null_probability=0.2):
    if rng.random() < null_probability:
        return None
    match data_type:
        case t.StructType():
            return tuple(generate_value(field.dataType, rng) for field in data_type)
        case t.ArrayType():
            return [generate_value(data_type.elementType, rng) for _ in range(rng.randrange(4))]
        case t.MapType():
            return {key: generate_value(data_type.valueType, rng) for key in rng.sample("abcdef", rng.randrange(3))}
    number = rng.randrange(-(10**6), 10**6)
    return {
        "string": f"é{number}",
        "integer": number,
        "long": number * 2**40,
        "double": number / 8,
        "boolean": number > 0,
        "decimal": decimal.Decimal(number).scaleb(-2),
        "date": datetime.date(2000, 1, 1) + datetime.timedelta(days=number // 100),
        "timestamp": datetime.datetime.fromtimestamp(10**9 + number / 4, datetime.timezone.utc),
    }[data_type.typeName()]


def write_with_spark(frame, directory):
    frame.coalesce(1).write.parquet(str(directory))
    return next(directory.glob("*.parquet"))


@pytest.fixture(scope="module")
def source(spark, tmp_path_factory):
    schema = t.StructType.fromDDL(INPUT_DDL)
    rng = random.Random(5)
    frame = spark.createDataFrame([generate_value(schema, rng, null_probability=0) for _ in range(300)], schema)
    return write_with_spark(frame, tmp_path_factory.mktemp("operations") / "source")


def build_column_replacement(column, expression):
    """Returns an operation that replaces `column` with the SQL `expression`, and keeps the other columns."""
    return lambda df: df.selectExpr(*(expression if name == column else name for name in COLUMNS))


OPERATIONS = [
    (
        Recipe().with_column_renamed("born", "dob").with_column_renamed("nope", "x"),
        lambda df: df.withColumnRenamed("born", "dob").withColumnRenamed("nope", "x"),
    ),
    (Recipe(ignore_case=True).with_column_renamed("BORN", "dob"), lambda df: df.withColumnRenamed("BORN", "dob")),
    (Recipe().to_df(*"abcdefg"), lambda df: df.toDF(*"abcdefg")),
    (
        Recipe().cast({"name": "struct<a: string, b: string, c: struct<d: string, e: bigint>>", "id": "string"}),
        lambda df: df.withColumns(
            {
                "name": df["name"].cast("struct<a: string, b: string, c: struct<d: string, e: bigint>>"),
                "id": df.id.cast("string"),
            }
        ),
    ),
    (
        Recipe().rename({"items.sku": "code", "tags.value.n": "count"}),
        lambda df: df.withColumns(
            {
                "items": df["items"].cast("array<struct<code: string, price: decimal(9,2)>>"),
                "tags": df.tags.cast("map<string, struct<count: bigint, ok: boolean>>"),
            }
        ),
    ),
    (Recipe().cast({"score": "int"}, lossy=True), build_column_replacement("score", "cast(score as int) as score")),
    (
        Recipe().select({"name.home.city": "town"}, "items.price", "name.*", "id"),
        lambda df: df.select(f.col("name.home.city").alias("town"), "items.price", "name.*", "id"),
    ),
    (
        Recipe().with_column("zip", "name.home.zip").with_column("id", "name.last"),
        lambda df: df.withColumn("zip", f.col("name.home.zip")).withColumn("id", f.col("name.last")),
    ),
    (
        Recipe().drop("born", "name.last", "name.home.zip"),
        lambda df: df.drop("born").withColumn("name", df["name"].dropFields("last", "home.zip")),
    ),
    (
        Recipe().flatten(),
        lambda df: df.select(
            "id",
            *(
                f.col(f"name.{p}").alias(f"name_{p}".replace(".", "_"))
                for p in ["first", "last", "home.city", "home.zip"]
            ),
            *COLUMNS[2:],
        ),
    ),
    (
        Recipe().nest("n", "born", "seen", "score"),
        lambda df: df.select(*COLUMNS[:4], f.struct(*COLUMNS[4:]).alias("n")),
    ),
    (
        Recipe().add("name.home.floor", "int"),
        lambda df: df.withColumn("name", df["name"].withField("home.floor", f.lit(None).cast("int"))),
    ),
    (
        Recipe().add("name.rank", "int", default=5),
        # An added field is always nullable. A literal is not, so this uses `nullif`.
        lambda df: df.withColumn("name", df["name"].withField("rank", f.expr("nullif(5, 0)"))),
    ),
    (Recipe().conform(Schema.parse(TARGET_DDL), extra="drop"), lambda df: df.to(t.StructType.fromDDL(TARGET_DDL))),
    (Recipe().explode("items"), build_column_replacement("items", "explode_outer(items) as items")),
    (Recipe().explode("items", drop_empty=True), build_column_replacement("items", "explode(items) as items")),
    (Recipe().explode("tags"), build_column_replacement("tags", "explode_outer(map_entries(tags)) as tags")),
    (
        Recipe().keep("id", "items").explode("items", index="i"),
        lambda df: df.selectExpr("id", "posexplode_outer(items)").selectExpr("id", "col items", "bigint(pos) i"),
    ),
    (
        Recipe().keep("id", "items").explode("items", drop_empty=True, index="i"),
        lambda df: df.selectExpr("id", "posexplode(items)").selectExpr("id", "col items", "bigint(pos) i"),
    ),
]


@pytest.mark.parametrize(
    ("recipe", "operation"), OPERATIONS, ids=[repr(recipe).removeprefix("Recipe().")[:51] for recipe, _ in OPERATIONS]
)
def test_step_matches_spark_operation(spark, source, tmp_path, recipe, operation):
    frame = spark.read.parquet(str(source))
    expected = operation(frame)
    assert recipe.plan(Schema.parse(frame.schema.json())).output.to_ddl() == expected.schema.toDDL()

    nestwright.rewrite(source, tmp_path / "out.parquet", recipe)
    actual = spark.read.parquet(str(tmp_path / "out.parquet"))
    assert actual.schema.simpleString() == expected.schema.simpleString()
    assert actual.collect() == expected.collect()


def test_schema_text_forms_match_spark(spark, source):
    schema = nestwright.read_schema(source)
    spark_schema = spark.read.parquet(str(source)).schema
    assert f"{schema}\n" == spark_schema.treeString()
    assert schema.to_ddl() == spark_schema.toDDL()
    assert json.loads(schema.to_json()) == spark_schema.jsonValue()


def test_spark_specific_types_and_metadata_are_preserved(spark, tmp_path):
    inner = t.StructType().add("vector", VectorUDT()).add("wait", t.DayTimeIntervalType(), metadata={"comment": "why"})
    schema = t.StructType().add("s", inner).add("word", t.StringType("UTF8_LCASE"))
    rows = [((Vectors.dense(1, 2), datetime.timedelta(days=3)), "Hi"), (None, None)]
    frame = spark.createDataFrame(rows, schema).withColumn("v", f.parse_json(f.lit('{"k": [1]}')))
    source = write_with_spark(frame, tmp_path / "in")

    nestwright.rewrite(source, tmp_path / "out.parquet", Recipe().flatten().rename_all("upper"))
    actual = spark.read.parquet(str(tmp_path / "out.parquet"))
    assert [(field.name, field.dataType) for field in actual.schema] == [
        ("S_VECTOR", VectorUDT()),
        ("S_WAIT", t.DayTimeIntervalType()),
        ("WORD", t.StringType("UTF8_LCASE")),
        ("V", t.VariantType()),
    ]
    assert actual.schema["S_WAIT"].metadata == {"comment": "why"}
    actual_rows = actual.selectExpr("S_VECTOR", "S_WAIT", "WORD = 'hi'", "to_json(V)").collect()
    assert actual_rows == [(*rows[0][0], True, '{"k":[1]}'), (None, None, None, '{"k":[1]}')]
