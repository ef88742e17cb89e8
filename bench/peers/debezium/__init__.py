"""Debezium's embedded engine, reading a backlog and keeping nothing."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.peers.tools import PEERS, install_once, run
from bench.processes import Cost
from testbed import CommandError, Database
from testbed.paths import ROOT

POM = Path(__file__).with_name("pom.xml")
READER = Path(__file__).with_name("CountEvents.java")
INSTALLED = PEERS / "debezium"
CLASS_PATH = f"{INSTALLED}:{INSTALLED}/*"
JDK_PACKAGES = ["openjdk=21.0.10", "maven=3.9.16"]

SETTINGS = {
    "name": "bench",
    "topic.prefix": "bench",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "slot.name": "debezium",
    "publication.name": "debezium",
    "publication.autocreate.mode": "disabled",
    "snapshot.mode": "no_data",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "errors.max.retries": "0",
    # For throughput. The defaults are 2048, 8192 and 500.
    "max.batch.size": "8192",
    "max.queue.size": "32768",
    "poll.interval.ms": "10",
}
# The collector with the best throughput, and a heap that need not grow.
JVM_OPTIONS = ["-XX:+UseParallelGC", "-Xms1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]


@dataclass(frozen=True)
class Reading:
    cost: Cost
    events: int
    streaming_seconds: float  # From the first batch to the last.


def java_environment() -> dict[str, str]:
    """An environment whose PATH has java, javac and mvn."""
    if all(shutil.which(tool) for tool in ("java", "javac", "mvn")):
        return dict(os.environ)
    installers = ("micromamba", "mamba", "conda", f"{ROOT}/build/micromamba/micromamba")
    jdk = PEERS / "jdk"

    def create() -> None:
        installer = next(filter(None, map(shutil.which, installers)), None)
        if not installer:
            raise CommandError("Debezium needs JDK 17 or later and Maven on PATH, or else micromamba")
        channel = ["--override-channels", "--channel=conda-forge"]
        run(installer, "create", "--yes", "--quiet", "--prefix", jdk, *channel, *JDK_PACKAGES)

    install_once(jdk, JDK_PACKAGES, create)
    return os.environ | {"JAVA_HOME": f"{jdk}/lib/jvm", "PATH": f"{jdk}/bin:{os.environ['PATH']}"}


class Debezium:
    def __init__(self) -> None:
        self._env = java_environment()
        install_once(INSTALLED, [POM.read_text(), READER.read_text()], self._install)

    def _install(self) -> None:
        fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={INSTALLED}"]
        run("mvn", "--batch-mode", "--quiet", "--file", POM, *fetch, env=self._env)
        run("javac", "--release", "17", "-cp", CLASS_PATH, "-d", INSTALLED, READER, env=self._env)

    def follow(self, source: Database, tables: Sequence[str]) -> None:
        """The backlog starts here."""
        source.execute(
            f"""CREATE PUBLICATION {SETTINGS["publication.name"]} FOR TABLE {", ".join(tables)};
            SELECT pg_create_logical_replication_slot('{SETTINGS["slot.name"]}', 'pgoutput')"""
        )

    def read_backlog(self, source: Database) -> Reading:
        """Counts the events before the marker's."""
        settings = SETTINGS | {
            "database.hostname": "127.0.0.1",
            "database.port": str(source.port),
            "database.dbname": source.name,
            "database.user": source.user,
        }
        arguments = [f"{name}={value}" for name, value in settings.items()]
        cost, output = run("java", *JVM_OPTIONS, "-cp", CLASS_PATH, READER.stem, *arguments, env=self._env)
        answer = json.loads(output.splitlines()[-1])
        return Reading(cost, answer["events"], answer["nanoseconds"] / 1e9)
