"""JSON arrays and compressed text files, checked with independent readers and writers."""

import gzip
import json

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import run_command
from nestwright import Recipe

ROWS = [{"id": index, "user": {"name": f'é"}},{{{index}', "tags": [{"key": "]"}]}} for index in range(3)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
ARRAY = json.dumps(ROWS, indent=2).encode()
CODECS = {".gz": "gzip", ".zst": "zstd"}


def write_file(path, content):
    """Writes `content` to `path`, compressed according to its last extension."""
    with pa.output_stream(path, compression=CODECS.get(path.suffix)) as stream:
        stream.write(content)
    return path


def read_file(path):
    """Returns the content of `path`, decompressed according to its last extension."""
    with pa.input_stream(path, compression=CODECS.get(path.suffix)) as stream:
        return stream.read()


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("content", [LINES, ARRAY], ids=["lines", "array"])
@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.ndjson.zst", "a.geojsonl", "a.geojsonl.gz"])
def test_input_converts_without_options(tmp_path, name, content):
    nestwright.rewrite(write_file(tmp_path / name, content), tmp_path / "output.parquet", Recipe(), verify=True)
    assert pq.read_table(tmp_path / "output.parquet").to_pylist() == ROWS


def test_pipe_may_be_a_compressed_array():
    output = run_command("rewrite", "-", "--from", "jsonl", "-o", "-", stdin=gzip.compress(ARRAY))
    assert [json.loads(line) for line in output.splitlines()] == ROWS


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_output_of_many_blocks_is_readable(tmp_path, suffix):
    table = pa.table({"id": range(30_000), "text": [f"{index:0100}" for index in range(30_000)]})
    pq.write_table(table, tmp_path / "input.parquet")
    output = tmp_path / f"output.jsonl{suffix}"
    nestwright.rewrite(tmp_path / "input.parquet", output, Recipe(), verify=True)
    assert [json.loads(line) for line in read_file(output).splitlines()] == table.to_pylist()
    assert duckdb.read_json(str(output)).fetchall() == [tuple(row.values()) for row in table.to_pylist()]
    assert pl.read_ndjson(output).to_dicts() == table.to_pylist()


@pytest.mark.parametrize("suffix", CODECS)
def test_csv_output_is_compressed(tmp_path, suffix):
    source = write_file(tmp_path / "input.json", ARRAY)
    for name in ("output.csv", f"output.csv{suffix}"):
        nestwright.rewrite(source, tmp_path / name, Recipe())
    assert read_file(tmp_path / f"output.csv{suffix}") == read_file(tmp_path / "output.csv")


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.json.zst"])
def test_in_place_keeps_array_and_compression(tmp_path, name):
    path = write_file(tmp_path / name, b'[{"a": 1.10, "s": {\n}, "l": [\n1,\n2]},\n {"a": 2}]')
    nestwright.rewrite_in_place(path, Recipe().rename({"a": "b"}), verify=True)
    assert read_file(path) == b'[\n{"b":1.10,"s":{},"l":[1,2]},\n{"b":2,"s":null,"l":null}\n]\n'


def test_in_place_keeps_the_layout_of_each_file(tmp_path):
    array = write_file(tmp_path / "array.json", b'[{"a":1}]')
    lines = write_file(tmp_path / "lines.json.zst", b'{"a":2}')
    misnamed = tmp_path / "misnamed.json"
    misnamed.write_bytes(gzip.compress(b'{"a":3}'))
    nestwright.rewrite_in_place(tmp_path, Recipe().rename({"a": "b"}))
    assert json.loads(read_file(array)) == [{"b": 1}]
    assert read_file(lines) == b'{"b":2}\n'
    assert gzip.decompress(misnamed.read_bytes()) == b'{"b":3}\n'


def test_directory_outputs_have_matching_names_and_contents(tmp_path):
    source = tmp_path / "input"
    source.mkdir()
    write_file(source / "a.json.gz", ARRAY)
    write_file(source / "b.jsonl.zst", LINES)
    nestwright.rewrite(source, tmp_path / "parquet", Recipe(), target_format="parquet")
    assert list_names(tmp_path / "parquet") == ["a.parquet", "b.parquet"]
    assert pq.read_table(tmp_path / "parquet").to_pylist() == ROWS * 2

    nestwright.rewrite(source, tmp_path / "json", Recipe())
    for name in ("a.json.gz", "b.jsonl.zst"):
        assert [json.loads(line) for line in read_file(tmp_path / "json" / name).splitlines()] == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", ARRAY[:-1]),
        ("a.json.gz", gzip.compress(LINES, mtime=0)[:-1]),
        ("a.json.zst", pa.compress(LINES, "zstd", asbytes=True)[:-1]),
    ],
    ids=["array", "gzip", "zstd"],
)
@pytest.mark.parametrize("has_schema", [False, True])
def test_truncated_input_leaves_no_output(tmp_path, name, content, has_schema):
    path = tmp_path / name
    path.write_bytes(content)
    schema = pa.Table.from_pylist(ROWS).schema if has_schema else None
    with pytest.raises(nestwright.DataError):
        nestwright.rewrite(path, tmp_path / "output.parquet", Recipe(), schema=schema)
    with pytest.raises(nestwright.DataError):
        nestwright.rewrite_in_place(path, Recipe().rename({"id": "key"}), schema=schema)
    assert list_names(tmp_path) == [name]
    assert path.read_bytes() == content
