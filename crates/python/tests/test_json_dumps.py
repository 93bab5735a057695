"""Gzipped dumps in the shape of three APIs, whose types drift between files, land as flat Parquet in one command."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import run_command
from nestwright import Recipe

FILE_COUNT = 3
ROWS_PER_FILE = 400
ROW_COUNT = FILE_COUNT * ROWS_PER_FILE


def create_cloudtrail_event(index):
    day = index // ROWS_PER_FILE
    parameters = [None, {"maxResults": "100", "policy": "{}"}, {"maxResults": index, "policy": {"Version": "2012"}}]
    identity = {"type": "AssumedRole", "sessionContext": {"webIdFederationData": {}, "mfa": [False, "true"][day % 2]}}
    return {
        "eventID": f"event{index}",
        "eventVersion": ["1.08", 1.09, "1.10"][day],
        "userIdentity": identity,
        "requestParameters": parameters[day],
        "responseElements": None,
        "resources": [{"ARN": f"arn:aws:s3:::bucket{index}"}] * (index % 3),
    }


def create_stripe_charge(index):
    day = index // ROWS_PER_FILE
    return {
        "id": f"ch_{index}",
        "amount": index + [0, 0, 0.5][day],
        "created": 1_700_000_000 + index,
        "customer": [f"cus_{index}", None, {"id": f"cus_{index}", "balance": 0}][day],
        "metadata": {f"order_{index}": [str(index), index, True][day]},
        "billing_details": {"address": {"postal_code": [9008, "LS1 4DY", None][day], "line2": None}},
        "refunds": {"object": "list", "data": []},
    }


def create_github_event(index):
    day = index // ROWS_PER_FILE
    payloads = [
        {"commits": [{"sha": f"{index:040x}", "author": {"name": "Åsa 🦀"}}], "comment": index},
        {"issue": {"reactions": {"+1": index, "-1": 0}, "labels": ["bug", {"name": "bug"}]}},
        {"comment": {"body": 'line 1\n"line 2"'}},
    ]
    return {"id": [index, str(index), str(index)][day], "actor": {"id": 2**53 + index}, "payload": payloads[day]}


def format_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@dataclass(frozen=True)
class Dump:
    create_row: Callable
    format_file: Callable
    steps: list
    # The values of some output columns in the first row of each file.
    expected_values: dict


DUMPS = {
    "cloudtrail": Dump(
        create_cloudtrail_event,
        lambda rows: json.dumps({"Records": rows}),
        ["--explode", "Records", "--select", "Records.*"],
        {
            "event_id": ["event0", "event400", "event800"],
            "event_version": ["1.08", "1.09", "1.10"],
            "user_identity_session_context_mfa": ["false", "true", "false"],
            "request_parameters_max_results": [None, "100", "800"],
            "request_parameters_policy": [None, '"{}"', '{"Version":"2012"}'],
        },
    ),
    "stripe": Dump(
        create_stripe_charge,
        lambda rows: json.dumps(rows, indent=2),
        [],
        {
            "id": ["ch_0", "ch_400", "ch_800"],
            "amount": [0, 400, 800.5],
            "customer": ['"cus_0"', None, '{"id":"cus_800","balance":0}'],
            "metadata": [{"order_0": "0"}, {"order_400": "400"}, {"order_800": "true"}],
            "billing_details_address_postal_code": ["9008", "LS1 4DY", None],
        },
    ),
    "github": Dump(
        create_github_event,
        format_lines,
        [],
        {
            "id": ["0", "400", "800"],
            "actor_id": [2**53, 2**53 + 400, 2**53 + 800],
            "payload_comment": ["0", None, r'{"body":"line 1\n\"line 2\""}'],
            "payload_issue_labels": [None, ['"bug"', '{"name":"bug"}'], None],
            "payload_issue_reactions_plus_1": [None, 400, None],
        },
    ),
}


@pytest.fixture(scope="module", params=DUMPS)
def landed_dump(request, tmp_path_factory):
    """A `Dump`, and the directory of its Parquet files."""
    dump, directory = DUMPS[request.param], tmp_path_factory.mktemp(request.param)
    (directory / "input").mkdir()
    for day in range(FILE_COUNT):
        rows = [dump.create_row(day * ROWS_PER_FILE + index) for index in range(ROWS_PER_FILE)]
        (directory / "input" / f"{day}.json.gz").write_bytes(gzip.compress(dump.format_file(rows).encode()))
    output = directory / "output.parquet"
    steps = [*dump.steps, "--flatten", "--rename-all", "sql"]
    run_command("rewrite", directory / "input", "-o", output, *steps, "--verify")
    return dump, output


def normalize_value(value):
    """Returns `value` with text as `str`, and with a map as a `dict`, whichever form the reader gave them."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {entry["key"]: entry["value"] for entry in value}
    if isinstance(value, list):
        return [normalize_value(element) for element in value]
    return value.decode() if isinstance(value, bytes) else value


def assert_expected_rows(dump, rows):
    """Asserts that the dicts `rows`, in any order, are those of `dump`."""
    assert len(rows) == ROW_COUNT
    key_name, keys = next(iter(dump.expected_values.items()))
    rows_by_key = {row[key_name]: row for row in rows}
    actual = {name: [normalize_value(rows_by_key[key][name]) for key in keys] for name in dump.expected_values}
    assert actual == dump.expected_values


def test_files_have_one_flat_schema(landed_dump):
    schemas = [pq.read_schema(path) for path in landed_dump[1].iterdir()]
    assert schemas == [schemas[0]] * FILE_COUNT
    assert not any(pa.types.is_struct(field.type) for field in schemas[0])


def test_duckdb_reads_the_directory(landed_dump):
    dump, output = landed_dump
    relation = duckdb.read_parquet(f"{output}/*.parquet")
    assert_expected_rows(dump, [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()])


def test_polars_reads_the_directory(landed_dump):
    dump, output = landed_dump
    assert_expected_rows(dump, pl.read_parquet(output).to_dicts())


def test_spark_reads_the_directory(landed_dump, spark):
    dump, output = landed_dump
    assert_expected_rows(dump, [row.asDict() for row in spark.read.parquet(str(output)).collect()])


def test_types_and_conflict_errors_are_keywords(tmp_path):
    source, output = tmp_path / "input.jsonl", tmp_path / "output.parquet"
    source.write_text(format_lines([{"n": 1, "tags": []}, {"n": "2", "tags": {"a": 1}}]))
    with pytest.raises(nestwright.DataError):
        nestwright.rewrite(source, output, Recipe(), on_conflict="error")
    types = {"n": pa.int16(), "tags": "map<string,int>"}
    report = nestwright.rewrite(source, output, Recipe(), on_conflict="error", types=types)
    assert not report.warnings
    assert pq.read_table(output).to_pylist() == [{"n": 1, "tags": []}, {"n": 2, "tags": [("a", 1)]}]
