"""Bad input gets one clear error, shows no password, and leaves nothing on the source."""

import socket
from dataclasses import replace

import pytest

from testbed import Database, Project, Server, wait_until

PASSWORD = "hunter2"
ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, amount int); INSERT INTO orders VALUES (1, 5);"
OUR_OBJECTS = """
    SELECT (SELECT count(*) FROM pg_publication)
         + (SELECT count(*) FROM pg_replication_slots WHERE database = current_database())
"""


def with_password(url: str, password: str = PASSWORD) -> str:
    return url.replace("@", f":{password}@")


def refusal(project: Project, *arguments: str, status: int = 1) -> str:
    done = project.attempt(*arguments)
    assert done.returncode == status, done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    assert "internal error" not in done.stderr
    return done.stderr


def assert_refused(project: Project, source: Database, *phrases: str) -> None:
    for command in (["check"], ["run", "--once"], ["run"]):
        message = refusal(project, *command)
        for phrase in phrases:
            assert phrase in message, command
    assert source.number(OUR_OBJECTS) == 0


@pytest.mark.parametrize(
    ("added", "phrases"),
    [
        ('tabels = ["orders"]', ["headrace.toml:3", "unknown key `tabels`", "did you mean `tables`?"]),
        (f"password = {PASSWORD}", ["headrace.toml:3", "invalid TOML"]),
        ('tables = ["${NOT_SET_ANYWHERE}"]', ["headrace.toml:3", "NOT_SET_ANYWHERE is not set"]),
        (f'[serve]\npassword = "{PASSWORD}"', ["headrace.toml:3", "not supported"]),
        ('capture = "trigger"\n[models.gone]', ["headrace.toml:3", "headrace.toml:4", "models/gone.sql"]),
        ('tables = ["orders", "odrers"]', ["headrace.toml:1", "src.odrers", "does not exist"]),
        ('tables = ["orders", "keyless"]', ["src.keyless", "REPLICA IDENTITY FULL"]),
    ],
)
def test_bad_settings(source: Database, project: Project, added: str, phrases: list[str]) -> None:
    source.execute(ORDERS + "CREATE TABLE keyless (line text)")
    project.write("headrace.toml", f'[sources.src]\nurl = "{with_password(source.url)}"\n{added}\n')
    assert_refused(project, source, *phrases)


@pytest.mark.parametrize(
    ("models", "phrases"),
    [
        ({"a": "SELECT id,\n  amuont\nFROM src.orders"}, ["models/a.sql:2", "amuont"]),
        ({"a": "SELECT id\nFROM src.nothing"}, ["models/a.sql", "nothing"]),
        ({"a": "SELECT id\nFORM src.orders"}, ["models/a.sql:2", "syntax error"]),
        ({"a": "DELETE FROM src.orders"}, ["models/a.sql", "SELECT"]),
        ({"a": "SELECT 1 AS x; SELECT 2 AS x"}, ["models/a.sql", "SELECT"]),
        ({"a": ""}, ["models/a.sql", "empty"]),
        ({"first": "FROM second", "second": "FROM first"}, ["first reads second", "cycle"]),
    ],
)
def test_bad_models(source: Database, project: Project, models: dict[str, str], phrases: list[str]) -> None:
    source.execute(ORDERS)
    project.configure(with_password(source.url), ["orders"], models)
    assert_refused(project, source, *phrases)


def test_bad_urls(source: Database, project: Project) -> None:
    for url, phrase in [
        (with_password(source.url).replace("postgresql", "mysql"), "no kind of source"),
        (with_password(source.url, PASSWORD + "%zz"), "malformed"),
        (f"{source.url}?pasword={PASSWORD}", "malformed"),
        (with_password(replace(source, name="absent").url), 'database "absent" does not exist'),
    ]:
        assert phrase in refusal(project, "init", url)
        assert not list(project.folder.glob("*.toml"))
        project.configure(url)
        assert_refused(project, source, phrase)
        (project.folder / "headrace.toml").unlink()


def test_a_server_that_is_down(project: Project) -> None:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = with_password(Database(reserved.getsockname()[1]).url)
        assert "Connection refused" in refusal(project, "init", url)
        project.configure(url)
        assert "cannot connect to source src" in refusal(project, "check")
        assert "cannot connect to source src" in refusal(project, "run", "--once")


def test_missing_privileges(source: Database, project: Project) -> None:
    reader = replace(source, user=f"reader_{source.name}")
    source.execute(f"{ORDERS} CREATE ROLE {reader.user} LOGIN")
    project.configure(with_password(reader.url), ["orders"])
    assert_refused(project, source, "REPLICATION", "GRANT SELECT")


def test_wrong_wal_level(project: Project) -> None:
    with Server(wal_level="replica", fsync="off") as server:
        server.admin.execute(ORDERS)
        project.configure(with_password(server.admin.url))
        assert_refused(project, server.admin, "wal_level", "logical")


def test_passwords(own_server: Server, project: Project) -> None:
    source = own_server.admin
    source.execute(f"{ORDERS} CREATE ROLE cdc SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
    rules = own_server.data / "pg_hba.conf"
    rules.write_text("host all cdc 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    own_server.restart()
    url = replace(source, user="cdc").url

    project.configure(with_password(url, PASSWORD + "-wrong"))
    assert_refused(project, source, "password authentication failed")

    (project.folder / "headrace.toml").unlink()
    done = project.attempt("init", with_password(url))
    assert done.returncode == 0 and "PGPASSWORD" in done.stderr and PASSWORD not in done.stderr
    assert PASSWORD not in (project.folder / "headrace.toml").read_text()
    assert_refused(project, source, "password")

    project.configure(with_password(url, "${SECRET}"))
    project.environment |= {"SECRET": PASSWORD, "HEADRACE_LOG": "debug"}
    project.start()
    project.catch_up()
    own_server.stop()
    wait_until(lambda: "reconnecting" in project.call("status"), "run to lose the source")
    assert PASSWORD not in project.call("status", "--format", "json")
    assert project.stop() == 0
    assert project.files_with(PASSWORD) == []


def test_wrong_usage(source: Database, project: Project) -> None:
    url = with_password(source.url)
    for arguments, phrase in [
        ([], "no command"),
        (["stauts"], "did you mean `headrace status`?"),
        ([url], "unknown command"),
        (["run", url], "headrace run --help"),
        (["check", f"--url={url}"], "headrace check --help"),
        (["query"], "SQL is required"),
        (["status", "--format", "xml"], "table,csv,json"),
        (["wait", "--timeout", "soon"], "not a duration"),
    ]:
        assert phrase in refusal(project, *arguments, status=2)


def test_a_folder_without_a_project(project: Project) -> None:
    for command in (
        ["check"],
        ["run"],
        ["query", "SELECT 1"],
        ["wait"],
        ["status"],
        ["verify"],
        ["explain", "a"],
        ["backup", str(project.folder / "copy")],
        ["restore", "copy"],
        ["erase", "src.a", "id=1"],
    ):
        assert "headrace init URL" in refusal(project, *command)
    assert not list(project.folder.iterdir())


@pytest.mark.parametrize("running", [False, True])
def test_bad_requests_change_nothing(source: Database, project: Project, running: bool) -> None:
    source.execute(ORDERS)
    project.configure(source, models={"copy": "FROM src.orders"})
    if running:
        project.start()
    project.catch_up()
    for arguments, phrase in [
        (["query", "DROP VIEW copy"], "may only read"),
        (["query", "SELECT 1; DROP VIEW copy"], "may only read"),
        (["query", f"FROM read_text('{project.folder}/headrace.toml')"], "disabled"),
        (["query", f"FROM read_blob('{project.warehouse_path}')"], "disabled"),
        (["query", "SELECT amuont FROM src.orders"], "LINE 1: SELECT amuont FROM src.orders"),
        (["query", ""], "it is empty"),
        (["explain", "nothing"], "nothing"),
        (["verify", "src.nothing"], "src.nothing"),
    ]:
        assert phrase in refusal(project, *arguments)
    assert project.records("FROM copy") == [{"id": 1, "amount": 5}]
