"""Memory, idle CPU, and growth over time."""

import shutil
import time
from statistics import median

from bench import report
from bench.cases.latency import CHANGES_PER_SECOND, steady_load
from bench.processes import cpu_seconds, measure, memory_bytes, seconds_of
from bench.report import at_most, figure, megabytes, milliseconds
from bench.stage import Options, stage_for
from bench.workloads.shop import WITHOUT_HISTORY, shop
from testbed import Project
from testbed.project import connect_duckdb

SOAK_SAMPLES = 10
SCAN = "SELECT city, sum(amount) AS revenue, max(points) AS points FROM {} GROUP BY city"


def memory(options: Options) -> None:
    """a 20M-row transaction and 30M staged rows under memory = "1GB", and idle CPU"""
    orders, updated = options.scaled(30_000_000), options.scaled(20_000_000)
    stride = max(orders // 1000, 1)
    report.heading('memory: staging under memory = "1GB"')
    with stage_for(shop(orders)) as stage:
        project = stage.project("staging", {}, memory="1GB")
        phases = {
            f"copy of {orders:,} orders": "",
            f"one transaction of {updated:,} rows": f"UPDATE orders SET amount = 0 WHERE id <= {updated}",
            "1,000 scattered updates": f"UPDATE orders SET amount = 1 WHERE id % {stride} = 0",
        }
        for label, change in phases.items():
            stage.source.execute(change)
            cost = measure(project, "run", "--once")
            report.line(label, figure(cost.seconds, " s"), megabytes(cost.peak_bytes, target=at_most(1000)))

        project.start()
        project.catch_up()
        seconds = options.duration or 30
        time.sleep(seconds / 3)  # Housekeeping after the last change is not idling.
        before = cpu_seconds(project.pid)
        time.sleep(seconds)
        report.line("idle CPU", figure(100 * (cpu_seconds(project.pid) - before) / seconds, "%", at_most(1)))
        stage.check(project)
        report.line("results are right")


def file_bytes(project: Project) -> int:
    return sum(path.stat().st_size for path in project.folder.glob("warehouse.duckdb*"))


def query_seconds(project: Project) -> float:
    """Includes starting the client."""
    return median(measure(project, "query", SCAN.format("order_lines")).seconds for _ in range(3))


def compare_with_plain_table(project: Project) -> None:
    copy = project.folder / "copy" / project.warehouse_path.name
    copy.parent.mkdir()
    shutil.copy(project.warehouse_path, copy)
    with connect_duckdb(copy) as client:
        client.execute("CREATE TABLE plain AS FROM order_lines; CHECKPOINT")

        def scan_seconds(relation: str) -> float:
            return median(seconds_of(lambda: client.sql(SCAN.format(relation)).fetchall()) for _ in range(9))

        model, plain = scan_seconds("order_lines"), scan_seconds("plain")
    report.line("query on a plain table", milliseconds(plain))
    report.line(
        "query on the model, once stopped", milliseconds(model), figure(model / plain, "x", at_most(1.5))
    )


def soak(options: Options) -> None:
    """half an hour (or --duration) of steady updates: memory, file size and query time"""
    seconds = options.duration or 1800
    keep = f"{max(round(seconds / 6), 1)}s"
    report.heading(f'soak: {CHANGES_PER_SECOND:,} updates/s for {seconds:g} s, keep = "{keep}", no history')
    with stage_for(shop(options.scaled(3_000_000)), autovacuum="on") as stage:
        project = stage.project("soak", WITHOUT_HISTORY, keep=keep)
        project.start()
        project.catch_up()
        resident, stored = [], []
        with steady_load(stage, "CALL update_some()", CHANGES_PER_SECOND / 3):
            start = time.monotonic()
            for sample in range(1, SOAK_SAMPLES + 1):
                time.sleep(max(start + seconds * sample / SOAK_SAMPLES - time.monotonic(), 0))
                resident.append(memory_bytes(project.pid, "VmRSS"))
                stored.append(file_bytes(project))
                sizes = megabytes(resident[-1], "resident"), megabytes(stored[-1], "on disk")
                report.line(
                    f"after {time.monotonic() - start:.0f} s",
                    *sizes,
                    milliseconds(query_seconds(project)),
                    "a query",
                )
        for what, series in (("memory", resident), ("file", stored)):
            growth = max(series[-3:]) / max(series[-6:-3])
            report.line(f"{what}, last 30% against the 30% before", figure(growth, "x", at_most(1.1)))
        stage.check(project)
        compare_with_plain_table(project)
        report.line("results are right")
