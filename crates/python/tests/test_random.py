"""Random schemas, data, steps and writer settings, with pyarrow, Polars and DuckDB as writers and as readers.

The rows that each reader returns for the rewritten file must equal the output of the in-memory back end, which the
Rust tests compare with a row-by-row model. For a long run, set NESTWRIGHT_CASES.
"""

import datetime
import decimal
import os
import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import nestwright
from nestwright import Recipe

# For each leaf type, a function that derives a value from an integer.
VALUE_FACTORIES = {
    pa.bool_(): lambda number: number % 3 == 0,
    pa.int32(): lambda number: number,
    pa.int64(): lambda number: number * 2**40 + 1,
    pa.float64(): lambda number: number / 8,
    pa.string(): lambda number: f"é{number}",
    pa.binary(): lambda number: b"\xff\0%d" % number,
    pa.decimal128(20, 2): lambda number: decimal.Decimal(number).scaleb(-2),
    pa.date32(): lambda number: datetime.date.fromordinal(730_000 + number),
    pa.timestamp("us"): lambda number: datetime.datetime.min + datetime.timedelta(730_000, number),
}
CAST_TARGETS = {pa.int32(): "bigint", pa.int64(): "string", pa.date32(): "string", pa.bool_(): "int"}


def generate_fields(rng, depth):
    return [generate_field(rng, f"{'abcd'[n]}{depth}", depth) for n in range(rng.randint(1, 4))]


def generate_field(rng, name, depth):
    match rng.randrange(7) if depth < 3 else None:
        case 0 | 1 | 2:
            data_type = pa.struct(generate_fields(rng, depth + 1))
        case 3:
            data_type = pa.list_(generate_field(rng, "element", depth + 1))
        case 4 if rng.random() < 0.5:
            data_type = pa.map_(pa.string(), generate_field(rng, "value", depth + 1))
        case _:
            data_type = rng.choice(list(VALUE_FACTORIES))
    return pa.field(name, data_type, nullable=rng.random() < 0.8)


def generate_value(rng, field, row, null_probability):
    """Leaf values increase with the index `row`, so that readers can prune pages and row groups by statistics."""
    data_type = field.type
    if field.nullable and rng.random() < null_probability:
        return None
    if pa.types.is_struct(data_type):
        return {child.name: generate_value(rng, child, row, null_probability) for child in data_type}
    if pa.types.is_map(data_type):
        return [
            (key, generate_value(rng, data_type.item_field, row, null_probability)) for key in "xy"[: rng.randrange(3)]
        ]
    if pa.types.is_list(data_type):
        return [generate_value(rng, data_type.value_field, row, null_probability) for _ in range(rng.randrange(3))]
    return VALUE_FACTORIES[data_type](row + rng.randrange(3))


def write_with_pyarrow(rng, table, path):
    pq.write_table(
        table,
        path,
        compression=rng.choice(["none", "snappy", "snappy", "zstd", "gzip", "lz4", "brotli"]),
        data_page_version=rng.choice(["1.0", "2.0"]),
        use_dictionary=rng.random() < 0.5,
        row_group_size=rng.choice([40, 10_000]),
        max_rows_per_page=rng.choice([7, 20_000]),
        write_page_index=rng.random() < 0.7,
        write_page_checksum=rng.random() < 0.5,
        store_schema=rng.random() < 0.5,
        bloom_filter_options={
            path: {"ndv": 200}
            for path, data_type, is_in_list in walk_fields(table.schema)
            if data_type == pa.string() and not is_in_list
        },
    )


def write_with_polars(rng, table, path):
    codec = rng.choice(["zstd", "snappy", "lz4", "uncompressed"])
    row_group_size = rng.choice([40, 10_000])
    pl.DataFrame(table).write_parquet(
        path, compression=codec, row_group_size=row_group_size, data_page_size=rng.choice([64, 2**20])
    )


def write_with_duckdb(rng, table, path):
    options = f"COMPRESSION {rng.choice(['snappy', 'zstd', 'gzip'])}, PARQUET_VERSION {rng.choice(['V1', 'V2'])}"
    duckdb.register("random_table", table).execute(f"COPY random_table TO '{path}' ({options})")


def walk_fields(fields, prefix="", is_in_list=False):
    """Yields the path and the type of every field that is not in a map, and whether it is in a list."""
    for field in fields:
        path = prefix + field.name
        data_type = field.type
        children_are_in_list = is_in_list
        yield path, data_type, is_in_list
        while isinstance(data_type, pa.ListType | pa.LargeListType) and not pa.types.is_map(data_type):
            data_type = data_type.value_type
            children_are_in_list = True
        if pa.types.is_struct(data_type):
            yield from walk_fields(data_type, f"{path}.", children_are_in_list)


def generate_recipe(rng, schema):
    """Returns a recipe of at most four random steps that is valid for `schema` and keeps at least one column."""
    recipe = Recipe()
    for step_index in range(rng.randint(1, 4)):
        fields = list(walk_fields(pa.schema(recipe.plan(schema).output)))
        name = f"n{step_index}"
        path, data_type, _ = rng.choice(fields)
        other_path, _, _ = rng.choice(fields)
        candidate = rng.choice(
            [
                *[recipe.flatten()] * 4,
                recipe.flatten(through_lists=True),
                recipe.rename({path: name}),
                recipe.rename_all("upper"),
                recipe.drop(path),
                recipe.select({path: name}, {other_path: f"{name}b"}),
                recipe.copy({path: name}),
                recipe.nest(name, path),
                recipe.add(f"{path}.{name}", "int", default=rng.choice([None, 5])),
                recipe.cast({path: CAST_TARGETS.get(data_type, data_type)}),
                recipe.field_ids(),
                recipe.explode(path, drop_empty=rng.random() < 0.5),
            ]
        )
        try:
            if candidate.plan(schema).output.names:
                recipe = candidate
        except nestwright.PlanError:
            continue
    return recipe


def read_with_each_reader(path, name=None, value=None):
    """Returns the rows of `path` by reader name. With `name`, returns only the rows in which that column is `value`."""
    arrow_filter = None
    frame = pl.scan_parquet(path)
    query = "FROM read_parquet(?)"
    parameters = [str(path)] if value is None else [str(path), value]
    if name:
        arrow_filter = pc.field(name).is_null() if value is None else pc.field(name) == value
        frame = frame.filter(pl.col(name).is_null() if value is None else pl.col(name) == value)
        query += f' WHERE "{name}" ' + ("IS NULL" if value is None else "= ?")
    return {
        "pyarrow": pq.read_table(path, filters=arrow_filter, page_checksum_verification=True).to_pylist(),
        "polars": frame.collect().to_arrow().to_pylist(),
        "duckdb": duckdb.sql(query, params=parameters).to_arrow_table().to_pylist(),
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("NESTWRIGHT_CASES", "60"))))
def test_every_reader_returns_expected_rows(tmp_path, seed):
    rng = random.Random(seed)
    source = tmp_path / "in.parquet"
    target = tmp_path / "out.parquet"
    fields = generate_fields(rng, 0)
    null_probability = rng.choice([0, 0.2, 0.7])
    row_count = rng.choice([1, 9, 150])
    rows = [
        {field.name: generate_value(rng, field, row, null_probability) for field in fields} for row in range(row_count)
    ]
    table = pa.Table.from_pylist(rows, pa.schema(fields))
    write_input = [write_with_pyarrow, write_with_polars, write_with_duckdb][seed % 3]
    write_input(rng, table, source)

    input_table = pq.read_table(source)
    recipe = generate_recipe(rng, input_table.schema)
    nestwright.rewrite(source, target, recipe, compression=rng.choice([None] * 7 + ["zstd", "snappy"]))
    expected = recipe.apply(input_table)
    expected_rows = expected.to_pylist()
    for reader, actual_rows in read_with_each_reader(target).items():
        assert actual_rows == expected_rows, f"{reader}, {recipe}"

    flat_names = [field.name for field in expected.schema if not pa.types.is_nested(field.type)]
    for name in rng.sample(flat_names, min(len(flat_names), 2)) if expected_rows else []:
        value = rng.choice(expected_rows)[name]
        for reader, actual_rows in read_with_each_reader(target, name, value).items():
            assert actual_rows == [row for row in expected_rows if row[name] == value], (
                f"{reader}, {name} = {value!r}, {recipe}"
            )
