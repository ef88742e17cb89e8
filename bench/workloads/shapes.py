"""Keys, rows and transactions unlike the shop's. Each has one table, `item`, and a summary of it."""

from dataclasses import dataclass, field, replace

from bench.workloads.workload import Workload, transactions
from testbed import Model

SUMMARY = Model(
    "SELECT kind, count(*) AS items, sum(amount) AS total FROM src.item GROUP BY kind", refresh="incremental"
)
BUMP = "UPDATE item SET amount = amount + 1"


@dataclass(frozen=True)
class Shape:
    """Columns map their definition to the value of row `n`."""

    name: str
    rows: int
    changes: int
    key: dict[str, str] = field(default_factory=lambda: {"id bigint": "n"})
    payload: dict[str, str] = field(default_factory=lambda: {"note text": "md5(n::text)"})
    change: str = BUMP
    pick: str = "random(1, {rows})"  # The row for the `turn`th change.
    per_transaction: int = 4

    def workload(self) -> Workload:
        columns = self.key | {"kind integer": "n % 100", "amount integer": "0"} | self.payload
        key = ", ".join(definition.split()[0] for definition in self.key)
        values = ", ".join(columns.values())
        count = max(self.changes // self.per_transaction, 1)
        one_change = f"""DECLARE n bigint := {self.pick.format(rows=self.rows)};
            BEGIN {self.change} WHERE ({key}) = ({", ".join(self.key.values())}); END"""
        turns = f"(step - 1) * {self.per_transaction} + 1 .. step * {self.per_transaction}"
        return Workload(
            name=self.name,
            schema=f"CREATE TABLE item ({', '.join(columns)})",
            indexes=f"ALTER TABLE item ADD PRIMARY KEY ({key})",
            load=f"INSERT INTO item SELECT {values} FROM generate_series(1, {self.rows}) n",
            backlog=transactions(count, f"FOR turn IN {turns} LOOP {one_change}; END LOOP"),
            changes=count * self.per_transaction,
            projects={"staging": {}, "summary": {"summary": SUMMARY}},
        )


def shapes(rows: int) -> list[Workload]:
    usual = Shape("", rows, changes=rows // 2)
    wide = {f"n{i} integer": f"n + {i}" for i in range(50)} | {
        f"s{i} text": f"'v' || n + {i}" for i in range(47)
    }
    large = {"body text": "(SELECT string_agg(md5(n || '/' || i), '') FROM generate_series(1, 256) i)"}
    fewer, few = max(rows // 5, 10), max(rows // 50, 10)
    variants = [
        replace(usual, name="uuid keys", key={"id uuid": "md5(n::text)::uuid"}),
        replace(usual, name="text keys", key={"id text": "'item/' || md5(n::text)"}),
        replace(usual, name="compound keys", key={"site text": "'site ' || n % 50", "slot bigint": "n / 50"}),
        Shape("100 columns", fewer, fewer // 2, payload=wide),
        Shape("8 kB text, untouched", few, few * 2, payload=large),
        Shape("8 kB text, rewritten", few, few, payload=large, change=f"{BUMP}, body = reverse(body)"),
        replace(usual, name="skewed keys", pick="floor({rows} ^ random())"),
        # A prime stride visits each row at most once, in scattered order.
        replace(
            usual, name="deletes", change="DELETE FROM item", pick="1 + turn * 15485863::bigint % {rows}"
        ),
        replace(usual, name="one-row transactions", per_transaction=1),
        replace(usual, name="one huge transaction", changes=rows, per_transaction=rows, pick="turn"),
    ]
    return [shape.workload() for shape in variants]
