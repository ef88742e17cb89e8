"""Whether the cost follows the change. Times run from the commit until `headrace wait` returns."""

import re
import time
from statistics import median

from bench import report
from bench.checks import check_warehouse
from bench.processes import Cost, cpu_seconds, memory_bytes, seconds_of
from bench.report import at_least, at_most, figure, megabytes, milliseconds
from bench.stage import Options, Stage, stage_for
from bench.workloads import tpch
from bench.workloads.many_tables import TABLES, many_tables
from bench.workloads.shop import CHANGES_PER_STEP, STAR, shop
from bench.workloads.workload import Models
from testbed import Project
from testbed.reference import Reference

# Each round lets a relation fill the index for one more of its keys, in the background.
WARM_UP_ROUNDS = 3
THOUSAND_CHANGES = f"DO $$ BEGIN FOR i IN 1..{1000 // CHANGES_PER_STEP} LOOP CALL step(); END LOOP; END $$"


def recompute_seconds(reference: Reference, models: Models) -> float:
    """The best of three, into tables in memory."""

    def recompute() -> None:
        for name, model in models.items():
            reference.recompute(name, model.sql)

    return min(seconds_of(recompute) for _ in range(3))


def wait_until_idle(project: Project) -> None:
    before = -1.0
    while (now := cpu_seconds(project.pid)) - before > 0.05:
        before = now
        time.sleep(0.5)


def time_change(stage: Stage, project: Project, label: str, change: str) -> Cost:
    """Also takes `run`'s CPU time, because starting `wait` overlaps the work and can hide a short epoch."""
    project.start()
    for _ in range(WARM_UP_ROUNDS):
        stage.time_until_visible(project, change, repeats=1)
        wait_until_idle(project)
    cpu_before = cpu_seconds(project.pid)
    timings = stage.time_until_visible(project, change, repeats=21)
    cpu = (cpu_seconds(project.pid) - cpu_before) / len(timings)
    cost = Cost(median(timings), cpu, memory_bytes(project.pid))
    floor = median(seconds_of(project.catch_up) for _ in range(5))
    report.line(
        label,
        milliseconds(cost.seconds),
        milliseconds(cpu) + " of CPU",
        megabytes(cost.peak_bytes),
        f"an idle wait takes {milliseconds(floor).strip()}",
    )
    stage.check(project)
    return cost


def show_growth(label: str, small: Cost, large: Cost) -> None:
    cpu = figure(large.cpu_seconds / small.cpu_seconds, "x the CPU") if small.cpu_seconds else ""
    report.line(label, figure(large.seconds / small.seconds, "x", at_most(1.5)), cpu)


def table_size(options: Options) -> None:
    """1,000 changes at 10M orders, against 1M and against DuckDB recomputing"""
    report.heading("scaling: 1,000 random changes in one transaction, with the star")
    timings = []
    for orders in (options.scaled(1_000_000), options.scaled(10_000_000)):
        with stage_for(shop(orders)) as stage:
            project = stage.project("star", STAR, memory="8GB")
            timings.append(time_change(stage, project, f"{orders:,} orders", THOUSAND_CHANGES))
            with stage.reference() as reference:
                recompute = recompute_seconds(reference, STAR)
            report.line(f"{orders:,} orders, recomputed", milliseconds(recompute))
    show_growth("large against small", *timings)
    report.line(
        "faster than recomputing the large", figure(recompute / timings[1].seconds, "x", at_least(50))
    )


def one_among_many(options: Options) -> None:
    """one changed table among 200, against the same table alone"""
    report.heading("one among 200: a twentieth of one table is updated")
    change = f"UPDATE {TABLES[0]} SET counter = counter + 1 WHERE id % 20 = 0"
    with stage_for(many_tables(options.scaled(20_000))) as stage:
        alone = time_change(stage, stage.project("alone", {}, TABLES[:1]), "alone", change)
        among = time_change(stage, stage.project("among", {}, TABLES), "among 200", change)
    show_growth("among 200 against alone", alone, among)


def tpch_shapes(options: Options) -> None:
    """the 22 TPC-H query shapes: a 0.1% change, beside DuckDB recomputing each"""
    orders = max(options.scaled(300_000), 1000)
    report.heading(f"TPC-H shapes over {orders:,} orders: a 0.1% change, DuckDB recomputing, and the ratio")
    with stage_for(tpch.tpch(orders)) as stage:
        for name, model in tpch.MODELS.items():
            tables = sorted(set(re.findall(r"src\.(\w+)", model.sql)))
            project = stage.project(name, {name: model}, tables)
            project.start()
            _cold, *warm = stage.time_until_visible(project, "CALL churn(0.001)", repeats=4)
            seconds = median(warm)
            peak = memory_bytes(project.pid)
            project.stop()
            with stage.reference() as reference:
                check_warehouse(project, reference, tables, {name: model}, {})
                recompute = recompute_seconds(reference, {name: model})
            ratio = figure(recompute / seconds, "x")
            report.line(name, milliseconds(seconds), milliseconds(recompute), ratio, megabytes(peak))
