"""Every Parquet type, at the top level and in a list, through every route and into every other reader.

Each output is compared with a file that `parquet_builder` writes with the expected rows.
"""

import contextlib
import functools
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import REPOSITORY_ROOT, require_dependency
from nestwright import Recipe
from parquet_builder import INT32, OPTIONAL, REQUIRED, build_group, build_leaf, build_list, wrap_list, write_file
from parquet_types import TYPES

OLD_POLARS_DIRECTORY = REPOSITORY_ROOT / "target" / "old-polars"
ID = build_leaf(INT32).with_name("id", REQUIRED)
TAG = build_leaf(INT32).with_name("tags")

# The types that a reader rejects regardless of the writer.
UNREADABLE = {
    "pyarrow": set(),
    "duckdb": {"bson"},
    "polars": {"decimal_fixed_wide", "interval", "geometry", "geometry_crs", "geography", "variant"},
    "spark": {"float16", "decimal_fixed_wide", "uuid", "interval"}
    | {name for name in TYPES if name.startswith(("time_", "timestamp_nanos"))},
}

# For each row, the index of the top-level value and the indices in the list.
ROWS = [(0, [0, None, 1]), (1, []), (None, None)]
ROWS_WITHOUT_NULLS = [(0, [0, 1]), (1, [])]


@dataclass(frozen=True)
class Matrix:
    """Builds columns and rows for some of the types."""

    names: list

    def build_value_columns(self, repetition=OPTIONAL):
        return [TYPES[name].node.with_name(name, repetition) for name in self.names]

    def build_columns(self, repetition=OPTIONAL):
        lists = [build_list(TYPES[name].node, repetition).with_name(f"{name}_list") for name in self.names]
        return self.build_value_columns(repetition) + lists

    def build_values(self, index, attribute="values"):
        return {name: None if index is None else getattr(TYPES[name], attribute)[index] for name in self.names}

    def build_row(self, index, list_indices, attribute="values", wrap=wrap_list):
        elements = [self.build_values(element, attribute) for element in list_indices or []]
        lists = {f"{name}_list": wrap(list_indices and [item[name] for item in elements]) for name in self.names}
        return self.build_values(index, attribute) | lists

    def build_rows(self, rows=ROWS):
        return [{"id": row_id, **self.build_row(*row)} for row_id, row in enumerate(rows)]

    def write_file(self, path):
        return write_file(path, [ID, *self.build_columns()], self.build_rows())


def rewrite_and_verify(source, name, recipe, expected_route=None, **options):
    output = source.with_name(name)
    report = nestwright.rewrite(source, output, recipe, verify=True, **options)
    if expected_route:
        assert {column.route for column in report.schemas[0].columns if column.path != "id"} == {expected_route}
    return output


# Each of the following functions runs one route, and returns the paths of its output and of the expected file.


def run_copy(matrix, directory):
    source = write_file(
        directory / "input.parquet",
        [ID.with_name("old_id", REQUIRED), *matrix.build_columns()],
        [{"old_id": row["id"], **row} for row in matrix.build_rows()],
    )
    output = rewrite_and_verify(source, "output.parquet", Recipe().rename({"old_id": "id"}), "copy")
    return output, matrix.write_file(directory / "expected.parquet")


def run_relevel(matrix, directory):
    rows = [{"id": row["id"], "s": row if row["id"] != 2 else None} for row in matrix.build_rows()]
    source = write_file(directory / "input.parquet", [ID, build_group(*matrix.build_columns()).with_name("s")], rows)
    output = rewrite_and_verify(source, "output.parquet", Recipe().flatten(leaf_names=True), "relevel")
    return output, matrix.write_file(directory / "expected.parquet")


def run_recompress(matrix, directory):
    source = matrix.write_file(directory / "input.parquet")
    return rewrite_and_verify(source, "output.parquet", Recipe(), "recompress", compression="zstd"), source


def run_encode(matrix, directory):
    """Casts each leaf that is a valid dictionary value type to a dictionary and back."""
    matrix = Matrix([name for name in matrix.names if name not in ("interval", "unknown", "variant", "map")])
    source = matrix.write_file(directory / "input.parquet")
    schema = pa.schema(nestwright.read_schema(source))
    plain_types = {
        name: getattr(schema.field(name).type, "storage_type", schema.field(name).type) for name in matrix.names
    }
    dictionary_types = {name: pa.dictionary(pa.int32(), plain_type) for name, plain_type in plain_types.items()}
    recipe = Recipe()
    for types in (dictionary_types, plain_types):
        recipe = recipe.cast(types | {f"{name}_list": pa.list_(types[name]) for name in types})
    return rewrite_and_verify(source, "output.parquet", recipe, "encode"), source


def run_null_check(matrix, directory):
    matrix = Matrix([name for name in matrix.names if name != "unknown"])
    rows = matrix.build_rows(ROWS_WITHOUT_NULLS)
    source = write_file(directory / "input.parquet", [ID, *matrix.build_columns()], rows)
    expected = write_file(directory / "expected.parquet", [ID, *matrix.build_columns(REQUIRED)], rows)
    return rewrite_and_verify(
        source, "output.parquet", Recipe().conform(nestwright.read_schema(expected)), "relevel"
    ), expected


def run_new_columns(matrix, directory):
    rows = matrix.build_rows([(None, None)] * 2)
    source = write_file(directory / "input.parquet", [ID], rows)
    expected = write_file(directory / "expected.parquet", [ID, *matrix.build_columns()], rows)
    return rewrite_and_verify(
        source, "output.parquet", Recipe().conform(nestwright.read_schema(expected)), "encode"
    ), expected


def run_explodes(matrix, directory, explodes_tags):
    """Each type is both a repeated sibling of the exploded list and a field of its elements."""
    item = build_group(*matrix.build_value_columns()).with_name("items")
    item_lists = [[matrix.build_values(index) for index in (1, None, 0)], [None], []]
    tag_lists = [[1, 2], [3], None]
    rows = [
        {**row, "items": wrap_list(items), "tags": wrap_list(tags)}
        for row, items, tags in zip(matrix.build_rows(), item_lists, tag_lists, strict=True)
    ]
    columns = [ID, *matrix.build_columns()]
    tag_list = build_list(TAG).with_name("tags")
    source = write_file(directory / "input.parquet", [*columns, build_list(item).with_name("items"), tag_list], rows)

    recipe = Recipe().explode("items")
    rows = [{**row, "items": value} for row in rows for value in item_lists[row["id"]] or [None]]
    if explodes_tags:
        recipe = recipe.explode("tags")
        rows = [{**row, "tags": tag} for row in rows for tag in tag_lists[row["id"]] or [None]]
    expected = write_file(directory / "expected.parquet", [*columns, item, TAG if explodes_tags else tag_list], rows)
    return rewrite_and_verify(source, "output.parquet", recipe), expected


def run_through_ipc(matrix, directory):
    source = matrix.write_file(directory / "input.parquet")
    return rewrite_and_verify(rewrite_and_verify(source, "middle.arrow", Recipe()), "output.parquet", Recipe()), source


def run_through_json(matrix, directory):
    source = matrix.write_file(directory / "input.parquet")
    lines = rewrite_and_verify(source, "middle.jsonl", Recipe())
    return rewrite_and_verify(lines, "output.parquet", Recipe(), schema=nestwright.read_schema(source)), source


ROUTES = {
    "copy": run_copy,
    "relevel": run_relevel,
    "recompress": run_recompress,
    "encode": run_encode,
    "null_check": run_null_check,
    "new_columns": run_new_columns,
    "one_explode": functools.partial(run_explodes, explodes_tags=False),
    "two_explodes": functools.partial(run_explodes, explodes_tags=True),
    "ipc": run_through_ipc,
    "json": run_through_json,
}
# These write each leaf from an Arrow type, which has no INT96 and no choice of a decimal's physical type.
ROUTES_FROM_ARROW = {"encode", "new_columns", "ipc", "json"}


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def run_route(route, tmp_path):
    def run_for_reader(reader):
        names = [name for name in TYPES if name not in UNREADABLE[reader]]
        if route in ROUTES_FROM_ARROW:
            names = [name for name in names if not name.startswith("int96")]
        if route in ROUTES_FROM_ARROW and reader in ("duckdb", "polars"):
            # The format defines this converted type as UTC, and so does the new logical type. These readers do not.
            names.remove("timestamp_micros_legacy")
        if route in ROUTES_FROM_ARROW and reader == "pyarrow":
            # It is encoded as a local time, which is what the other readers show. pyarrow reports it as UTC.
            names.remove("time_millis_legacy")
        if route in ("ipc", "json") and reader == "polars":
            # Polars knows these types only from an embedded Arrow schema, which the expected file lacks.
            names = [name for name in names if name not in ("enum", "json", "float16", "unknown")]
        return ROUTES[route](Matrix(names), tmp_path)

    return run_for_reader


def describe_annotations(path, is_exact):
    """Returns the levels, annotation and physical type of each leaf, as pyarrow reports them.

    Without `is_exact`, types that the format defines as equivalent have the same description.
    """
    descriptions = {}
    for leaf in pq.read_metadata(path).schema:
        annotation = str(leaf.logical_type)
        physical_type = (leaf.physical_type, leaf.length)
        if not is_exact and annotation in ("Int(bitWidth=32, isSigned=true)", "Int(bitWidth=64, isSigned=true)"):
            annotation = "None"
        if not is_exact and leaf.logical_type.type == "DECIMAL":
            physical_type = None
        if not is_exact:
            annotation = annotation.replace("is_from_converted_type=true", "is_from_converted_type=false")
        descriptions[leaf.path] = (leaf.max_definition_level, leaf.max_repetition_level, annotation, physical_type)
    return descriptions


def describe_values(column):
    """Returns the values as text, in which NaN equals NaN."""
    if "metadata" in str(column.type):
        # The text of a variant would show the placeholders under its nulls.
        return repr(column.to_pylist())
    return column.combine_chunks().to_string(window=100, container_window=100, element_size_limit=1000)


def describe_columns(table):
    return {field.name: (str(field), describe_values(table[field.name])) for field in table.schema}


def test_pyarrow_reads_expected_values_and_annotations(route, run_route):
    output, expected = run_route("pyarrow")
    is_exact = route not in ROUTES_FROM_ARROW
    assert describe_annotations(output, is_exact) == describe_annotations(expected, is_exact)
    assert describe_columns(pq.read_table(output)) == describe_columns(pq.read_table(expected))


def read_with_duckdb(path):
    relation = duckdb.read_parquet(str(path))
    columns = zip(*relation.select("columns(*)::varchar").fetchall(), strict=True)
    return {name: (str(type_), values) for name, type_, values in zip(relation.columns, relation.types, columns)}


def test_duckdb_reads_expected_values_and_types(run_route):
    output, expected = run_route("duckdb")
    assert read_with_duckdb(output) == read_with_duckdb(expected)


COMPARE_WITH_POLARS = """
import sys, polars, polars.testing
assert polars.__version__.startswith(sys.argv[1]), polars.__version__
output, expected = map(polars.read_parquet, sys.argv[2:])
assert output.schema == expected.schema, set(output.schema.items()) ^ set(expected.schema.items())
polars.testing.assert_frame_equal(output, expected, check_exact=True)
"""


@pytest.mark.parametrize("major_version", ["1.", "2."])
def test_polars_reads_expected_values_and_types(run_route, major_version):
    environment = dict(os.environ)
    if major_version == "1.":
        require_dependency(OLD_POLARS_DIRECTORY.is_dir(), "Polars 1 in target/old-polars, which scripts/test installs")
        environment["PYTHONPATH"] = str(OLD_POLARS_DIRECTORY)
    command = [sys.executable, "-c", COMPARE_WITH_POLARS, major_version, *run_route("polars")]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def read_with_spark(spark, path):
    frame = spark.read.parquet(str(path))
    with contextlib.redirect_stdout(io.StringIO()) as text:
        frame.show(truncate=False, vertical=True)
    return frame.dtypes, text.getvalue().splitlines()


@pytest.mark.spark
def test_spark_reads_expected_values_and_types(spark, run_route):
    output, expected = run_route("spark")
    assert read_with_spark(spark, output) == read_with_spark(spark, expected)


def test_json_has_expected_values(tmp_path):
    matrix = Matrix(list(TYPES))
    output = rewrite_and_verify(matrix.write_file(tmp_path / "input.parquet"), "output.jsonl", Recipe())
    rows = [json.loads(line, parse_float=Decimal) for line in output.read_text(encoding="utf-8").splitlines()]
    assert rows == [
        {"id": row_id, **matrix.build_row(*row, "json_values", lambda values: values)}
        for row_id, row in enumerate(ROWS)
    ]


def test_ipc_has_values_and_types_that_pyarrow_reads_from_parquet(tmp_path):
    """pyarrow reads the other types from Parquet with less information than they have."""
    expected_columns = {
        "interval": pa.array([(14, 3, 4_005_000_000), (0, 0, 0), None], pa.month_day_nano_interval()),
        "int96_wide": pa.array([253_402_214_400_000_001, 0, None], pa.timestamp("us")),
        "enum": pa.array(["RED", "GREEN", None]),
    }
    source = Matrix(list(TYPES)).write_file(tmp_path / "input.parquet")
    table = pa.ipc.open_file(rewrite_and_verify(source, "output.arrow", Recipe())).read_all()
    for name, expected in expected_columns.items():
        assert table[name].combine_chunks() == expected
        assert table[f"{name}_list"][0].values == expected.take([0, 2, 1])
    expected_table = pq.read_table(source)
    for name in TYPES.keys() - expected_columns.keys():
        for column_name in (name, f"{name}_list"):
            assert table[column_name].type == expected_table[column_name].type
            assert describe_values(table[column_name]) == describe_values(expected_table[column_name])


@pytest.mark.parametrize("name, unit", [("int96", "ns"), ("int96_wide", "us")])
def test_int96_through_ipc_becomes_timestamp_with_same_values(tmp_path, name, unit):
    output, source = run_through_ipc(Matrix([name]), tmp_path)
    assert pq.read_table(output) == pq.read_table(source, coerce_int96_timestamp_unit=unit)
