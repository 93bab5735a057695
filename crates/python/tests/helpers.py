"""Functions that several test modules use."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright

REPOSITORY_ROOT = Path(__file__).parents[3]
COMMAND = [sys.executable, "-m", "nestwright"]


def require_dependency(is_available, dependency):
    """Skips the test if `dependency` is not available. In CI the test fails instead."""
    if not is_available and os.environ.get("CI") == "true":
        pytest.fail(f"the test needs {dependency}, and CI may not skip it", pytrace=False)
    if not is_available:
        pytest.skip(f"the test needs {dependency}")


def write_table(path, table, **options):
    """Writes `table`, which may be a dict of columns, in the format of the extension of `path`. Returns `path`."""
    table = pa.table(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, **options)
    else:
        open_writer = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
        with open_writer(path, table.schema) as writer:
            writer.write_table(table)
    return path


def run_command(*arguments, stdin=None):
    """Runs the command, asserts that it succeeds, and returns its standard output."""
    result = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def read_head(source, recipe=None, **options):
    """Returns the result of `nestwright.head` as a pyarrow table."""
    return pa.table(nestwright.head(source, recipe, **options))


@contextlib.contextmanager
def expect_plan_error(kind, path):
    """Asserts that the block raises a `PlanError` whose first diagnostic has `kind` and `path`."""
    with pytest.raises(nestwright.PlanError) as caught:
        yield caught
    assert (caught.value.mistakes[0]["kind"], caught.value.path) == (kind, path)
