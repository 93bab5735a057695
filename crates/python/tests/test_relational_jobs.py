"""Scans and child tables whose work is divided among files, row groups and the tasks of a Spark job."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
import nestwright.spark
from helpers import write_table
from nestwright import Recipe
from test_spark_driver import mock_spark  # noqa: F401


@pytest.fixture
def cluster(request):
    """The mock Spark session, under a name that does not shadow the import."""
    return request.getfixturevalue("mock_spark")


def write_log(directory, extension="parquet"):
    """Writes three files of JSON text. Only the last row of each has that file's own key."""
    for index in range(3):
        bodies = [{"tags": [[row]] * (row % 3)} for row in range(50)] + [{f"k{index}": index}]
        columns = {"id": range(index * 51, index * 51 + 51), "body": list(map(json.dumps, bodies))}
        if index == 1:
            columns["extra"] = [[True]] * 51
        write_table(directory / f"day={index // 2}" / f"{index}.{extension}", columns, row_group_size=7)
    return directory


def read_tables(report):
    return {table.name: nestwright.head(table.location, rows=1000).to_arrow().to_pylist() for table in report.tables}


@pytest.mark.parametrize("extension", ["parquet", "arrow"])
@pytest.mark.parametrize("options", [{}, {"single_file": True}, {"target_file_size": "1MiB"}])
def test_tables_of_a_job_equal_those_of_a_local_run(cluster, tmp_path, extension, options):
    source = write_log(tmp_path / "log", extension)
    recipe = Recipe().parse_json("body")
    options = options | {"keys": "id", "ddl": True, "verify": True}
    expected = nestwright.relationalize(source, tmp_path / "local", recipe, **options)
    report = nestwright.spark.relationalize(cluster, source, tmp_path / "cluster", recipe, tasks=3, **options)

    assert [(table.name, table.rows) for table in expected.tables] == [
        ("log", 153),
        ("log__body_tags", 147),
        ("log__body_tags__value", 147),
        ("log__extra", 51),
    ]
    assert [(table.files, table.ddl) for table in report.tables] == [
        (table.files, table.ddl) for table in expected.tables
    ]
    assert read_tables(report) == read_tables(expected)
    assert not list((tmp_path / "cluster").rglob(".*"))


def test_failed_file_of_a_job_can_be_resumed(cluster, tmp_path):
    for name, price in [("a", "1"), ("b", "x")]:
        write_table(tmp_path / "in" / f"{name}.parquet", {"prices": [[{"n": price}]]})
    arguments = (cluster, tmp_path / "in", tmp_path / "out", Recipe().cast({"prices.n": "int"}))
    with pytest.raises(nestwright.IncompleteError):
        nestwright.spark.relationalize(*arguments)
    assert not list((tmp_path / "out").rglob("b.parquet"))

    write_table(tmp_path / "in" / "b.parquet", {"prices": [[{"n": "2"}]]})
    report = nestwright.spark.relationalize(*arguments, resume=True)
    assert (report.files, report.already_done) == (2, 2)
    assert pq.read_table(tmp_path / "out" / "in__prices")["_parent_id"].to_pylist() == [0, 1]


def test_every_task_gets_the_type_of_all_files(cluster, tmp_path):
    source = write_log(tmp_path / "log")
    recipe = Recipe().parse_json("body")
    nestwright.spark.rewrite(cluster, source, tmp_path / "out", recipe, tasks=3)
    schemas = [pq.read_schema(path) for path in (tmp_path / "out").rglob("*.parquet")]
    schemas.append(pa.schema(nestwright.read_schema(source, recipe)))
    schemas.append(pa.schema(nestwright.head(source, recipe, rows=1).schema))
    assert [schema.field("body").type.names for schema in schemas] == [["tags", "k0", "k1", "k2"]] * 5


def test_resumed_rewrite_in_place_keeps_the_type_of_all_files(tmp_path):
    write_table(tmp_path / "a.parquet", {"n": ["1"], "body": ['{"a": 1}']})
    write_table(tmp_path / "b.parquet", {"n": ["x"], "body": ['{"b": 2}']})
    recipe = Recipe().parse_json("body").cast({"n": "int"})
    with pytest.raises(nestwright.IncompleteError):
        nestwright.rewrite_in_place(tmp_path, recipe)
    write_table(tmp_path / "b.parquet", {"n": ["2"], "body": ['{"b": 2}']})
    nestwright.rewrite_in_place(tmp_path, recipe, resume=True)
    assert pq.read_table(tmp_path / "b.parquet")["body"].to_pylist() == [{"a": None, "b": 2}]


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_scan_error_has_the_file_and_its_first_invalid_row(tmp_path, use_dictionary):
    bodies = ["{" if row in {40_005, 70_000} else "{}" for row in range(80_000)]
    write_table(tmp_path / "in" / "a.parquet", {"body": ["{}"]})
    write_table(tmp_path / "in" / "b.parquet", {"body": bodies}, row_group_size=20_000, use_dictionary=use_dictionary)
    with pytest.raises(nestwright.DataError, match=r"b\.parquet.*40,?005"):
        nestwright.rewrite(tmp_path / "in", tmp_path / "out", Recipe().parse_json("body"))
    assert not (tmp_path / "out").exists()
