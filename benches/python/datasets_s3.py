"""Rewrites from S3 to S3, compared with downloading and uploading the same bytes.

The suite needs SeaweedFS's `weed` on PATH.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
from pyarrow.fs import S3FileSystem

from harness import Bench, workloads
from harness.peers import compute_expected_table

KEY_ID = "bench-key-id"
SECRET = "bench-secret-key"
SERVICES = ("s3", "filer", "master", "volume")
SERVER_FLAGS = """-logtostderr=true server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
-master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=100 -volume.minFreeSpace=0
-filer -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0"""
BLOCK_BYTES = 8 * 2**20


@contextmanager
def start_server(weed_path: str, directory: Path) -> Iterator[S3FileSystem]:
    """Starts SeaweedFS on loopback with its data in `directory`, and replaces the environment with its settings."""
    identity = {"name": "bench", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    with ExitStack() as sockets:
        flags = [f"{service}.port{suffix}" for service in SERVICES for suffix in ("", ".grpc")]
        ports = {flag: sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for flag in flags}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT": endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    argv = [weed_path, *SERVER_FLAGS.split(), *(f"-{flag}={port}" for flag, port in ports.items())]
    with subprocess.Popen(argv, cwd=directory, env={}, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(ports["s3.port"])
            with patch.dict(os.environ, environment, delete_output=True):
                yield S3FileSystem(
                    access_key=KEY_ID,
                    secret_key=SECRET,
                    region="us-east-1",
                    endpoint_override=endpoint,
                    allow_bucket_creation=True,
                )
        finally:
            process.kill()
            for service in SERVICES:
                Path(f"/tmp/seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock").unlink(missing_ok=True)


def wait_for_port(port: int) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(f"weed did not listen on port {port} within 60 seconds")


def compare_s3_rewrite(bench: Bench, s3: S3FileSystem, label: str, workload: workloads.Workload) -> None:
    source = "lake/in.parquet"
    output = "lake/out.parquet"

    def download_then_upload() -> None:
        with s3.open_input_file(source) as reader, s3.open_output_stream(output) as writer:
            writer.write(reader.read_buffer())

    def copy_in_blocks() -> None:
        with s3.open_input_stream(source) as reader, s3.open_output_stream(output) as writer:
            while block := reader.read_buffer(BLOCK_BYTES):
                writer.write(block)

    def check_output(_: object) -> str | None:
        return (
            None
            if pq.read_table(output, filesystem=s3).equals(compute_expected_table(workload))
            else "the output differs from pyarrow's result"
        )

    def delete_output() -> None:
        if s3.get_file_info(output).is_file:
            s3.delete_file(output)

    bench.compare_implementations(
        label,
        interfaces={"cli": bench.build_command("rewrite", f"s3://{source}", "-o", f"s3://{output}", *workload.flags)},
        peers={"download, then upload": download_then_upload, "download while uploading": copy_in_blocks},
        check=check_output,
        setup=delete_output,
        target_speedup=1 / 1.3,
        max_mib=512,
    )


def run_suite(bench: Bench) -> None:
    cases = {
        label: build_workload
        for step, build_workload in workloads.BASIC_WORKLOADS.items()
        if bench.is_selected(label := f"{step} from S3 to S3")
    }
    if not cases:
        return
    if not (weed_path := shutil.which("weed")):
        print("SKIPPED: weed (SeaweedFS) is not on PATH")
        return
    source = bench.get_input_file("events", 9_000_000)
    with start_server(weed_path, bench.scratch_directory) as s3:
        s3.create_dir("lake")
        # The first write creates the volumes, and writes that are concurrent with it may fail.
        with s3.open_output_stream("lake/first") as writer:
            writer.write(b"write")
        with source.open("rb") as reader, s3.open_output_stream("lake/in.parquet") as writer:
            shutil.copyfileobj(reader, writer, BLOCK_BYTES)
        for label, build_workload in cases.items():
            compare_s3_rewrite(bench, s3, label, build_workload(source))
