"""A rename with --patch-footer in a file of 5 GB, compared with copying the file."""

import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness import Bench, data

ROW_GROUP_COUNT = 40
ROW_GROUP_BYTES = 125_000_000
COLUMN_NAMES = "abcdefgh"


def get_large_file(bench: Bench) -> Path:
    """Returns an uncompressed file of random numbers. Creates it on first use."""
    row_group_count = bench.scale_count(ROW_GROUP_COUNT)

    def write_file(path: Path) -> None:
        rng = np.random.default_rng(0)
        table = pa.table({name: rng.random(ROW_GROUP_BYTES // 8 // len(COLUMN_NAMES)) for name in COLUMN_NAMES})
        with pq.ParquetWriter(path, table.schema, compression="none", use_dictionary=False) as writer:
            for _ in range(row_group_count):
                writer.write_table(table, row_group_size=len(table))

    return data.create_if_missing(bench.data_directory / f"noise.{row_group_count}.parquet", write_file)


def run_suite(bench: Bench) -> None:
    if not bench.is_selected(label := "patch the footer of a large file"):
        return
    path = get_large_file(bench)
    original_size = path.stat().st_size
    expected = pq.ParquetFile(path).read_row_group(0).rename_columns({"a": "renamed"})

    def undo_patch() -> None:
        """Removes the appended footer, and flushes all dirty pages so that the next run does not sync them."""
        bench.clear_scratch_directory()
        os.truncate(path, original_size)
        os.sync()

    def check_output(_: object) -> str | None:
        actual = pq.ParquetFile(path).read_row_group(0)
        return None if actual == expected else "the first row group differs from the input"

    try:
        bench.compare_implementations(
            label,
            interfaces={
                "cli": bench.build_command("rewrite", path, "--in-place", "--patch-footer", "--rename", "a=renamed")
            },
            peers={"copy": lambda: shutil.copyfile(path, bench.scratch_directory / "copy.parquet")},
            check=check_output,
            setup=undo_patch,
            target_speedup=100,
        )
    finally:
        undo_patch()
