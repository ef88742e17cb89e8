"""One row on each side of a join, both updated by every transaction."""

from bench.workloads.workload import Workload, transactions
from testbed import Model

QUERIES = {
    "holdings": """SELECT h.id, h.units, f.price FROM src.holding h JOIN src.fund f ON f.id = h.fund_id""",
    "fund_values": """
        SELECT f.id, count(*) AS holders, sum(h.units) AS units, sum(h.units * f.price) AS worth
        FROM src.holding h JOIN src.fund f ON f.id = h.fund_id GROUP BY f.id""",
}
MODELS = {name: Model(sql, key=["id"], history=True, refresh="incremental") for name, sql in QUERIES.items()}
FUNDS = 100


def hot_key(updates: int) -> Workload:
    """After n transactions, fund 1 costs n and its one holding has n units."""
    return Workload(
        name=f"one key, {updates:,} times",
        schema="""
            CREATE TABLE fund (id integer NOT NULL, price numeric(12, 2));
            CREATE TABLE holding (id integer NOT NULL, fund_id integer, units integer)""",
        indexes="ALTER TABLE fund ADD PRIMARY KEY (id); ALTER TABLE holding ADD PRIMARY KEY (id)",
        load=f"""
            INSERT INTO fund SELECT n, 0 FROM generate_series(1, {FUNDS}) n;
            INSERT INTO holding SELECT n, n, 0 FROM generate_series(1, {FUNDS}) n""",
        backlog=transactions(
            updates, "UPDATE fund SET price = step WHERE id = 1; UPDATE holding SET units = step WHERE id = 1"
        ),
        changes=2 * updates,
        projects={"history": MODELS},
        versions=dict.fromkeys(MODELS, FUNDS + updates),
    )
