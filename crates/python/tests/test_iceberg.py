"""`nestwright.iceberg`, on tables that PyIceberg writes and reads in a SQLite catalog."""

import uuid
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import DataScan
from pyiceberg.transforms import BucketTransform, DayTransform, IdentityTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType

import nestwright.iceberg
from nestwright import Recipe

USER_TYPE = pa.struct({"name": pa.string(), "age": pa.int32()})
EVENT_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "region": pa.string(),
        "at": pa.timestamp("us", "UTC"),
        "user": USER_TYPE,
        "prices": pa.list_(pa.decimal128(9, 2)),
        "tags": pa.map_(pa.string(), pa.string()),
    }
)


def create_events(ids):
    rows = [
        {
            "id": n,
            "region": ["eu", "us", None][n % 3],
            "at": datetime(2026, 1, 1 + n // 10, tzinfo=UTC),
            "user": None if n == 1 else {"name": f"user {n:02}", "age": n},
            "prices": [Decimal("1.25")] * (n % 3),
            "tags": [("os", "linux")],
        }
        for n in ids
    ]
    return pa.Table.from_pylist(rows, EVENT_SCHEMA)


@pytest.fixture
def catalog(tmp_path):
    with SqlCatalog("test", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=tmp_path.as_uri()) as catalog:
        catalog.create_namespace("db")
        yield catalog


@pytest.fixture
def events(catalog):
    return catalog.create_table("db.events", EVENT_SCHEMA)


def read_rows(table, **options):
    return table.scan(**options).to_arrow().sort_by("id").to_pylist()


def assert_rewrites(table, catalog, recipe, **options):
    """Rewrites `table`, compares the result with the recipe in memory, and returns the new table."""
    result = nestwright.iceberg.rewrite(table, catalog, "db.result", recipe, verify=True, **options)
    rows = table.scan(snapshot_id=options.get("snapshot_id")).to_arrow().sort_by("id")
    assert read_rows(result) == recipe.apply(rows).to_pylist()
    assert len(result.snapshots()) == 1
    return result


def test_metrics_prune_files_and_keep_matching_rows(catalog, events):
    for start in (0, 10, 20):
        events.append(create_events(range(start, start + 10)))
    result = assert_rewrites(events, catalog, Recipe().flatten())
    for row_filter in ("user_age == 15", "user_name == 'user 15'", "at == '2026-01-02T00:00:00+00:00' and id == 15"):
        assert len(list(result.scan(row_filter).plan_files())) == 1
        assert [row["id"] for row in read_rows(result, row_filter=row_filter)] == [15]
    assert [row["id"] for row in read_rows(result, row_filter="user_age is null")] == [1]


def test_fields_are_read_by_id_after_schema_evolution(catalog, events):
    events.append(create_events(range(5)))
    first_snapshot_id = events.current_snapshot().snapshot_id
    with events.update_schema() as update:
        update.rename_column("user.name", "login").update_column("user.age", LongType()).delete_column("region")
    events.update_schema().add_column("region", StringType()).commit()
    result = assert_rewrites(events, catalog, Recipe().flatten().explode("prices").drop("prices"))
    assert {(row["user_login"], row["region"]) for row in read_rows(result, row_filter="id == 2")} == {
        ("user 02", None)
    }

    catalog.drop_table("db.result")
    old_result = nestwright.iceberg.rewrite(events, catalog, "db.old", Recipe(), snapshot_id=first_snapshot_id)
    assert read_rows(old_result) == create_events(range(5)).to_pylist()


def test_unchanged_partition_sources_are_kept_across_spec_evolution(catalog, events, monkeypatch):
    events.append(create_events(range(20)))
    with events.update_spec() as update:
        update.add_field("region", IdentityTransform()).add_field("at", DayTransform())
        update.add_field("user.name", BucketTransform(2), "name_bucket")
    events.append(create_events(range(20, 40)))
    monkeypatch.setenv("KEY", "secret")
    recipe = Recipe().rename({"region": "area"}).hash("user.name", hash_key_env="KEY").flatten()

    result = assert_rewrites(events, catalog, recipe)
    assert [field.name for field in result.spec().fields] == ["area", "at_day"]
    assert {task.file.partition[0] for task in result.scan("area == 'eu'").plan_files()} == {"eu"}
    assert [row["id"] for row in read_rows(result, row_filter="area == 'eu'")] == list(range(0, 40, 3))


def test_imported_file_is_read_by_name_mapping(catalog, events, tmp_path):
    pq.write_table(create_events(range(5)), tmp_path / "imported.parquet")
    events.add_files([str(tmp_path / "imported.parquet")])
    events.update_schema().rename_column("user", "person").commit()
    assert_rewrites(events, catalog, Recipe().flatten().pivot("tags").flatten())


def test_positional_deletes_are_applied(catalog, events, tmp_path, monkeypatch):
    events.append(create_events(range(5)))
    [task] = events.scan().plan_files()
    path = tmp_path / f"{uuid.uuid4()}.parquet"
    pq.write_table(pa.table({"file_path": [task.file.file_path] * 2, "pos": [0, 3]}), path)
    task.delete_files = {
        DataFile.from_args(
            content=DataFileContent.POSITION_DELETES,
            file_path=str(path),
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=2,
            file_size_in_bytes=path.stat().st_size,
        )
    }
    # PyIceberg reads delete files, but cannot commit them.
    with monkeypatch.context() as patch:
        patch.setattr(DataScan, "plan_files", lambda _: [task])
        result = nestwright.iceberg.rewrite(events, catalog, "db.result", Recipe().flatten())
    assert [row["user_age"] for row in read_rows(result)] == [None, 2, 4]


def test_failed_rewrite_leaves_no_table_and_no_file(catalog, events, tmp_path):
    events.append(create_events(range(5)))
    events.append(create_events([200]))
    with pytest.raises(nestwright.DataError):
        nestwright.iceberg.rewrite(events, catalog, "db.result", Recipe().cast({"id": "tinyint"}))
    assert not catalog.table_exists("db.result")
    assert [path for path in Path(tmp_path).rglob("*.parquet") if "result" in path.parts] == []
    with pytest.raises(nestwright.ExistsError):
        nestwright.iceberg.rewrite(events, catalog, "db.events", Recipe())


@pytest.mark.spark
def test_executors_rewrite_the_files(spark, catalog, events):
    for start in (0, 10, 20):
        events.append(create_events(range(start, start + 10)))
    assert_rewrites(events, catalog, Recipe().flatten(), spark=spark)
