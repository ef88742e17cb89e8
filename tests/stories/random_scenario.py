"""A whole scenario from one seed."""

from dataclasses import replace
from random import Random

from duckdb import DuckDBPyConnection

from stories.judge import PLAIN_EVALUATION
from stories.random_queries import Queries, Relation
from stories.random_source import TYPICAL_ROWS, Kind, random_table, random_transaction
from stories.scenario import Scenario, Then
from testbed import Model
from testbed.project import connect_duckdb
from testbed.reference import AS_OF

SCHEDULE_WEIGHTS = {Then.HOLD: 14, Then.ONCE: 3, Then.WAIT: 1, Then.KILL: 1}
DEPTHS = [1, 1, 1, 2, 2, 3, 4]


def random_model(rng: Random, query: Relation, *, history: bool) -> Model:
    model = Model(query.sql[1:-1], refresh="incremental")
    if not history:
        return model
    # The key need not be unique, so duplicates and NULLs come and go.
    columns = list(query.columns)
    key = query.unique or tuple(rng.sample(columns, min(len(columns), rng.randint(1, 2))))
    overwrite = [column for column in columns if column not in key and rng.random() < 0.2]
    return replace(model, history=True, key=key, overwrite=overwrite)


def first_rows(sample: DuckDBPyConnection, name: str, model: Model) -> int:
    """Evaluates a model over the first data, where later models find it, and counts its rows."""
    select = model.sql
    if model.history:
        select = (
            "SELECT *, 1 AS version, NULL::TIMESTAMPTZ AS valid_from, NULL::TIMESTAMPTZ AS valid_to "
            f"FROM ({select}) WHERE {' AND '.join(f'{column} IS NOT NULL' for column in model.key)} "
            f"QUALIFY count(*) OVER (PARTITION BY {', '.join(model.key)}) = 1"
        )
    return sample.execute(f"CREATE OR REPLACE TABLE {name} AS {select}").fetchall()[0][0]


def offer(queries: Queries, name: str, query: Relation, model: Model) -> None:
    """Lets later models read this one."""
    if model.history:
        versions = Relation(name, query.columns | {"version": Kind.INT}, query.rows * 3, tuple(model.key))
        queries.histories.append(versions)
        queries.models += [versions, replace(versions, sql=f"(FROM {name} WHERE valid_to IS NULL)")]
    else:
        queries.models.append(replace(query, sql=name))


def random_models(rng: Random, queries: Queries, sample: DuckDBPyConnection, count: int) -> dict[str, Model]:
    # A plain dimension comes first, so that `as_of` has versions to choose from.
    table = queries.tables[0]
    dimension = replace(table, sql=f"(SELECT * FROM {table.sql})", unique=("id",))
    models = {}
    for number in range(count):
        name, depth, history = f"m{number}", rng.choice(DEPTHS), number == 0 or rng.random() < 0.4
        while True:
            query = queries.query(depth) if number else dimension
            models[name] = random_model(rng, query, history=history)
            # About half of all random queries find nothing, and would test little.
            if first_rows(sample, name, models[name]) > 0 or rng.random() < 0.05:
                break
        offer(queries, name, query, models[name])
    return models


def random_scenario(seed: int, *, models: int = 30, commits: int = 24) -> Scenario:
    rng = Random(seed)
    tables = [random_table(rng, number) for number in range(rng.randint(3, 4))]
    setup = [table.create() for table in tables]
    setup += [table.insert(rng, TYPICAL_ROWS + 2) for table in tables if rng.random() < 0.95]
    identities = [f"ALTER TABLE {table.name} REPLICA IDENTITY FULL" for table in tables if not table.key]

    queries = Queries(rng, [Relation(f"src.{table.name}", table.columns, TYPICAL_ROWS) for table in tables])
    with connect_duckdb() as sample:
        sample.execute(PLAIN_EVALUATION)
        sample.execute(f"CREATE SCHEMA src; USE src; {';'.join(setup)}; USE main; {AS_OF}")
        chosen = random_models(rng, queries, sample, models)

    return Scenario(
        name=f"seed {seed}",
        setup=";\n".join(setup + identities) + ";",
        models=chosen,
        commits=[random_transaction(rng, tables) for _ in range(commits)],
        schedule=rng.choices(list(SCHEDULE_WEIGHTS), list(SCHEDULE_WEIGHTS.values()), k=commits),
        path=("", "indexed", "bulk")[seed % 3],
    )
