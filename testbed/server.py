"""A throwaway PostgreSQL server on loopback."""

import functools
import itertools
import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from testbed.database import Database
from testbed.paths import PG_BINDIR, clean_environment
from testbed.waiting import wait_until

# PostgreSQL will not run as root. In a user namespace it has another id and still reads root's files.
AS_ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "timezone": "UTC",
}


@functools.cache
def major_version() -> int:
    """Of the servers that are started here."""
    words = subprocess.check_output([PG_BINDIR / "postgres", "--version"], text=True)
    return int(re.findall(r"\d+", words)[0])


def unused_port() -> int:
    """Picks below the kernel's range for outgoing connections, so that a restart finds it still free."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


class Server:
    """Starts on entering a `with` block, and is deleted on leaving it. Keywords are server settings."""

    def __init__(self, *, copy_of: Path | None = None, port: int | None = None, **settings: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-pg-"))
        self.data = self.folder / "data"
        self.port = port or unused_port()
        self.settings = SETTINGS | settings
        self.admin = Database(self.port)
        self._copy_of = copy_of
        self._database_numbers = itertools.count(1)

    def __enter__(self) -> Self:
        try:
            if self._copy_of:
                shutil.copytree(self._copy_of, self.data)
            else:
                options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
                self._run("initdb", *options, "--no-sync")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.running:
            self.crash()
        shutil.rmtree(self.folder)

    @property
    def running(self) -> bool:
        return (self.data / "postmaster.pid").exists()

    @property
    def pid(self) -> int:
        return int((self.data / "postmaster.pid").read_text().split()[0])

    @property
    def log(self) -> str:
        path = self.folder / "server.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def start(self) -> None:
        """Starts with the current `settings`, and returns once connections are accepted."""
        settings = self.settings | {"port": str(self.port)}
        lines = [f"{name} = '{value}'\n" for name, value in settings.items()]
        (self.data / "postgresql.conf").write_text("".join(lines))
        self._run("pg_ctl", "start", "--wait", "--timeout=600", f"--log={self.folder / 'server.log'}")

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "--timeout=600", "--mode=fast")

    def crash(self) -> None:
        """Stops with no checkpoint, so that the next start goes through recovery."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    @contextmanager
    def standby(self, **settings: str) -> Iterator["Server"]:
        """A physical standby that streams from this server, which is stopped for a moment to be copied."""
        signal = self.data / "standby.signal"
        self.stop()
        signal.touch()
        with Server(
            copy_of=self.data,
            port=None,
            **self.settings
            | {"primary_conninfo": self.admin.url, "wal_retrieve_retry_interval": "50ms"}
            | settings,
        ) as standby:
            signal.unlink()
            self.start()
            standby.replay(self)
            yield standby

    def replay(self, primary: "Server") -> None:
        """Returns once this standby has replayed all that the primary has written."""
        written = primary.admin.execute("SELECT pg_current_wal_flush_lsn()")
        done = f"""SELECT pg_last_wal_replay_lsn() >= '{written}'
            AND EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')"""
        wait_until(lambda: self.admin.execute(done) == "t", "the standby")

    def create_database(self, name: str | None = None) -> Database:
        name = name or f"db{next(self._database_numbers)}"
        self.admin.execute(f'CREATE DATABASE "{name}"')
        return Database(self.port, name)

    def drop_database(self, database: Database) -> None:
        """Drops its replication slots with it."""
        database.cut_connections()
        self.admin.execute(f'DROP DATABASE "{database.name}" WITH (FORCE)')

    def _run(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [*AS_ORDINARY_USER, PG_BINDIR / program, f"--pgdata={self.data}", *arguments],
            capture_output=True,
            text=True,
            env=clean_environment(),
        )
        if done.returncode != 0:
            raise RuntimeError(f"{program} {arguments[0]} failed: {done.stderr}\n{self.log[-2000:]}")
