"""Rename and flatten on inputs of unusual shapes and sizes."""

from harness import Bench, workloads
from harness.data import CODECS, DEFAULT_WRITER
from harness.peers import COMMAND_PEERS, LIBRARY_PEERS
from harness.rewrites import compare_rewrite

# For these inputs, these peers are the slowest, and would take most of the time of the suite.
EXCLUDED_PEERS = {"100,000 leaves": ("duckdb", "datafusion"), "codec brotli": ("duckdb",)}

# Each input has a description, a shape, a size and a writer.
INPUTS = [
    ("40 levels deep", "deep", 50_000, DEFAULT_WRITER),
    ("99% null", "sparse", 300_000, DEFAULT_WRITER),
    ("long lists", "lists", 200, DEFAULT_WRITER),
    ("2,000 tiny row groups", "people", 200_000, "tiny-groups"),
    ("one huge row group", "people", 3_000_000, "one-group"),
    ("one dominant column", "dominant", 200_000, DEFAULT_WRITER),
    ("100,000 leaves", "fields", 100_000, DEFAULT_WRITER),
    ("a 1 KB file", "people", 3, DEFAULT_WRITER),
    *((f"codec {codec}", "people", 200_000, f"pyarrow-v1-{codec}") for codec in CODECS),
]


def run_suite(bench: Bench) -> None:
    for description, shape, size, writer in INPUTS:
        for step, build_workload in workloads.BASIC_WORKLOADS.items():
            if bench.is_selected(label := f"{step}, {description}"):
                peers = [name for name in LIBRARY_PEERS if name not in EXCLUDED_PEERS.get(description, ())]
                workload = build_workload(bench.get_input_file(shape, size, writer))
                compare_rewrite(bench, label, workload, peers=peers, check_size=True)
    for step, build_workload in workloads.BASIC_WORKLOADS.items():
        if bench.is_selected(label := f"{step}, a 1 KB file, from a shell"):
            compare_rewrite(bench, label, build_workload(bench.get_input_file("people", 3)), peers=COMMAND_PEERS)
