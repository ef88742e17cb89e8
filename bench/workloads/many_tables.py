"""Many small tables of one shape."""

from bench.workloads.workload import Workload

TABLES = [f"t{number}" for number in range(200)]


def for_each_table(statement: str) -> str:
    return ";\n".join(statement.format(table=table) for table in TABLES)


def many_tables(rows: int) -> Workload:
    """The backlog updates every row, in one transaction for each table."""
    return Workload(
        name="200 tables",
        schema=for_each_table("CREATE TABLE {table} (id integer NOT NULL, counter integer, label text)"),
        indexes=for_each_table("ALTER TABLE {table} ADD PRIMARY KEY (id)"),
        load=for_each_table(
            f"INSERT INTO {{table}} SELECT n, 0, md5(n::text) FROM generate_series(1, {rows}) n"
        ),
        backlog=for_each_table("UPDATE {table} SET counter = counter + 1"),
        changes=rows * len(TABLES),
    )
