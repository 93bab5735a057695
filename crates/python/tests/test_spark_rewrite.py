"""`nestwright.spark` on a local cluster."""

import os
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright.spark
from helpers import write_table
from nestwright import Recipe

pytestmark = pytest.mark.spark


def read_all_files(directory):
    """Reads every file under `directory` as Parquet, including hidden files. Returns the tables by relative path."""
    return {path.relative_to(directory): pq.read_table(path) for path in directory.rglob("*") if path.is_file()}


def test_output_and_report_equal_those_of_local_rewrite(spark, tmp_path, dataset, monkeypatch):
    recipe = Recipe().flatten(name_with=lambda path: "+".join(path))
    monkeypatch.chdir(tmp_path)
    assert nestwright.spark.rewrite(spark, "in", "out", recipe, dry_run=True).dry_run
    assert not (tmp_path / "out").exists()

    report = nestwright.spark.rewrite(spark, "in", "out", recipe, verify=True)
    local_report = nestwright.rewrite("in", "local", recipe)
    assert read_all_files(tmp_path / "out") == read_all_files(tmp_path / "local")
    assert (report.files, report.rows, report.input_bytes) == (6, 18, local_report.input_bytes)
    assert [(schema.files, schema.columns) for schema in report.schemas] == [(6, local_report.schemas[0].columns)]


def test_every_file_is_planned_before_any_is_written(spark, tmp_path, dataset):
    pq.write_table(pa.table({"other": [1]}), dataset / "day=1" / "other_schema.parquet")
    with pytest.raises(nestwright.PlanError, match=r"other_schema\.parquet") as caught:
        nestwright.spark.rewrite(spark, dataset, tmp_path / "out", Recipe().select("age"))
    assert (caught.value.step, caught.value.path) == ("step 1 (select)", "age")
    assert not (tmp_path / "out").exists()


def test_failed_file_does_not_stop_others_and_can_be_resumed(spark, tmp_path, dataset, people):
    invalid_file = dataset / "day=0" / "0.parquet"
    recipe = Recipe().cast({"age": "tinyint"})
    pq.write_table(people.set_column(1, "age", [[1, 300, 3]]), invalid_file)
    with pytest.raises(nestwright.IncompleteError) as caught:
        nestwright.spark.rewrite(spark, dataset, tmp_path / "out", recipe)
    report = caught.value.report
    assert (report.files, [failure.file for failure in report.failures]) == (5, [str(invalid_file)])

    pq.write_table(people, invalid_file)
    report = nestwright.spark.rewrite(spark, dataset, tmp_path / "out", recipe, resume=True)
    assert (report.files, report.already_done) == (1, 5)
    assert read_all_files(tmp_path / "out") == {
        name: recipe.apply(table) for name, table in read_all_files(dataset).items()
    }


def test_failure_on_executor_names_python_keyword(spark, tmp_path):
    write_table(tmp_path / "in" / "1.parquet", {"x": [1.0]})
    write_table(tmp_path / "in" / "2.parquet", {"x": [1.5]})
    with pytest.raises(nestwright.IncompleteError) as caught:
        nestwright.spark.rewrite(spark, tmp_path / "in", tmp_path / "out", Recipe().cast({"x": "int"}))
    [failure] = caught.value.report.failures
    assert "lossy=True" in failure.hint


def test_killed_executor_does_not_change_result(spark, tmp_path):
    """The recipe swaps two columns in place, so the test detects a file that is rewritten twice or never."""
    directory = tmp_path / "data"
    directory.mkdir()
    for index in range(12):
        rows = range(1000 * (index + 1))
        # Each file has a distinct schema, so each needs its own plan, which calls the naming function.
        table = pa.table({"a": list(rows), "b": [-n for n in rows], f"only_{index}": pa.nulls(len(rows), pa.int8())})
        pq.write_table(table, directory / f"{index}.parquet")
    swap = Recipe().rename({"a": "b", "b": "a"})
    expected = {name: swap.apply(table) for name, table in read_all_files(directory).items()}
    kill_marker = tmp_path / "kill_marker"

    def keep_name_or_kill_executor(path):
        from pyspark import TaskContext

        def get_process_attribute(column, pid):
            return subprocess.check_output(["ps", "-ww", "-o", f"{column}=", "-p", str(pid)], text=True)

        task = TaskContext.get()
        # The first task starts with file 11, the largest, and reaches file 4 later.
        if task and (task.partitionId(), task.attemptNumber(), path[-1]) == (0, 0, "only_4"):
            # This worker's parent is PySpark's daemon, whose parent is the executor.
            executor_pid = int(get_process_attribute("ppid", os.getppid()))
            assert "CoarseGrainedExecutorBackend" in get_process_attribute("args", executor_pid)
            kill_marker.write_text(pq.read_schema(directory / "11.parquet").names[0])
            os.kill(executor_pid, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        return path[-1]

    report = nestwright.spark.rewrite_in_place(spark, directory, swap.rename_with(keep_name_or_kill_executor), tasks=2)
    assert kill_marker.read_text() == "b", "the task must complete a file before it is killed"
    assert read_all_files(directory) == expected
    assert (report.files, report.rows) == (12, sum(table.num_rows for table in expected.values()))


def test_files_are_partitioned_by_size():
    sizes = {f"f{index}": size for index, size in enumerate([90, 50, 40, 30, 30, 20, 10])}
    partitions = nestwright.spark._partition_by_size([(size, name) for name, size in sizes.items()], 3)
    assert [sum(sizes[name] for name in partition) for partition in partitions] == [90, 90, 90]
    assert sorted(name for partition in partitions for name in partition) == sorted(sizes)
