"""Runs examples/shop against a throwaway PostgreSQL with live writes."""

import shlex
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from testbed import CommandError, Database, Project, Server
from testbed.paths import ROOT

SHOP = ROOT / "examples/shop"
REVENUE = "FROM revenue_by_city ORDER BY city"
VERSIONS = "SELECT version, city, valid_from, valid_to FROM dim_customer WHERE id = 1 ORDER BY version"
MARTA_REVENUE = """SELECT c.city, sum(f.amount) AS revenue FROM fact_sales f
  JOIN dim_customer c ON c.version_id = f.customer_version_id WHERE c.id = 1 GROUP BY ALL ORDER BY ALL"""


def say(text: str) -> None:
    print(f"\n# {text}", flush=True)


def show(project: Project, *arguments: str) -> None:
    print(f"$ headrace {shlex.join(arguments)}", flush=True)
    print(textwrap.indent(project.call(*arguments), "  "), end="", flush=True)


def change(source: Database, statement: str) -> None:
    print(f"shop=> {statement};", flush=True)
    source.execute(statement)


def tour(source: Database, project: Project) -> None:
    say("Orders arrive at about 200 a second. `headrace run` copies the tables, then follows the log.")
    project.start()
    show(project, "wait")
    show(project, "query", REVENUE)

    say("Two seconds later, the summary has moved on.")
    time.sleep(2)
    show(project, "wait")
    show(project, "query", REVENUE)

    say("Marta has spent 200 in Lisbon. She moves to Oslo, and orders again.")
    change(source, "UPDATE customer SET city_id = 2 WHERE name = 'Marta'")
    change(source, "INSERT INTO orders (customer_id, amount) VALUES (1, 35)")
    show(project, "wait")
    show(project, "query", VERSIONS)

    say("Her old revenue stays with Lisbon.")
    show(project, "query", MARTA_REVENUE)

    say("With orders still arriving, compare every table with the source and every model with its SELECT.")
    show(project, "verify")
    project.stop()


def main() -> None:
    say("Starting a throwaway PostgreSQL with the shop's cities, customers and orders.")
    with Server() as server, tempfile.TemporaryDirectory() as folder, Project(Path(folder)) as project:
        source = server.create_database("shop")
        source.execute((SHOP / "source.sql").read_text())
        project.copy_from(SHOP)
        project.environment["SHOP_URL"] = source.url
        with source.background_pgbench(
            "--no-vacuum", "--rate=200", "--time=600", f"--file={SHOP}/traffic.sql"
        ):
            tour(source, project)
    say("Done. The server and the warehouse are deleted; the project is in examples/shop.")


if __name__ == "__main__":
    try:
        main()
    except CommandError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
