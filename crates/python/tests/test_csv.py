"""Python's `csv` module, DuckDB and Polars read CSV and TSV output."""

import csv
import datetime
import json
import random
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from nestwright import Recipe

DELIMITERS = {"csv": ",", "tsv": "\t"}
STRINGS = ["plain", None, "", " a ", "a,b", "a\tb", '"', 'say "hi"', "a\nb", "a\r\nb", "é😀", "\\N", "NULL", None]
FORMULAS = ["=1+1", "+1", "-a", "@a", "\ta", "\ra"]


def convert_table(table: pa.Table, output_path: Path, **options: Any) -> nestwright.Report:
    """Writes `table` as Parquet beside `output_path`, and converts that file."""
    input_path = output_path.with_name("input.parquet")
    pq.write_table(table, input_path)
    return nestwright.rewrite(input_path, output_path, Recipe(), **options)


def read_with_csv_module(path: Path) -> list[list[str]]:
    """Returns the header and the rows of `path`."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file, delimiter=DELIMITERS[path.suffix[1:]], strict=True)
        return [list(row) for row in rows]


def read_with_duckdb(path: Path, columns: dict[str, str]) -> list[tuple[Any, ...]]:
    """Returns the rows of `path`, whose `columns` have the given SQL types."""
    query = """FROM read_csv(?, delim = ?, columns = ?, header = true, auto_detect = false, allow_quoted_nulls = false,
        quote = '"', escape = '"')"""
    return duckdb.execute(query, [str(path), DELIMITERS[path.suffix[1:]], columns]).fetchall()


@pytest.mark.parametrize("extension", DELIMITERS)
@pytest.mark.parametrize("names", ["a", "abc"])
def test_readers_distinguish_null_from_the_empty_string(tmp_path: Path, extension: str, names: str) -> None:
    path = tmp_path / f"output.{extension}"
    convert_table(pa.table(dict.fromkeys(names, STRINGS)), path)
    expected = [(value,) * len(names) for value in STRINGS]
    assert read_with_duckdb(path, dict.fromkeys(names, "VARCHAR")) == expected
    assert pl.read_csv(path, separator=DELIMITERS[extension], infer_schema=False).rows() == expected
    # The module returns an empty line as a row without fields, and any other null as an empty string.
    expected_rows = [[] if row == (None,) else [value or "" for value in row] for row in expected]
    assert read_with_csv_module(path) == [list(names), *expected_rows]


def test_many_batches_keep_their_values_and_order(tmp_path: Path) -> None:
    rng = random.Random(1)
    row_count = 100_000
    table = pa.table(
        {
            "id": range(-5, row_count - 5),
            "word": [rng.choice(["a", "b" * 32, "c" * 33, None]) for _ in range(row_count)],
            "text": [rng.choice(STRINGS) if rng.random() < 0.001 else "x" for _ in range(row_count)],
            "ratio": [rng.choice([rng.random(), None]) for _ in range(row_count)],
        }
    )
    path = tmp_path / "output.csv"
    convert_table(table, path, jobs=3)
    assert pl.read_csv(path).equals(pl.DataFrame(table))


@pytest.mark.parametrize("suffix, magic", [("gz", b"\x1f\x8b"), ("zst", b"\x28\xb5\x2f\xfd")])
def test_suffix_selects_the_compression(tmp_path: Path, suffix: str, magic: bytes) -> None:
    path = tmp_path / f"output.csv.{suffix}"
    report = convert_table(pa.table({"id": [1, 2], "text": ["=a", None]}), path)
    assert path.read_bytes().startswith(magic)
    assert len(report.warnings) == 1
    assert duckdb.execute("FROM read_csv(?)", [str(path)]).fetchall() == [(1, "'=a"), (2, None)]


def test_duckdb_parses_each_type(tmp_path: Path) -> None:
    values = {
        "BOOLEAN": True,
        "BIGINT": -(2**63),
        "DOUBLE": float("-inf"),
        "DECIMAL(4,2)": Decimal("-10.50"),
        "DATE": datetime.date(1969, 12, 31),
        "TIME": datetime.time(1, 2, 3, 4),
        "TIMESTAMP": datetime.datetime(2024, 5, 1, 9, 30, 0, 1),
        "UUID": uuid.UUID(int=0xABC),
    }
    columns = {f"c{index}": [value, None] for index, value in enumerate(values.values())}
    path = tmp_path / "output.csv"
    convert_table(pa.table(columns), path)
    rows = read_with_duckdb(path, dict(zip(columns, values, strict=True)))
    assert rows == [tuple(values.values()), (None,) * len(values)]


def test_nested_values_are_json_text(tmp_path: Path) -> None:
    values = [{"tags": ['a,"b"', None], "count": -1}, {"tags": [], "count": None}]
    path = tmp_path / "output.csv"
    convert_table(pa.table({"id": [1, 2, 3], "value": [*values, None]}), path)
    texts = pl.read_csv(path)["value"]
    assert [text and json.loads(text) for text in texts] == [*values, None]


@pytest.mark.parametrize("extension", DELIMITERS)
def test_formulas_are_escaped_and_counted_unless_raw(tmp_path: Path, extension: str) -> None:
    table = pa.table({"=name": [*FORMULAS, "-1.5e3"]})
    escaped_path, raw_path = tmp_path / f"escaped.{extension}", tmp_path / f"raw.{extension}"
    report = convert_table(table, escaped_path)
    assert (report.escaped_cells, len(report.warnings)) == (7, 1)
    assert read_with_csv_module(escaped_path) == [[f"'{text}"] for text in ["=name", *FORMULAS]] + [["-1.5e3"]]
    assert not convert_table(table, raw_path, csv_raw=True).warnings
    assert read_with_csv_module(raw_path) == [[text] for text in ["=name", *FORMULAS, "-1.5e3"]]


def test_verification_and_csv_input_are_refused(tmp_path: Path) -> None:
    table, path = pa.table({"a": [1]}), tmp_path / "output.csv"
    with pytest.raises(nestwright.UsageError):
        convert_table(table, path, verify=True)
    assert not path.exists()
    convert_table(table, path)
    with pytest.raises(nestwright.Error):
        nestwright.rewrite(path, tmp_path / "output.parquet", Recipe())
    assert not (tmp_path / "output.parquet").exists()


def test_uuids_round_trip_through_verified_json(tmp_path: Path) -> None:
    value = uuid.UUID(int=0xABC << 70)
    table = pa.table({"id": pa.array([value.bytes, None], pa.uuid())})
    json_path, parquet_path = tmp_path / "output.jsonl", tmp_path / "output.parquet"
    convert_table(table, json_path, verify=True)
    assert json_path.read_text() == f'{{"id":"{value}"}}\n{{"id":null}}\n'
    schema = nestwright.read_schema(tmp_path / "input.parquet")
    nestwright.rewrite(json_path, parquet_path, Recipe(), schema=schema, verify=True)
    assert duckdb.execute("FROM read_parquet(?)", [str(parquet_path)]).fetchall() == [(value,), (None,)]
