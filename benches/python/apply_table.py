"""`Recipe.apply` on a pyarrow table, compared with a PyCapsule round trip and with pyarrow's `flatten`.

`export_and_import` passes the table through the Arrow C interface once, within pyarrow. Any other library needs two
such transfers, whose cost the empty recipe shows. Each sample is the time of `CALL_COUNT` calls.
"""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

import nestwright
from harness import Bench, data

FLATTEN = nestwright.Recipe().flatten(separator=".")

# One call is too short to time.
CALL_COUNT = 20

# Each case has the shape, the row count and the rows per chunk.
SMALL_CASES = [("people", 1000, 1000), ("events", 1000, 1000), ("wide", 1000, 1000)]
LARGE_CASES = [("people", 10_000_000, 10_000_000), ("events", 3_000_000, 3_000_000), ("events", 3_000_000, 131_072)]


class CapsuleOnlyTable:
    """Exposes only the PyCapsule interface of a table, so that pyarrow cannot bypass it."""

    def __init__(self, table: pa.Table) -> None:
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def export_and_import(table: pa.Table) -> pa.Table:
    return pa.RecordBatchReader.from_stream(CapsuleOnlyTable(table)).read_all()


def flatten_repeatedly(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(data_type) for data_type in table.schema.types):
        table = table.flatten()
    return table


def compare_apply(
    bench: Bench, case: tuple[str, int, int], peer: Callable[[pa.Table], pa.Table], target_speedup: float
) -> None:
    shape, row_count, chunk_rows = case
    label = f"apply {shape}, {row_count:,} rows in chunks of {chunk_rows:,}, against {peer.__name__}"
    if not bench.is_selected(label):
        return
    table = data.copy_into_chunks(data.SHAPES[shape](bench.scale_count(row_count)), chunk_rows)
    expected = flatten_repeatedly(table)

    def repeat_call(function: Callable[[pa.Table], Any]) -> Callable[[], Any]:
        return lambda: [function(table) for _ in range(CALL_COUNT)].pop()

    baselines = {"empty recipe": repeat_call(nestwright.Recipe().apply)}
    if peer is not export_and_import:
        baselines["export_and_import"] = repeat_call(export_and_import)
    bench.compare_implementations(
        label,
        interfaces={"python": repeat_call(FLATTEN.apply)},
        peers={peer.__name__: repeat_call(peer)},
        baselines=baselines,
        check=lambda result: None if result.equals(expected) else "differs from pyarrow's flatten",
        setup=lambda: None,
        target_speedup=target_speedup,
    )


def run_suite(bench: Bench) -> None:
    for case in SMALL_CASES:
        compare_apply(bench, case, export_and_import, target_speedup=0.5)
    for case in LARGE_CASES:
        compare_apply(bench, case, flatten_repeatedly, target_speedup=1)
