"""Generates nested tables from fixed seeds, and writes them as Parquet files with several real writers."""

from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


class ColumnGenerator:
    """Generates random columns of `row_count` rows, with skewed values and nulls like those of real data."""

    def __init__(self, row_count: int, seed: int) -> None:
        self.row_count = row_count
        self.rng = np.random.default_rng(seed)

    def make_null_mask(self, null_fraction: float) -> np.ndarray:
        return self.rng.random(self.row_count) < null_fraction

    def make_integers(self, end: int, null_fraction: float = 0.0, dtype: str = "int64") -> pa.Array:
        """Returns integers that are uniformly distributed in `range(end)`."""
        values = self.rng.integers(0, end, self.row_count, dtype=dtype)
        return pa.array(values, mask=self.make_null_mask(null_fraction))

    def make_floats(self, decimal_digits: int, null_fraction: float = 0.0) -> pa.Array:
        values = self.rng.normal(50, 20, self.row_count).round(decimal_digits)
        return pa.array(values, mask=self.make_null_mask(null_fraction))

    def make_timestamps(self) -> pa.Array:
        """Returns ascending timestamps."""
        micros = 1_700_000_000_000_000 + self.rng.integers(0, 900_000, self.row_count).cumsum()
        return pa.array(micros).cast(pa.timestamp("us", "UTC"))

    def make_words(self, distinct_count: int, null_fraction: float = 0.0) -> pa.Array:
        """Returns strings of 4 to 12 letters, drawn with a skewed distribution from `distinct_count` values."""
        letters = self.rng.integers(97, 123, (distinct_count, 12), dtype="uint8")
        lengths = self.rng.integers(4, 13, distinct_count)
        vocabulary = pa.array([bytes(word[:length]).decode() for word, length in zip(letters, lengths, strict=True)])
        indices = (self.rng.random(self.row_count) ** 3 * distinct_count).astype("int64")
        return vocabulary.take(pa.array(indices, mask=self.make_null_mask(null_fraction)))

    def make_urls(self, null_fraction: float = 0.0) -> pa.Array:
        ids = self.make_integers(10**9, null_fraction).cast(pa.string())
        return pc.binary_join_element_wise("https://shop.example", self.make_words(40), self.make_words(3000), ids, "/")

    def make_struct(self, null_fraction: float, **children: pa.Array) -> pa.Array:
        mask = pa.array(self.make_null_mask(null_fraction))
        return pa.StructArray.from_arrays(list(children.values()), list(children), mask=mask)

    def make_list_offsets(self, max_length: int) -> tuple[pa.Array, "ColumnGenerator"]:
        """Returns the offsets of lists of 0 to `max_length` elements, and a generator for their elements."""
        offsets = np.concatenate([[0], self.rng.integers(0, max_length + 1, self.row_count).cumsum()])
        return pa.array(offsets, pa.int32()), ColumnGenerator(int(offsets[-1]), int(self.rng.integers(2**31)))


def generate_people(row_count: int) -> pa.Table:
    """Returns one struct of three strings, and three other columns."""
    columns = ColumnGenerator(row_count, seed=1)
    name = columns.make_struct(
        0.02,
        firstname=columns.make_words(5000),
        middlename=columns.make_words(5000, 0.3),
        lastname=columns.make_words(50000),
    )
    return pa.table(
        {
            "name": name,
            "dob": columns.make_integers(30000).cast(pa.string()),
            "gender": columns.make_words(3),
            "salary": columns.make_integers(200_000, 0.05, "int32"),
        }
    )


def generate_events(row_count: int) -> pa.Table:
    """Returns click events with nested structs, a list of structs and a map."""
    columns = ColumnGenerator(row_count, seed=2)
    item_offsets, item_columns = columns.make_list_offsets(4)
    tag_offsets, tag_columns = columns.make_list_offsets(2)
    geo = columns.make_struct(
        0.1,
        city=columns.make_words(8000, 0.05),
        country=columns.make_words(200),
        lat=columns.make_floats(5),
        lon=columns.make_floats(5),
    )
    # The suffix makes the keys of one map distinct.
    key_suffixes = pa.array(np.arange(tag_columns.row_count) % 4).cast(pa.string())
    tag_keys = pc.binary_join_element_wise(tag_columns.make_words(30), key_suffixes, "")
    items = item_columns.make_struct(
        0,
        sku=item_columns.make_words(20000),
        price=item_columns.make_floats(2),
        qty=item_columns.make_integers(9, dtype="int32"),
    )
    return pa.table(
        {
            "id": pa.array(np.arange(row_count)),
            "ts": columns.make_timestamps(),
            "user": columns.make_struct(
                0.05,
                id=columns.make_integers(10**12),
                plan=columns.make_words(4),
                age=columns.make_integers(90, 0.2, "int32"),
                geo=geo,
            ),
            "page": columns.make_struct(
                0,
                url=columns.make_urls(),
                referrer=columns.make_urls(0.4),
                ms=columns.make_integers(5000, dtype="int32"),
            ),
            "order": columns.make_struct(
                0, total=columns.make_floats(2, 0.2), items=pa.ListArray.from_arrays(item_offsets, items)
            ),
            "tags": pa.MapArray.from_arrays(tag_offsets, tag_keys, tag_columns.make_words(500)),
        }
    )


def generate_wide(row_count: int) -> pa.Table:
    """Returns 100 structs of 20 leaves each."""
    columns = ColumnGenerator(row_count, seed=3)
    leaf_factories: list[Callable[[], pa.Array]] = [
        lambda: columns.make_floats(3, 0.1),
        lambda: columns.make_integers(1000),
        lambda: columns.make_words(50, 0.1),
    ]

    def make_sensor() -> pa.Array:
        return columns.make_struct(0.03, **{f"m{index}": leaf_factories[index % 3]() for index in range(20)})

    return pa.table({f"sensor{index}": make_sensor() for index in range(100)})


def generate_deep(row_count: int) -> pa.Table:
    """Returns 40 levels of nullable structs, with one leaf at each level."""
    columns = ColumnGenerator(row_count, seed=4)
    nested = columns.make_struct(0.01, v=columns.make_integers(1000))
    for _ in range(39):
        nested = columns.make_struct(0.01, v=columns.make_integers(1000, 0.05), n=nested)
    return pa.table({"n": nested})


def generate_sparse(row_count: int) -> pa.Table:
    """Returns 40 leaves that are 99% null, partly because their parents are null."""
    columns = ColumnGenerator(row_count, seed=5)

    def make_group() -> pa.Array:
        return columns.make_struct(0.9, **{f"m{index}": columns.make_floats(3, 0.9) for index in range(10)})

    return pa.table({f"s{index}": make_group() for index in range(4)})


def generate_lists(row_count: int) -> pa.Table:
    """Returns lists of up to 20,000 elements in a nullable struct."""
    columns = ColumnGenerator(row_count, seed=6)
    offsets, element_columns = columns.make_list_offsets(20_000)
    elements = element_columns.make_struct(
        0.01, at=element_columns.make_integers(10**6), level=element_columns.make_floats(2, 0.1)
    )
    points = pa.ListArray.from_arrays(offsets, elements)
    return pa.table(
        {
            "id": columns.make_integers(10**9),
            "trace": columns.make_struct(0.05, device=columns.make_words(100), points=points),
        }
    )


def generate_dominant(row_count: int) -> pa.Table:
    """Returns a table in which one column of long strings has nearly all the bytes."""
    columns = ColumnGenerator(row_count, seed=7)
    body = pc.binary_join_element_wise(*(columns.make_urls() for _ in range(6)), " ")
    page = columns.make_struct(0.05, lang=columns.make_words(10), body=body)
    return pa.table({"id": pa.array(np.arange(row_count)), "page": page})


def generate_fields(leaf_count: int) -> pa.Table:
    """Returns 10 rows of `leaf_count` leaves, with 100 leaves in each struct."""
    columns = ColumnGenerator(10, seed=8)
    children = {f"m{index}": columns.make_integers(1000, 0.1) for index in range(min(leaf_count, 100))}
    group = columns.make_struct(0.2, **children)
    return pa.table({f"s{index}": group for index in range(max(1, leaf_count // 100))})


def generate_flat(row_count: int) -> pa.Table:
    """Returns the table of `generate_people`, flattened."""
    table = generate_people(row_count).flatten()
    return table.rename_columns([name.replace(".", "_") for name in table.column_names])


SHAPES: dict[str, Callable[[int], pa.Table]] = {
    "people": generate_people,
    "events": generate_events,
    "wide": generate_wide,
    "deep": generate_deep,
    "sparse": generate_sparse,
    "lists": generate_lists,
    "dominant": generate_dominant,
    "fields": generate_fields,
    "flat": generate_flat,
}
"""The table generators by name. Each takes a size, which is a leaf count for `fields` and otherwise a row count."""

Writer = Callable[[pa.Table, Path], object]


def build_pyarrow_writer(page_version: str, codec: str, **options: object) -> Writer:
    return lambda table, path: pq.write_table(table, path, data_page_version=page_version, compression=codec, **options)


CODECS = ("none", "snappy", "gzip", "brotli", "lz4", "zstd")

WRITERS: dict[str, Writer] = {
    **{f"pyarrow-v1-{codec}": build_pyarrow_writer("1.0", codec) for codec in CODECS},
    "pyarrow-v2-snappy": build_pyarrow_writer("2.0", "snappy"),
    "pyarrow-v2-zstd": build_pyarrow_writer("2.0", "zstd", write_page_index=True),
    "tiny-groups": build_pyarrow_writer("1.0", "snappy", row_group_size=100),
    "one-group": build_pyarrow_writer("1.0", "snappy", row_group_size=64 * 2**20),
    "polars-v1-zstd": lambda table, path: pl.DataFrame(table).write_parquet(path),
    "duckdb-v1-snappy": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
}

DEFAULT_WRITER = "pyarrow-v1-snappy"
"""Version 1 pages with Snappy, which is what Spark writes."""


def create_if_missing(path: Path, create: Callable[[Path], object]) -> Path:
    """Returns `path`. If it does not exist, first calls `create` with a temporary path and renames that to `path`."""
    if not path.exists():
        temporary_path = path.with_name(f"{path.name}.partial")
        create(temporary_path)
        temporary_path.rename(path)
    return path


def get_parquet_file(directory: Path, shape: str, size: int, writer: str) -> Path:
    """Returns the file in `directory` for a key of `SHAPES`, a size and a key of `WRITERS`. Creates it on first use."""
    path = directory / f"{shape}.{size}.{writer}.parquet"
    return create_if_missing(path, lambda temporary_path: WRITERS[writer](SHAPES[shape](size), temporary_path))


def copy_into_chunks(table: pa.Table, chunk_rows: int) -> pa.Table:
    """Returns `table` in chunks of `chunk_rows` rows that share no buffers, as after reading a file."""
    return pa.Table.from_batches([pa.concat_batches([batch]) for batch in table.to_batches(chunk_rows)])
