from pathlib import Path

import pytest

pytest.register_assert_rewrite("stories")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("headrace")
    group.addoption("--seeds", default="1-4", metavar="FIRST[-LAST]", help="seeds of the random stories")
    group.addoption("--shrink-seconds", type=float, default=60, help="time for shrinking each failure")
    group.addoption("--scenarios", type=Path, action="append", help="play this file, not tests/scenarios")
