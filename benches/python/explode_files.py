"""`explode` from Parquet to Parquet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness import Bench
from harness.data import DEFAULT_WRITER
from harness.rewrites import compare_rewrite
from harness.workloads import CastToInt64, Expression, StringLiteral, Workload, select_all, select_field


def build_explode_workload(source: Path, path: str, *other_columns: str) -> Workload:
    """Returns a workload that selects `other_columns` and the list at `path`, named `items`, and explodes it."""
    columns: dict[str, Expression] = {name: select_field(name) for name in other_columns}
    columns["items"] = select_field(path)
    return Workload(
        source,
        columns,
        ["--select", ",".join([*other_columns, f"{path}=items"]), "--explode", "items", "--drop-empty"],
        lambda recipe: recipe.select(*other_columns, {path: "items"}).explode("items", drop_empty=True),
        exploded_column="items",
        prunes_input=True,
    )


def build_two_column_workload(source: Path) -> Workload:
    return build_explode_workload(source, "order.items", "id", "ts")


def build_all_column_workload(source: Path) -> Workload:
    return build_explode_workload(source, "order.items", *(name for name in select_all(source) if name != "order"))


def build_late_select_workload(source: Path) -> Workload:
    flags = ["--explode", "order.items", "--drop-empty", "--select", "id,ts,order.items=items"]
    return replace(
        build_two_column_workload(source),
        flags=flags,
        add_steps=lambda recipe: recipe.explode("order.items", drop_empty=True).select(
            "id", "ts", {"order.items": "items"}
        ),
    )


def build_cast_workload(source: Path) -> Workload:
    workload = build_explode_workload(source, "order.items", "id", "ts", "page")
    return replace(
        workload,
        columns={"age": CastToInt64(("user", "age"))} | workload.columns,
        flags=["--select", "user.age=age,id,ts,page,order.items=items", "--cast", "age=bigint", *workload.flags[2:]],
        add_steps=lambda recipe: (
            recipe.select({"user.age": "age"}, "id", "ts", "page", {"order.items": "items"})
            .cast({"age": "bigint"})
            .explode("items", drop_empty=True)
        ),
    )


def build_mostly_encoded_workload(source: Path) -> Workload:
    """Returns a workload in which more than half of the leaves are cast or added, and are encoded from Arrow."""
    cast_columns = {"age": CastToInt64(("user", "age")), "ms": CastToInt64(("page", "ms"))}
    leading_flags = ["--select", "user.age=age,page.ms=ms,order.items=items", "--cast", "age=bigint,ms=bigint"]
    trailing_flags = ["--add", "site=string default 'shop', note=string"]
    return replace(
        build_explode_workload(source, "order.items"),
        columns=cast_columns
        | {"items": select_field("order.items"), "site": StringLiteral("shop"), "note": StringLiteral(None)},
        flags=[*leading_flags, "--explode", "items", "--drop-empty", *trailing_flags],
        add_steps=lambda recipe: (
            recipe.select({"user.age": "age", "page.ms": "ms", "order.items": "items"})
            .cast({"age": "bigint", "ms": "bigint"})
            .explode("items", drop_empty=True)
            .add("site", "string", default="shop")
            .add("note", "string")
        ),
    )


def build_long_list_workload(source: Path) -> Workload:
    return build_explode_workload(source, "trace.points", "id")


# Each case has the description, the workload, and the shape, size and writer of the input.
CASES: list[tuple[str, Callable[[Path], Workload], str, int, str]] = [
    *(
        (f"{description}, {row_count:,} rows", build_workload, "events", row_count, DEFAULT_WRITER)
        for description, build_workload in [
            ("with two columns", build_two_column_workload),
            ("with every column", build_all_column_workload),
        ]
        for row_count in (45_000, 450_000, 3_000_000)
    ),
    ("then select", build_late_select_workload, "events", 450_000, DEFAULT_WRITER),
    ("with a cast", build_cast_workload, "events", 450_000, DEFAULT_WRITER),
    ("most leaves cast or new", build_mostly_encoded_workload, "events", 450_000, DEFAULT_WRITER),
    ("written by Polars", build_all_column_workload, "events", 450_000, "polars-v1-zstd"),
    ("written by DuckDB", build_all_column_workload, "events", 450_000, "duckdb-v1-snappy"),
    ("450 tiny row groups", build_all_column_workload, "events", 45_000, "tiny-groups"),
    ("long lists", build_long_list_workload, "lists", 200, DEFAULT_WRITER),
]


def run_suite(bench: Bench) -> None:
    for description, build_workload, shape, size, writer in CASES:
        if bench.is_selected(label := f"explode, {description}"):
            compare_rewrite(bench, label, build_workload(bench.get_input_file(shape, size, writer)))
