"""The sources that are not a logical log."""

import sqlite3
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from statistics import median

from bench import report
from bench.checks import expect
from bench.processes import measure, seconds_of
from bench.report import at_least, at_most, figure, megabytes, milliseconds
from bench.stage import Options, bench_server
from testbed import Project
from testbed.project import connect_duckdb

ITEM = "CREATE TABLE item (id bigint PRIMARY KEY, kind integer, amount numeric(12, 2), note text)"
ROWS = """SELECT n AS id, n % 100 AS kind, (n % 5000 * 0.25)::numeric(12, 2) AS amount, md5(n::text) AS note
    FROM {}"""
TOTAL = "SELECT count(*) AS items, sum(kind) AS kinds FROM {}item"


def thousand_changes(rows: int, turn: int) -> str:
    stride = max(rows // 1000, 1)
    ids = ", ".join(str(1 + (n * stride + turn * 67) % rows) for n in range(min(rows, 1000)))
    return f"UPDATE item SET kind = kind + 1 WHERE id IN ({ids})"


def refresh_seconds(folder: Path, rows: int) -> dict[str, float]:
    """From the moment the standby has replayed the commit until `wait` returns."""
    with bench_server(None, None, wal_level="replica", wal_keep_size="4GB") as primary:
        source = primary.admin
        source.execute(
            f"{ITEM}; INSERT INTO item {ROWS.format(f'generate_series(1, {rows}) n')}; VACUUM item"
        )
        source.execute("CREATE EXTENSION pg_walinspect")
        timings = {}
        with primary.standby() as standby:
            for capture, turns in (("standby", 15), ("snapshot", 3)):
                with Project(folder / f"{capture}{rows}") as project:
                    project.configure(standby.admin, settings={"capture": capture, "every": "1h"})
                    project.start()
                    project.catch_up()
                    seconds = []
                    for turn in range(turns):
                        source.execute(thousand_changes(rows, turn))
                        standby.replay(primary)
                        seconds.append(seconds_of(project.catch_up))
                    expect("the total", project.rows(TOTAL.format("src.")), source.rows(TOTAL.format("")))
                    timings[capture] = median(seconds)
        report.line(f"{rows:,} rows, by changed blocks", milliseconds(timings["standby"]))
        report.line(f"{rows:,} rows, compared in full", milliseconds(timings["snapshot"]))
        return timings


def standby(options: Options) -> None:
    """1,000 changes on a physical standby, at two sizes and against a full comparison"""
    report.heading("standby: 1,000 scattered updates")
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as folder:
        small, large = (refresh_seconds(Path(folder), options.scaled(rows)) for rows in (300_000, 3_000_000))
    report.line("large against small", figure(large["standby"] / small["standby"], "x", at_most(1.5)))
    report.line("faster than in full", figure(large["snapshot"] / large["standby"], "x", at_least(10)))


def compare_once(
    project: Project, label: str, change: Callable[[], object], load_seconds: float | None = None
) -> None:
    """Where DuckDB cannot read the source by itself, the first copy stands for merely loading it."""
    first = measure(project, "run", "--once")
    [(items, kinds)] = project.rows(TOTAL.format("src."))
    change()
    cost = measure(project, "run", "--once")
    expect("the total", project.rows(TOTAL.format("src.")), [(items, kinds + min(items, 1000))])
    load = load_seconds or first.seconds
    timings = (milliseconds(first.seconds) + " at first", milliseconds(cost.seconds) + " to compare")
    ratio = figure(cost.seconds / load, "x", at_most(2) if items > 100_000 else None)
    report.line(label, *timings, milliseconds(load) + " to load", ratio, megabytes(cost.peak_bytes))


def compare_kinds(folder: Path, rows: int) -> None:
    def project(name: str, url: str, settings: Mapping[str, object]) -> Project:
        made = Project(folder / name)
        made.configure(url, settings=settings)
        return made

    change = thousand_changes(rows, 0)
    with bench_server() as server:
        server.admin.execute(
            f"{ITEM}; INSERT INTO item {ROWS.format(f'generate_series(1, {rows}) n')}; VACUUM item"
        )
        snapshots = project("snapshot", server.admin.url, {"capture": "snapshot"})
        compare_once(snapshots, f"PostgreSQL, {rows:,} rows", lambda: server.admin.execute(change))

    with connect_duckdb() as duckdb, closing(sqlite3.connect(folder / "item.db")) as sqlite:
        duckdb.execute(f"CREATE TABLE first AS {ROWS.format(f'range(1, {rows + 1}) r(n)')}")
        duckdb.execute(f"CREATE TABLE item AS FROM first; {change}; ATTACH '{folder}/loaded.duckdb'")
        sqlite.execute(ITEM.replace("bigint", "integer"))
        values = duckdb.sql("SELECT * REPLACE (amount::DOUBLE AS amount) FROM first").fetchall()
        sqlite.executemany("INSERT INTO item VALUES (?, ?, ?, ?)", values)
        sqlite.commit()
        compare_once(
            project("sqlite", f"sqlite:{folder}/item.db", {}),
            f"SQLite, {rows:,} rows",
            lambda: sqlite.executescript(change),
        )

        def compare_drops(form: str) -> None:
            drops = project(form, "file:drops", {"keys": {"item": ["id"]}, "settle": "0s"})
            (drops.folder / "drops/item").mkdir(parents=True)
            first, second = (drops.folder / f"drops/item/2020-01-0{day}.{form}" for day in (1, 2))
            duckdb.execute(f"COPY first TO '{first}'")
            load = seconds_of(
                lambda: duckdb.execute(f"CREATE TABLE loaded.{form} AS FROM '{first}'; CHECKPOINT loaded")
            )
            compare_once(
                drops, f"{form}, {rows:,} rows", lambda: duckdb.execute(f"COPY item TO '{second}'"), load
            )

        for form in ("csv", "parquet", "jsonl"):
            compare_drops(form)


def comparisons(options: Options) -> None:
    """a full comparison for each kind of source, against merely loading its data"""
    report.heading("comparisons: `run --once` after 1,000 rows have changed")
    for rows in (1000, options.scaled(1_000_000)):
        with tempfile.TemporaryDirectory(prefix="headrace-bench-") as folder:
            compare_kinds(Path(folder), rows)
