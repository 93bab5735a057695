"""The `nullify` and `hash` steps: their values, and that no original value or key reaches an output."""

import hmac
import json
import pickle
import subprocess
import uuid

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import COMMAND, expect_plan_error, run_command, write_table
from nestwright import Recipe

KEY_VARIABLE = "NESTWRIGHT_TEST_HASH_KEY"
KEY = "the-key-0123456789-é"
SECRET = "ann.lee.secret@example.com"


@pytest.fixture(autouse=True)
def set_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)


def compute_digest(value):
    if value is None:
        return None
    message = value if isinstance(value, bytes) else str(value).encode()
    return hmac.new(KEY.encode(), message, "sha256").hexdigest()


def build_hash_recipe(*paths):
    return Recipe().hash(*paths, hash_key_env=KEY_VARIABLE)


def build_nested_table():
    return pa.table(
        {
            "id": [1, 2, 3],
            "email": pa.array([SECRET, None, SECRET]).dictionary_encode(),
            "user": [{"email": SECRET, "age": 3}, None, {"email": None, "age": None}],
            "contacts": [[{"email": SECRET}, None], [], None],
            "aliases": [[SECRET, None], None, []],
            "labels": pa.array([[("a", SECRET)], [], None], pa.map_(pa.string(), pa.string())),
        }
    )


NESTED_PATHS = ["**.email", "aliases", "labels.value"]


def build_masked_rows(mask, aliases):
    return [
        {
            "id": 1,
            "email": mask,
            "user": {"email": mask, "age": 3},
            "contacts": [{"email": mask}, None],
            "aliases": aliases[0],
            "labels": [("a", mask)],
        },
        {"id": 2, "email": None, "user": None, "contacts": [], "aliases": aliases[1], "labels": []},
        {
            "id": 3,
            "email": mask,
            "user": {"email": None, "age": None},
            "contacts": None,
            "aliases": aliases[2],
            "labels": None,
        },
    ]


@pytest.mark.parametrize("input_name", ["input.parquet", "input.arrow"])
@pytest.mark.parametrize("output_name", ["output.parquet", "output.arrow", "output.jsonl"])
@pytest.mark.parametrize("step", ["nullify", "hash"])
def test_no_value_or_key_is_in_output(tmp_path, convert_file, input_name, output_name, step):
    table = build_nested_table()
    source = write_table(tmp_path / input_name, table, compression="none", write_page_index=True)
    assert SECRET.encode() in source.read_bytes()
    digest = compute_digest(SECRET)
    if step == "nullify":
        recipe, expected = Recipe().nullify(*NESTED_PATHS), build_masked_rows(None, [None] * 3)
    else:
        recipe, expected = build_hash_recipe(*NESTED_PATHS), build_masked_rows(digest, [[digest, None], None, []])
    options = {"compression": "none"} if output_name == "output.parquet" else {}
    output = convert_file(source, recipe, output_name, **options)
    content = output.read_bytes()
    assert SECRET[:12].encode() not in content
    assert KEY.encode() not in content
    assert (digest.encode() in content) == (step == "hash")
    if output_name != "output.jsonl":
        actual = pq.read_table(output) if output_name == "output.parquet" else pa.ipc.open_file(output).read_all()
        assert actual.to_pylist() == expected
        assert step == "hash" or actual.schema.types == table.schema.types


def test_bloom_filter_of_nullified_column_is_not_copied(tmp_path, convert_file):
    source = tmp_path / "input.parquet"
    duckdb.sql(f"COPY (SELECT i AS id, 'user' || i % 5 AS email FROM range(5000) t(i)) TO '{source}'")
    query = "SELECT bloom_filter_offset, stats_min_value FROM parquet_metadata('{}') WHERE path_in_schema = 'email'"
    assert None not in duckdb.sql(query.format(source)).fetchall()[0]
    output = convert_file(source, Recipe().nullify("email"))
    assert duckdb.sql(query.format(output)).fetchall() == [(None, None)]
    assert duckdb.sql(f"SELECT count(*), count(email) FROM '{output}'").fetchall() == [(5000, 0)]


@pytest.mark.parametrize("path", ["user", "contacts", "labels", "id"])
def test_nullify_whole_field(tmp_path, convert_file, path):
    table = build_nested_table()
    table = table.cast(table.schema.set(0, pa.field("id", pa.int64(), nullable=False)))
    output = pq.read_table(convert_file(write_table(tmp_path / "input.parquet", table), Recipe().nullify(path)))
    assert output[path].null_count == 3
    assert output[path].type == table[path].type
    assert output.drop_columns(path).to_pylist() == table.drop_columns(path).to_pylist()


@pytest.mark.parametrize("recipe", [Recipe().nullify("e"), build_hash_recipe("e")], ids=["nullify", "hash"])
def test_values_of_polars_enum_are_not_in_metadata(tmp_path, convert_file, recipe):
    pl.DataFrame({"e": pl.Series([SECRET], dtype=pl.Enum([SECRET]))}).write_parquet(tmp_path / "input.parquet")
    assert SECRET.encode() not in convert_file(tmp_path / "input.parquet", recipe, "output.arrow").read_bytes()


def test_masking_before_and_after_explode(tmp_path, convert_file):
    source = write_table(tmp_path / "input.parquet", {"a": [SECRET], "b": [[SECRET, None]], "c": [SECRET]})
    output = convert_file(source, build_hash_recipe("a").explode("b").then(build_hash_recipe("b")).nullify("c"))
    digest = compute_digest(SECRET)
    assert pq.read_table(output).to_pydict() == {"a": [digest] * 2, "b": [digest, None], "c": [None] * 2}


@pytest.mark.parametrize(
    "array",
    [
        *(pa.array(["x", "", None, "é" * 100, ""], t) for t in [pa.string(), pa.large_string(), pa.string_view()]),
        *(pa.array([b"x", b"\xff\0", None], t) for t in [pa.binary(), pa.large_binary(), pa.binary_view()]),
        pa.array([b"ab", None, b"cd"], pa.binary(2)),
        pa.array([0, -(2**63), None, 42], pa.int64()),
        pa.array([0, 2**64 - 1, None], pa.uint64()),
        pa.array([0, -5, None, -5], pa.int8()).dictionary_encode(),
        pa.DictionaryArray.from_arrays([0, 1, None, 2, 1], ["a", "b", None, "unused"]),
        pa.array([None, None], pa.dictionary(pa.int8(), pa.string())),
        pa.RunEndEncodedArray.from_arrays([2, 3, 4], ["a", None, "b"]),
        pa.nulls(3),
        pa.array([str(index % 20_000) for index in range(50_000)]),
    ],
    ids=lambda array: str(array.type),
)
def test_hash_equals_python_hmac(array):
    array = array[1:]
    output = build_hash_recipe("a").apply(pa.table({"a": array}))
    output.validate(full=True)
    assert output["a"].type == pa.string()
    assert output["a"].to_pylist() == [compute_digest(value) for value in array.to_pylist()]


def test_hash_removes_annotation():
    value = uuid.UUID(int=7)
    table = pa.table({"u": pa.array([value.bytes], pa.uuid()), "j": pa.array(["{}"], pa.json_())})
    output = build_hash_recipe("u", "j").apply(table)
    assert output.schema.types == [pa.string()] * 2
    assert output.to_pylist() == [{"u": compute_digest(value.bytes), "j": compute_digest("{}")}]


def test_json_to_json(tmp_path, convert_file):
    source = tmp_path / "input.jsonl"
    source.write_text(json.dumps({"a": SECRET, "b": 12, "c": {"d": SECRET}, "e": 1.5}) + "\n")
    output = convert_file(source, build_hash_recipe("a", "b").nullify("c.d"), "output.jsonl")
    row = json.loads(output.read_text())
    assert (row["a"], row["b"], row["c"].get("d"), row["e"]) == (compute_digest(SECRET), compute_digest(12), None, 1.5)


@pytest.mark.parametrize("value", [1.5, True, {"b": "x"}, [1.5]], ids=str)
def test_hash_of_unsupported_type_is_rejected(value):
    with expect_plan_error("type", "a"):
        build_hash_recipe("a").apply(pa.table({"a": [value]}))


def test_nullify_of_map_key_is_rejected():
    with expect_plan_error("type", "labels.key"):
        Recipe().nullify("labels.key").apply(build_nested_table())


@pytest.mark.parametrize("recipe", [Recipe().nullify("j.email"), build_hash_recipe("j.email")], ids=["nullify", "hash"])
def test_path_into_json_text_is_rejected(recipe):
    with pytest.raises(nestwright.PlanError):
        recipe.apply(pa.table({"j": pa.array(['{"email": "a"}'], pa.json_())}))


@pytest.mark.parametrize("recipe", [Recipe().nullify("day"), build_hash_recipe("day")], ids=["nullify", "hash"])
def test_masking_partition_key_is_rejected(tmp_path, recipe):
    write_table(tmp_path / "in" / "day=1" / "0.parquet", {"day": [1], "a": [2]})
    with pytest.raises(nestwright.Error, match="partition"):
        nestwright.rewrite(tmp_path / "in", tmp_path / "out", recipe)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("key", [None, ""])
def test_unset_or_empty_key_is_rejected_before_writing(tmp_path, monkeypatch, dataset, key):
    if key is None:
        monkeypatch.delenv(KEY_VARIABLE)
    else:
        monkeypatch.setenv(KEY_VARIABLE, key)
    with expect_plan_error("environment", None):
        nestwright.rewrite(dataset, tmp_path / "out", build_hash_recipe("age"))
    assert not (tmp_path / "out").exists()


def test_key_is_not_in_recipe_plan_report_or_dataset(tmp_path, dataset, people):
    recipe = build_hash_recipe("name.first")
    plan = recipe.plan(people.schema)
    report = nestwright.rewrite(dataset, tmp_path / "out", recipe)
    contents = [pickle.dumps(recipe), pickle.dumps(plan), f"{recipe!r} {plan!r} {report!r}".encode()]
    contents += [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(KEY[:12].encode() in content for content in contents)


def test_command_and_recipe_file(tmp_path):
    source = write_table(tmp_path / "input.parquet", {"a": [SECRET], "b": [SECRET]})
    recipe_file = tmp_path / "recipe.toml"
    recipe_file.write_text(f'[[steps]]\nhash = ["a"]\nhash-key-env = "{KEY_VARIABLE}"\n[[steps]]\nnullify = ["b"]\n')
    flags = ["--hash", "a", "--hash-key-env", KEY_VARIABLE, "--nullify", "b"]
    for index, steps in enumerate([flags, ["--recipe", recipe_file]]):
        output = tmp_path / f"{index}.parquet"
        report = run_command("rewrite", source, "-o", output, "--json", *steps)
        assert KEY[:12] not in report
        assert SECRET not in report
        assert duckdb.sql(f"FROM '{output}'").fetchall() == [(compute_digest(SECRET), None)]


@pytest.mark.parametrize(
    "steps",
    [["--hash", "a"], ["--hash", "a", "--hash-key-env", KEY]],
    ids=["no variable", "key instead of variable"],
)
def test_command_requires_variable_name(tmp_path, steps):
    source = write_table(tmp_path / "input.parquet", {"a": [SECRET]})
    command = [*COMMAND, "rewrite", str(source), "-o", str(tmp_path / "output.parquet"), *steps]
    result = subprocess.run(command, capture_output=True, check=False)
    assert result.returncode != 0
    assert b"--hash-key-env" in result.stderr
    assert KEY.encode() not in result.stderr
    assert not (tmp_path / "output.parquet").exists()


@pytest.mark.parametrize("recipe", [Recipe().nullify("a"), build_hash_recipe("a")], ids=["nullify", "hash"])
def test_footer_patch_is_rejected(tmp_path, recipe):
    source = write_table(tmp_path / "input.parquet", {"a": [SECRET], "b": [1]})
    content = source.read_bytes()
    with pytest.raises(nestwright.Error):
        nestwright.rewrite_in_place(source, recipe, patch_footer=True)
    assert source.read_bytes() == content
