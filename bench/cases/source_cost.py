"""What following 200 tables costs the source, and an application beside it."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench import report
from bench.processes import cpu_seconds, machine_ticks
from bench.report import at_most, figure
from bench.stage import Options, Stage, stage_for
from bench.workloads.many_tables import TABLES, many_tables
from bench.workloads.workload import MARK
from testbed import Session

CHANGES_PER_TABLE_MINUTE = (100, 2000, 20_000)
APPLICATION = ("--no-vacuum", "--client=4", "--rate=300", "--random-seed=1", "--time=1000000")
SATURATED_BELOW_IDLE = 0.1


@dataclass(frozen=True)
class Window:
    changes_per_second: float
    follower_micros_per_change: float
    application_rate: float
    idle: float


def follower_cpu(stage: Stage, writer: Session) -> float:
    """The CPU time of the server's ended backends and of the live ones that serve the follower."""
    others = writer.rows("""
        SELECT pid FROM pg_stat_activity WHERE pid = pg_backend_pid() OR application_name = 'pgbench'
          OR backend_type NOT IN ('client backend', 'walsender', 'parallel worker')""")
    postmaster = stage.server.pid
    total = cpu_seconds(postmaster, with_reaped_children=True) - cpu_seconds(postmaster)
    for child in map(int, Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()):
        if (child,) not in others:
            with suppress(FileNotFoundError, ProcessLookupError):
                total += cpu_seconds(child)
    return total


def write_evenly(writer: Session, per_table_minute: int, rows: int, seconds: float) -> int:
    """Updates the tables in turn, each about once a second at most. Returns the number of changes."""
    batch = min(max(per_table_minute // 60, 1), rows)
    interval = 60 * batch / (per_table_minute * len(TABLES))
    start, turns = time.monotonic(), itertools.count()
    while (turn := next(turns)) * interval < seconds and time.monotonic() < start + seconds:
        time.sleep(max(start + turn * interval - time.monotonic(), 0))
        first = turn // len(TABLES) * batch % (rows - batch + 1)
        table = TABLES[turn % len(TABLES)]
        writer.execute(
            f"UPDATE {table} SET counter = counter + 1 WHERE id > {first} AND id <= {first + batch}"
        )
    return turn * batch


def observe(stage: Stage, rate: int, rows: int, seconds: float, catch_up: Callable[[], object]) -> Window:
    stage.source.execute(f"VACUUM; CHECKPOINT; {MARK}")
    catch_up()
    finished = "SELECT count(*) FROM pgbench_history"
    with stage.source.session() as writer, stage.source.background_pgbench(*APPLICATION):
        time.sleep(1)
        cpu, before, ticks = follower_cpu(stage, writer), writer.number(finished), machine_ticks()
        start = time.monotonic()
        changes = write_evenly(writer, rate, rows, seconds)
        transactions, elapsed = writer.number(finished) - before, time.monotonic() - start
        idle, total = (now - then for now, then in zip(machine_ticks(), ticks, strict=True))
        writer.execute(MARK)
        catch_up()  # A follower that lags still pays for every change.
        cpu = follower_cpu(stage, writer) - cpu
    return Window(changes / elapsed, cpu * 1e6 / changes, transactions / elapsed, idle / total)


def show(name: str, window: Window, alone: Window, rival: Window | None = None) -> None:
    loss = 100 * (1 - window.application_rate / alone.application_rate)
    judged = name == "headrace" and window.idle >= SATURATED_BELOW_IDLE
    report.line(
        name,
        figure(window.changes_per_second, " changes/s"),
        figure(100 * window.idle, "% idle"),
        figure(window.follower_micros_per_change, " µs of source CPU a change"),
        "pgbench loses " + figure(loss, "%", at_most(5) if judged else None).strip(),
    )
    if rival and rival.follower_micros_per_change > 0:
        ratio = window.follower_micros_per_change / rival.follower_micros_per_change
        report.line("source CPU against the subscription", figure(ratio, "x", at_most(1)))


def source_cost(options: Options) -> None:
    """source CPU for each change, and what a fixed-rate pgbench loses, at three rates over 200 tables"""
    rows, seconds = options.scaled(20_000), options.duration or 30
    with stage_for(many_tables(rows)) as stage:
        stage.source.pgbench("--initialize", "--quiet", "--scale=4")  # Its tables are not followed.
        project = stage.project("staging", {})
        project.catch_up()
        subscription = stage.subscription() if options.subscription else None
        if subscription:
            subscription.copy()
            subscription.pause()

        for rate in CHANGES_PER_TABLE_MINUTE:
            report.heading(f"cost to the source: {rate:,} changes a minute in each of 200 tables")
            alone, rival = observe(stage, rate, rows, seconds, lambda: None), None
            report.line(
                "no follower",
                figure(alone.changes_per_second, " changes/s"),
                figure(100 * alone.idle, "% idle"),
            )
            if subscription:
                rival = observe(stage, rate, rows, seconds, subscription.catch_up)
                subscription.pause()
                show("subscription", rival, alone)
            project.start()
            show("headrace", observe(stage, rate, rows, seconds, project.catch_up), alone, rival)
            project.stop()

        project.catch_up()
        stage.check(project)
        if subscription:
            subscription.catch_up()
            subscription.check()
        report.line("results are right")
