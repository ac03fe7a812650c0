"""Finding or starting a Spark session, and telling its failures in a line."""

import os
import re
import shutil
import socket
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cortec.errors import CortecError, quoted
from cortec.progress import log, step

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SETTINGS = {
    # What executors spill is private. The key lasts as long as the session.
    "spark.io.encryption.enabled": "true",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}
_ON_THIS_MACHINE = r"local(\[.*\])?|spark://(127\.0\.0\.1|localhost):\d+"
_CONNECT_SECONDS = 10  # ample for a master that is up, and short to wait for one that is not


@contextmanager
def open_session(master: str | None) -> Iterator["SparkSession"]:
    """The caller's own session if one is running, or else one that lasts for the block."""
    try:
        from pyspark import SparkContext
        from pyspark.sql import SparkSession
    except ImportError:
        raise CortecError(
            'Counting on Spark needs the spark extra. Run pip install ".[spark]" in the folder '
            "that cortec was installed from."
        ) from None
    running = SparkSession.getActiveSession()
    # A session is active only on its own thread. The builder finds it from any, and it is not
    # ours to stop.
    if running is None and SparkContext._active_spark_context is not None:
        running = SparkSession.builder.getOrCreate()
    if running is not None:
        check_master(running, master)
        yield running
        return
    if master is None:
        raise CortecError(
            "--engine spark needs --master URL, such as spark://HOST:7077, yarn or local[*]."
        )
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise CortecError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    _check_reachable(master)
    builder = SparkSession.builder.appName("cortec").master(master).config(map=dict(_SETTINGS))
    if re.fullmatch(_ON_THIS_MACHINE, master):
        builder = builder.config("spark.driver.host", "127.0.0.1")
    # Spark's default is whatever python3 is on the path, which may not have this package.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with step("Starting Spark"), explained():
        session = builder.getOrCreate()
    log.info("Work begins when the cluster has a core free.")
    try:
        yield session
    finally:
        session.stop()


@contextmanager
def configured(session: "SparkSession", settings: Mapping[str, str]) -> Iterator[None]:
    """Settings for the length of a block, since the session may be the caller's."""
    before = {key: session.conf.get(key, None) for key in settings}
    try:
        for key, value in settings.items():
            session.conf.set(key, value)
        yield
    finally:
        for key, old in before.items():
            if old is None:
                session.conf.unset(key)
            else:
                session.conf.set(key, old)


def check_master(session: "SparkSession", master: str | None) -> None:
    if not hasattr(session, "sparkContext"):
        raise CortecError("Spark Connect is not supported. Use a classic Spark session.")
    if master not in (None, session.sparkContext.master):
        raise CortecError(
            f"A Spark session is already running on {quoted(session.sparkContext.master)}. "
            "Leave `master` out to use it, or stop it first."
        )


@contextmanager
def explained() -> Iterator[None]:
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark.errors import PySparkException

    try:
        with warnings.catch_warnings():
            # About Spark's functions on pandas frames, none of which is used here.
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        text = without_secrets(str(error))
        if re.search("No module named 'cortec|Cannot run program", text):
            raise CortecError(
                "Spark's workers cannot import cortec. Install it on each of them, and name that "
                "Python in PYSPARK_PYTHON."
            ) from None
        # The last cause in a Java or Python trace is the first that happened.
        causes = re.findall(r"^(?:Caused by: |: )?[\w.$]+(?:Error|Exception): (.+)", text, re.M)
        cause = causes[-1] if causes else text.strip().partition("\n")[0]
        raise CortecError(
            f"Spark failed: {quoted(cause, 400)[1:-1]}\nThe cluster's logs say more."
        ) from None


def without_secrets(text: str) -> str:
    """Some file systems take a key and its secret in the URL."""
    return re.sub(r"://[^\s:/@]*:\S*@", "://", text)


def _check_reachable(master: str) -> None:
    """Spark itself takes a minute to give up on a standalone master."""
    if address := re.fullmatch(r"spark://([\w.-]+):(\d{1,5})", master):
        try:
            socket.create_connection((address[1], int(address[2])), _CONNECT_SECONDS).close()
        except (OSError, OverflowError):
            raise CortecError(
                f"No Spark master answers at {master}. Check the URL, and that it is running."
            ) from None
