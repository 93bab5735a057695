"""Merges of files whose Arrow layouts, extension types or timestamp units differ."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import read_head, write_table
from nestwright import Recipe


@pytest.mark.parametrize("input_extension", ["parquet", "arrow"])
@pytest.mark.parametrize("output_extension", ["parquet", "arrow"])
def test_layouts_are_unified(tmp_path, input_extension, output_extension):
    tables = [
        {
            "list": pa.array([[1, 2]], pa.list_(pa.int32(), 2)),
            "text": pa.array(["a"]).dictionary_encode(),
            "struct": pa.nulls(1),
            "decimal": [Decimal("1.5")],
        },
        {
            "list": pa.array([[1, 2, 3]], pa.large_list(pa.int64())),
            "text": pa.array(["b"], pa.string_view()),
            "struct": [{"x": [1]}],
            "decimal": [Decimal("11.55")],
        },
        {"text": pa.array([], pa.string())},
    ]
    for index, table in enumerate(tables):
        write_table(tmp_path / "in" / f"{index}.{input_extension}", table)
    output = tmp_path / f"out.{output_extension}"
    nestwright.rewrite(tmp_path / "in", output, Recipe(), single_file=True, verify=True)
    actual = pq.read_table(output) if output_extension == "parquet" else pa.ipc.open_file(output).read_all()
    assert actual.to_pylist() == [row for table in tables for row in pa.table(table).to_pylist()]


def test_extension_type_conflicts_with_its_storage_type(tmp_path):
    write_table(tmp_path / "in" / "a.parquet", {"value": pa.array(["{}"], pa.json_())})
    write_table(tmp_path / "in" / "b.parquet", {"value": ["not JSON"]})
    with pytest.raises(nestwright.Error, match=r"b\.parquet.*value.*a\.parquet"):
        nestwright.rewrite(tmp_path / "in", tmp_path / "out.parquet", Recipe(), single_file=True)
    assert not (tmp_path / "out.parquet").exists()


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("out.parquet", {"single_file": True}),
        ("out.arrow", {"single_file": True}),
        ("parts", {"target_file_size": 1}),
    ],
)
def test_int96_outside_the_nanosecond_range_is_merged_and_verified(tmp_path, output, options):
    values = [datetime(2020, 1, 1), datetime(9999, 12, 31), datetime(2021, 1, 1)]
    for index, value in enumerate(values):
        path = tmp_path / "in" / f"{index}.parquet"
        write_table(path, {"time": [value]}, use_deprecated_int96_timestamps=True, store_schema=False)
    nestwright.rewrite(tmp_path / "in", tmp_path / output, Recipe(), verify=True, **options)
    paths = sorted((tmp_path / output).glob("*")) or [tmp_path / output]
    assert [value for path in paths for value in read_head(path)["time"].to_pylist()] == values
