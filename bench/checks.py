"""A figure counts only if the result is right."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from bench.workloads.workload import Models
from testbed import Project, Row
from testbed.reference import HISTORY_COLUMNS, Reference


class WrongResultError(Exception):
    pass


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongResultError(f"{what} is {actual}, and should be {expected}")


def fingerprint(connection: DuckDBPyConnection, relation: str) -> Row:
    return connection.sql(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {relation}").fetchall()[0]


def check_warehouse(
    project: Project, reference: Reference, tables: list[str], models: Models, versions: Mapping[str, int]
) -> None:
    """Compares a stopped project with a reference that holds the source's present rows.

    Of a history it compares the open versions, and their total number where `versions` gives it.
    """
    for name, model in models.items():
        reference.recompute(name, model.sql)
    with project.warehouse() as warehouse:
        for name in [*(f"src.{table}" for table in tables), *models]:
            shown = name
            if name in models and models[name].history:
                shown = f"(SELECT * EXCLUDE ({HISTORY_COLUMNS}) FROM {name} WHERE valid_to IS NULL)"
                if name in versions:
                    expect(
                        f"the number of versions in {name}", fingerprint(warehouse, name)[0], versions[name]
                    )
            actual, expected = fingerprint(warehouse, shown), fingerprint(reference.duckdb, name)
            expect(f"the (count, checksum) of {name}", actual, expected)
