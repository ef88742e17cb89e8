"""Random tables, and transactions on them that succeed in any order and any subset."""

from dataclasses import dataclass
from enum import Enum
from random import Random


class Kind(Enum):
    """Values come from a few per kind, so that joins match and rows repeat.

    Floats are quarters, whose sums are exact in any order.
    """

    INT = ("integer", ("-1", "0", "1", "2", "3"))
    DECIMAL = ("numeric(9,2)", ("-0.05", "0.00", "1.10", "2.00", "99.99"))
    FLOAT = ("float8", ("-1.5", "0", "0.25", "2", "1024.75"))
    TEXT = ("text", ("''", "'a'", "'b'", "'a,b'", "'é''s'"))
    BOOL = ("boolean", ("true", "false"))
    TIME = ("timestamptz", ("'2001-02-03 04:05:06+00'", "'2001-02-03 04:05:06.000001+00'", "'2999-01-01'"))

    def __init__(self, sql_type: str, values: tuple[str, ...]) -> None:
        self.sql_type = sql_type
        self.values = values

    def literal(self, rng: Random) -> str:
        return f"CAST({rng.choice(self.values)} AS {self.sql_type})"


NUMBERS = (Kind.INT, Kind.DECIMAL, Kind.FLOAT)
TYPICAL_ROWS = 8


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Kind]
    key: list[str]

    def create(self) -> str:
        columns = ", ".join(f"{name} {kind.sql_type}" for name, kind in self.columns.items())
        key = f", PRIMARY KEY ({', '.join(self.key)})" if self.key else ""
        return f"CREATE TABLE {self.name} ({columns}{key})"

    def value(self, rng: Random, column: str) -> str:
        kind = self.columns[column]
        if column == "id":
            return str(rng.randrange(12))
        if column not in self.key and rng.random() < 0.2:
            return "NULL"
        return "now()" if kind is Kind.TIME and rng.random() < 0.6 else rng.choice(kind.values)

    def insert(self, rng: Random, count: int) -> str:
        rows = [f"({', '.join(self.value(rng, column) for column in self.columns)})" for _ in range(count)]
        if not self.key and rng.random() < 0.5:
            rows.append(rows[0])
        return f"INSERT INTO {self.name} VALUES {', '.join(rows)}" + " ON CONFLICT DO NOTHING" * bool(
            self.key
        )

    def some_rows(self, rng: Random) -> str:
        return rng.choice(
            [
                f"id % 3 = {rng.randrange(3)}",
                f"id % 5 = {rng.randrange(5)}",
                f"k IS NOT DISTINCT FROM {self.value(rng, 'k')}",
                f"ctid = (SELECT {rng.choice(['min', 'max'])}(ctid) FROM {self.name})",  # One of two twins.
            ]
        )

    def update(self, rng: Random) -> str:
        columns = rng.sample([name for name in self.columns if name not in self.key], rng.randint(1, 2))
        assignments = ", ".join(f"{column} = {self.value(rng, column)}" for column in columns)
        return f"UPDATE {self.name} SET {assignments} WHERE {self.some_rows(rng)}"

    def change_key(self, rng: Random) -> str:
        new = self.value(rng, "id")
        return (
            f"UPDATE {self.name} SET id = {new} WHERE id = (SELECT min(id) FROM {self.name}) "
            f"AND NOT EXISTS (SELECT FROM {self.name} WHERE id = {new})"
        )

    def statement(self, rng: Random) -> str:
        weighted = {
            self.insert(rng, rng.randint(1, 3)): 30,
            self.update(rng): 35,
            self.change_key(rng): 10,
            f"DELETE FROM {self.name} WHERE {self.some_rows(rng)}": 15,
            f"UPDATE {self.name} SET id = id": 3,
            f"SAVEPOINT undone; {self.update(rng)}; ROLLBACK TO undone": 2,
            f"TRUNCATE {self.name}": 2,
            f"TRUNCATE {self.name}; {self.insert(rng, 5)}": 3,
        }
        return rng.choices(list(weighted), list(weighted.values()))[0]


def random_table(rng: Random, number: int) -> Table:
    kinds = rng.sample(list(Kind), rng.randint(3, 5))
    columns = {"id": Kind.INT, "k": Kind.INT} | {f"v{place}": kind for place, kind in enumerate(kinds)}
    key = [["id"], [], ["id", "k"]][number % 3]
    return Table(f"t{number}", columns, key)


def random_transaction(rng: Random, tables: list[Table]) -> str:
    return "; ".join(rng.choice(tables).statement(rng) for _ in range(rng.randint(1, 4)))
