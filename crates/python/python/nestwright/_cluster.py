"""Runs a function on the executors of a classic Spark session or of a Spark Connect session."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

# More rows than any cluster has cores, so that a range of this length has a row in each default partition.
_PROBE_ROW_COUNT = 100_000


class Cluster(Protocol):
    """The operations that a distributed rewrite needs from Spark."""

    def count_cores(self) -> int:
        """Returns Spark's default parallelism."""

    def get_max_attempts(self) -> int:
        """Returns how many times Spark attempts a task before it aborts the job."""

    def map_partitions(self, function: Callable[[list[str]], str], partitions: list[list[str]]) -> list[str]:
        """Calls `function` for each of the `partitions` in a Spark task of its own, and returns the results."""


def create_cluster(spark: SparkSession) -> Cluster:
    """Returns the cluster of `spark`."""
    if type(spark).__module__.startswith("pyspark.sql.connect."):
        return _ConnectCluster(spark)
    return _ClassicCluster(spark.sparkContext)


def _find_max_attempts(master: str, get_setting: Callable[[str, str], str]) -> int:
    """Returns the attempts of a task under the URL `master`. `get_setting` takes a key and its default value."""
    if master.partition("[")[0] == "local":
        # The master URL is `local`, `local[threads]` or `local[threads,max_attempts]`.
        return int(master.partition(",")[2].strip(" ]") or 1)
    return int(get_setting("spark.task.maxFailures", "4"))


class _ClassicCluster:
    """Runs tasks as an RDD, which sends each executor only its own partition."""

    def __init__(self, context: SparkContext) -> None:
        self._context = context

    def count_cores(self) -> int:
        return int(self._context.defaultParallelism)

    def get_max_attempts(self) -> int:
        return _find_max_attempts(self._context.master, lambda key, default: self._context.getConf().get(key, default))

    def map_partitions(self, function: Callable[[list[str]], str], partitions: list[list[str]]) -> list[str]:
        return list(self._context.parallelize(partitions, len(partitions)).map(function).collect())


class _ConnectCluster:
    """Runs tasks as a Python UDF over a range, because Spark Connect has no RDDs."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def count_cores(self) -> int:
        return int(self._spark.range(_PROBE_ROW_COUNT).selectExpr("spark_partition_id()").distinct().count())

    def get_max_attempts(self) -> int:
        # `SET` returns only the settings that the server exposes, whereas reading a hidden one can be an error.
        settings = dict(self._spark.sql("SET").collect())
        return _find_max_attempts(settings.get("spark.master", ""), settings.get)

    def map_partitions(self, function: Callable[[list[str]], str], partitions: list[list[str]]) -> list[str]:
        from pyspark.sql.connect.functions import udf

        # The UDF contains all partitions, and must fit in one message to the server.
        compressed_partitions = [zlib.compress(json.dumps(partition).encode()) for partition in partitions]

        def run_partition(index: int) -> str:
            return function(json.loads(zlib.decompress(compressed_partitions[index])))

        column = udf(run_partition, "string", useArrow=False).asNondeterministic()("id")
        return [row[0] for row in self._spark.range(0, len(partitions), 1, len(partitions)).select(column).collect()]
