"""A rename in 10,000 small files, compared with peers that process them sequentially."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from harness import Bench, Operation, data
from harness.peers import get_duckdb_connection, quote_sql_string

FILE_COUNT = 10_000
ROWS_PER_FILE = 100
FILES_PER_PARTITION = 100


def rewrite_with_pyarrow(source: Path, output: Path) -> None:
    pq.write_table(pq.ParquetFile(source).read(use_threads=False).rename_columns({"dob": "born"}), output)


def rewrite_with_polars(source: Path, output: Path) -> None:
    pl.read_parquet(source, hive_partitioning=False).rename({"dob": "born"}).write_parquet(output, compression="snappy")


def rewrite_with_duckdb(source: Path, output: Path) -> None:
    query = f"SELECT * RENAME (dob AS born) FROM read_parquet({quote_sql_string(source)}, hive_partitioning = false)"
    get_duckdb_connection().execute(f"COPY ({query}) TO {quote_sql_string(output)} (FORMAT parquet)")


def list_relative_paths(file_count: int) -> list[Path]:
    return [Path(f"day={index // FILES_PER_PARTITION}", f"part-{index}.parquet") for index in range(file_count)]


def get_dataset(bench: Bench, file_count: int) -> Path:
    """Returns a directory of `file_count` files with different rows. Creates it on first use."""

    def write_files(directory: Path) -> None:
        table = data.generate_people(file_count * ROWS_PER_FILE)
        for index, relative_path in enumerate(list_relative_paths(file_count)):
            (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table.slice(index * ROWS_PER_FILE, ROWS_PER_FILE), directory / relative_path)

    return data.create_if_missing(bench.data_directory / f"small-files.{file_count}", write_files)


def run_suite(bench: Bench) -> None:
    file_count = max(10, bench.scale_count(FILE_COUNT))
    source = get_dataset(bench, file_count)
    output = bench.scratch_directory / "out"

    def build_rename_command(directory: Path) -> Operation:
        return bench.build_command("rewrite", directory, "-o", output, "--rename", "dob=born")

    def build_sequential_operation(rewrite: Callable[[Path, Path], object]) -> Operation:
        pairs = [(source / name, output / name) for name in list_relative_paths(file_count)]
        directories = {target.parent for _, target in pairs}

        def rewrite_each_file() -> None:
            for directory in directories:
                directory.mkdir(parents=True)
            for pair in pairs:
                rewrite(*pair)

        return rewrite_each_file

    def check_output(_: object) -> str | None:
        expected_paths = list_relative_paths(file_count)
        if sorted(path.relative_to(output) for path in output.rglob("*") if path.is_file()) != sorted(expected_paths):
            return "the output has other file names than the input"
        for path in expected_paths[::97]:
            expected = pq.ParquetFile(source / path).read().rename_columns({"dob": "born"})
            if pq.ParquetFile(output / path).read() != expected:
                return f"the rows of {path} differ from the input"
        return None

    def move_previous_output() -> None:
        """Renames the previous output instead of deleting it, because ext4 creates files slowly after deletions."""
        if output.exists():
            output.rename(bench.scratch_directory / str(len(os.listdir(bench.scratch_directory))))
        os.sync()

    peers = {"polars": rewrite_with_polars, "duckdb": rewrite_with_duckdb, "pyarrow": rewrite_with_pyarrow}
    bench.compare_implementations(
        "rename in many small files",
        interfaces={"cli": build_rename_command(source)},
        peers={name: build_sequential_operation(rewrite) for name, rewrite in peers.items()},
        baselines={"plain copies": build_sequential_operation(shutil.copyfile)},
        check=check_output,
        setup=move_previous_output,
        target_speedup=5,
        max_mib=256,
    )
    small = build_rename_command(get_dataset(bench, file_count // 10))
    bench.measure_scaling(
        "ten times the files",
        small=small,
        large=build_rename_command(source),
        check=check_output,
        setup=move_previous_output,
    )
