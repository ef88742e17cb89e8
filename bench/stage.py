"""The servers and projects of one measurement."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.checks import check_warehouse
from bench.processes import seconds_of
from bench.subscription import PATIENCE, Subscription
from bench.workloads.workload import Models, Workload, table_names
from testbed import Database, Project, Server
from testbed.reference import Reference

# For both servers. Commits are durable, as by default; the rest keeps the baseline from being starved,
# and keeps background work out of the timings.
SERVER_SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "wal_retrieve_retry_interval": "20ms",
    "max_replication_slots": "40",
}


def bench_server(copy_of: Path | None = None, port: int | None = None, **settings: str) -> Server:
    return Server(copy_of=copy_of, port=port, **SERVER_SETTINGS | settings)


@dataclass(frozen=True)
class Options:
    scale: float = 1
    subscription: bool = True
    duration: float | None = None

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 10)


class Stage:
    def __init__(self, workload: Workload, server: Server, cleanup: ExitStack) -> None:
        self.workload = workload
        self.server = server
        self.source: Database = server.admin
        self._cleanup = cleanup
        self._contents: dict[Project, tuple[list[str], Models]] = {}
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="headrace-bench-")))
        workload.create(self.source)
        self.tables = table_names(self.source)

    def project(
        self, name: str, models: Models, tables: list[str] | None = None, **warehouse: str
    ) -> Project:
        project = self._cleanup.enter_context(Project(self.folder / name))
        project.timeout = PATIENCE
        project.configure(self.source, tables or self.tables, models, None, **warehouse)
        self._contents[project] = (tables or self.tables, models)
        return project

    def subscription(self) -> Subscription:
        subscriber = self._cleanup.enter_context(bench_server(wal_level="replica"))
        return Subscription(self.source, subscriber.admin, self.workload, self.tables)

    @contextmanager
    def reference(self) -> Iterator[Reference]:
        with self.source.session() as session, Reference(session) as reference:
            reference.copy_source(self.tables)
            yield reference

    def check(self, *projects: Project, after_backlog: bool = False) -> None:
        """Stops those that are running, and compares them with the source, which must be quiet."""
        for project in projects:
            if project.process:
                project.catch_up()
                project.stop()
        versions = self.workload.versions if after_backlog else {}
        with self.reference() as reference:
            for project in projects:
                check_warehouse(project, reference, *self._contents[project], versions)

    def time_until_visible(self, project: Project, change: str, repeats: int) -> list[float]:
        """From each commit until `wait` returns, with `run` going."""
        project.catch_up()
        timings = []
        with self.source.session() as session:
            for _ in range(repeats):
                session.commit(change)
                timings.append(seconds_of(project.catch_up))
        return timings


@contextmanager
def stage_for(workload: Workload, **settings: str) -> Iterator[Stage]:
    with bench_server(None, None, **settings) as server, ExitStack() as cleanup:
        yield Stage(workload, server, cleanup)
