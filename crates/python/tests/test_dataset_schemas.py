"""The unified schema of a dataset, its distinct schemas, and the removed leaves in a report."""

import pyarrow as pa
import pytest

import nestwright
from helpers import expect_plan_error, write_table
from nestwright import Recipe


@pytest.fixture
def lake(tmp_path):
    """Two files with `id int` and `fax`, and a later one with `id bigint` and `country`."""
    for name in "0.parquet", "1.parquet":
        write_table(tmp_path / "lake" / "year=2025" / name, {"id": pa.array([1], pa.int32()), "fax": ["555"]})
    write_table(tmp_path / "lake" / "year=2026" / "0.parquet", {"id": [2], "country": ["NO"]})
    return tmp_path / "lake"


def summarize_groups(groups):
    return [(group.schema.to_ddl(), group.files) for group in groups]


def test_dataset_schema_has_widest_types_and_partition_keys(lake):
    result = nestwright.read_dataset_schema(lake)
    assert (result.schema.to_ddl(), result.partition_keys) == ("id BIGINT,fax STRING,country STRING", ["year"])
    assert result.schema == nestwright.read_schema(lake)
    assert nestwright.read_dataset_schema(lake, Recipe().rename({"year": "period"})).partition_keys == ["period"]


def test_schemas_are_listed_with_file_count_and_first_file(lake):
    groups = nestwright.list_schemas(lake)
    assert summarize_groups(groups) == [("id INT,fax STRING", 2), ("id BIGINT,country STRING", 1)]
    assert [group.example for group in groups] == [str(lake / f"year={year}" / "0.parquet") for year in (2025, 2026)]


def test_schemas_are_grouped_after_recipe(lake):
    recipe = Recipe().keep("id").cast({"id": "bigint"})
    assert summarize_groups(nestwright.list_schemas(lake, recipe)) == [("id BIGINT", 3)]
    with expect_plan_error("not_found", "missing"):
        nestwright.list_schemas(lake / "year=2025", Recipe().keep("missing"))


def test_conflicting_types_are_listed_but_not_unified(lake):
    write_table(lake / "year=2027" / "0.parquet", {"id": ["text"]})
    assert summarize_groups(nestwright.list_schemas(lake))[2:] == [("id STRING", 1)]
    with pytest.raises(nestwright.RefusedError):
        nestwright.read_dataset_schema(lake)


def test_schema_functions_take_format_and_schema(tmp_path):
    source = tmp_path / "rows.txt"
    source.write_text('{"n": 1}\n')
    options = {"source_format": "jsonl", "schema": nestwright.Schema.parse("n smallint")}
    assert summarize_groups(nestwright.list_schemas(source, **options)) == [("n SMALLINT", 1)]
    assert nestwright.read_dataset_schema(source, **options).schema.to_ddl() == "n SMALLINT"


@pytest.mark.parametrize("dry_run", [False, True])
def test_report_lists_removed_leaves_of_each_schema(lake, tmp_path, dry_run):
    report = nestwright.rewrite(lake, tmp_path / "output", Recipe().keep("id"), dry_run=dry_run)
    assert [schema.removed for schema in report.schemas] == [["fax"], ["country"]]
