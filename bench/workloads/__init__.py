"""Sources and the changes made to them. The tests use some of these at a small scale."""
