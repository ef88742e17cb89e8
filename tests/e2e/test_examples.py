import re
import subprocess
import sys

from testbed import Database, Project
from testbed.paths import ROOT


def test_the_demo_shows_new_orders_and_keeps_old_revenue_with_the_old_city() -> None:
    demo = subprocess.run(
        [sys.executable, "-m", "examples.demo"], cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr

    first, second = (int(orders) for orders in re.findall(r"Ghent\W+(\d+)", demo.stdout))
    assert second > first
    assert re.search(r"Lisbon\W+200\.00\W+Oslo\W+35\.00", demo.stdout)
    assert "$ headrace verify" in demo.stdout


def test_subscriptions_get_a_version_for_each_commit_that_shows(source: Database, project: Project) -> None:
    example = ROOT / "examples/subscriptions"
    project.copy_from(example)
    project.environment["CRM_URL"] = source.url
    for script in ("source.sql", "changes.sql"):
        source.execute((example / script).read_text())
        project.catch_up()

    assert project.rows("""
        SELECT asset_id, version, product, organisation, valid_to IS NULL AS open
        FROM customer_subscription ORDER BY ALL""") == [
        (1, 1, "Fibre 100", "Harbour Books", False),
        (1, 2, "Fibre 100", "Harbour Books & Maps", True),
        (2, 1, "Fibre 500", "Linden Dental", False),
        (3, 1, "Mobile", None, False),
        (3, 2, "Mobile Business", "Linden Dental", True),
    ]
    project.call("verify")
