"""Loads the DDL and the CSV files of `relationalize` into PostgreSQL and DuckDB, with the keys enforced."""

import base64
import datetime
import decimal
import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import nestwright
from helpers import require_dependency, run_command, write_table

HOSTILE_NAMES = [
    'x"); DROP TABLE "orders"; --',
    "select",
    "it's",
    "Mixed Case",
    "a,b\nc",
    "back\\slash",
    "=1+1",
    "100%/day",
    ":name $1 ?",
    "größe 名前",
]


def find_postgres_directory():
    """Returns the directory of the PostgreSQL server programs, which Debian keeps outside `PATH`."""
    candidates = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    return Path(candidates[-1]).resolve().parent if candidates else None


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Postgres:
    def __init__(self, program_directory, port):
        self.command = [program_directory / "psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]
        self.command += ["--set=ON_ERROR_STOP=1", "--host=127.0.0.1", f"--port={port}", "--username=test", "postgres"]

    def run_psql(self, *arguments, stdin=b""):
        environment = {"PGCLIENTENCODING": "UTF8", "PGTZ": "UTC"}
        result = subprocess.run(
            [*self.command, *arguments], input=stdin, capture_output=True, env=environment, check=False
        )
        if result.returncode != 0:
            raise RuntimeError(result.stderr.decode())
        return result.stdout.decode()

    def execute(self, sql):
        return self.run_psql(stdin=sql.encode())

    def load_csv(self, table_name, path):
        statement = f"COPY {quote_identifier(table_name)} FROM STDIN (FORMAT csv, HEADER match)"
        self.run_psql("--command", statement, stdin=path.read_bytes())

    def query(self, sql):
        rows = json.loads(self.execute(f"SELECT coalesce(json_agg(q), '[]') FROM ({sql}) q"))
        return [tuple(row.values()) for row in rows]


class DuckDb:
    def __init__(self):
        self.connection = duckdb.connect()
        self.connection.execute("SET TimeZone = 'UTC'")

    def execute(self, sql):
        try:
            self.connection.execute(sql)
        except duckdb.Error as error:
            raise RuntimeError(str(error)) from error

    def load_csv(self, table_name, path):
        # DuckDB would expand `?` in a path as a wildcard.
        copy = shutil.copy(path, path.with_name(".copy"))
        options = r"FORMAT csv, HEADER, AUTO_DETECT false, NEW_LINE '\r\n', ALLOW_QUOTED_NULLS false"
        self.execute(f"COPY {quote_identifier(table_name)} FROM '{copy}' ({options})")

    def query(self, sql):
        return self.connection.execute(sql).fetchall()


@pytest.fixture(scope="module")
def postgres_server():
    """A PostgreSQL server that listens only on the loopback interface."""
    program_directory = find_postgres_directory()
    require_dependency(program_directory is not None, "the PostgreSQL server programs")
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's temporary directory.
    user = "nobody" if os.geteuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [program_directory / name, f"--pgdata={directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, stdout=subprocess.DEVNULL, check=True)

        run_program("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories= -c fsync=off"
        run_program("pg_ctl", "start", "--wait", f"--log={directory}/log", f"--options={options}")
        try:
            yield Postgres(program_directory, port)
        finally:
            run_program("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(params=["postgres", "duckdb"])
def database(request):
    """An empty database."""
    if request.param == "duckdb":
        return DuckDb()
    server = request.getfixturevalue("postgres_server")
    server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public;")
    return server


def load_tables(database, source, output_directory, *arguments):
    """Relationalizes `source` to CSV with the command, and loads the printed DDL and then all files."""
    command = ["relationalize", source, "-o", output_directory, "--to", "csv", "--ddl", *arguments]
    report = json.loads(run_command(*command, "--dry-run", "--json"))
    database.execute(run_command(*command))
    for table in report["tables"]:
        location = Path(table["location"])
        for path in sorted(location.rglob("*.csv")) if location.is_dir() else [location]:
            database.load_csv(table["name"], path)
    return [table["name"] for table in report["tables"]]


def test_dataset_loads_with_enforced_keys(database, tmp_path):
    def create_order(order_id):
        items = [{"sku": f"s{index}", "taxes": [order_id, index][:index]} for index in range(order_id % 4)]
        return {"id": order_id, "customer": {"name": f"=c{order_id}"}, "items": items}

    orders = [create_order(order_id) for order_id in range(30)]
    for index in range(3):
        write_table(tmp_path / "orders" / f"{index}.parquet", pa.Table.from_pylist(orders[index * 10 :][:10]))
    load_tables(database, tmp_path / "orders", tmp_path / "shop", "--key", "id")

    rows = database.query(
        """SELECT o.id, t.id AS key, o.customer_name, i.sku, t.value FROM orders o
        JOIN orders__items i ON i._parent_id = o._row_id JOIN orders__items__taxes t ON t._parent_id = i._row_id
        ORDER BY o._row_id, i._index, t._index"""
    )
    assert rows == [
        (order["id"], order["id"], order["customer"]["name"], item["sku"], tax)
        for order in orders
        for item in order["items"]
        for tax in item["taxes"]
    ]
    for statement in [
        "INSERT INTO orders__items__taxes (_parent_id, _index) VALUES (1000, 0)",
        "DELETE FROM orders WHERE id = 3",
    ]:
        with pytest.raises(RuntimeError, match="foreign key"):
            database.execute(statement)
    with pytest.raises(RuntimeError, match=r"(?i)duplicate key"):
        database.execute("INSERT INTO orders (_row_id) VALUES (29)")


def test_hostile_names_load_unchanged(database, tmp_path):
    record = {name: name for name in HOSTILE_NAMES}
    lists = {name: [record] for name in [*HOSTILE_NAMES, "select_pkey"]}
    source = write_table(tmp_path / "orders.parquet", pa.Table.from_pylist([{"list": [lists], **record}]))
    table_names = load_tables(database, source, tmp_path / "shop")

    assert table_names == ["orders", "orders__list", *(f"orders__list__{name}" for name in lists)]
    columns = ", ".join(map(quote_identifier, HOSTILE_NAMES))
    for table_name in ["orders", *table_names[2:]]:
        assert database.query(f"SELECT {columns} FROM {quote_identifier(table_name)}") == [tuple(HOSTILE_NAMES)]


def test_every_type_loads_with_its_value(database, tmp_path):
    instant = datetime.datetime(2024, 2, 29, 12, 30, 1, 250_000)
    identifier = uuid.UUID(int=5)
    cases = [
        (pa.bool_(), True, "true"),
        (pa.int8(), -128, "-128"),
        (pa.uint16(), 65_535, "65535"),
        (pa.uint32(), 2**32 - 1, str(2**32 - 1)),
        (pa.uint64(), 2**64 - 1, str(2**64 - 1)),
        (pa.float32(), 1.5, "1.5"),
        (pa.float64(), float("-inf"), "'-Infinity'"),
        (pa.decimal128(38, 2), decimal.Decimal("-12.34"), "-12.34"),
        (pa.decimal256(50, 0), decimal.Decimal(10**45), f"'{10**45}'"),
        (pa.string(), "", "''"),
        (pa.dictionary(pa.int32(), pa.string()), 'a\r\n"b', "'a\r\n\"b'"),
        (pa.binary(), b"\x00\xff", f"'{base64.b64encode(bytes([0, 255])).decode()}'"),
        (pa.date32(), instant.date(), "DATE '2024-02-29'"),
        (pa.time64("us"), instant.time(), "TIME '12:30:01.25'"),
        (pa.timestamp("us"), instant, "TIMESTAMP '2024-02-29 12:30:01.25'"),
        (pa.timestamp("ms", "Asia/Tokyo"), instant, "TIMESTAMPTZ '2024-02-29 21:30:01.25+09'"),
        (pa.duration("s"), datetime.timedelta(seconds=-2), "'-PT2S'"),
        (pa.uuid(), identifier.bytes, f"'{identifier}'"),
    ]
    columns = {f"c{index}": pa.array([value, None], data_type) for index, (data_type, value, _) in enumerate(cases)}
    columns |= {"document": pa.array(['{"a": 1}', None], pa.json_()), "nothing": pa.nulls(2)}
    load_tables(database, write_table(tmp_path / "types.parquet", columns), tmp_path / "shop")

    conditions = [f"c{index} = {literal}" for index, (*_, literal) in enumerate(cases)] + ["document ->> 'a' = '1'"]
    selection = ", ".join(f"{condition} AS r{index}" for index, condition in enumerate(conditions))
    rows = database.query(f"SELECT {selection} FROM types ORDER BY c0")
    assert rows == [(True,) * len(conditions), (None,) * len(conditions)]


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ({"é" * 32: 1}, "limit"),
        ({"a" * 58: [1]}, "limit"),
        ({"xmin": 1}, "collision"),
        ({"id": 1, "ID": 2}, "collision"),
        ({"tags": [1], "Tags": [2]}, "collision"),
        ({"": 1}, "type"),
    ],
)
def test_name_that_a_database_rejects_is_refused(tmp_path, row, kind):
    source = write_table(tmp_path / "root.parquet", pa.Table.from_pylist([row]))
    with pytest.raises(nestwright.PlanError) as caught:
        nestwright.relationalize(source, tmp_path / "shop", ddl=True)
    assert caught.value.mistakes[0]["kind"] == kind
    assert not (tmp_path / "shop").exists()
