"""The steps for JSON text and Variants, compared with Spark's functions on shared tables of cases.

A case with two results is a difference that docs/coming-from.md lists.
"""

import datetime
from decimal import Decimal

import pytest
from pyspark.sql import Row
from pyspark.sql import functions as f

import nestwright
from nestwright import Recipe

pytestmark = pytest.mark.spark

PAIR = "struct<a: int, b: string>"
NULL_PAIR = {"a": None, "b": None}
EPOCH_TIME = datetime.datetime.fromtimestamp(1_700_000_000)
LENIENT = {"extra": "drop", "on_invalid": "null"}

# The JSON text, the type and the result. Then the results of `from_json` and `try_variant_get`, if either differs.
PARSE_CASES = [
    ('{"a": 1, "b": "x"}', PAIR, {"a": 1, "b": "x"}),
    ('{"b": "\\u00e9\\n"}', PAIR, {"a": None, "b": "é\n"}),
    ('{"a": null, "c": [1]}', PAIR, NULL_PAIR),
    ('{"A": 1}', PAIR, NULL_PAIR),
    ("{}", PAIR, NULL_PAIR),
    (None, PAIR, None),
    ("null", PAIR, None, NULL_PAIR, None),
    ('{"b": 12}', PAIR, {"a": None, "b": "12"}),
    ('{"b": {"x":[true]}}', PAIR, {"a": None, "b": '{"x":[true]}'}),
    ('{"a": "x", "b": "y"}', PAIR, None, {"a": None, "b": "y"}, {"a": None, "b": "y"}),
    ('{"a": 3000000000}', PAIR, None, NULL_PAIR, NULL_PAIR),
    ('{"a": 1.5}', PAIR, None, NULL_PAIR, {"a": 1, "b": None}),
    ('{"a": 2.0}', PAIR, {"a": 2, "b": None}, NULL_PAIR, {"a": 2, "b": None}),
    ('{"a": "7"}', PAIR, {"a": 7, "b": None}, NULL_PAIR, {"a": 7, "b": None}),
    ('{"a": true}', PAIR, None, NULL_PAIR, {"a": 1, "b": None}),
    ("7", PAIR, None, NULL_PAIR, None),
    ("[1, null, 3]", "array<bigint>", [1, None, 3]),
    ("[]", "array<bigint>", []),
    ('{"a": 1}', "array<struct<a: int>>", None, [{"a": 1}], None),
    ('{"x": 1.5, "y": null}', "map<string, double>", {"x": 1.5, "y": None}),
    ('{"a": [[1], []]}', "struct<a: array<array<int>>>", {"a": [[1], []]}),
    ('{"a": 9007199254740993}', "struct<a: bigint>", {"a": 9007199254740993}),
    ('{"a": 1.25}', "struct<a: decimal(5,2)>", {"a": Decimal("1.25")}),
    ('{"a": 1.255}', "struct<a: decimal(5,2)>", None, {"a": Decimal("1.26")}, {"a": Decimal("1.26")}),
    ('{"a": "2024-02-29"}', "struct<a: date>", {"a": datetime.date(2024, 2, 29)}),
    ('{"a": "2024-02-29T12:30:00"}', "struct<a: timestamp_ntz>", {"a": datetime.datetime(2024, 2, 29, 12, 30)}),
    ('{"a": 1700000000}', "struct<a: timestamp>", None, {"a": EPOCH_TIME}, {"a": EPOCH_TIME}),
    ('{"a": false}', "struct<a: boolean>", {"a": False}),
]

# Text that `parse_json` cannot store as a Variant, the result, and the result of `from_json`.
MALFORMED_CASES = [
    ("", None, None),
    ('{"a": 1', None, NULL_PAIR),
    ('{"a": 1} x', None, {"a": 1, "b": None}),
    ("{'a': 1}", None, {"a": 1, "b": None}),
    ('{"a": 1, "a": 2}', None, {"a": 2, "b": None}),
]

# A Spark expression and its JSON text. Then the result of `to_json`, if that differs.
FORMAT_CASES = [
    ("named_struct('a', 1, 'b', 'é\"\\n')", '{"a":1,"b":"é\\"\\n"}'),
    ("named_struct('a', cast(null as int), 'b', true)", '{"a":null,"b":true}', '{"b":true}'),
    ("cast(null as struct<a: int>)", None),
    ("array(1, null)", "[1,null]"),
    ("cast(array() as array<int>)", "[]"),
    ("map(1, 'x', 2, null)", '{"1":"x","2":null}'),
    ("array(1.50bd)", "[1.50]"),
    ("array(0.5d, 100d)", "[0.5,100.0]"),
    ("array(1e20d)", "[1e+20]", "[1.0E20]"),
    ("array(double('nan'), double('-inf'))", '["NaN","-Infinity"]'),
    ("array(date'2024-02-29')", '["2024-02-29"]'),
    ("array(timestamp'2024-02-29 12:30:00.123456')", '["2024-02-29T12:30:00.123456Z"]', '["2024-02-29T12:30:00.123Z"]'),
    ("array(timestamp_ntz'2024-02-29 12:30:00')", '["2024-02-29T12:30:00"]', '["2024-02-29T12:30:00.000"]'),
    ("array(x'00ff')", '["AP8="]'),
    ("""parse_json('{"b": [1, null], "a": "x"}')""", '{"a":"x","b":[1,null]}'),
    ("""named_struct('v', parse_json('{"k": 1.5}'))""", '{"v":{"k":1.5}}'),
]


def to_plain_value(value):
    """Returns `value` with each Spark `Row` as a dict."""
    match value:
        case Row():
            return value.asDict(recursive=True)
        case list():
            return [to_plain_value(element) for element in value]
    return value


def collect_values(frame):
    """Returns the value of each column of `frame`, which has one row."""
    (row,) = frame.collect()
    return [to_plain_value(value) for value in row]


@pytest.fixture
def compare_results(spark, tmp_path):
    """Returns a function that writes one row of `columns` with Spark, and transforms each column in both tools."""

    def transform_columns(columns, recipe, apply_function):
        source, output = tmp_path / "source", tmp_path / "output"
        named_columns = [column.alias(f"c{index}") for index, column in enumerate(columns)]
        spark.range(0, 1, 1, 1).select(named_columns).write.parquet(str(source))
        nestwright.rewrite(source, output, recipe)
        results = [apply_function(f.col(f"c{index}"), index) for index in range(len(columns))]
        spark_values = collect_values(spark.read.parquet(str(source)).select(results))
        return list(zip(collect_values(spark.read.parquet(str(output))), spark_values, strict=True))

    return transform_columns


def list_mismatches(inputs, actual_pairs, expected_pairs):
    cases = zip(inputs, actual_pairs, expected_pairs, strict=True)
    return [f"{case}: {actual}, expected {expected}" for case, actual, expected in cases if actual != expected]


def test_parse_json_matches_from_json(compare_results):
    cases = PARSE_CASES + [(text, PAIR, *results) for text, *results in MALFORMED_CASES]
    types = [case[1] for case in cases]
    actual = compare_results(
        [f.lit(case[0]).cast("string") for case in cases],
        Recipe().parse_json({f"c{index}": ddl for index, ddl in enumerate(types)}, **LENIENT),
        lambda column, index: f.from_json(column, types[index]),
    )
    expected = [(result, differences[0] if differences else result) for _, _, result, *differences in cases]
    mismatches = list_mismatches([case[0] for case in cases], actual, expected)
    assert not mismatches, "\n".join(mismatches)


def test_parse_variant_matches_try_variant_get(compare_results):
    types = [case[1] for case in PARSE_CASES]
    actual = compare_results(
        [f.parse_json(f.lit(case[0]).cast("string")) for case in PARSE_CASES],
        Recipe().parse_variant({f"c{index}": ddl for index, ddl in enumerate(types)}, **LENIENT),
        lambda column, index: f.try_variant_get(column, "$", types[index]),
    )
    expected = [(result, differences[1] if differences else result) for _, _, result, *differences in PARSE_CASES]
    mismatches = list_mismatches([case[0] for case in PARSE_CASES], actual, expected)
    assert not mismatches, "\n".join(mismatches)


def test_to_json_matches_to_json(compare_results):
    expressions = [case[0] for case in FORMAT_CASES]
    actual = compare_results(list(map(f.expr, expressions)), Recipe().to_json("*"), lambda column, _: f.to_json(column))
    mismatches = list_mismatches(expressions, actual, [(case[1], case[-1]) for case in FORMAT_CASES])
    assert not mismatches, "\n".join(mismatches)
