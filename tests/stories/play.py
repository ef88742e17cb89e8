"""Plays a scenario against a real server and the real program."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from stories.judge import PLAIN_EVALUATION, Judge, Reader, WrongRelationsError
from stories.scenario import Scenario, Then
from testbed import Database, Project, Session, assert_same_rows, difference
from testbed.reference import Reference
from testbed.rows import as_rows, canonical, duckdb_records


def commit(session: Session, statements: str) -> datetime:
    """Returns the time that the server wrote in the commit record."""
    transaction = session.commit(f"{statements}\n;SELECT pg_current_xact_id()::xid").splitlines()[-1]
    return server_time(session, f"pg_xact_commit_timestamp('{transaction}')")


def server_time(session: Session, expression: str) -> datetime:
    return canonical(session.rows(f"SELECT {expression}")[0][0])


@contextmanager
def reading(project: Project) -> Iterator[Reader]:
    if project.process:
        yield project.records
    else:
        with project.warehouse() as connection:
            yield partial(duckdb_records, connection)


def catch_up_and_compare(project: Project, judge: Judge, when: str) -> None:
    project.catch_up()
    with reading(project) as read:
        if faults := judge.faults(read):
            raise WrongRelationsError(when, faults)


def stop_cleanly(project: Project) -> None:
    if project.process:
        assert project.stop() == 0, project.log


def play_commits(scenario: Scenario, session: Session, project: Project, judge: Judge) -> None:
    delays = random.Random(scenario.name)
    for number, (statements, then) in enumerate(zip(scenario.commits, scenario.schedule, strict=True), 1):
        if then is Then.ONCE:
            stop_cleanly(project)
        elif then is not Then.HOLD and not project.process:
            project.start()
            project.catch_up()
        committed = commit(session, statements)
        if then is Then.KILL:
            time.sleep(delays.expovariate(10))  # Before, during or after the epoch that holds the commit.
            project.kill()
        judge.observe(committed)
        if then in (Then.ONCE, Then.WAIT):
            catch_up_and_compare(project, judge, f"after commit {number}")


def compare_version_ids(scenario: Scenario, project: Project, twin: Project) -> None:
    with reading(project) as read, reading(twin) as read_twin:
        faults = {}
        for name, model in scenario.models.items():
            select = f"SELECT * EXCLUDE (valid_from) FROM {name}"
            if model.history and (fault := difference(as_rows(read(select)), as_rows(read_twin(select)))):
                faults[name] = fault
    if faults:
        raise WrongRelationsError("version ids differ from those of a single batch", faults)


def play(
    scenario: Scenario, source: Database, folder: Path, *, with_twin: bool = False, optimize: bool = False
) -> None:
    """With a twin, a second project takes all the commits in one batch, and must get the same versions.

    `optimize` lets the judge use DuckDB's optimiser, which large joins need.
    """
    source.execute(scenario.setup)
    with (
        source.session() as session,
        Reference(session) as reference,
        Project(folder / "scheduled") as project,
        Project(folder / "twin") as twin,
    ):
        if not optimize:
            reference.duckdb.execute(PLAIN_EVALUATION)
        judge = Judge(reference, scenario.models)
        judge.observe(server_time(session, "clock_timestamp()"))
        for each in [project, twin] if with_twin else [project]:
            each.environment["HEADRACE_PATH"] = scenario.path if each is project else "bulk"
            each.configure(source, list(reference.tables), scenario.models)
            catch_up_and_compare(each, judge, "after the first copy")

        play_commits(scenario, session, project, judge)
        if project.process or scenario.schedule[-1:] != [Then.ONCE]:
            catch_up_and_compare(project, judge, "at the end")
        for select, rows in scenario.expect.items():
            assert_same_rows(project.rows(select), rows, select)
        project.call("verify")
        stop_cleanly(project)

        if with_twin:
            catch_up_and_compare(twin, judge, "after all commits in one batch")
            compare_version_ids(scenario, project, twin)
