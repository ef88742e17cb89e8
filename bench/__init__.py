"""Measures Headrace beside PostgreSQL's own replication, and checks every result."""
