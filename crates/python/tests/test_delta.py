"""Rewrites Delta tables that the `deltalake` package wrote, and reads the results with it."""

import base64
import json
import math
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import nestwright
from helpers import read_head, run_command, write_table
from nestwright import Recipe

FLATTEN = Recipe().flatten()
SCHEMA = pa.schema({"id": pa.int64(), "day": pa.string(), "user": pa.struct({"name": pa.string(), "age": pa.int32()})})
BASE85_TO_Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)
DAYS = ["a", "b/c =%20é", None]


def create_rows(ids):
    return [
        {"id": index, "day": DAYS[index % 3], "user": {"name": f"n{index:02}", "age": index} if index % 5 else None}
        for index in ids
    ]


def flatten_rows(rows):
    return [
        {"id": row["id"], "day": row["day"]} | {f"user_{key}": (row["user"] or {}).get(key) for key in ["name", "age"]}
        for row in rows
    ]


def append_rows(path, ids, **options):
    write_deltalake(path, pa.Table.from_pylist(create_rows(ids), SCHEMA), mode="append", **options)


def create_table(path, **options):
    """Writes the ids 0 to 19 in two commits, partitioned by `day`. Returns `path`."""
    append_rows(path, range(10), partition_by=["day"], **options)
    append_rows(path, range(10, 20))
    return path


def query_rows(path, condition="true", version=None):
    """Returns the rows that satisfy `condition`, by id. The reader skips files by their statistics."""
    query = QueryBuilder().register("t", DeltaTable(path, version=version))
    return pa.table(query.execute(f"select * from t where {condition} order by id").read_all()).to_pylist()


def sort_rows(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def read_actions(path, kind, version):
    lines = (path / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def list_files(path):
    return sorted(file for file in path.rglob("*") if file.is_file())


@pytest.fixture
def table(tmp_path):
    return create_table(tmp_path / "table")


@pytest.fixture
def mapped_table(tmp_path):
    return create_table(tmp_path / "mapped", configuration={"delta.columnMapping.mode": "name"})


def test_reads_the_live_rows_of_any_version(table):
    DeltaTable(table).delete("id < 3")
    DeltaTable(table).create_checkpoint()
    append_rows(table, [20])
    for version, ids in [(None, range(3, 21)), (0, range(10)), (2, range(3, 20))]:
        assert sort_rows(read_head(table, rows=100, table_version=version)) == create_rows(ids)
    assert pa.schema(nestwright.read_schema(table)).names == SCHEMA.names
    with pytest.raises(nestwright.Error, match="version 4 is missing"):
        read_head(table, table_version=9)


@pytest.mark.parametrize("source", ["table", "mapped_table"])
def test_new_table_keeps_the_partitioning_and_the_page_routes(request, tmp_path, source):
    report = nestwright.rewrite(request.getfixturevalue(source), tmp_path / "out", FLATTEN, verify=True)
    assert (report.files, report.rows, report.table_version) == (6, 20, 0)
    assert "encode" not in {column.route for schema in report.schemas for column in schema.columns}
    assert DeltaTable(tmp_path / "out").metadata().partition_columns == ["day"]
    assert query_rows(tmp_path / "out") == flatten_rows(create_rows(range(20)))
    assert query_rows(tmp_path / "out", "day is null and user_age > 12") == flatten_rows(create_rows([14, 17]))


def test_partition_column_can_be_renamed_or_dropped(table, tmp_path):
    nestwright.rewrite(table, tmp_path / "renamed", Recipe().rename({"day": "d"}))
    assert DeltaTable(tmp_path / "renamed").metadata().partition_columns == ["d"]
    assert [row["d"] for row in query_rows(tmp_path / "renamed", "id < 3")] == DAYS
    nestwright.rewrite_in_place(table, Recipe().drop("day", "user"))
    assert DeltaTable(table).metadata().partition_columns == []
    assert query_rows(table) == [{"id": index} for index in range(20)]


def test_statistics_exclude_no_matching_file(tmp_path):
    columns = {
        "time": [datetime(2024, 1, 1, 0, 0, 0, micros, UTC) for micros in [1, 999, 1001]],
        "date": [date(1, 1, 1), date(1970, 1, 1), date(9999, 12, 31)],
        "text": ["", "z" * 200, "\U0010ffff" * 80],
        "amount": [Decimal("-12345678901234567890.123"), Decimal("0.001"), Decimal("12345678901234567890.123")],
        "ratio": [-math.inf, 0.1, math.inf],
        "big": [-(2**63), 2**53 + 1, 2**63 - 1],
    }
    for index in range(3):
        values = {name: pa.array(column)[index : index + 1] for name, column in columns.items()}
        write_table(tmp_path / "in" / f"{index}.parquet", {"id": [index], **values})
    nestwright.rewrite(tmp_path / "in", tmp_path / "out", Recipe(), target_format="delta")
    # Each fragment has the bounds of its statistics as a guarantee, by which a filter skips it.
    output = DeltaTable(tmp_path / "out").to_pyarrow_dataset()
    for name, column in columns.items():
        for index, value in enumerate(column):
            assert output.to_table(filter=pc.field(name) == value)["id"].to_pylist() == [index], name
    statistics = [json.loads(add["stats"]) for add in read_actions(tmp_path / "out", "add", 0)]
    assert sorted((stats["minValues"]["id"], stats["maxValues"]["id"]) for stats in statistics) == [
        (index, index) for index in range(3)
    ]


@pytest.mark.parametrize("source", ["table", "mapped_table"])
def test_edit_is_one_commit_and_keeps_earlier_versions(request, source):
    path = request.getfixturevalue(source)
    assert nestwright.rewrite_in_place(path, FLATTEN).table_version == 2
    assert query_rows(path) == flatten_rows(create_rows(range(20)))
    assert query_rows(path, "user_age = 7") == flatten_rows(create_rows([7]))
    assert query_rows(path, version=1) == create_rows(range(20))


def test_rename_with_column_mapping_changes_only_metadata(mapped_table):
    files = list_files(mapped_table)
    nestwright.rewrite_in_place(mapped_table, Recipe().rename({"user.name": "login", "day": "d"}))
    assert set(list_files(mapped_table)) - set(files) == {mapped_table / "_delta_log" / f"{2:020}.json"}
    expected = [{"id": 1, "d": DAYS[1], "user": {"login": "n01", "age": 1}}]
    assert query_rows(mapped_table, "id = 1") == expected
    assert sort_rows(read_head(mapped_table, rows=100))[1:2] == expected


def test_removing_values_in_place_warns_about_earlier_versions(table):
    for recipe in [Recipe().nullify("user.age"), Recipe().drop("user.age")]:
        [warning] = nestwright.rewrite_in_place(table, recipe).warnings
        assert "VACUUM" in warning


def test_files_that_lack_a_later_column_have_nulls(table, tmp_path):
    later = pa.table({"id": [20], "day": ["a"], "user": [{"city": "Oslo"}], "score": [1.5]})
    write_deltalake(table, later, mode="append", schema_mode="merge")
    assert sort_rows(read_head(table, rows=100)) == query_rows(table)
    nestwright.rewrite(table, tmp_path / "out", FLATTEN)
    rows = query_rows(tmp_path / "out", "id >= 19")
    assert [(row["user_age"], row["user_city"], row["score"]) for row in rows] == [
        (19, None, None),
        (None, "Oslo", 1.5),
    ]


def test_table_without_rows_keeps_its_schema(table, tmp_path):
    DeltaTable(table).delete()
    assert read_head(table).schema.names == SCHEMA.names
    nestwright.rewrite(table, tmp_path / "out", FLATTEN)
    assert pa.schema(DeltaTable(tmp_path / "out").schema()).names == ["id", "day", "user_name", "user_age"]


def test_table_is_exported_to_plain_files(mapped_table, tmp_path):
    run_command("rewrite", mapped_table, "-o", tmp_path / "all.parquet", "--single-file", "--flatten")
    assert sort_rows(pq.read_table(tmp_path / "all.parquet")) == flatten_rows(create_rows(range(20)))
    run_command("rewrite", mapped_table, "-o", tmp_path / "plain", "--to", "parquet", "--table-version", 0)
    assert not (tmp_path / "plain" / "_delta_log").exists()
    assert sort_rows(pq.read_table(tmp_path / "plain").select(SCHEMA.names).cast(SCHEMA)) == create_rows(range(10))
    report = nestwright.relationalize(mapped_table, tmp_path / "tables")
    assert [(child.name, child.rows) for child in report.tables] == [("mapped", 20)]


def test_json_becomes_a_table(tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in create_rows(range(4))))
    run_command("rewrite", tmp_path / "in.jsonl", "-o", tmp_path / "out", "--to", "delta", "--flatten")
    assert query_rows(tmp_path / "out") == flatten_rows(create_rows(range(4)))


def test_existing_table_is_replaced_only_with_overwrite(table, mapped_table):
    with pytest.raises(FileExistsError):
        nestwright.rewrite(table, mapped_table, FLATTEN)
    assert nestwright.rewrite(table, mapped_table, FLATTEN, overwrite=True).table_version == 2
    assert query_rows(mapped_table) == flatten_rows(create_rows(range(20)))


def test_compaction_changes_no_data(tmp_path):
    table = create_table(tmp_path / "table", configuration={"delta.appendOnly": "true"})
    assert nestwright.rewrite_in_place(table, Recipe(), target_file_size=1 << 20).files == 3
    actions = read_actions(table, "add", 2) + read_actions(table, "remove", 2)
    assert [action["dataChange"] for action in actions] == [False] * 9
    assert query_rows(table) == create_rows(range(20))
    assert nestwright.rewrite_in_place(table, Recipe(), target_file_size=1 << 20).table_version is None
    with pytest.raises(nestwright.Error, match=r"delta\.appendOnly"):
        nestwright.rewrite_in_place(table, FLATTEN)


def test_incremental_run_appends_each_row_once(table, tmp_path):
    def update_output():
        return nestwright.rewrite(table, tmp_path / "out", FLATTEN, incremental=True).rows

    assert [update_output(), update_output()] == [20, 0]
    append_rows(table, [20, 21])
    DeltaTable(table).optimize.compact()
    append_rows(table, [22])
    assert [update_output(), update_output()] == [3, 0]
    assert query_rows(tmp_path / "out") == flatten_rows(create_rows(range(23)))
    with pytest.raises(nestwright.Error, match="recipe"):
        nestwright.rewrite(table, tmp_path / "out", FLATTEN.drop("user_age"), incremental=True)
    DeltaTable(table).delete("id = 4")
    with pytest.raises(nestwright.Error, match="version 5"):
        update_output()


def test_step_that_invalidates_a_constraint_is_refused(table):
    DeltaTable(table).alter.add_constraint({"small_id": "id < 100"})
    files = list_files(table)
    for recipe in [Recipe().rename({"id": "key"}), Recipe().drop("id"), Recipe().nullify("id")]:
        with pytest.raises(nestwright.Error, match="small_id"):
            nestwright.rewrite_in_place(table, recipe)
    assert list_files(table) == files
    nestwright.rewrite_in_place(table, FLATTEN)
    assert DeltaTable(table).metadata().configuration["delta.constraints.small_id"] == "id < 100"


def test_unsupported_feature_is_refused_by_name(table):
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["futureFeature"]}
    (table / "_delta_log" / f"{2:020}.json").write_text(json.dumps({"protocol": protocol}))
    files = list_files(table)
    with pytest.raises(nestwright.Error, match="futureFeature"):
        nestwright.rewrite_in_place(table, FLATTEN)
    assert list_files(table) == files


def test_failed_or_dry_run_leaves_the_table_unchanged(table):
    files = list_files(table)
    nestwright.rewrite_in_place(table, FLATTEN, dry_run=True)
    with pytest.raises(nestwright.Error, match=r"user\.name"):
        nestwright.rewrite_in_place(table, Recipe().cast({"user.name": "int"}))
    assert list_files(table) == files


def test_spark_driver_commits_once(spark, table, tmp_path):
    import nestwright.spark

    assert nestwright.spark.rewrite(spark, table, tmp_path / "out", FLATTEN, tasks=3).table_version == 0
    assert nestwright.spark.rewrite_in_place(spark, table, FLATTEN, tasks=3).table_version == 2
    assert query_rows(tmp_path / "out") == query_rows(table) == flatten_rows(create_rows(range(20)))


def test_deleted_rows_are_removed_by_a_deletion_vector(tmp_path):
    table = create_table(tmp_path / "table", configuration={"delta.enableDeletionVectors": "true"})
    add = next(add for add in read_actions(table, "add", 0) if add["partitionValues"]["day"] == "a")
    # The magic number, and one portable Roaring bitmap with the row indices 1 and 2, which have the ids 3 and 6.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 2)
    text = base64.b85encode(bitmap).translate(BASE85_TO_Z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": 2}
    actions = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}}]
    (table / "_delta_log" / f"{2:020}.json").write_text("\n".join(map(json.dumps, actions)))
    expected = create_rows(index for index in range(20) if index not in (3, 6))
    assert sort_rows(read_head(table, rows=100)) == query_rows(table) == expected
    nestwright.rewrite_in_place(table, FLATTEN, verify=True)
    assert query_rows(table) == flatten_rows(expected)
    assert query_rows(table, version=2) == expected
