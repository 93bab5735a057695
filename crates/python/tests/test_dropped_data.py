"""The data and the names that a step removes are not in the output."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error, write_table
from nestwright import Recipe

SECRET = "a secret that is longer than twelve bytes"
KEPT = "a value that is repeated for each element"


@pytest.mark.parametrize(
    "values, value_type",
    [
        ([KEPT, SECRET], pa.string_view()),
        ([[KEPT], [SECRET]], pa.list_(pa.binary_view())),
        ([[KEPT], [SECRET]], pa.list_view(pa.string())),
        ([{"a": [KEPT]}, {"a": [SECRET]}], pa.struct({"a": pa.large_list_view(pa.string_view())})),
    ],
    ids=str,
)
@pytest.mark.parametrize("repeat_count", [1, 5])
def test_view_of_removed_row_is_not_in_ipc(tmp_path, convert_file, values, value_type, repeat_count):
    column = pa.array(values, value_type)
    source = write_table(tmp_path / "input.arrow", {"v": column, "l": [[0] * repeat_count, []]})
    output = convert_file(source, Recipe().explode("l", drop_empty=True), "output.arrow")
    assert pa.ipc.open_file(output).read_all()["v"].to_pylist() == [column[0].as_py()] * repeat_count
    assert SECRET.encode() not in output.read_bytes()


@pytest.mark.parametrize("output_name", ["output.parquet", "output.arrow"])
def test_dropped_name_is_not_in_pandas_attrs(tmp_path, convert_file, output_name):
    frame = pd.DataFrame({"salary": [1], "height": [2]})
    frame.attrs = {"units": {"salary": "EUR", "height": "cm"}}
    frame.to_parquet(tmp_path / "input.parquet")
    output = convert_file(tmp_path / "input.parquet", Recipe().drop("salary"), output_name)
    assert b"salary" not in output.read_bytes()
    assert b"salary" not in b"".join(pa.schema(nestwright.read_schema(output)).metadata.values())


def test_conform_copies_no_footer_key_of_target(tmp_path, convert_file):
    target = write_table(tmp_path / "target.parquet", pa.table({"a": [1]}, metadata={"customer": "other"}))
    source = write_table(tmp_path / "input.parquet", {"a": [2]})
    output = convert_file(source, Recipe().conform(nestwright.read_schema(target)))
    assert b"customer" not in pq.read_metadata(output).metadata


def test_wildcard_drop_reports_name_in_another_case():
    table = pa.table({"id": [1], "email": ["a"], "s": [{"Email": "b", "n": 1}]})
    with pytest.raises(nestwright.PlanError, match=r"s\.Email") as caught:
        Recipe().drop("**.email").apply(table)
    assert "ignore_case=True" in caught.value.hint
    assert Recipe(ignore_case=True).drop("**.email").apply(table).to_pylist() == [{"id": 1, "s": {"n": 1}}]


def test_wildcard_drop_inside_extension_struct_is_rejected():
    contact = pa.field("contact", pa.struct({"email": pa.string()}), metadata={"ARROW:extension:name": "test.contact"})
    with expect_plan_error("type", "contact"):
        Recipe().drop("**.email").plan(pa.schema([("email", pa.string()), contact]))
