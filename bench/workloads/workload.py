from collections.abc import Mapping
from dataclasses import dataclass, field

from testbed import Database, Model

# Followed with the other tables. A reader who sees a marker's time sees all that was committed before it.
MARKER = "CREATE TABLE marker (id integer PRIMARY KEY, written timestamptz)"
MARK = "UPDATE marker SET written = clock_timestamp()"

type Models = Mapping[str, Model]


@dataclass(frozen=True)
class Workload:
    name: str
    schema: str
    indexes: str  # The subscriber gets the same.
    load: str
    backlog: str
    changes: int  # In the backlog.
    projects: Mapping[str, Models] = field(default_factory=lambda: {"staging": {}})
    versions: Mapping[str, int] = field(default_factory=dict)  # In each history, after the backlog.

    def create(self, source: Database) -> None:
        source.execute(
            f"""{MARKER}; INSERT INTO marker VALUES (1, now()); {self.schema};
            SET synchronous_commit = off; SET maintenance_work_mem = '512MB'; SELECT setseed(0.25);
            {self.load}; {self.indexes}; VACUUM (FREEZE, ANALYZE); CHECKPOINT"""
        )

    def write_backlog(self, source: Database) -> None:
        source.execute(
            f"""SET synchronous_commit = off; SELECT setseed(0.5); {self.backlog};
            SET synchronous_commit = on; {MARK}; CHECKPOINT"""
        )


def transactions(count: int, statements: str) -> str:
    """Commits `statements` many times, on the server. They can use `step`, which counts from 1."""
    return f"DO $$ BEGIN FOR step IN 1..{count} LOOP {statements}; COMMIT; END LOOP; END $$"


def random_id(count: int) -> str:
    """A subquery, so that it is drawn once and can drive an index scan."""
    return f"(SELECT random(1, {count}))"


def table_names(source: Database) -> list[str]:
    return source.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1").split()
