"""Enforces the memory bound and the thread limit that docs/guarantees.md documents.

Each test runs the command in a subprocess. The inputs are large, but consist of few long values, which a debug build
processes quickly.
"""

import shutil
import subprocess
import sys
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import COMMAND, write_table

MIB = 1 << 20
MEMORY_BOUND_BYTES = 256 * MIB
MEMORY_BOUND_JOBS = 2

LARGE_INPUT_BYTES = 3 * MEMORY_BOUND_BYTES
VALUE_BYTES = 256 * 1024
ROW_COUNT = LARGE_INPUT_BYTES // VALUE_BYTES
ROW_GROUP_ROWS = 16 * MIB // VALUE_BYTES

# The CPU time of a process with one busy thread cannot exceed its elapsed time, however loaded the machine is. The
# margin allows for threads that only wait for I/O.
MAX_CORES_FOR_ONE_JOB = 1.15

# A child inherits the peak RSS of the process that starts it. This small launcher excludes pytest's.
LAUNCHER_SOURCE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True, timeout=300)
elapsed_seconds = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime, elapsed_seconds)
"""


@dataclass(frozen=True)
class ResourceUsage:
    peak_rss_bytes: float
    cpu_seconds: float
    elapsed_seconds: float


def measure_rewrite(*arguments):
    """Runs `nestwright rewrite` with `arguments`, discards its standard output, and returns its `ResourceUsage`."""
    command = [sys.executable, "-I", "-S", "-c", LAUNCHER_SOURCE, *COMMAND, "rewrite", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return ResourceUsage(*map(float, result.stdout.split()))


def assert_within_memory_bound(source, *arguments):
    usage = measure_rewrite(source, "-o", "-", "--jobs", MEMORY_BOUND_JOBS, *arguments)
    assert usage.peak_rss_bytes <= MEMORY_BOUND_BYTES, f"peak RSS is {usage.peak_rss_bytes / MIB:.0f} MiB"


def build_long_value(row_index):
    """Returns a distinct string for each `row_index`, so that a dictionary does not make the values smaller."""
    return f"{row_index:08}".ljust(VALUE_BYTES, "x")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A directory that is removed after this module, because pytest would keep the large files."""
    directory = tmp_path_factory.mktemp("resources")
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def large_parquet(input_directory):
    """An uncompressed Parquet file of `LARGE_INPUT_BYTES`, in row groups of 16 MiB and pages of about 1 MiB."""
    path = input_directory / "large.parquet"
    schema = pa.schema({"s": pa.struct({"text": pa.string()}), "l": pa.list_(pa.int32())})
    options = {"compression": "none", "use_dictionary": False, "write_batch_size": 4, "write_statistics": False}
    with pq.ParquetWriter(path, schema, **options) as writer:
        for first_row in range(0, ROW_COUNT, ROW_GROUP_ROWS):
            row_indices = range(first_row, first_row + ROW_GROUP_ROWS)
            rows = [{"s": {"text": build_long_value(index)}, "l": [index]} for index in row_indices]
            writer.write_table(pa.Table.from_pylist(rows, schema))
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(["--rename", "s.text=body"], id="copy"),
        pytest.param(["--flatten"], id="relevel"),
        pytest.param(["--cast", "s.text=binary"], id="cast"),
        pytest.param(["--explode", "l"], id="explode"),
        pytest.param(["--to", "ipc-stream"], id="to_ipc"),
        pytest.param(["--to", "jsonl"], id="to_jsonl"),
    ],
)
def test_memory_is_bounded_for_parquet_input(large_parquet, arguments):
    assert_within_memory_bound(large_parquet, *arguments)


def test_memory_is_bounded_for_json_lines_input(input_directory):
    path = input_directory / "large.jsonl"
    with path.open("w") as file:
        for row_index in range(ROW_COUNT):
            file.write(f'{{"text": "{build_long_value(row_index)}"}}\n')
    assert_within_memory_bound(path, "--to", "parquet", "--compression", "none")


@pytest.fixture(scope="module")
def numeric_dataset(input_directory):
    """A directory of four Parquet files, whose row groups and columns could be processed in parallel."""
    directory = input_directory / "numbers"
    numbers = pa.array(range(60_000))
    table = pa.table({f"s{index}": pa.StructArray.from_arrays([numbers], ["n"]) for index in range(4)})
    for index in range(4):
        write_table(directory / f"{index}.parquet", table, row_group_size=15_000, use_dictionary=False)
    return directory


@pytest.mark.parametrize(
    "source_name, output_name, arguments",
    [
        pytest.param(".", "output", ["--cast", "*.n=double"], id="directory"),
        pytest.param("0.parquet", "output.jsonl", [], id="format_change"),
        pytest.param(".", "output", ["--flatten", "--verify"], id="verify"),
    ],
)
def test_one_job_uses_at_most_one_core(numeric_dataset, tmp_path, source_name, output_name, arguments):
    usage = measure_rewrite(numeric_dataset / source_name, "-o", tmp_path / output_name, "--jobs", 1, *arguments)
    assert usage.cpu_seconds <= MAX_CORES_FOR_ONE_JOB * usage.elapsed_seconds, usage
