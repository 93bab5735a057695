"""`nestwright.spark` on a Spark Connect session."""

import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from nestwright import Recipe

pytestmark = pytest.mark.spark

# PySpark cannot have a classic session and a Connect session in one process.
CLIENT_SCRIPT = """
import json, sys
from pyspark.sql import SparkSession
import nestwright.spark
from nestwright._cluster import create_cluster

url, source, target = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
recipe = nestwright.Recipe().flatten().cast({"age": "tinyint"})
try:
    nestwright.spark.rewrite(spark, source, target, recipe)
except nestwright.IncompleteError as error:
    cluster = create_cluster(spark)
    failed_files = [failure.file for failure in error.report.failures]
    print(json.dumps([error.report.files, failed_files, cluster.count_cores(), cluster.get_max_attempts()]))
"""


def test_executors_rewrite_valid_files_and_report_the_invalid_one(spark, tmp_path, dataset, people):
    invalid_file = dataset / "day=0" / "0.parquet"
    pq.write_table(people.set_column(1, "age", [[1, 300, 3]]), invalid_file)
    url = f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"
    command = [sys.executable, "-c", CLIENT_SCRIPT, url, dataset, tmp_path / "out"]

    assert json.loads(subprocess.check_output(command, timeout=300)) == [5, [str(invalid_file)], 2, 4]
    expected = Recipe().flatten().cast({"age": "tinyint"}).apply(people)
    assert [pq.ParquetFile(path).read() for path in (tmp_path / "out").rglob("*.parquet")] == [expected] * 5
