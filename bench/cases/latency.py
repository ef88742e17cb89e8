"""From commit to visible, under a steady load."""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bench import report
from bench.processes import memory_bytes
from bench.report import Target, at_most, figure, megabytes, milliseconds
from bench.stage import Options, Stage, stage_for
from bench.workloads.shop import CHANGES_PER_STEP, STAR, shop
from bench.workloads.workload import MARK
from testbed import Row

CHANGES_PER_SECOND = 5000
# After a start, the indexes are filled under the load. That stretch is reported apart.
WARM_UP_SECONDS = 15
AGE = "SELECT extract(epoch FROM now()) - extract(epoch FROM written) AS age FROM {}marker"


@contextmanager
def steady_load(stage: Stage, statement: str, per_second: float) -> Iterator[None]:
    """Durable commits at a fixed rate, beside a mark every 5 ms."""
    work, marks = stage.folder / "work.sql", stage.folder / "marks.sql"
    work.write_text(f"{statement};\n")
    marks.write_text(f"{MARK};\n\\sleep 5 ms\n")
    common = ("--no-vacuum", "--time=1000000")
    with (
        stage.source.background_pgbench(
            *common, f"--file={work}", f"--rate={per_second}", "--client=8", "--max-tries=10"
        ) as load,
        stage.source.background_pgbench(*common, f"--file={marks}"),
    ):
        yield
        if load.poll() is not None:
            raise RuntimeError(f"pgbench failed: {load.communicate()[0]}")
    stage.source.execute(
        """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'pgbench'"""
    )
    stage.source.execute(MARK)


def sample(
    stage: Stage, name: str, read_age: Callable[[], list[Row]], seconds: float, target: Target | None
) -> None:
    """The age of the newest visible mark, at random moments, is distributed like commit-to-visible time.

    The reader's server takes the time, so starting the client does not count.
    """

    def ages_for(seconds: float) -> list[float]:
        ages: list[float] = []
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(ages) < 2:
            time.sleep(random.uniform(0, 0.2))
            ages.append(float(read_age()[0][0]))
        return ages

    orders = "SELECT last_value FROM orders_id_seq"
    with steady_load(stage, "CALL step()", CHANGES_PER_SECOND / CHANGES_PER_STEP):
        time.sleep(1)  # Until the first mark is written, the newest one is old.
        cold = ages_for(min(WARM_UP_SECONDS, seconds))
        start, first_order = time.monotonic(), stage.source.number(orders)
        ages = ages_for(seconds)
        rate = (stage.source.number(orders) - first_order) * CHANGES_PER_STEP / (time.monotonic() - start)
    centiles = statistics.quantiles(ages, n=100, method="inclusive")
    report.line(f"{name}, load reached", figure(rate, " changes/s"), f"{len(ages)} samples")
    report.line(f"{name}, worst while warming up", milliseconds(max(cold)))
    report.line(f"{name}, median", milliseconds(centiles[49]))
    report.line(f"{name}, p99", milliseconds(centiles[98], target))


def latency(options: Options) -> None:
    """commit to visible at a steady 5,000 changes/s, with the star"""
    seconds = options.duration or 45
    report.heading(f"latency: {CHANGES_PER_SECOND:,} changes/s for {seconds:g} s")
    with stage_for(shop(options.scaled(3_000_000))) as stage:
        if options.subscription:
            subscription = stage.subscription()
            subscription.copy()
            sample(stage, "subscription", lambda: subscription.subscriber.rows(AGE.format("")), seconds, None)
            subscription.catch_up()
            subscription.pause()
            subscription.check()

        project = stage.project("star", STAR)
        project.start()
        stage.time_until_visible(project, "CALL step()", repeats=1)
        sample(stage, "star", lambda: project.rows(AGE.format("src.")), seconds, at_most(250))
        report.line("star, memory", megabytes(memory_bytes(project.pid)))
        stage.check(project)
        report.line("results are right")
