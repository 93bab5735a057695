"""The functions that read and rewrite files and datasets."""

import dataclasses
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from helpers import COMMAND, run_command
from nestwright import Recipe, Schema

FLATTEN = Recipe().flatten()


def test_rewrite_of_file_returns_report(tmp_path, testdata):
    source = testdata / "spark_people.parquet"
    target = tmp_path / "out.parquet"
    report = nestwright.rewrite(str(source), target, FLATTEN, verify=True, jobs=1)
    assert pq.read_table(target).to_pylist() == FLATTEN.apply(pq.read_table(source)).to_pylist()
    assert report.files == 1
    assert report.rows == pq.read_metadata(source).num_rows
    assert report.output_bytes == target.stat().st_size
    first_column = report.schemas[0].columns[0]
    assert (first_column.path, first_column.source, first_column.route) == (
        "name_firstname",
        "name.firstname",
        "relevel",
    )

    with pytest.raises(FileExistsError, match="overwrite=True") as caught:
        nestwright.rewrite(source, target, FLATTEN)
    assert pickle.loads(pickle.dumps(caught.value)).file == str(target)
    nestwright.rewrite(source, target, FLATTEN, overwrite=True, compression="zstd:3")
    assert pq.read_metadata(target).row_group(0).column(0).compression == "ZSTD"


def test_dry_run_report_equals_json_report_of_command(tmp_path, dataset):
    report = dataclasses.asdict(nestwright.rewrite(dataset, tmp_path / "out", FLATTEN, dry_run=True))
    arguments = ["rewrite", dataset, "-o", tmp_path / "out", "--flatten", "--dry-run", "--json"]
    command_report = json.loads(run_command(*arguments))
    # The command omits the keys that have their default values.
    command_report = {"escaped_cells": 0, "invalid_values": 0, "table_version": None, "tables": []} | command_report
    command_report["schemas"] = [{"table": None} | schema for schema in command_report["schemas"]]
    assert report | {"seconds": 0} == command_report | {"seconds": 0}
    assert not (tmp_path / "out").exists()


def test_module_entry_point_returns_exit_status_of_command():
    result = subprocess.run([*COMMAND, "--unknown"], capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "--unknown" in result.stderr


def test_rewrite_of_dataset_calls_progress_and_naming_functions(tmp_path, dataset):
    progress_updates = []
    recipe = Recipe().flatten(name_with=lambda path: path[-1])
    report = nestwright.rewrite(dataset, tmp_path / "out", recipe, progress=progress_updates.append)
    assert (report.files, report.rows) == (6, 18)
    assert progress_updates[-1] == nestwright.Progress(6, 6, report.input_bytes, report.input_bytes)
    assert pq.read_table(tmp_path / "out").column_names == ["first", "last", "age", "ids", "day"]


def test_only_rewrite_in_place_replaces_source(dataset):
    with pytest.raises(TypeError, match="rewrite_in_place"):
        nestwright.rewrite(dataset, None, FLATTEN)
    nestwright.rewrite_in_place(dataset, Recipe().rename({"age": "years"}), patch_footer=True)
    assert nestwright.read_schema(dataset / "*" / "*.parquet").names == ["name", "years", "ids"]


def test_explicit_formats_and_schema(tmp_path):
    (tmp_path / "in.txt").write_text('{"s": {"a": 1}}\n{"s": null}\n')
    options = {"source_format": "jsonl", "schema": Schema.parse("s struct<a: tinyint>")}
    expected = pa.table({"s_a": pa.array([1, None], pa.int8())})
    assert pa.table(nestwright.head(tmp_path / "in.txt", FLATTEN, rows=1, **options)) == expected.slice(0, 1)
    assert nestwright.read_schema(tmp_path / "in.txt", FLATTEN, **options).to_ddl() == "s_a TINYINT"
    nestwright.rewrite(tmp_path / "in.txt", tmp_path / "out.bin", FLATTEN, target_format="ipc", **options)
    assert pa.ipc.open_file(tmp_path / "out.bin").read_all().to_pydict() == expected.to_pydict()


def test_diff_accepts_files_and_schemas(tmp_path, testdata):
    source = testdata / "spark_nested.parquet"
    (tmp_path / "schema.json").write_text(nestwright.read_schema(source).to_json())
    assert not nestwright.diff(source, str(tmp_path / "schema.json"))
    differences = nestwright.diff(pa.schema({"a": pa.int32()}), Schema.parse("a long"))
    assert str(differences) == "~ a: int -> bigint"
    assert differences.changes == [{"path": "a", "kind": "retyped", "from": "int", "to": "bigint"}]


def test_each_error_kind_has_its_exception_class(tmp_path, dataset):
    (tmp_path / "corrupt.parquet").write_bytes(b"PAR1 this is not a footer PAR1")
    output = tmp_path / "out.parquet"
    for exception_class, arguments, options in [
        (nestwright.NotFoundError, (tmp_path / "missing.parquet", output, FLATTEN), {}),
        (nestwright.DataError, (tmp_path / "corrupt.parquet", output, FLATTEN), {}),
        (nestwright.PlanError, (dataset, tmp_path / "out", Recipe().drop("missing")), {}),
        (nestwright.RefusedError, (dataset, dataset / "inside", FLATTEN), {}),
        (nestwright.UsageError, (dataset, tmp_path / "out", FLATTEN), {"compression": "rar"}),
        (TypeError, (dataset, tmp_path / "out", FLATTEN), {"overwite": True}),
    ]:
        with pytest.raises(exception_class):
            nestwright.rewrite(*arguments, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corrupt.parquet", "in"]


def test_failed_file_does_not_stop_others_and_can_be_resumed(tmp_path, dataset, people):
    invalid_file = dataset / "day=0" / "0.parquet"
    recipe = Recipe().cast({"age": "tinyint"})
    pq.write_table(people.set_column(1, "age", [[1, 300, 3]]), invalid_file)
    with pytest.raises(nestwright.IncompleteError) as caught:
        nestwright.rewrite(dataset, tmp_path / "out", recipe)
    report = caught.value.report
    assert (report.files, [failure.file for failure in report.failures]) == (5, [str(invalid_file)])
    pq.write_table(people, invalid_file)
    report = nestwright.rewrite(dataset, tmp_path / "out", recipe, resume=True)
    assert (report.files, report.already_done) == (1, 5)


def test_rewrite_releases_gil_and_stops_on_sigint(tmp_path):
    """A Python thread sends the signal during the rewrite, which it could not do if the rewrite held the GIL."""
    # The output has two billion rows, so the rewrite cannot finish before the signal.
    long_list = pa.array([list(range(45_000))])
    pq.write_table(pa.table({"a": long_list, "b": long_list}), tmp_path / "in.parquet")
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    planning_started = threading.Event()

    def send_sigint():
        planning_started.wait()
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    def keep_name(path):
        planning_started.set()
        return path[-1]

    threading.Thread(target=send_sigint, daemon=True).start()
    recipe = Recipe().rename_with(keep_name).explode("a").explode("b")
    with pytest.raises(KeyboardInterrupt):
        nestwright.rewrite(tmp_path / "in.parquet", output_directory / "out.parquet", recipe)
    assert list(output_directory.iterdir()) == []


def test_import_loads_only_standard_library():
    package = str(Path(nestwright.__file__).parents[1])
    code = f"import sys; sys.path.append({package!r}); import nestwright.spark; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in module_names} - sys.stdlib_module_names == {"__main__", "nestwright"}
