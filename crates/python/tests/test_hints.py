"""Hints name the keywords and methods of the Python package, and never a command-line flag."""

import dataclasses
import re

import pyarrow as pa
import pytest

import nestwright
from helpers import write_table
from nestwright import Recipe, Schema

FLAG = re.compile(r"(?<![\w-])--[a-z]")
SCHEMA = Schema.parse("userId int, a struct<b: int>, a_b int, l array<struct<x: int>>")


def assert_python_spelling(error, expected_setting):
    """Asserts that the hint and the message of `error` have `expected_setting`, and that no attribute has a flag."""
    assert expected_setting in error.hint
    assert str(error).count(error.hint) == 1
    assert not FLAG.search(f"{error} {vars(error)}")


@pytest.mark.parametrize(
    "recipe, expected_setting",
    [
        (Recipe().drop("userid"), "Recipe(ignore_case=True)"),
        (Recipe().conform(Schema.parse("userid int"), extra="drop"), "Recipe(ignore_case=True)"),
        (Recipe().flatten(), 'on_collision="suffix"'),
        (Recipe().conform(Schema.parse("userId int")), 'extra="drop"'),
        (Recipe().conform(Schema.parse("userId int")), 'extra="keep"'),
        (Recipe().conform(Schema.parse("userId int"), match="id"), 'match="name"'),
        (Recipe().conform(Schema.parse("userId int"), match="id"), "Recipe.field_ids()"),
        (Recipe().names("a"), "Recipe.rename()"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_plan_error_names_keyword(tmp_path, recipe, expected_setting):
    source = write_table(tmp_path / "input.parquet", pa.schema(SCHEMA).empty_table())
    for operation in (lambda: recipe.plan(SCHEMA), lambda: nestwright.read_schema(source, recipe)):
        with pytest.raises(nestwright.PlanError) as caught:
            operation()
        error = caught.value
        assert expected_setting in error.hint
        assert error.hint in str(error)
        assert error.mistakes[0]["hint"] == error.hint
        assert re.fullmatch(r"step 1 \(\w+\)", error.step)
        assert not FLAG.search(f"{error} {vars(error)}")


def test_plan_errors_of_several_schemas_name_keyword(tmp_path):
    write_table(tmp_path / "input" / "1.parquet", {"userId": [1]})
    write_table(tmp_path / "input" / "2.parquet", {"UserID": [1]})
    with pytest.raises(nestwright.PlanError) as caught:
        nestwright.rewrite(tmp_path / "input", tmp_path / "output", Recipe().rename({"userid": "id"}))
    assert str(caught.value).count("Recipe(ignore_case=True)") == 2
    assert not FLAG.search(f"{caught.value} {vars(caught.value)}")


def test_data_error_names_keyword(tmp_path):
    table = pa.table({"x": [1.5]})
    source = write_table(tmp_path / "input.parquet", table)
    recipe = Recipe().cast({"x": "int"})
    for operation in (
        lambda: recipe.apply(table),
        lambda: recipe.apply(table.to_reader()).read_all(),
        lambda: nestwright.rewrite(source, tmp_path / "output.parquet", recipe),
    ):
        with pytest.raises(nestwright.DataError) as caught:
            operation()
        assert_python_spelling(caught.value, "lossy=True")


def test_failure_in_report_names_keyword(tmp_path):
    write_table(tmp_path / "input" / "1.parquet", {"x": [1.0]})
    write_table(tmp_path / "input" / "2.parquet", {"x": [1.5]})
    with pytest.raises(nestwright.IncompleteError) as caught:
        nestwright.rewrite(tmp_path / "input", tmp_path / "output", Recipe().cast({"x": "int"}))
    [failure] = caught.value.report.failures
    assert "lossy=True" in failure.hint
    assert not FLAG.search(f"{caught.value} {caught.value.hint} {dataclasses.asdict(caught.value.report)}")

    # The run left its journal, so another run must resume it.
    with pytest.raises(nestwright.Error) as caught:
        nestwright.rewrite(tmp_path / "input", tmp_path / "output", Recipe().cast({"x": "int"}))
    assert_python_spelling(caught.value, "resume=True")


def test_file_errors_name_keyword(tmp_path):
    source = write_table(tmp_path / "input.parquet", {"a": [1]})
    existing = write_table(tmp_path / "existing.parquet", {"a": [1]})
    not_parquet = tmp_path / "text.parquet"
    not_parquet.write_text("this file is not in the Parquet format")
    for input_path, output_path, expected_setting in [
        (source, existing, "overwrite=True"),
        (source, source, "rewrite_in_place()"),
        (not_parquet, tmp_path / "output.parquet", "source_format="),
    ]:
        with pytest.raises(nestwright.Error) as caught:
            nestwright.rewrite(input_path, output_path, Recipe())
        assert_python_spelling(caught.value, expected_setting)


@pytest.mark.parametrize(
    "target_name, options",
    [
        ("output.parquet", {"patch_footer": True}),
        ("output.parquet", {"compression": "zstd:99"}),
        ("output.parquet", {"source_format": "csv"}),
        ("output.parquet", {"schema": Schema.parse("a int")}),
        ("output.jsonl", {"compression": "brotli"}),
        ("output.arrow", {"compression": "brotli"}),
    ],
    ids=str,
)
def test_invalid_options_are_reported_without_flags(tmp_path, target_name, options):
    source = write_table(tmp_path / "input.parquet", {"a": [1]})
    with pytest.raises(nestwright.Error) as caught:
        nestwright.rewrite(source, tmp_path / target_name, Recipe(), **options)
    assert not FLAG.search(f"{caught.value} {vars(caught.value)}")


def test_warnings_have_no_flags(tmp_path):
    table = pa.table({"a": [1]}, metadata={"parquet.avro.schema": "{}"})
    write_table(tmp_path / "input" / "1.parquet", table)
    (tmp_path / "input" / "notes.txt").write_text("not data")
    report = nestwright.rewrite(tmp_path / "input", tmp_path / "output", Recipe().rename({"a": "b"}))
    assert report.warnings
    assert not FLAG.search(" ".join(report.warnings))


def test_field_named_like_flag_is_unchanged():
    schema = pa.schema({"use --lossy here": pa.int32()})
    with pytest.raises(nestwright.PlanError) as caught:
        Recipe().drop("`use --lossy hare`").plan(schema)
    error = caught.value
    for text in (error.hint, error.mistakes[0]["hint"], str(error)):
        assert "use --lossy here" in text
        assert "lossy=True" not in text
