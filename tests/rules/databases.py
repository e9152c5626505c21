"""A rule's SQL, run in each database on a table whose columns have the types asked for."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


@contextmanager
def postgresql():
    """A server of our own, which listens only on a socket in a temporary folder."""
    programs = Path(sys.executable).parent
    # PostgreSQL will not run as root, and pytest's own folders are closed to other users.
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="grovr-pg-") as folder:
        if user:
            shutil.chown(folder, "nobody")
        quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, **user}
        create = ["-D", "data", "-U", "grovr", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        try:
            subprocess.run([programs / "initdb", *create], check=True, **quiet)
        except PermissionError:
            pytest.skip(f"PostgreSQL cannot run as root, and no other user may enter {programs}.")
        settings = ["-k", folder, "-p", "5432", "-F", "-c", "listen_addresses=", "-c", "jit=off"]
        command = [programs / "postgres", "-D", "data", *settings]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **quiet) as server:
            try:
                with closing(_connect(folder, server)) as connection:
                    yield connection
            finally:
                server.send_signal(signal.SIGINT)


def _connect(folder, server):
    deadline = time.monotonic() + 60
    while True:
        try:
            where = {"host": folder, "port": 5432, "user": "grovr", "dbname": "postgres"}
            return psycopg.connect(**where, autocommit=True, client_encoding="utf8")
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def actions(self, rule, table, types=None, **options):
        """Values are sent as text, so that the database itself makes them its `types`."""
        sqlite, run = self.dialect == "sqlite", self.connection.execute
        kinds = {name: TYPES.get(column.dtype.kind, "TEXT") for name, column in table.items()}
        kinds |= types or {}
        names = ['"' + name.replace('"', '""') + '"' for name in kinds]
        columns = ", ".join(f"{n} {kind}" for n, kind in zip(names, kinds.values(), strict=True))

        def literal(value):
            if pd.isna(value):
                return "NULL"
            if sqlite and isinstance(value, bool):
                return str(int(value))
            return "'" + str(value).replace("'", "''") + "'"

        cells = table.astype(object).to_numpy()
        rows = (", ".join([str(i), *map(literal, row)]) for i, row in enumerate(cells))
        run("DROP TABLE IF EXISTS people")
        run(f"CREATE TABLE people (place_in_table INTEGER, {columns})")
        run(f"INSERT INTO people VALUES ({'), ('.join(rows)})")
        query = rule.to_sql(dialect=self.dialect, **options)
        found = run(f"SELECT {query} FROM people ORDER BY place_in_table").fetchall()
        return [action for (action,) in found]


@contextmanager
def open_database(dialect):
    with ExitStack() as stack:
        if dialect == "postgresql":
            connection = stack.enter_context(postgresql())
        elif dialect == "duckdb":
            settings = {"threads": 1, "autoinstall_known_extensions": False}
            connection = stack.enter_context(duckdb.connect(config=settings))
        else:
            connection = stack.enter_context(closing(sqlite3.connect(":memory:")))
        yield Database(dialect, connection)
