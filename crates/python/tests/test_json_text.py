"""From JSON Lines to JSON Lines, a value that no step casts keeps its text."""

from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import run_command
from nestwright import Recipe, Schema

TOKEN_LISTS = [
    ["961425548.08470054", "1.10", "1E+2", "-0", "-0.0"],
    ["7", "9007199254740993", "NaN", '"Infinity"', "1e400"],
    ['"\\u00e9\\/"', '"é"', '""', '"\\ud83d\\ude00"', "null"],
]
# Each case has an input line, a recipe and the expected output line. `@` is a placeholder for the value.
STEP_CASES = {
    "rename": ('{"a":@}', Recipe().rename({"a": "b"}), '{"b":@}'),
    "flatten": ('{"s":{"l":[{"a":@}]}}', Recipe().flatten(), '{"s_l":[{"a":@}]}'),
    "explode": ('{"a":@,"l":[[@]]}', Recipe().explode("l").explode("l"), '{"a":@,"l":@}'),
    "cast_of_sibling": ('{"s":{"a":@,"n":1}}', Recipe().cast({"s.n": "string"}), '{"s":{"a":@,"n":"1"}}'),
    "nest_and_add": ('{"a":@}', Recipe().nest("s", "a").add("s.n", "int", default=1), '{"s":{"a":@,"n":1}}'),
}


def write_lines(path, template, tokens):
    path.write_text("".join(template.replace("@", token) + "\n" for token in tokens), encoding="utf-8")
    return path


@pytest.mark.parametrize("tokens", TOKEN_LISTS, ids=["decimals", "no_numeric_type", "strings"])
@pytest.mark.parametrize("step", STEP_CASES)
def test_value_keeps_its_text(tmp_path, step, tokens):
    input_line, recipe, output_line = STEP_CASES[step]
    path = write_lines(tmp_path / "input.jsonl", input_line, tokens)
    nestwright.rewrite_in_place(path, recipe, verify=True)
    assert path.read_bytes() == write_lines(tmp_path / "expected.jsonl", output_line, tokens).read_bytes()


def test_head_and_pipe_keep_text(tmp_path):
    path = write_lines(tmp_path / "input.jsonl", '{"a":@}', TOKEN_LISTS[0])
    assert run_command("head", path, "--format", "jsonl") == path.read_text()
    (tmp_path / "schema.ddl").write_text("a double")
    for options in ([], ["--schema", tmp_path / "schema.ddl"]):
        output = run_command("rewrite", "-", "--from", "jsonl", "-o", "-", *options, stdin=path.read_bytes())
        assert output == path.read_text()


def test_cast_of_copy_leaves_original_text(tmp_path, convert_file):
    source = write_lines(tmp_path / "input.jsonl", '{"a":@}', ["1.50", "null"])
    output = convert_file(source, Recipe().copy({"a": "b"}).cast({"b": "decimal(4,3)"}), "output.jsonl")
    assert output.read_text().split() == ['{"a":1.50,"b":1.500}', '{"a":null,"b":null}']


def test_conform_to_same_type_keeps_text(tmp_path, convert_file):
    source = write_lines(tmp_path / "input.jsonl", '{"a":@}', ["1.50", "2"])
    output = convert_file(source, Recipe().conform(Schema.parse("a double not null")), "output.jsonl")
    assert output.read_text() == source.read_text()


@pytest.mark.parametrize(
    "recipe", [Recipe().cast({"l": "array<string>"}), Recipe().conform(Schema.parse("l array<string>"))]
)
def test_conversion_to_string_quotes_numbers_without_numeric_type(tmp_path, convert_file, recipe):
    source = write_lines(tmp_path / "input.jsonl", '{"l":[@]}', ["7,1e400"])
    assert convert_file(source, recipe, "output.jsonl").read_text() == '{"l":["7","1e400"]}\n'


def test_declared_type_converts_only_values_of_another_json_type(tmp_path, convert_file):
    source = tmp_path / "input.jsonl"
    source.write_text(
        '{"n":1.10,"s":"\\u0041","t":"2024-05-01 09:30:00+02:00","m":{"k":1.0}}\n{"n":"1.10","s":{"a":\n1}}'
    )
    output = convert_file(
        source, None, "output.jsonl", schema=Schema.parse("n double, s string, t timestamp, m map<string,int>")
    )
    assert output.read_text().splitlines() == [
        '{"n":1.10,"s":"\\u0041","t":"2024-05-01 09:30:00+02:00","m":{"k":1.0}}',
        '{"n":1.1,"s":"{\\"a\\":\\n1}","t":null,"m":null}',
    ]


@pytest.mark.parametrize(
    "token, expected",
    [
        ("0.10000000000000001", 0.1),
        ("0.30000000000000004", 0.1 + 0.2),
        ("961425548.08470054", Decimal("961425548.08470054")),
        ("0.12345678901234567", Decimal("0.12345678901234567")),
    ],
)
def test_number_is_inferred_as_double_only_if_it_round_trips(tmp_path, convert_file, token, expected):
    [value] = pq.read_table(convert_file(write_lines(tmp_path / "input.jsonl", '{"a":@}', [token])))["a"].to_pylist()
    assert (type(value), value) == (type(expected), expected)
