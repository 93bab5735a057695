"""Ten times the rows, fields, row groups or steps may take at most twelve times as long."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq

from harness import Bench, workloads
from harness.data import DEFAULT_WRITER
from harness.peers import compute_expected_table
from harness.rewrites import find_difference
from harness.workloads import CastToInt64, Struct, Workload, select_all

WorkloadFactory = Callable[[Bench, int], Workload]


def bind_input(shape: str, build_workload: Callable[[Path], Workload], writer: str = DEFAULT_WRITER) -> WorkloadFactory:
    """Returns a factory that calls `build_workload` with an input of `shape` and of the requested size."""
    return lambda bench, size: build_workload(bench.get_input_file(shape, size, writer))


def build_cast_workload(source: Path) -> Workload:
    return Workload(source, select_all(source) | {"salary": CastToInt64(("salary",))}, ["--cast", "salary=bigint"])


def build_explode_workload(source: Path) -> Workload:
    flags = ["--select", "id,order.items=items", "--explode", "items", "--drop-empty"]
    return Workload(
        source,
        {"id": workloads.select_field("id"), "items": workloads.select_field("order.items")},
        flags,
        exploded_column="items",
        prunes_input=True,
    )


def build_upper_case_workload(source: Path) -> Workload:
    children = [name.upper() for name in pq.read_schema(source).field(0).type.names]
    columns: dict[str, workloads.Expression] = {
        name.upper(): Struct(
            {child: workloads.InputField((name, child.lower())) for child in children}, validity_path=(name,)
        )
        for name in select_all(source)
    }
    return Workload(source, columns, ["--rename-all", "upper"])


def build_conform_workload(source: Path) -> Workload:
    return Workload(source, select_all(source), ["--conform", source])


def build_verify_workload(source: Path) -> Workload:
    return replace(workloads.build_flatten_workload(source), flags=["--flatten", "--verify"])


def bind_rename_chain(shape: str, size: int) -> WorkloadFactory:
    """Returns a factory whose size is the number of rename steps. Together they equal the basic rename workload."""

    def create_workload(bench: Bench, step_count: int) -> Workload:
        workload = workloads.build_rename_workload(bench.get_input_file(shape, size))
        struct = pq.read_schema(workload.source).field(0)
        names = [struct.type.names[0], *(f"n{index}" for index in range(bench.scale_count(step_count) - 1)), "renamed"]
        steps = [f"--rename={struct.name}.{old}={new}" for old, new in pairwise(names)]
        return replace(workload, flags=steps)

    return create_workload


# Each case has the label, the workload factory and the smaller size.
CASES: list[tuple[str, WorkloadFactory, int]] = [
    ("rows: rename", bind_input("people", workloads.build_rename_workload), 300_000),
    ("rows: flatten", bind_input("people", workloads.build_flatten_workload), 300_000),
    ("rows: flatten --verify", bind_input("people", build_verify_workload), 300_000),
    ("rows: cast", bind_input("people", build_cast_workload), 300_000),
    ("rows: explode", bind_input("events", build_explode_workload), 45_000),
    ("fields: rename", bind_input("fields", workloads.build_rename_workload), 10_000),
    ("fields: flatten", bind_input("fields", workloads.build_flatten_workload), 10_000),
    ("fields: flatten --verify", bind_input("fields", build_verify_workload), 2_000),
    ("fields: rename-all", bind_input("fields", build_upper_case_workload), 10_000),
    ("fields: conform", bind_input("fields", build_conform_workload), 10_000),
    ("row groups: rename", bind_input("people", workloads.build_rename_workload, "tiny-groups"), 50_000),
    ("row groups: flatten", bind_input("people", workloads.build_flatten_workload, "tiny-groups"), 50_000),
    ("row groups: cast", bind_input("people", build_cast_workload, "tiny-groups"), 50_000),
    ("steps: on 6 leaves", bind_rename_chain("people", 3), 1_000),
    ("steps: on 10,000 leaves", bind_rename_chain("fields", 10_000), 1_000),
]


def check_output(workload: Workload, output: Path, _: object) -> str | None:
    return find_difference(compute_expected_table(workload), pq.read_table(output))


def run_suite(bench: Bench) -> None:
    output = bench.scratch_directory / "out.parquet"
    for label, create_workload, size in CASES:
        if bench.is_selected(label):
            small = create_workload(bench, size)
            large = create_workload(bench, size * 10)
            bench.measure_scaling(
                label,
                small=bench.build_command("rewrite", small.source, "-o", output, *small.flags),
                large=bench.build_command("rewrite", large.source, "-o", output, *large.flags),
                check=partial(check_output, large, output),
            )
