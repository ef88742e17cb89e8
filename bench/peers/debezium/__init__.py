"""Debezium's embedded engine, reading a backlog and keeping nothing."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.peers.tools import run
from bench.processes import Cost
from testbed import Database
from testbed.debezium.java import Java

POM = Path(__file__).with_name("pom.xml")
READER = Path(__file__).with_name("CountEvents.java")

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


class Debezium:
    def __init__(self) -> None:
        self._java = Java("debezium", POM, READER)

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
        cost, output = run(
            *self._java.command, *JVM_OPTIONS, READER.stem, *arguments, env=self._java.environment
        )
        answer = json.loads(output.splitlines()[-1])
        return Reading(cost, answer["events"], answer["nanoseconds"] / 1e9)
