"""A backlog that is generated once and applied many times, for profiling."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import report
from bench.cases.throughput import shop_with, show
from bench.checks import check_warehouse
from bench.processes import measure
from bench.stage import Options, bench_server
from bench.subscription import PATIENCE
from bench.workloads.workload import table_names
from testbed import Project
from testbed.reference import Reference


@dataclass(frozen=True)
class Manifest:
    port: int
    scale: float
    projects: list[str]


def prepare(folder: Path, names: Sequence[str], options: Options) -> None:
    """Leaves the stopped server's data and the projects as they are just before the backlog is applied."""
    workload = shop_with(names, options)
    with bench_server() as server:
        workload.create(server.admin)
        for name, models in workload.projects.items():
            # A project's identity includes its path, so it is made where it will run.
            project = Project(folder / name)
            project.timeout = PATIENCE
            project.configure(server.admin, table_names(server.admin), models)
            project.catch_up()
            shutil.copytree(project.folder, folder / "saved" / name)
        workload.write_backlog(server.admin)
        server.stop()
        shutil.move(server.data, folder / "saved/data")
    (folder / "manifest.json").write_text(
        json.dumps(asdict(Manifest(server.port, options.scale, list(names))))
    )
    print(f"Prepared. Apply the backlog with: ./dev bench --replay {folder} {names[-1]}")


def replay(folder: Path, names: Sequence[str], under: Sequence[str], *, check: bool) -> None:
    manifest = Manifest(**json.loads((folder / "manifest.json").read_text()))
    if unprepared := set(names) - set(manifest.projects):
        raise SystemExit(f"{folder} holds {', '.join(manifest.projects)}, and not {', '.join(unprepared)}")
    workload = shop_with(names or manifest.projects, Options(scale=manifest.scale))
    report.heading(f"replay: a backlog of {workload.changes:,} changes" + ("" if check else ", unchecked"))
    with bench_server(folder / "saved/data", manifest.port) as server:
        for name, models in workload.projects.items():
            shutil.rmtree(folder / name)
            shutil.copytree(folder / "saved" / name, folder / name)
            os.sync()  # Or the copies are written out during the run.
            project = Project(folder / name)
            project.timeout = PATIENCE
            show(f"backlog, {name}", workload.changes, measure(project, "run", "--once", under=under))
            if check:
                with Reference(server.admin) as reference:
                    reference.copy_source()
                    check_warehouse(project, reference, list(reference.tables), models, workload.versions)
                report.line("results are right")
