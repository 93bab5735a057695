"""Files that deviate from a specification. Each is read as other readers read it, or causes a specific error."""

import json
import struct
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error, read_head, run_command, write_table
from nestwright import Recipe
from parquet_builder import I64, INT32, REPEATED, REQUIRED, build_group, build_leaf, write_file

INTEGER = build_leaf(INT32)
RENAME = Recipe().rename({"a": "b"})


@pytest.mark.parametrize(
    "leaf, value, keys, expected",
    [
        (build_leaf(INT32, converted=5, precision=4), 12, None, Decimal(12)),
        (build_leaf(INT32, converted=24), None, None, None),
        (INTEGER, 12, {"row_count": I64(1)}, 12),
    ],
    ids=["decimal_without_scale", "converted_type_24", "key_value_is_not_a_string"],
)
def test_deviating_footer_is_read_as_pyarrow_reads_it(tmp_path, convert_file, leaf, value, keys, expected):
    source = write_file(tmp_path / "input.parquet", [leaf.with_name("a")], [{"a": value}], keys)
    assert read_head(source).to_pylist() == pq.read_table(source).to_pylist() == [{"a": expected}]
    assert pq.read_table(convert_file(source, RENAME)).to_pylist() == [{"b": expected}]


def test_page_index_outside_file_is_dropped_with_warning(tmp_path):
    index_ranges = {4: I64(1 << 20), 5: 8, 6: I64(1 << 21), 7: 8}
    source = write_file(tmp_path / "input.parquet", [INTEGER.with_name("a")], [{"a": 1}], chunk_members=index_ranges)
    report = nestwright.rewrite(source, tmp_path / "output.parquet", RENAME, verify=True)
    assert any("index" in warning for warning in report.warnings)
    assert not pq.read_metadata(tmp_path / "output.parquet").row_group(0).column(0).has_offset_index


def test_verify_accepts_two_level_list_of_maps(tmp_path, convert_file):
    entries = build_group(INTEGER.with_name("key", REQUIRED), INTEGER.with_name("value")).with_name(
        "key_value", REPEATED
    )
    maps = build_group(build_group(entries, converted=1).with_name("array", REPEATED), converted=3)
    row = {"a": {"array": [{"key_value": [{"key": 1, "value": 2}]}]}}
    source = write_file(tmp_path / "input.parquet", [maps.with_name("a")], [row])
    assert pq.read_table(convert_file(source, RENAME)).to_pylist() == [{"b": [[(1, 2)]]}]


def test_boundary_times_are_shown_and_read_back_from_json(tmp_path, convert_file):
    source = tmp_path / "input.parquet"
    query = "select 'infinity'::timestamp t, '-infinity'::date d, time '24:00:00' e, timestamp '290000-01-01' f"
    duckdb.sql(query).to_parquet(str(source))
    expected = {"t": "infinity", "d": "-infinity", "e": "24:00:00", "f": "+290000-01-01T00:00:00"}
    lines = convert_file(source, output_name="output.jsonl")
    assert json.loads(lines.read_text()) == expected
    assert run_command("head", source).splitlines()[-1].split() == list(expected.values())
    restored = convert_file(lines, schema=nestwright.read_schema(source))
    assert duckdb.sql(f"from '{restored}' except {query}").fetchall() == []


def test_zone_with_utc_prefix_is_shown(tmp_path):
    source = write_table(tmp_path / "input.arrow", {"t": pa.array([[0]], pa.list_(pa.timestamp("s", "UTC-05:30")))})
    assert "[1969-12-31T18:30:00-05:30]" in run_command("head", source)


@pytest.mark.parametrize("input_name", ["input.parquet", "input.arrow", "input.arrows"])
@pytest.mark.parametrize("output_name", ["output.parquet", "output.arrow"])
def test_metadata_that_is_not_utf8_is_kept(tmp_path, convert_file, input_name, output_name):
    schema = pa.schema([pa.field("a", pa.duration("s"), metadata={b"k\xe9": b"\x80"})], {b"pickle": b"\x80\x04\x00"})
    output = convert_file(write_table(tmp_path / input_name, pa.table([[1]], schema)), RENAME, output_name)
    output_schema = pq.read_schema(output) if output.suffix == ".parquet" else pa.ipc.open_file(output).schema
    assert output_schema.field("b").equals(schema.field("a").with_name("b"), check_metadata=True)
    assert output_schema.metadata[b"pickle"] == b"\x80\x04\x00"


def test_unaligned_variadic_buffer_counts_are_read(tmp_path, convert_file):
    """Polars 1.0 to 1.29 align this vector of 64-bit integers to 4 bytes."""
    source = write_table(tmp_path / "input.arrows", {"a": pa.array(["more than twelve bytes"], pa.string_view())})
    content = bytearray(source.read_bytes())

    def read_integer(code, offset):
        return struct.unpack_from(code, content, offset)[0]

    def follow_offset(offset):
        return offset + read_integer("<I", offset)

    def locate_field(table, index):
        return table + read_integer("<H", table - read_integer("<i", table) + 4 + 2 * index)

    # The second message is the batch. Its header gets 16 more bytes, with a copy of the vector.
    header = 8 + read_integer("<I", 4) + 8
    header_end = header + read_integer("<I", header - 4)
    counts_field = locate_field(follow_offset(locate_field(follow_offset(header), 2)), 4)
    vector = follow_offset(counts_field)
    content[header_end:header_end] = content[vector : vector + 12] + bytes(4)
    struct.pack_into("<I", content, counts_field, header_end - counts_field)
    struct.pack_into("<I", content, header - 4, header_end + 16 - header)
    source.write_bytes(content)
    assert pq.read_table(convert_file(source)).to_pylist() == [{"a": "more than twelve bytes"}]


@pytest.mark.parametrize("name, other_suffix", [("input.arrow", ".arrows"), ("input.arrows", ".arrow")])
def test_ipc_layout_is_kept_in_place(tmp_path, name, other_suffix):
    path = write_table(tmp_path / f"original{other_suffix}", {"a": [1]}).rename(tmp_path / name)
    prefix = path.read_bytes()[:4]
    nestwright.rewrite_in_place(path, RENAME, verify=True)
    assert path.read_bytes()[:4] == prefix
    assert read_head(path).to_pylist() == [{"b": 1}]


def test_error_names_unsupported_ipc_feature(tmp_path):
    (tmp_path / "old.feather").write_bytes(b"FEA1" + bytes(20) + b"FEA1")
    with pytest.raises(nestwright.DataError, match="Feather"):
        read_head(tmp_path / "old.feather")
    pl.DataFrame({"a": pl.Series([[1]], dtype=pl.List(pl.Int128))}).write_ipc(tmp_path / "wide.arrow")
    with pytest.raises(nestwright.DataError, match="Int128") as caught:
        read_head(tmp_path / "wide.arrow")
    assert caught.value.path.partition(".")[0] == "a"


def test_schema_of_directory_reports_unreadable_json(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}')
    (tmp_path / "b.jsonl").write_text("[1]")
    with pytest.raises(nestwright.DataError, match=r"line 1\b") as caught:
        nestwright.read_schema(tmp_path)
    assert caught.value.file == str(tmp_path / "b.jsonl")
    (tmp_path / "a.jsonl").write_text("[1]")
    with pytest.raises(nestwright.DataError, match=r"line 1\b") as caught:
        read_head(tmp_path)
    assert caught.value.file == str(tmp_path / "a.jsonl")


def test_head_includes_fields_of_files_beyond_row_limit(tmp_path):
    write_table(tmp_path / "1.parquet", {"a": [1], "s": [{"x": 1}]})
    write_table(tmp_path / "2.parquet", {"a": ["conflict"], "s": [{"y": 2}], "b": [3]})
    (tmp_path / "3.parquet").write_bytes(b"corrupt")
    assert read_head(tmp_path, rows=1).to_pylist() == [{"a": 1, "s": {"x": 1, "y": None}, "b": None}]


def test_explode_of_geometry_column_is_rejected():
    geo = {"primary_column": "g", "columns": {"g": {"encoding": "multipoint"}}}
    schema = pa.schema({"g": pa.list_(pa.struct({"x": pa.float64()}))}, {"geo": json.dumps(geo)})
    with expect_plan_error("type", "g") as caught:
        Recipe().explode("g").plan(schema)
    assert "geo" in str(caught.value).lower()
