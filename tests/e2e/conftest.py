from collections.abc import Iterator
from pathlib import Path

import pytest

from testbed import Database, Project, Server


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    """Shared by the tests of one worker: use `own_server` to restart or reconfigure one."""
    slots = {"max_replication_slots": "40", "max_wal_senders": "40"}
    with Server(fsync="off", track_commit_timestamp="on", **slots) as started:
        yield started


@pytest.fixture
def own_server() -> Iterator[Server]:
    with Server(fsync="off") as started:
        yield started


@pytest.fixture
def source(server: Server) -> Iterator[Database]:
    """An empty database."""
    database = server.create_database()
    yield database
    server.drop_database(database)


@pytest.fixture
def project(source: Database, tmp_path: Path) -> Iterator[Project]:
    """An empty project folder. It depends on `source` so that `run` is gone before the database is."""
    with Project(tmp_path / "project") as empty:
        yield empty
