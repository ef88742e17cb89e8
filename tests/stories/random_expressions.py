"""Random expressions, aggregates and window functions that never fail and have one right value."""

from dataclasses import dataclass
from random import Random

from stories.random_source import NUMBERS, Kind


@dataclass(frozen=True)
class Value:
    sql: str
    kind: Kind


def listed(values: list[Value]) -> str:
    return ", ".join(value.sql for value in values)


def in_quarters(sql: str) -> Value:
    """Keeps floats exact to add. The odd offset keeps a last-digit error away from a step's edge."""
    return Value(f"floor({sql} * 4 + 0.0137) / 4", Kind.FLOAT)


class Scope:
    """The columns that an expression may use."""

    def __init__(self, rng: Random, columns: list[Value]) -> None:
        self.rng = rng
        self.columns = columns

    def column(self, *kinds: Kind) -> Value:
        """One of those kinds if there is one, else a constant."""
        if fitting := [column for column in self.columns if not kinds or column.kind in kinds]:
            return self.rng.choice(fitting)
        return Value(kinds[0].literal(self.rng), kinds[0])

    def some(self, least: int, most: int) -> list[Value]:
        return self.rng.sample(self.columns, min(len(self.columns), self.rng.randint(least, most)))

    def predicate(self) -> str:
        rng, left = self.rng, self.column()
        if rng.random() < 0.2:
            return f"({self.predicate()} {rng.choice(['AND', 'OR', 'OR NOT'])} {self.predicate()})"
        constant = left.kind.literal(rng)
        return rng.choice(
            [
                f"{left.sql} {rng.choice(['<>', '<=', '>=', '>', 'IS DISTINCT FROM'])} {constant}",
                f"{left.sql} {rng.choice(['<=', '<>', '='])} {self.column(left.kind).sql}",
                f"{left.sql} {rng.choice(['IN', 'NOT IN'])} ({constant}, {left.kind.literal(rng)})",
                f"{left.sql} {rng.choice(['IS NULL', 'IS NOT NULL', 'IS NOT NULL'])}",
            ]
        )

    def expression(self) -> Value:
        first, number, whole = self.column(), self.column(*NUMBERS), self.column(Kind.INT).sql
        second, text = self.column(first.kind).sql, self.column(Kind.TEXT).sql
        return self.rng.choice(
            [
                Value(f"coalesce({first.sql}, {first.kind.literal(self.rng)})", first.kind),
                Value(f"nullif({first.sql}, {second})", first.kind),
                Value(f"greatest({first.sql}, {second})", first.kind),
                Value(f"CASE WHEN {self.predicate()} THEN {first.sql} ELSE {second} END", first.kind),
                Value(f"({number.sql} + {self.column(number.kind).sql})", number.kind),
                Value(f"({whole} % 3)", Kind.INT),
                Value(f"length({text})", Kind.INT),
                Value(f"(upper({text}) || CAST({whole} AS text))", Kind.TEXT),
                Value(f"({self.predicate()})", Kind.BOOL),
            ]
        )

    def aggregate(self) -> Value:
        rng, any_, number = self.rng, self.column(), self.column(*NUMBERS)
        whole, text = self.column(Kind.INT).sql, self.column(Kind.TEXT).sql
        only = f" FILTER (WHERE {self.predicate()})" if rng.random() < 0.25 else ""
        distinct = "DISTINCT " if rng.random() < 0.25 else ""
        with_delta_rule = [
            Value(f"count(*){only}", Kind.INT),
            Value(f"count({distinct}{any_.sql}){only}", Kind.INT),
            Value(f"sum({distinct}{number.sql}){only}", number.kind),
            in_quarters(f"avg({distinct}{number.sql}){only}"),
        ]
        others = [
            Value(f"{rng.choice(['min', 'max'])}({any_.sql}){only}", any_.kind),
            Value(f"first({any_.sql} ORDER BY {self.column().sql} DESC, {any_.sql}){only}", any_.kind),
            Value(f"arg_max({number.sql}, -{number.sql}){only}", number.kind),
            Value(f"quantile_disc({number.sql}, 0.3){only}", number.kind),
            Value(f"median({whole}){only}", Kind.FLOAT),
            in_quarters(f"{rng.choice(['var_pop', 'stddev_samp'])}({whole} % 7){only}"),
            Value(f"bit_xor({whole}){only}", Kind.INT),
            Value(f"{rng.choice(['bool_and', 'bool_or'])}({self.predicate()}){only}", Kind.BOOL),
            Value(f"left(string_agg({text}, '|' ORDER BY {self.column().sql}, {text}){only}, 30)", Kind.TEXT),
            Value(f"list_sort(list({any_.sql}){only})[2]", any_.kind),
        ]
        return rng.choice(rng.choice([with_delta_rule, others]))

    def total_order(self) -> str:
        """Only identical rows tie."""
        directions = ["", " DESC", " NULLS FIRST"]
        shuffled = self.rng.sample(self.columns, len(self.columns))
        return ", ".join(column.sql + self.rng.choice(directions) for column in shuffled)

    def window(self) -> Value:
        """Use one per SELECT: two could number a pair of identical rows in different orders."""
        rng, any_, number = self.rng, self.column(), self.column(*NUMBERS)
        partition = f"PARTITION BY {listed(self.some(1, 2))} " if rng.random() < 0.8 else ""
        strict = f"{partition}ORDER BY {self.total_order()}"
        with_peers = f"{partition}ORDER BY {self.column().sql}"
        return rng.choice(
            [
                Value(f"{rng.choice(['row_number()', 'ntile(3)'])} OVER ({strict})", Kind.INT),
                Value(f"{rng.choice(['rank', 'dense_rank'])}() OVER ({with_peers})", Kind.INT),
                Value(f"{rng.choice(['lag', 'lead', 'first_value'])}({any_.sql}) OVER ({strict})", any_.kind),
                Value(f"sum({number.sql}) OVER ({with_peers})", number.kind),
                Value(
                    f"sum({number.sql}) OVER ({strict} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)", number.kind
                ),
                Value(f"max({any_.sql}) OVER ({partition})", any_.kind),
                Value(f"count(*) OVER ({partition})", Kind.INT),
            ]
        )
