"""The baseline: PostgreSQL's own binary logical replication into a second server."""

from bench.checks import expect
from bench.processes import seconds_of
from bench.workloads.workload import MARKER, Workload
from testbed import Database, wait_until

PATIENCE = 3600


class Subscription:
    """Applies as PostgreSQL does by default, flushing in the background; each timing ends with a flush."""

    def __init__(self, source: Database, subscriber: Database, workload: Workload, tables: list[str]) -> None:
        self.source = source
        self.subscriber = subscriber
        self.tables = tables
        subscriber.execute(f"{MARKER}; {workload.schema}; {workload.indexes}")
        source.execute(f"CREATE PUBLICATION baseline FOR TABLE {', '.join(tables)}")

    def copy(self) -> float:
        """Its clock stops once the rows are in, before the tables are handed over to the apply worker."""
        create = f"""CREATE SUBSCRIPTION baseline CONNECTION '{self.source.url}' PUBLICATION baseline
                     WITH (binary = true)"""
        seconds = self._time(
            create, "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel"
        )
        self._time("", "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
        self.subscriber.execute("VACUUM (FREEZE, ANALYZE); CHECKPOINT")
        return seconds

    def pause(self) -> None:
        self._time("ALTER SUBSCRIPTION baseline DISABLE", "SELECT count(pid) = 0 FROM pg_stat_subscription")

    def catch_up(self) -> float:
        """Applies everything up to the source's latest mark."""
        mark = self.source.execute("SELECT written FROM marker")
        return self._time("ALTER SUBSCRIPTION baseline ENABLE", f"SELECT written >= '{mark}' FROM marker")

    def check(self) -> None:
        for table in self.tables:
            checksum = f"SELECT count(*), sum(hash_record_extended(t, 0)) FROM {table} t"
            expect(
                f"the subscriber's {table}", self.subscriber.execute(checksum), self.source.execute(checksum)
            )

    def _time(self, statement: str, condition: str) -> float:
        with self.subscriber.session() as session:

            def act_and_wait() -> None:
                session.execute(statement)
                wait_until(lambda: session.execute(condition) == "t", "the subscription", PATIENCE)
                session.execute("SELECT pg_logical_emit_message(false, 'flush', '', flush => true)")

            session.execute("SELECT 1")  # Connects before the clock starts.
            return seconds_of(act_and_wait)
