"""Rename and flatten on large files from common writers."""

from harness import Bench, workloads
from harness.rewrites import compare_rewrite

ROW_COUNTS = {"people": 10_000_000, "events": 3_000_000, "wide": 60_000}

# Each case has the step, the shape, the writer, and the target speedup over the fastest peer.
CASES = [
    ("rename", "people", "pyarrow-v1-snappy", 35),
    ("rename", "events", "pyarrow-v1-snappy", 28),
    ("rename", "events", "polars-v1-zstd", 40),
    ("rename", "wide", "pyarrow-v1-snappy", 35),
    ("flatten", "people", "pyarrow-v1-snappy", 25),
    ("flatten", "events", "pyarrow-v1-snappy", 12),
    ("flatten", "events", "duckdb-v1-snappy", 12),
    ("flatten", "events", "pyarrow-v2-snappy", 20),
    ("flatten", "events", "pyarrow-v2-zstd", 25),
    ("flatten", "events", "polars-v1-zstd", 2.5),
    ("flatten", "wide", "pyarrow-v1-snappy", 12),
]


def run_suite(bench: Bench) -> None:
    for step, shape, writer, target_speedup in CASES:
        if bench.is_selected(label := f"{step} {shape} {writer}"):
            source = bench.get_input_file(shape, ROW_COUNTS[shape], writer)
            workload = workloads.BASIC_WORKLOADS[step](source)
            compare_rewrite(bench, label, workload, target_speedup=target_speedup, check_size=True, max_mib=256)
