"""Random nested SELECTs whose result is determined, as a multiset."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from stories.random_expressions import Scope, Value, listed
from stories.random_source import Kind

MOST_ROWS = 150


@dataclass(frozen=True)
class Relation:
    sql: str  # A name, or a SELECT in parentheses.
    columns: dict[str, Kind]
    rows: float  # A rough estimate, which keeps joins from exploding.
    unique: tuple[str, ...] = ()  # Columns that tend to identify a row.


class Input(Scope):
    """A relation under an alias."""

    def __init__(self, rng: Random, relation: Relation, alias: str) -> None:
        super().__init__(rng, [Value(f"{alias}.{name}", kind) for name, kind in relation.columns.items()])
        self.alias = alias
        self.sql = f"{relation.sql} {alias}"
        self.rows = relation.rows


def select(values: list[Value], rest: str, rows: float, *, prefix: str = "", unique: int = 0) -> Relation:
    columns = {f"c{place}": value.kind for place, value in enumerate(values)}
    outputs = ", ".join(f"{value.sql} AS {name}" for name, value in zip(columns, values, strict=True))
    return Relation(f"(SELECT {prefix}{outputs} FROM {rest})", columns, max(rows, 1), tuple(columns)[:unique])


class Queries:
    def __init__(self, rng: Random, tables: list[Relation]) -> None:
        self.rng = rng
        self.tables = tables
        self.models: list[Relation] = []
        self.histories: list[Relation] = []
        self._numbers = itertools.count()

    def query(self, depth: int) -> Relation:
        weighted: dict[Callable[[int], Relation], int] = {
            self.project: 2,
            self.join: 5,
            self.semi_join: 1,
            self.asof_join: 1,
            self.version_join: 2 if self.histories else 0,
            self.group: 4,
            self.grouping_sets: 1,
            self.distinct: 1,
            self.distinct_on: 1,
            self.set_operation: 2,
            self.common_table: 1,
            self.subquery: 4,
            self.window: 2,
            self.top: 1,
        }
        return self.rng.choices(list(weighted), list(weighted.values()))[0](depth - 1)

    def project(self, depth: int) -> Relation:
        source = self._input(depth)
        values = [*source.some(1, 3), source.expression(), source.expression()]
        return select(values, f"{source.sql} WHERE {source.predicate()}", source.rows)

    def join(self, depth: int) -> Relation:
        return self._join(*self._two_inputs(depth))

    def semi_join(self, depth: int) -> Relation:
        return self._semi_join(*self._two_inputs(depth))

    def asof_join(self, depth: int) -> Relation:
        facts, events = self._two_inputs(depth)
        kind = self._shared_kind(facts, events)
        left = self._keyed_and_timed(facts, kind, facts.some(1, 2))
        # One row for each key and time, or the match would be a matter of chance.
        right = self._keyed_and_timed(events, kind, [events.aggregate()], " GROUP BY 1, 2")
        comparison = self.rng.choice([">=", ">", "<="])
        condition = f"{left.alias}.c0 = {right.alias}.c0 AND {left.alias}.c1 {comparison} {right.alias}.c1"
        joined = f"{left.sql} ASOF {self.rng.choice(['', 'LEFT '])}JOIN {right.sql} ON {condition}"
        return select(left.some(1, 3) + right.columns[1:], joined, left.rows)

    def version_join(self, depth: int) -> Relation:
        history = self.rng.choice(self.histories)
        fact, dimension = self._input(depth), self._alias(history)
        key = fact.column(history.columns[history.unique[0]])
        condition = (
            f"{dimension.alias}.{history.unique[0]} = {key.sql} "
            f"AND as_of({dimension.alias}, {fact.column(Kind.TIME).sql})"
        )
        joined = f"{fact.sql} {self.rng.choice(['', 'LEFT '])}JOIN {dimension.sql} ON {condition}"
        values = [*fact.some(1, 2), *dimension.some(1, 2), Value(f"{dimension.alias}.version", Kind.INT)]
        return select(values, joined, fact.rows * len(history.unique))

    def group(self, depth: int) -> Relation:
        source = self._input(depth)
        keys = source.some(0 if self.rng.random() < 0.4 else 1, 2)
        rest = source.sql + (f" GROUP BY {listed(keys)}" if keys else "")
        if self.rng.random() < 0.3:
            rest += f" HAVING {Scope(self.rng, [source.aggregate()]).predicate()}"
        aggregates = [source.aggregate() for _ in range(self.rng.randint(1, 3))]
        return select(keys + aggregates, rest, min(source.rows, 6 ** len(keys)), unique=len(keys))

    def grouping_sets(self, depth: int) -> Relation:
        source = self._input(depth)
        keys = source.some(2, 2)
        each = ", ".join(f"({key.sql})" for key in keys)
        sets = self.rng.choice(
            [f"ROLLUP ({listed(keys)})", f"CUBE ({listed(keys)})", f"GROUPING SETS ({each}, ())"]
        )
        values = [*keys, Value(f"grouping({listed(keys)})", Kind.INT), source.aggregate()]
        return select(values, f"{source.sql} GROUP BY {sets}", min(source.rows * 2, 40), unique=len(keys))

    def distinct(self, depth: int) -> Relation:
        source = self._input(depth)
        return select(source.some(1, 3), source.sql, source.rows, prefix="DISTINCT ")

    def distinct_on(self, depth: int) -> Relation:
        source = self._input(depth)
        key = source.column()
        rest = f"{source.sql} ORDER BY {key.sql}, {source.total_order()}"
        return select([key, *source.some(1, 3)], rest, 6, prefix=f"DISTINCT ON ({key.sql}) ", unique=1)

    def set_operation(self, depth: int) -> Relation:
        left, right = self._two_inputs(depth)
        kinds = [self._shared_kind(left, right) for _ in range(self.rng.randint(1, 2))]
        first, second = (select([side.column(kind) for kind in kinds], side.sql, 1) for side in (left, right))
        operator = self.rng.choice(["UNION", "UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice(["", " ALL"])
        both = Relation(f"({first.sql} {operator} {second.sql})", first.columns, left.rows + right.rows)
        source = self._alias(both)
        return select(source.columns, source.sql, source.rows)

    def common_table(self, depth: int) -> Relation:
        definition, name = self.query(depth), f"w{next(self._numbers)}"
        named = replace(definition, sql=name)
        body = self._join(self._alias(named), self._alias(named))
        how = self.rng.choice(["", "MATERIALIZED ", "NOT MATERIALIZED "])
        return replace(body, sql=f"(WITH {name} AS {how}{definition.sql} {body.sql[1:]}")

    def subquery(self, depth: int) -> Relation:
        outer, inner = self._two_inputs(depth)
        where = self._condition(outer, inner) if self.rng.random() < 0.65 else inner.predicate()
        rows = f"FROM {inner.sql} WHERE {where}"
        kind, aggregate = self._shared_kind(outer, inner), inner.aggregate()
        while not any(column.sql in aggregate.sql for column in inner.columns):
            aggregate = inner.aggregate()  # One of constants alone could belong to either query.
        probe, candidates = outer.column(kind).sql, f"(SELECT {inner.column(kind).sql} {rows})"
        scalar = f"(SELECT {aggregate.sql} {rows})"
        value = self.rng.choice(
            [
                Value(f"({self.rng.choice(['', 'NOT '])}EXISTS (SELECT 1 {rows}))", Kind.BOOL),
                Value(f"({probe} {self.rng.choice(['IN', 'NOT IN'])} {candidates})", Kind.BOOL),
                Value(f"({probe} {self.rng.choice(['> ANY', '<= ALL'])} {candidates})", Kind.BOOL),
                Value(f"({outer.column(aggregate.kind).sql} <= {scalar})", Kind.BOOL),
                Value(scalar, aggregate.kind),
            ]
        )
        if value.kind is Kind.BOOL and self.rng.random() < 0.6:
            return select(outer.some(2, 4), f"{outer.sql} WHERE {value.sql}", outer.rows)
        return select([*outer.some(1, 3), value], outer.sql, outer.rows)

    def window(self, depth: int) -> Relation:
        source = self._input(depth)
        if self.rng.random() < 0.35:
            kept = Scope(self.rng, [source.window()])
            constant = kept.columns[0].kind.literal(self.rng)
            rest = f"{source.sql} QUALIFY {kept.columns[0].sql} {self.rng.choice(['<=', '<>'])} {constant}"
            return select(source.some(2, 4), rest, source.rows)
        return select([*source.some(1, 3), source.window()], source.sql, source.rows)

    def top(self, depth: int) -> Relation:
        source, limit = self._input(depth), self.rng.randint(1, 6)
        rest = f"{source.sql} ORDER BY {source.total_order()} LIMIT {limit}"
        return select(source.some(2, 4), rest + self.rng.choice(["", "", " OFFSET 2"]), limit)

    def _input(self, depth: int) -> Input:
        if depth > 0:
            return self._alias(self.query(depth))
        if self.models and self.rng.random() < 0.3:
            return self._alias(self.rng.choice(self.models))
        return self._alias(self.rng.choice(self.tables))

    def _two_inputs(self, depth: int) -> tuple[Input, Input]:
        depths = self.rng.sample([depth, self.rng.randint(0, max(depth, 0))], 2)
        return self._input(depths[0]), self._input(depths[1])

    def _alias(self, relation: Relation) -> Input:
        return Input(self.rng, relation, f"r{next(self._numbers)}")

    def _keyed_and_timed(self, source: Input, kind: Kind, others: list[Value], grouping: str = "") -> Input:
        """Leaves out NULL keys and times: whether DuckDB 1.5.1 matches them in ASOF depends on its plan."""
        key, time = source.column(kind), source.column(Kind.INT)
        rest = f"{source.sql} WHERE {key.sql} IS NOT NULL AND {time.sql} IS NOT NULL{grouping}"
        return self._alias(select([key, time, *others], rest, source.rows))

    def _shared_kind(self, left: Input, right: Input) -> Kind:
        kinds = {column.kind for column in right.columns}
        return self.rng.choice([column.kind for column in left.columns if column.kind in kinds] or [Kind.INT])

    def _condition(self, left: Input, right: Input) -> str:
        def compare(*operators: str) -> str:
            kind = self._shared_kind(left, right)
            return f"{left.column(kind).sql} {self.rng.choice(operators)} {right.column(kind).sql}"

        equal, ranged = compare("=", "=", "=", "IS NOT DISTINCT FROM"), compare("<", ">=", "<>")
        whole = right.column(Kind.INT).sql
        weighted = {
            equal: 8,
            f"{equal} AND {compare('=')}": 1,
            f"{equal} AND {ranged}": 2,
            f"{equal} AND {self.rng.choice([left, right]).predicate()}": 2,
            f"({equal} OR {compare('=')})": 1,
            ranged: 1,
            f"{left.column(Kind.INT).sql} BETWEEN {whole} AND {whole} + 1": 1,
        }
        return self.rng.choices(list(weighted), list(weighted.values()))[0]

    def _join(self, left: Input, right: Input) -> Relation:
        rows = max(left.rows * right.rows / 3, left.rows, right.rows)
        if rows > MOST_ROWS:
            return self._semi_join(left, right)
        kind = self.rng.choice(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"])
        joined = f"{left.sql} {kind} JOIN {right.sql} ON {self._condition(left, right)}"
        return select(left.some(1, 3) + right.some(1, 3), joined, rows)

    def _semi_join(self, left: Input, right: Input) -> Relation:
        kind = self.rng.choice(["SEMI", "ANTI"])
        return select(
            left.some(2, 4),
            f"{left.sql} {kind} JOIN {right.sql} ON {self._condition(left, right)}",
            left.rows,
        )
