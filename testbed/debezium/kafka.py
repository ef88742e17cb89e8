"""A Kafka broker on loopback, and Debezium connectors that write to it."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from testbed.debezium.java import Java
from testbed.debezium.processes import Daemon
from testbed.server import unused_port

HERE = Path(__file__).parent

CONNECTOR = {
    "database.hostname": "127.0.0.1",
    "converter.replace.null.with.default": "false",
    "provide.transaction.metadata": "true",
    "skipped.operations": "none",
    "offset.flush.interval.ms": "0",
    "poll.interval.ms": "20",
    "errors.max.retries": "0",
    "record.processing.threads": "1",
    "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
}


class Connector:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    @property
    def lines(self) -> list[str]:
        """The key and value of each event that it has sent."""
        whole = self._daemon.log.split("\n")[:-1]
        return [line.removeprefix("sent ") for line in whole if line.startswith("sent ")]

    def wait_for(self, *texts: str) -> None:
        """Returns once Kafka has events that contain these texts, in this order."""

        def has_sent() -> bool:
            lines = iter(self.lines)
            return all(any(text in line for line in lines) for text in texts)

        self._daemon.wait_until(has_sent, f"events with {texts}")


class Kafka:
    """Starts on entering a `with` block, and is deleted on leaving it."""

    def __init__(self) -> None:
        self._java = Java("kafka", HERE / "pom.xml", HERE / "Relay.java")
        self._folder = Path(tempfile.mkdtemp(prefix="headrace-kafka-"))
        self._runs = itertools.count()
        self._address = f"127.0.0.1:{unused_port()}"

    def __enter__(self) -> Self:
        controller = f"127.0.0.1:{unused_port()}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self._address},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self._folder / "data",
            "log.cleaner.dedupe.buffer.size": 2**21,
            "auto.create.topics.enable": "false",
            "broker.session.timeout.ms": 120_000,  # A busy machine must not get its only broker fenced.
        }
        config = self._folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self._java.call("kafka.tools.StorageTool", "format", "--cluster-id", "A" * 21 + "w", "-c", config)
        self._broker = self._java.start("kafka.Kafka", config, log=self._folder / "broker.log")
        self._broker.wait_until(lambda: "Kafka Server started" in self._broker.log, "the broker's start")
        return self

    def __exit__(self, *_: object) -> None:
        self._broker.kill()
        shutil.rmtree(self._folder)

    def url(self, prefix: str) -> str:
        return f"debezium:kafka://{self._address}/{prefix}"

    def expire(self, topic: str) -> None:
        self._java.call("Relay$Expire", self._address, topic)

    @contextmanager
    def connector(
        self, prefix: str, given: Mapping[str, str], *, commits: bool = True
    ) -> Iterator[Connector]:
        """Is killed as the block ends. Unless it `commits`, the next one sends all of its events again."""
        own = {
            "name": prefix,
            "topic.prefix": prefix,
            "offset.storage.file.filename": f"{self._folder}/{prefix}.offsets",
            "schema.history.internal.file.filename": f"{self._folder}/{prefix}.history",
            "relay.broker": self._address,
            "relay.commits": str(commits),
        }
        arguments = [f"{name}={value}" for name, value in {**CONNECTOR, **own, **given}.items()]
        options = [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dfile.encoding=UTF-8",
            "-Dstdout.encoding=UTF-8",
        ]
        daemon = self._java.start(
            *options, "Relay", *arguments, log=self._folder / f"{prefix}-{next(self._runs)}.log"
        )
        try:
            yield Connector(daemon)
        finally:
            daemon.kill()
