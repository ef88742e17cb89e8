"""What users run today, on the shop's backlog. Each peer faces a project that does at least its work."""

from bench import report
from bench.cases.throughput import shop_with, show
from bench.checks import expect
from bench.peers import dbt
from bench.peers.debezium import Debezium, Reading
from bench.processes import Cost, measure
from bench.report import figure, megabytes
from bench.stage import Options, stage_for
from bench.workloads.shop import DIM_CUSTOMER

HISTORY = "dim_customer"
HISTORY_TABLES = ["city", "customer"]


def show_without_start(label: str, seconds: float, headrace: Cost) -> None:
    """A peer's start is slow, and a long-lived one pays it once. Headrace's time still includes its own."""
    report.line(label, figure(seconds, " s"), figure(seconds / headrace.seconds, "x"))


def show_reading(changes: int, reading: Reading, costs: dict[str, Cost]) -> None:
    show("backlog, Debezium only counting", changes, reading.cost)
    for name, cost in costs.items():
        show(f"backlog, {name}", changes, cost, reading.cost.seconds)
    show_without_start("Debezium without its start, to staging", reading.streaming_seconds, costs["staging"])


def show_history(sample: dbt.Sample, cost: Cost, versions: int) -> None:
    def cells(cost: Cost, versions: int) -> list[str]:
        return [figure(cost.seconds, " s"), f"{versions:>9,} versions", megabytes(cost.peak_bytes)]

    ratio = figure(sample.cost.seconds / cost.seconds, "x")
    report.line("history, dbt snapshot of loaded tables", *cells(sample.cost, sample.versions))
    report.line(f"history, {HISTORY}", *cells(cost, versions), ratio)
    show_without_start(f"dbt without its start, to {HISTORY}", sample.snapshot_seconds, cost)
    report.line("versions that one snapshot misses", f"{versions - sample.versions:>9,}")


def peers(options: Options) -> None:
    """the shop's backlog beside Debezium's engine and dbt snapshot, which it installs"""
    debezium = Debezium()
    dbt.install()
    workload = shop_with(["staging", "star"], options)
    with stage_for(workload) as stage:
        report.heading(f"peers: the shop's backlog of {workload.changes:,} changes")
        projects = {name: stage.project(name, models) for name, models in workload.projects.items()}
        history = stage.project("history", {HISTORY: DIM_CUSTOMER}, HISTORY_TABLES)
        snapshot = dbt.Snapshot(stage.folder / "dbt", HISTORY, DIM_CUSTOMER, HISTORY_TABLES)
        for project in (*projects.values(), history):
            project.catch_up()
        with stage.reference() as reference:
            snapshot.take(reference)
        debezium.follow(stage.source, stage.tables)
        workload.write_backlog(stage.source)

        reading = debezium.read_backlog(stage.source)
        expect("the number of Debezium's events", reading.events, workload.changes)
        costs = {name: measure(project, "run", "--once") for name, project in projects.items()}
        show_reading(workload.changes, reading, costs)

        cost = measure(history, "run", "--once")
        with stage.reference() as reference:
            sample = snapshot.take(reference)
        # The check below holds Headrace to this number.
        versions = workload.versions[HISTORY]
        stage.check(*projects.values(), history, after_backlog=True)
        show_history(sample, cost, versions)
        report.line("results are right")
