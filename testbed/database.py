"""One PostgreSQL database, reached through psql and pgbench."""

import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from testbed.paths import PG_BINDIR, clean_environment
from testbed.rows import Record, Row, as_rows, parse_json


class SqlError(Exception):
    """PostgreSQL refused a statement."""


class Client(ABC):
    @abstractmethod
    def execute(self, script: str) -> str:
        """Runs statements, each in its own transaction, and returns what psql prints."""

    def commit(self, script: str) -> str:
        """Runs statements as one transaction."""
        return self.execute(f"BEGIN;\n{script}\n;COMMIT;")

    def records(self, select: str) -> list[Record]:
        return list(parse_json(self.execute(f"SELECT json_agg(answer) FROM ({select}\n) answer") or "[]"))

    def rows(self, select: str) -> list[Row]:
        return as_rows(self.records(select))

    def number(self, select: str) -> int:
        return int(self.execute(select))


def psql(url: str) -> list[str]:
    options = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--no-password"]
    return [str(PG_BINDIR / "psql"), *options, "--set=ON_ERROR_STOP=1", "--file=-", url]


class Session(Client):
    """One connection that stays open, so it can hold a transaction or a lock. An error ends it."""

    END_OF_ANSWER = "-- end of answer --"

    def __init__(self, url: str) -> None:
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (lives until close)
        self._process = subprocess.Popen(
            psql(url),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            encoding="utf-8",
            env=clean_environment(),
        )

    def execute(self, script: str) -> str:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # psql has quit, and its reason is reported below.
            self._process.stdin.write(f"{script}\n;\n\\echo '{self.END_OF_ANSWER}'\n")
            self._process.stdin.flush()
        lines: list[str] = []
        for line in self._process.stdout:
            if line == self.END_OF_ANSWER + "\n":
                return "".join(lines).strip()
            lines.append(line)
        self._errors.seek(0)
        raise SqlError(f"{self._errors.read().strip()}\nin: {script:.300}")

    def close(self) -> None:
        self._process.communicate()
        self._errors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Database(Client):
    port: int
    name: str = "postgres"
    user: str = "postgres"

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}@127.0.0.1:{self.port}/{self.name}"

    def execute(self, script: str) -> str:
        done = subprocess.run(
            psql(self.url), input=script, capture_output=True, encoding="utf-8", env=clean_environment()
        )
        if done.returncode != 0:
            raise SqlError(f"{done.stderr.strip()}\nin: {script:.300}")
        return done.stdout.strip()

    def session(self) -> Session:
        return Session(self.url)

    def cut_connections(self) -> int:
        """Ends every other client of this database, and returns how many there were."""
        return self.number(
            "SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid() "
            "AND backend_type IN ('client backend', 'walsender')"
        )

    def pgbench(self, *options: str) -> str:
        """Runs pgbench to its end, and returns its report."""
        with self.background_pgbench(*options) as process:
            report, _ = process.communicate()
        if process.returncode != 0:
            raise SqlError(report)
        return report

    @contextmanager
    def background_pgbench(self, *options: str) -> Iterator[subprocess.Popen[str]]:
        """Runs pgbench until the block ends."""
        with subprocess.Popen(
            [PG_BINDIR / "pgbench", *options, self.url],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=clean_environment(),
        ) as process:
            try:
                yield process
            finally:
                process.terminate()
