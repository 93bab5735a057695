"""Compares the implementations of a workload that reads one Parquet file and writes another."""

import importlib
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.bench import Bench, Operation
from harness.peers import COMMAND_PEERS, LIBRARY_PEERS, compute_expected_table
from harness.workloads import Workload

# The limit on the output size is a ratio plus these byte counts. In a file that is mostly footer, longer names and
# nestwright's metadata keys add more than the ratio allows.
MAX_SIZE_RATIO = 1.03
EXTRA_FOOTER_BYTES = 4096
EXTRA_BYTES_PER_LEAF = 16


def build_interfaces(bench: Bench, workload: Workload, output: Path) -> dict[str, Operation]:
    """Returns the operations that run `workload` with the command and, if it is installed, the Python package."""
    interfaces: dict[str, Operation] = {
        "cli": bench.build_command("rewrite", workload.source, "-o", output, *workload.flags)
    }
    if workload.add_steps and find_spec("nestwright"):
        package = importlib.import_module("nestwright")
        recipe = workload.add_steps(package.Recipe())
        interfaces["python"] = lambda: package.rewrite(workload.source, output, recipe)
    return interfaces


def find_difference(expected: pa.Table, actual: pa.Table, *, cast: bool = False) -> str | None:
    """Returns a message about the first column that differs. `cast` converts `actual` to the expected types."""
    if actual.column_names != expected.column_names:
        return f"the columns start with {actual.column_names[:8]}, expected {expected.column_names[:8]}"
    if cast:
        actual = actual.cast(expected.schema)
    for name, expected_column, actual_column in zip(
        expected.column_names, expected.columns, actual.columns, strict=True
    ):
        if not expected_column.equals(actual_column):
            return f"column {name} differs from the expected column"
    return None


def compare_rewrite(
    bench: Bench,
    label: str,
    workload: Workload,
    *,
    target_speedup: float = 1.0,
    peers: Iterable[str] = LIBRARY_PEERS,
    check_size: bool = False,
    max_mib: float | None = None,
    extra_check: Callable[[Path], str | None] = lambda _: None,
) -> None:
    """Calls `Bench.compare_implementations` for `workload` and the named `peers`.

    nestwright's output must equal pyarrow's result and pass `extra_check`. With `check_size`, it must also be about as
    large as the input. The output of a peer must have the expected column names and row count.
    """
    output = bench.scratch_directory / "out.parquet"
    get_expected_table = cache(lambda: compute_expected_table(workload))

    def check_output(_: object) -> str | None:
        input_bytes = workload.source.stat().st_size
        output_bytes = output.stat().st_size
        extra_bytes = EXTRA_FOOTER_BYTES + EXTRA_BYTES_PER_LEAF * workload.input_metadata.num_columns
        if check_size and output_bytes > input_bytes * MAX_SIZE_RATIO + extra_bytes:
            return f"the output is {output_bytes / input_bytes:.2f} times as large as the input"
        return find_difference(get_expected_table(), pq.read_table(output)) or extra_check(output)

    def check_peer_output(_: object) -> str | None:
        file = pq.ParquetFile(output)
        row_count = len(get_expected_table()) if workload.exploded_column else workload.input_metadata.num_rows
        if file.schema_arrow.names != list(workload.columns):
            return f"the columns start with {file.schema_arrow.names[:8]}, expected {list(workload.columns)[:8]}"
        if file.metadata.num_rows != row_count:
            return f"the output has {file.metadata.num_rows} rows, expected {row_count}"
        return None

    bench.compare_implementations(
        label,
        interfaces=build_interfaces(bench, workload, output),
        peers={name: (LIBRARY_PEERS | COMMAND_PEERS)[name](workload, output) for name in peers},
        baselines={"copy": lambda: shutil.copyfile(workload.source, output)},
        check=check_output,
        check_peer=check_peer_output,
        target_speedup=target_speedup,
        max_mib=max_mib,
    )
