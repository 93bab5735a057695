"""Fixtures that several test modules use."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import nestwright
from helpers import REPOSITORY_ROOT, require_dependency, write_table


@pytest.fixture(scope="session")
def testdata():
    return REPOSITORY_ROOT / "testdata"


@pytest.fixture
def people():
    names = [{"first": "Ann", "last": "Lee"}, None, {"first": None, "last": "Kim"}]
    return pa.table({"name": names, "age": [31, 45, None], "ids": [[1, 2], [], None]})


@pytest.fixture
def dataset(tmp_path, people):
    """A directory with six Parquet files of `people`, in two partitions."""
    for index in range(6):
        write_table(tmp_path / "in" / f"day={index % 2}" / f"{index}.parquet", people)
    return tmp_path / "in"


def is_java_available():
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(java_home, "bin") if java_home else None)
    return java is not None and subprocess.run([java, "-version"], capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="session")
def spark_directory(tmp_path_factory):
    """The JVM's working directory, against which Spark resolves relative paths."""
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="session")
def spark(spark_directory):
    """A cluster of two executor processes with a Spark Connect server. It listens only on the loopback interface."""
    require_dependency(is_java_available(), "Java 17 or later")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect_port = listener.getsockname()[1]
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": str(spark_directory),
        "spark.sql.session.timeZone": "UTC",
        # These JVMs run for about a minute, which is too short to amortize the optimizing compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(spark_directory)
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def convert_file(tmp_path):
    """Returns a function that rewrites a file with verification, and returns the path of the output."""

    def rewrite_and_verify(source, recipe=None, output_name="output.parquet", **options):
        output = tmp_path / output_name
        nestwright.rewrite(source, output, recipe or nestwright.Recipe(), verify=True, overwrite=True, **options)
        return output

    return rewrite_and_verify
