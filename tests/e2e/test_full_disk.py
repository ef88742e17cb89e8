"""A full disk ends a command with a clear error, and nothing is lost."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from testbed import Database, Model, Project

ITEM = """CREATE TABLE item (id int PRIMARY KEY, size int, note text);
          INSERT INTO item SELECT n, 0, md5(n::text) FROM generate_series(1, 25000) n"""
MODELS = {
    "notes": "SELECT id, size, upper(note) AS note FROM src.item",
    "total": Model("SELECT 1 AS one, max(size) AS size FROM notes", key=["one"], history=True),
}
# From none to nearly enough, so that the disk fills up at different points.
ROOMS = [0, 8 << 10, 300 << 10, 1 << 20, 3 << 20]
FULL = "free some disk space"


class Disk:
    """A small file system, which exists only in the namespaces of the process `holder`."""

    def __init__(self, holder: int, folder: Path) -> None:
        self._filler = Path(f"/proc/{holder}/root{folder}/filler")

    def fill(self, room: int = 0) -> None:
        with self._filler.open("wb") as filler:
            space = os.fstatvfs(filler.fileno())
            os.posix_fallocate(filler.fileno(), 0, space.f_bavail * space.f_frsize - room)

    def free(self) -> None:
        self._filler.unlink()


@pytest.fixture
def disk(source: Database, project: Project) -> Iterator[Disk]:
    """Holds the project's warehouse and its spill files."""
    folder = project.folder / ".headrace"
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=128m tmpfs "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            pytest.skip("this system lets no user mount a file system in a namespace")
        project.launcher = [
            "nsenter",
            f"--target={holder.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        source.execute(ITEM)
        project.configure(source, models=MODELS, url=".headrace/warehouse.duckdb")
        yield Disk(holder.pid, folder)


def grow(source: Database, rows: int = 25000) -> None:
    source.execute(f"UPDATE item SET size = size + 1, note = md5(note) WHERE id <= {rows}")


def assert_complete(project: Project, commits: int) -> None:
    project.catch_up()
    versions = project.rows("SELECT version_id, size FROM total ORDER BY version")
    assert versions == [(size + 1, size) for size in range(commits + 1)]
    project.call("verify")


def is_refused(project: Project, *arguments: str) -> bool:
    """The command may succeed, but must not fail for any other reason."""
    done = project.attempt(*arguments)
    assert done.returncode == 0 or (done.returncode == 1 and FULL in done.stderr), done.stderr
    return done.returncode != 0


@pytest.mark.parametrize("room", ROOMS)
def test_during_the_first_copy(room: int, disk: Disk, project: Project) -> None:
    disk.fill(room)
    assert is_refused(project, "run", "--once") or room > 0
    disk.free()
    assert_complete(project, 0)


@pytest.mark.parametrize("rows", [1, 25000])
def test_while_catching_up(rows: int, disk: Disk, source: Database, project: Project) -> None:
    project.catch_up()
    for commits, room in enumerate(ROOMS, start=1):
        grow(source, rows)
        disk.fill(room)
        assert is_refused(project, "run", "--once") or room > 0
        assert project.status("total")["state"] == "ready"
        disk.free()
        assert_complete(project, commits)
    assert project.rows("FROM _headrace.gaps") == []


def test_under_a_running_process(disk: Disk, source: Database, project: Project) -> None:
    project.start()
    project.catch_up()
    grow(source)
    project.catch_up()
    disk.fill()
    grow(source)
    grow(source)
    assert project.process and project.process.wait(project.timeout) == 1
    project.stop()
    assert FULL in project.log
    assert project.rows("SELECT max(size) FROM total") == [(1,)]
    disk.free()
    assert_complete(project, 3)


@pytest.mark.parametrize("relation", ["src.item", "notes"])
def test_during_a_resync(relation: str, disk: Disk, source: Database, project: Project) -> None:
    project.catch_up()
    for commits, room in enumerate(ROOMS, start=1):
        disk.fill(room)
        assert is_refused(project, "resync", relation) or room > 0
        assert project.rows(f"SELECT count(*) FROM {relation}") == [(25000,)]
        disk.free()
        grow(source, 1)
        assert_complete(project, commits)


def test_no_room_for_a_copy_disturbs_no_run(
    disk: Disk, source: Database, project: Project, tmp_path: Path
) -> None:
    project.start()
    project.catch_up()
    grow(source, 1)
    project.catch_up()
    project.call("backup", str(tmp_path / "backup"))
    disk.fill(300 << 10)
    assert is_refused(project, "backup", str(tmp_path / "another"))
    assert is_refused(project, "restore", str(tmp_path / "backup"))
    assert is_refused(project, "erase", "total", "one=1", "--keep-current", "--yes")
    assert not list(tmp_path.glob("another*"))
    disk.free()
    assert_complete(project, 1)
    assert project.stop() == 0
    assert "closing the warehouse" not in project.log


def test_a_limit_on_file_size_is_a_full_disk(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    project.catch_up()
    grow(source)
    project.launcher = ["prlimit", "--fsize=100000"]
    assert is_refused(project, "run", "--once")
    project.launcher = []
    assert_complete(project, 1)
