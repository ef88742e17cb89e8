from collections.abc import Iterator
from pathlib import Path

import pytest

from testbed import Database, Project, Server
from testbed.sanitizers import Findings
from testbed.server import major_version


def pytest_runtest_setup(item: pytest.Item) -> None:
    for mark in item.iter_markers("postgresql"):
        if major_version() < mark.args[0]:
            pytest.skip(f"needs PostgreSQL {mark.args[0]} for {mark.kwargs['feature']}")


@pytest.fixture(scope="session", autouse=True)
def findings(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Findings]:
    collected = Findings(tmp_path_factory.mktemp("sanitizers"))
    yield collected
    collected.require_none()  # Fixtures that are shared between tests end last.


@pytest.fixture(autouse=True)
def no_findings(findings: Findings) -> Iterator[None]:
    yield
    findings.require_none()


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
