from pathlib import Path

from bench.processes import measure
from bench.workloads.hot_key import MODELS, hot_key
from testbed import Project, Server

# Version n + 1 is the state after n transactions, and ends where the next begins.
RIGHT_VERSIONS = """
SELECT count(*) FROM (
  SELECT *, lead(valid_from) OVER (ORDER BY version) AS next_from FROM {} WHERE id = 1)
WHERE units = version - 1 AND {} AND valid_to IS NOT DISTINCT FROM next_from"""


def cpu_seconds_for(updates: int, server: Server, folder: Path) -> float:
    source, workload = server.create_database(), hot_key(updates)
    workload.create(source)
    project = Project(folder)
    project.configure(source, ["fund", "holding"], MODELS)
    project.catch_up()
    workload.write_backlog(source)
    cost = measure(project, "run", "--once")
    for model, value in (
        ("holdings", "price = units"),
        ("fund_values", "holders = 1 AND worth = units * units"),
    ):
        assert project.rows(RIGHT_VERSIONS.format(model, value)) == [(updates + 1,)], model
    return cost.cpu_seconds


def test_a_key_updated_100000_times_in_one_backlog_costs_linear_time(
    own_server: Server, tmp_path: Path
) -> None:
    few = cpu_seconds_for(5_000, own_server, tmp_path / "few")
    many = cpu_seconds_for(100_000, own_server, tmp_path / "many")
    # Linear work grows at most 20 times, and quadratic work 400 times. CPU time ignores a busy machine.
    assert many < 50 * few
