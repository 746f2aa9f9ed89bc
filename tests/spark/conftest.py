import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def start_spark(tmp_path_factory):
    """Starts a session with the given master. It listens on loopback alone, and writes to a temporary folder alone."""
    pyspark = pytest.importorskip("pyspark", reason="PySpark is not installed; it comes with the spark extra")
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("Spark needs Java 17 or newer, and there is no java on the PATH")
    from pyspark.sql import SparkSession

    # A local cluster keeps its executors' files under SPARK_HOME, which would be inside the installed package.
    home = tmp_path_factory.mktemp("spark")
    for part in "bin", "jars", "python":
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "Asia/Kolkata",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "150",
    }

    @contextlib.contextmanager
    def start(master, more=()):
        session = SparkSession.builder.master(master).config(map=settings | dict(more)).getOrCreate()
        try:
            yield session
        finally:
            session.stop()

    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield start
