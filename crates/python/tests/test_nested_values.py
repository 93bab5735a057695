"""`parse_json`, `parse_variant`, `to_json`, `pivot` and zipped `explode`: saved recipes, and outputs in other readers."""

import json
import pickle
import random

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import expect_plan_error
from nestwright import Recipe

ROW_COUNT = 3000


def test_resolved_recipe_keeps_naming_functions_and_letter_case_settings():
    table = pa.table({"P": ['{"a": 1}'], "m": pa.array([[("k", 2)]], pa.map_(pa.string(), pa.int64()))})
    inner = Recipe(ignore_case=True).parse_json("p").rename_with(lambda path: path[-1].upper())
    resolved = Recipe().pivot("m").then(inner).resolve(table).flatten()
    assert resolved.plan(table.schema).output.to_ddl() == "P_A BIGINT,M_K BIGINT"


def test_resolved_recipe_is_saved_and_pickled_with_its_types(tmp_path):
    table = pa.table({"p": ['{"a": [1], "mixed": 1}', '{"mixed": {}, "tags": [{"key": "x:y", "value": 0.5}]}']})
    recipe = Recipe().parse_json("p").pivot("p.tags")
    with expect_plan_error("unresolved", "p"):
        recipe.plan(table.schema)
    expected = recipe.apply(table)
    assert expected["p"][1]["tags"].as_py() == {"x:y": 0.5}

    resolved = recipe.resolve(table)
    resolved.save(tmp_path / "recipe.toml")
    for restored in [Recipe.load(tmp_path / "recipe.toml"), pickle.loads(pickle.dumps(resolved))]:
        assert restored.apply(table.slice(0, 1)).equals(expected.slice(0, 1))


def test_recipe_with_a_naming_function_is_not_saved(tmp_path):
    with pytest.raises(nestwright.PlanError):
        Recipe().rename_with(str).save(tmp_path / "recipe.toml")
    assert not list(tmp_path.iterdir())


def generate_row(rng, index):
    """Returns a row whose values increase with `index`, so that statistics can exclude pages and row groups."""

    def or_null(value):
        return None if rng.random() < 0.15 else value

    document = {"n": or_null(index // 7), "s": or_null(f"s{index // 200:02}")}
    entries = [("n", or_null(index // 7)), ("other", -index)]
    length = rng.randrange(3)
    return {
        "id": index,
        "text": or_null(json.dumps(document)),
        "s": or_null(document),
        "m": or_null(rng.sample(entries, rng.randrange(3))),
        "x": [or_null(index // 7 + offset) for offset in range(length)],
        "y": [or_null(document["s"]) for _ in range(length)] or or_null([]),
    }


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The paths of a file by pyarrow and of a file with Variants by DuckDB, and the rows of both."""
    directory = tmp_path_factory.mktemp("sources")
    rng = random.Random(3)
    rows = [generate_row(rng, index) for index in range(ROW_COUNT)]
    types = {"m": pa.map_(pa.string(), pa.int64())}
    table = pa.table({name: pa.array([row[name] for row in rows], types.get(name)) for name in rows[0]})
    plain_path, variant_path = directory / "plain.parquet", directory / "variant.parquet"
    options = {"row_group_size": 700, "data_page_size": 256, "write_batch_size": 50, "write_page_index": True}
    pq.write_table(table, plain_path, dictionary_pagesize_limit=512, **options)
    query = f"select id, s::variant as v from '{plain_path}'"
    duckdb.sql(f"copy ({query}) to '{variant_path}' (row_group_size 2048)")
    return {"plain": plain_path, "variant": variant_path}, rows


def extract_document(row):
    document = row["s"] or {}
    return [(row["id"], document.get("n"), document.get("s"))]


def extract_text(row):
    return extract_document({"id": row["id"], "s": json.loads(row["text"] or "null")})


def extract_json(row):
    return [(row["id"], row["s"] and json.dumps(row["s"], separators=(",", ":")))]


def extract_entries(row):
    entries = dict(row["m"] or [])
    return [(row["id"], entries.get("n"), entries.get("other"))]


def extract_elements(row):
    pairs = enumerate(zip(row["x"], row["y"] or [], strict=True))
    return [(row["id"], x, y, index) for index, (x, y) in pairs] or [(row["id"], None, None, None)]


FILTER_CASES = {
    "parse_json": ("plain", Recipe().keep("id", "text").parse_json("text").flatten(), extract_text),
    "parse_variant": ("variant", Recipe().parse_variant("v").flatten(), extract_document),
    "to_json": ("plain", Recipe().keep("id", "s").to_json("s"), extract_json),
    "pivot": ("plain", Recipe().keep("id", "m").pivot("m").flatten(), extract_entries),
    "explode": ("plain", Recipe().keep("id", "x", "y").explode("x", "y", index="i"), extract_elements),
}


def query_duckdb(path, condition):
    return duckdb.sql(f"select * from '{path}' where {condition}").fetchall()


def query_polars(path, condition):
    frame = pl.scan_parquet(path)
    # Polars does not compare an extension type, such as JSON, with a string.
    extension_names = [name for name, dtype in frame.collect_schema().items() if isinstance(dtype, pl.BaseExtension)]
    frame = frame.with_columns(pl.col(name).ext.storage() for name in extension_names)
    return frame.filter(pl.sql_expr(condition)).collect().rows()


def query_datafusion(path, condition):
    context = datafusion.SessionContext(
        datafusion.SessionConfig({"datafusion.execution.parquet.pushdown_filters": "true"})
    )
    context.register_parquet("t", str(path))
    return [tuple(row.values()) for row in context.sql(f"select * from t where {condition}").to_pylist()]


def list_filters(name, values):
    """Returns SQL conditions on the column `name`, each with the equivalent function of a value."""
    present = sorted(value for value in values if value is not None)
    filters = [(f"{name} is null", lambda value: value is None)]
    for bound in [present[0], present[len(present) // 2], present[-1]]:
        filters.append((f"{name} = {bound!r}", lambda value, bound=bound: value == bound))
        filters.append((f"{name} > {bound!r}", lambda value, bound=bound: value is not None and value > bound))
    return filters


@pytest.mark.parametrize("query", [query_duckdb, query_polars, query_datafusion])
@pytest.mark.parametrize("case", FILTER_CASES)
def test_filtered_read_equals_filtered_rows(sources, convert_file, case, query):
    paths, rows = sources
    source_name, recipe, extract_rows = FILTER_CASES[case]
    output = convert_file(paths[source_name], recipe)
    expected = [output_row for row in rows for output_row in extract_rows(row)]
    assert sorted(query(output, "true"), key=repr) == sorted(expected, key=repr)
    for position, name in list(enumerate(pq.read_schema(output).names))[1:]:
        for condition, matches in list_filters(name, [row[position] for row in expected]):
            expected_rows = [row for row in expected if matches(row[position])]
            assert sorted(query(output, condition), key=repr) == sorted(expected_rows, key=repr), condition
