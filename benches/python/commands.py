"""The commands that write no file.

For an ordinary file, these take about as long as starting a process. The peers therefore start a process too, and their
times in a running interpreter are reported as baselines. For a file with many fields, the peers run in this process.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from harness import Bench, Command, Operation
from harness.workloads import list_leaf_paths

HEAD_ROWS = 10
PeerFunctions = dict[str, Callable[[str], object]]


def describe_with_polars(path: str) -> object:
    return str(pl.read_parquet_schema(path))


def describe_with_pyarrow(path: str) -> object:
    return pq.read_schema(path).to_string(truncate_metadata=True)


def describe_with_duckdb(path: str) -> object:
    return duckdb.execute("DESCRIBE FROM read_parquet(?)", [path]).fetchall()


def read_head_with_polars(path: str) -> object:
    return pl.scan_parquet(path).head(HEAD_ROWS).collect().write_ndjson()


def read_head_with_pyarrow(path: str) -> object:
    return json.dumps(next(pq.ParquetFile(path).iter_batches(HEAD_ROWS)).to_pylist(), default=str)


def diff_with_polars(path: str) -> object:
    return pl.read_parquet_schema(path) == pl.read_parquet_schema(path)


def diff_with_pyarrow(path: str) -> object:
    return pq.read_schema(path).equals(pq.read_schema(path))


SCHEMA_PEERS: PeerFunctions = {
    "polars": describe_with_polars,
    "pyarrow": describe_with_pyarrow,
    "duckdb": describe_with_duckdb,
}
HEAD_PEERS: PeerFunctions = {"polars": read_head_with_polars, "pyarrow": read_head_with_pyarrow}
DIFF_PEERS: PeerFunctions = {"polars": diff_with_polars, "pyarrow": diff_with_pyarrow}

# The shortest equivalent of each command, for the cases in which a peer starts a process.
POLARS_SCRIPTS = {
    "schema": "print(pl.read_parquet_schema(path))",
    "head": f"print(pl.scan_parquet(path).head({HEAD_ROWS}).collect().write_ndjson())",
    "diff": "print(pl.read_parquet_schema(path) == pl.read_parquet_schema(path))",
}


def compare_commands(bench: Bench, description: str, source: Path, *, peers_use_subprocess: bool) -> None:
    schema = pq.read_schema(source)

    def check_schema_output(stdout: bytes) -> str | None:
        words = set(stdout.decode().replace(":", " ").split())
        return next(
            (f"the output has no field {path[-1]}" for path in list_leaf_paths(schema) if path[-1] not in words), None
        )

    def check_head_output(stdout: bytes) -> str | None:
        keys = [list(json.loads(row)) for row in stdout.splitlines()]
        return None if keys == [schema.names] * HEAD_ROWS else f"expected {HEAD_ROWS} rows with the input's columns"

    cases: list[tuple[str, list[object], PeerFunctions, Callable[[bytes], str | None]]] = [
        ("schema", [source], SCHEMA_PEERS, check_schema_output),
        ("head", [source, "-n", HEAD_ROWS, "--format", "jsonl"], HEAD_PEERS, check_head_output),
        ("diff", [source, source], DIFF_PEERS, lambda stdout: "expected no difference" if stdout else None),
    ]
    for command, arguments, peer_functions, check in cases:
        peers: dict[str, Operation] = {
            name: partial(function, str(source)) for name, function in peer_functions.items()
        }
        baselines: dict[str, Operation] = {"--version": bench.build_command("--version")}
        if peers_use_subprocess:
            baselines |= {f"{name}, running": peer for name, peer in peers.items()}
            script = f"import sys, polars as pl; path = sys.argv[1]; {POLARS_SCRIPTS[command]}"
            peers = {"polars": Command((sys.executable, "-c", script, str(source)))}
        interfaces = {"cli": bench.build_command(command, *arguments)}
        bench.compare_implementations(
            f"{command}, {description}", interfaces=interfaces, peers=peers, baselines=baselines, check=check
        )


def run_suite(bench: Bench) -> None:
    compare_commands(
        bench, "an ordinary file, from a shell", bench.get_input_file("events", 450_000), peers_use_subprocess=True
    )
    compare_commands(bench, "20,000 leaves", bench.get_input_file("fields", 20_000), peers_use_subprocess=False)
