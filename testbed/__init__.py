"""Throwaway PostgreSQL servers and Headrace projects, for the tests, the benchmark and the demo."""

from testbed.database import Database, Session, SqlError
from testbed.project import CommandError, Model, Project
from testbed.rows import Record, Row, assert_same_rows, difference
from testbed.server import Server
from testbed.waiting import wait_until

__all__ = [
    "CommandError",
    "Database",
    "Model",
    "Project",
    "Record",
    "Row",
    "Server",
    "Session",
    "SqlError",
    "assert_same_rows",
    "difference",
    "wait_until",
]
