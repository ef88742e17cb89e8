"""A throwaway MariaDB server on loopback."""

import getpass
import os
import shutil
import tempfile
from pathlib import Path
from typing import Self

from testbed.debezium.processes import Daemon, call
from testbed.project import CommandError
from testbed.server import unused_port


class MariaDb:
    """Has one empty database, `shop`. Starts on entering a `with` block, and is deleted on leaving it."""

    def __enter__(self) -> Self:
        server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not server:
            raise CommandError("MariaDB is missing: apt-get install mariadb-server-core mariadb-client-core")
        self.port = unused_port()
        self._folder = Path(tempfile.mkdtemp(prefix="headrace-mariadb-"))
        options = [
            "--no-defaults",
            f"--datadir={self._folder}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        call("mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db")
        options += ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self._folder}/socket"]
        options += ["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--default-time-zone=+00:00"]
        self._server = Daemon(server, *options, log=self._folder / "server.log")
        self._server.wait_until(lambda: "ready for connections" in self._server.log, "MariaDB's start")
        self._run("CREATE DATABASE shop CHARACTER SET utf8mb4")
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        shutil.rmtree(self._folder)

    def execute(self, script: str) -> str:
        """Runs statements, and returns their rows as lines with tabs."""
        return self._run(f"USE shop; {script}")

    def _run(self, script: str) -> str:
        address = ["--host=127.0.0.1", f"--port={self.port}", "--user=root"]
        options = ["--batch", "--raw", "--skip-column-names", "--default-character-set=utf8mb4"]
        return call("mariadb", "--no-defaults", *address, *options, stdin=script)
