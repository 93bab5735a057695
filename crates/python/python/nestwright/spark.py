"""Rewrites datasets on a Spark cluster.

The driver plans every file before anything is written. Spark then runs the native module on its executors, where
nestwright must also be installed. No row passes through the JVM.
"""

from __future__ import annotations

import heapq
import json
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from nestwright import _native
from nestwright._cluster import create_cluster
from nestwright._errors import UsageError
from nestwright._files import require_target
from nestwright._options import Options, create_native_rewrite, resolve_options
from nestwright._recipe import Recipe
from nestwright._relational import list_keys
from nestwright._report import Report, parse_report
from nestwright._types import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from typing_extensions import Unpack

__all__ = ["relationalize", "rewrite", "rewrite_in_place"]

# Creates the native object that plans and runs the tasks, from the recipe and the keyword arguments.
_RunnerFactory: TypeAlias = Callable[[Recipe, dict[str, Any]], Any]

# The target input size of a Spark task. It limits the cost of a retry, and lets Spark balance slow executors.
_SPARK_TASK_BYTES = 1 << 30


def rewrite(
    spark: SparkSession,
    source: Location,
    target: Location,
    recipe: Recipe,
    *,
    tasks: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Like `nestwright.rewrite`, but distributes the files by size over `tasks` Spark tasks.

    The default of `tasks` is the number of cores in the cluster or of GiB in the input, whichever is greater. `jobs`
    is the number of threads in each task, and defaults to `spark.task.cpus`. `source` and `target` must refer to the
    same files on the driver and on every executor.
    """
    return _run_on_cluster(spark, source, require_target(target), recipe, tasks, options)


def rewrite_in_place(
    spark: SparkSession,
    source: Location,
    recipe: Recipe,
    *,
    tasks: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Like `rewrite`, but replaces each file of `source` with its output."""
    return _run_on_cluster(spark, source, None, recipe, tasks, options)


def relationalize(
    spark: SparkSession,
    source: Location,
    target: Location,
    recipe: Recipe | None = None,
    *,
    root_name: str | None = None,
    keys: str | Iterable[str] = (),
    ddl: bool = False,
    tasks: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Like `nestwright.relationalize`, but distributes the files as `rewrite` does."""
    create_runner = partial(_create_table_rewrite, root_name, list_keys(keys), ddl)
    return _run_on_cluster(spark, source, require_target(target), recipe or Recipe(), tasks, options, create_runner)


def _create_table_rewrite(
    root_name: str | None, keys: list[str], ddl: bool, recipe: Recipe, native_options: dict[str, Any]
) -> _native.TableRewrite:
    return _native.TableRewrite(create_native_rewrite(recipe, native_options), root_name, keys, ddl)


def _run_on_cluster(
    spark: SparkSession,
    source: Location,
    target: Location | None,
    recipe: Recipe,
    partition_count: int | None,
    options: Options,
    create_runner: _RunnerFactory = create_native_rewrite,
) -> Report:
    """Rewrites `source` to `target`, or in place if `target` is `None`, with one Spark task for each partition."""
    if partition_count is not None and partition_count < 1:
        raise UsageError(f"tasks must be at least 1, not {partition_count}")
    native_options = resolve_options(options)
    native_rewrite = create_runner(recipe, native_options)
    if options.get("dry_run"):
        return parse_report(native_rewrite.run_locally(source, target, None))

    cluster = create_cluster(spark)
    with closing(native_rewrite.prepare_tasks(source, target)) as prepared:
        rewrite_tasks = prepared.list_tasks()
        if partition_count is None:
            input_bytes = sum(size for size, _ in rewrite_tasks)
            partition_count = max(cluster.count_cores(), math.ceil(input_bytes / _SPARK_TASK_BYTES))
        partitions = _partition_by_size(rewrite_tasks, partition_count)
        run_partition = partial(
            _run_partition, create_runner, recipe, native_options, cluster.get_max_attempts(), _native.VERSION
        )
        reports = cluster.map_partitions(run_partition, partitions) if partitions else []
        return parse_report(prepared.commit_reports(reports))


def _partition_by_size(rewrite_tasks: list[tuple[int, str]], partition_count: int) -> list[list[str]]:
    """Splits `rewrite_tasks`, which are pairs of input size and JSON text, into at most `partition_count` lists.

    Assigns the tasks in descending order of size, each to the partition that has the fewest bytes so far.
    """
    partitions: list[list[str]] = [[] for _ in range(min(partition_count, len(rewrite_tasks)))]
    size_heap = [(0, index) for index in range(len(partitions))]
    for task_bytes, task_json in sorted(rewrite_tasks, reverse=True):
        partition_bytes, index = size_heap[0]
        partitions[index].append(task_json)
        heapq.heapreplace(size_heap, (partition_bytes + max(task_bytes, 1), index))
    return partitions


def _run_partition(
    create_runner: _RunnerFactory,
    recipe: Recipe,
    native_options: dict[str, Any],
    max_attempts: int,
    driver_version: str,
    rewrite_tasks: list[str],
) -> str:
    """Runs `rewrite_tasks` on an executor, and returns their report as JSON.

    Skips the files that an earlier attempt completed.
    """
    from pyspark import TaskContext

    if driver_version != _native.VERSION:
        raise UsageError(f"the driver has nestwright {driver_version}, but this executor has {_native.VERSION}")
    task_context = TaskContext.get()
    thread_count = native_options.get("jobs") or task_context.cpus()
    native_rewrite = create_runner(recipe, native_options | {"jobs": thread_count})
    report_json: str = native_rewrite.run_tasks(rewrite_tasks)
    # Spark retries a task that raises. The last attempt returns its failures instead, because raising would abort
    # the other tasks.
    failures = json.loads(report_json)["failures"]
    if failures and task_context.attemptNumber() + 1 < max_attempts:
        raise RuntimeError(f"{failures[0]['file']}: {failures[0]['message']}")
    return report_json
