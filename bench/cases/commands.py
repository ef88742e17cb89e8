"""How long each command takes."""

from bench import report
from bench.processes import measure
from bench.report import megabytes, milliseconds
from bench.stage import Options, stage_for
from bench.workloads.shop import STAR, shop
from testbed import Project


def time_command(project: Project, label: str, *arguments: str) -> None:
    cost = measure(project, *arguments)
    report.line(label, milliseconds(cost.seconds), megabytes(cost.peak_bytes))


def time_readers(project: Project, state: str, rows: int) -> None:
    time_command(project, f"status, {state}", "status")
    time_command(project, f"query of one row, {state}", "query", "FROM city_revenue LIMIT 1")
    for form in ("table", "csv", "json"):
        select = f"FROM order_lines LIMIT {rows}"
        time_command(project, f"query of {rows:,} rows, {form}, {state}", "query", "--format", form, select)
    time_command(project, f"verify, {state}", "verify")


def commands(options: Options) -> None:
    """every command, on a tiny and on a large project"""
    for orders in (100, options.scaled(3_000_000)):
        report.heading(f"commands: the star over {orders:,} orders (memory is the command's own process)")
        with stage_for(shop(orders)) as stage:
            project, result_rows = stage.project("star", STAR), min(orders, 1_000_000)
            time_command(project, "--version", "--version")
            time_command(project, "check", "check")
            time_command(project, "run --once, first copy", "run", "--once")
            time_command(project, "run --once, nothing new", "run", "--once")
            stage.source.execute("CALL step()")
            time_command(project, "run --once, one transaction, cold", "run", "--once")
            time_command(project, "explain", "explain", "order_lines")
            time_readers(project, "stopped", result_rows)
            project.start()
            time_command(project, "start, then wait", "wait")
            time_command(project, "wait, nothing new", "wait")
            time_readers(project, "running", result_rows)
            stage.check(project)
