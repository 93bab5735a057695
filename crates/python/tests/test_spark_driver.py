"""The options of `nestwright.spark`, on a mock cluster that runs its tasks in this process."""

import csv
import pickle
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright.spark
from helpers import write_table
from nestwright import Recipe


class MockSparkContext:
    """Implements the calls that the driver makes. Each task runs an unpickled copy of its function."""

    master = "local"
    defaultParallelism = 2

    def parallelize(self, partitions, partition_count):
        def map_partitions(function):
            results = [pickle.loads(pickle.dumps(function))(partition) for partition in partitions]
            return SimpleNamespace(collect=lambda: results)

        return SimpleNamespace(map=map_partitions)


@pytest.fixture
def mock_spark(monkeypatch):
    pyspark = pytest.importorskip("pyspark")
    task_context = SimpleNamespace(cpus=lambda: 1, attemptNumber=lambda: 0)
    monkeypatch.setattr(pyspark.TaskContext, "get", lambda: task_context)
    return SimpleNamespace(sparkContext=MockSparkContext())


@pytest.fixture
def notes(tmp_path):
    for index in range(3):
        write_table(tmp_path / "notes" / f"{index}.parquet", {"note": ["=1+1"], "id": [index], "fax": ["555"]})
    return tmp_path / "notes"


@pytest.mark.parametrize(("target_format", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize(("csv_raw", "expected_note", "expected_count"), [(False, "'=1+1", 3), (True, "=1+1", 0)])
def test_csv_output_and_report_equal_those_of_local_rewrite(
    mock_spark, notes, tmp_path, target_format, delimiter, csv_raw, expected_note, expected_count
):
    recipe = Recipe().drop("fax")
    options = {"target_format": target_format, "csv_raw": csv_raw}
    reports = {
        "cluster": nestwright.spark.rewrite(mock_spark, notes, tmp_path / "cluster", recipe, **options),
        "local": nestwright.rewrite(notes, tmp_path / "local", recipe, **options),
    }
    for directory_name, report in reports.items():
        assert (report.escaped_cells, len(report.warnings)) == (expected_count, 0 if csv_raw else 1)
        assert [schema.removed for schema in report.schemas] == [["fax"]]
        for index in range(3):
            lines = (tmp_path / directory_name / f"{index}.{target_format}").read_text().splitlines()
            assert list(csv.reader(lines, delimiter=delimiter)) == [["note", "id"], [expected_note, str(index)]]


def test_csv_output_cannot_be_verified(mock_spark, notes, tmp_path):
    with pytest.raises(nestwright.UsageError):
        nestwright.spark.rewrite(mock_spark, notes, tmp_path / "output", Recipe(), target_format="csv", verify=True)
    assert not (tmp_path / "output").exists()


def test_dropped_path_may_be_missing_from_files_of_one_task(mock_spark, notes, tmp_path):
    write_table(notes / "old.parquet", {"id": [3]})
    report = nestwright.spark.rewrite(mock_spark, notes, tmp_path / "output", Recipe().drop("fax"), tasks=4)
    assert (report.files, [schema.removed for schema in report.schemas]) == (4, [["fax"], []])


@pytest.fixture
def lake(tmp_path):
    """Two partitions of three files with 400 rows each. Only the last file has `note`, and a 64-bit `id`."""
    for index in range(6):
        ids = range(400 * index, 400 * (index + 1))
        columns = {"id": pa.array(ids, pa.int32()), "text": [f"{n**5:x}" for n in ids]}
        if index == 5:
            columns |= {"id": list(ids), "note": ["new"] * 400}
        write_table(tmp_path / "lake" / f"day={index // 3}" / f"{index}.parquet", columns)
    return tmp_path / "lake"


def test_each_task_merges_one_group_to_the_unified_schema(mock_spark, lake, tmp_path):
    output = tmp_path / "output"
    report = nestwright.spark.rewrite(mock_spark, lake, output, Recipe(), target_file_size=12_000, verify=True)
    paths = sorted(path for path in output.rglob("*") if path.is_file())
    assert (report.files, report.rows) == (len(paths), 2400)
    assert len(paths) > 2
    table = pa.concat_tables(pq.ParquetFile(path).read() for path in paths)
    assert table["id"].to_pylist() == list(range(2400))
    assert table["note"].to_pylist() == [None] * 2000 + ["new"] * 400


def test_repeated_task_repeats_no_row(mock_spark, lake, tmp_path):
    def parallelize_twice(partitions, partition_count):
        def map_twice(function):
            MockSparkContext().parallelize(partitions, partition_count).map(function)
            # An attempt that was killed before its last commit has left all parts but the first.
            (tmp_path / "output" / "day=0" / "part-00000-00000.parquet").unlink()
            return MockSparkContext().parallelize(partitions, partition_count).map(function)

        return SimpleNamespace(map=map_twice)

    mock_spark.sparkContext.parallelize = parallelize_twice
    report = nestwright.spark.rewrite(mock_spark, lake, tmp_path / "output", Recipe(), target_file_size=12_000)
    assert report.rows == 2400
    assert pq.read_table(tmp_path / "output")["id"].to_pylist() == list(range(2400))


def test_single_file_stores_keys_and_file_names(mock_spark, lake, tmp_path):
    output = tmp_path / "all.parquet"
    nestwright.spark.rewrite(mock_spark, lake, output, Recipe(), single_file=True, filename_column="file")
    table = pq.read_table(output)
    assert table["day"].to_pylist() == ["0"] * 1200 + ["1"] * 1200
    assert table["file"].unique().to_pylist() == [f"day={index // 3}/{index}.parquet" for index in range(6)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.parquet", "lake"]


@pytest.mark.parametrize("executor_key", ["another key", ""])
def test_executor_without_hash_key_of_driver_writes_nothing(mock_spark, notes, tmp_path, monkeypatch, executor_key):
    def parallelize_with_executor_key(*arguments):
        monkeypatch.setenv("HASH_KEY", executor_key)
        return MockSparkContext().parallelize(*arguments)

    monkeypatch.setenv("HASH_KEY", "driver key")
    mock_spark.sparkContext.parallelize = parallelize_with_executor_key
    with pytest.raises(nestwright.Error):
        nestwright.spark.rewrite(mock_spark, notes, tmp_path / "output", Recipe().hash("id", hash_key_env="HASH_KEY"))
    assert not list((tmp_path / "output").glob("*.parquet"))
