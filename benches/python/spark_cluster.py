"""Flattening a Snappy dataset of 2 GB on a Spark cluster, compared with Spark's read, select and write."""

import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql import SparkSession, functions

import nestwright.spark
from harness import Bench, data
from harness.workloads import list_leaf_paths

LABEL = "flatten events on local-cluster[2,1,1024]"
FILE_COUNT = 8
ROWS_PER_FILE = 3_000_000


def start_cluster() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.log.level", "ERROR")
    return builder.config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false").getOrCreate()


def get_dataset(bench: Bench) -> Path:
    """Returns a directory of copies of one file. Links would share their pages in the page cache."""
    original = bench.get_input_file("events", ROWS_PER_FILE)

    def write_copies(directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        for index in range(FILE_COUNT):
            shutil.copyfile(original, directory / f"part-{index}.parquet")

    return data.create_if_missing(bench.data_directory / f"{original.stem}.x{FILE_COUNT}", write_copies)


def run_suite(bench: Bench) -> None:
    if not bench.is_selected(LABEL):
        return
    source = get_dataset(bench)
    target = bench.scratch_directory / "flat"
    recipe = nestwright.Recipe().flatten()
    paths = list(list_leaf_paths(pq.read_schema(source / "part-0.parquet")))
    input_bytes = sum(file.stat().st_size for file in source.iterdir())

    with start_cluster() as spark:
        columns = [functions.col(".".join(path)).alias("_".join(path)) for path in paths]

        def flatten_with_spark(files: Path = source) -> None:
            spark.read.parquet(str(files)).select(columns).write.parquet(str(target), compression="snappy")

        def flatten_with_nestwright(files: Path = source) -> None:
            nestwright.spark.rewrite(spark, files, target, recipe)

        def check_output(_: object) -> str | None:
            names = sorted(file.name for file in target.glob("*.parquet"))
            if names != sorted(file.name for file in source.iterdir()):
                return f"the output has other file names than the input: {names}"
            actual = spark.read.parquet(str(target / names[-1]))
            expected = spark.read.parquet(str(source / names[-1])).select(columns)
            # Spark cannot hash a map.
            hash_inputs = ("map_entries(tags)" if name == "tags" else name for name in actual.columns)
            digest = f"bit_xor(xxhash64({', '.join(hash_inputs)}))"
            is_equal = actual.selectExpr(digest).first() == expected.selectExpr(digest).first()
            return None if is_equal else "the rows differ from the result of Spark's select"

        # Warms up the executors, their Python workers and the JIT compiler before timing.
        for flatten in flatten_with_spark, flatten_with_nestwright:
            bench.clear_scratch_directory()
            flatten(source / "part-[01].parquet")
        label = f"{LABEL}, {input_bytes / 1e9:.2f} GB"
        bench.compare_implementations(
            label,
            interfaces={"python": flatten_with_nestwright},
            peers={"spark": flatten_with_spark},
            check=check_output,
            target_speedup=10,
        )
