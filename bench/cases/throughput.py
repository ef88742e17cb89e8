"""The first copy and a backlog. Every contender reads the same source, one after the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bench import report
from bench.processes import Cost, measure
from bench.report import Target, at_least, at_most, figure, megabytes
from bench.stage import Options, stage_for
from bench.workloads.hot_key import hot_key
from bench.workloads.many_tables import many_tables
from bench.workloads.shapes import shapes
from bench.workloads.shop import shop
from bench.workloads.workload import Workload

SHOP_COPY_TARGETS = {"staging": at_least(5), "join": at_least(3)}
SHOP_BACKLOG_TARGETS = {"staging": at_least(6), "join": at_least(2), "star": at_least(4)}
KEYS_ONLY_COPY_TARGETS = {"staging": at_least(2.5)}


def show(
    phase: str, rows: int, cost: Cost, baseline: float | None = None, target: Target | None = None
) -> None:
    ratio = figure(baseline / cost.seconds, "x", target) if baseline else ""
    report.line(
        phase,
        figure(cost.seconds, " s"),
        figure(rows / cost.seconds, "/s"),
        megabytes(cost.peak_bytes),
        ratio,
    )


def show_baseline(phase: str, rows: int, seconds: float) -> float:
    report.line(f"{phase}, subscription", figure(seconds, " s"), figure(rows / seconds, "/s"))
    return seconds


def race(
    workload: Workload,
    options: Options,
    copy_targets: Mapping[str, Target],
    backlog_targets: Mapping[str, Target],
) -> dict[str, Cost]:
    """Returns what the backlog cost each project."""
    with stage_for(workload) as stage:
        rows = stage.source.number(
            "SELECT " + " + ".join(f"(SELECT count(*) FROM {t})" for t in stage.tables)
        )
        report.heading(f"{workload.name}: a copy of {rows:,} rows, a backlog of {workload.changes:,} changes")
        projects = {name: stage.project(name, models) for name, models in workload.projects.items()}
        subscription = stage.subscription() if options.subscription else None

        baseline = None
        if subscription:
            baseline = show_baseline("copy", rows, subscription.copy())
            subscription.pause()
        for name, project in projects.items():
            show(f"copy, {name}", rows, measure(project, "run", "--once"), baseline, copy_targets.get(name))

        workload.write_backlog(stage.source)
        if subscription:
            baseline = show_baseline("backlog", workload.changes, subscription.catch_up())
            subscription.pause()
            subscription.check()
        costs = {}
        for name, project in projects.items():
            costs[name] = measure(project, "run", "--once")
            show(f"backlog, {name}", workload.changes, costs[name], baseline, backlog_targets.get(name))

        stage.check(*projects.values(), after_backlog=True)
        report.line("results are right")
        return costs


def shop_with(projects: Sequence[str], options: Options) -> Workload:
    workload = shop(options.scaled(3_000_000), options.scaled(250_000))
    return replace(workload, projects={name: workload.projects[name] for name in projects})


def shop_race(projects: Sequence[str], options: Options) -> None:
    race(shop_with(projects, options), options, SHOP_COPY_TARGETS, SHOP_BACKLOG_TARGETS)


def two_hundred_tables(options: Options) -> None:
    """200 tables with 20,000 rows updated in each"""
    race(many_tables(options.scaled(20_000)), options, KEYS_ONLY_COPY_TARGETS, {"staging": at_least(4)})


def untuned_shapes(options: Options) -> None:
    """other keys, wide rows, large text, skew, deletes, tiny and huge transactions"""
    for workload in shapes(options.scaled(1_000_000)):
        race(workload, options, KEYS_ONLY_COPY_TARGETS, {})


def hot_key_growth(options: Options) -> None:
    """one key updated 100,000 times on both sides of a join and under sums, with history"""
    alone = replace(options, subscription=False)
    few, many = (race(hot_key(options.scaled(n)), alone, {}, {})["history"] for n in (25_000, 100_000))
    report.line("four times the updates take", figure(many.seconds / few.seconds, "x", at_most(5)))
