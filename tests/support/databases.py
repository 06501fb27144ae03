"""Real PostgreSQL and MariaDB servers, on loopback in a temp folder, started once per test session.

`postgresql_url` and `mariadb_url` give a fresh, empty database. `postgresql_server.stopped()` is a
context in which the server is down; it comes back on the same port with its data.
"""

import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.needs import free_port, program

AS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
START_SECONDS = 120


def execute(url, *statements):
    """Run statements, each committed on its own. Gives the last one's rows, if it has any."""
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        return result.all() if result.returns_rows else None


class Server:
    def __init__(self):
        # Not pytest's tmp_path: other accounts cannot enter it, and PostgreSQL will not run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="plantrank-db-"))
        self.port = free_port()
        self.process = None
        self._numbers = itertools.count()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = self.launch(stdout=log, stderr=log)
        give_up = time.monotonic() + START_SECONDS
        while True:
            try:
                return execute(self.url(), "SELECT 1")
            except sa.exc.OperationalError:
                if self.process.poll() is not None or time.monotonic() > give_up:
                    pytest.fail(f"the server did not start:\n{(self.folder / 'log').read_text()}")
                time.sleep(0.05)

    @contextmanager
    def running(self):
        try:
            self.install()
            self.start()
            yield self
        finally:
            if self.process and self.process.poll() is None:
                self.stop()
            shutil.rmtree(self.folder)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_database(self):
        name = f"plant_{next(self._numbers)}"
        execute(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


class PostgreSQL(Server):
    """The user `postgres` needs no password; every other user does."""

    def url(self, database="postgres"):
        return f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/{database}"

    def _call(self, call, name, *arguments, **options):
        path = program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        account = {"user": "nobody"} if AS_ROOT else {}
        return call([path, "-D", self.folder / "data", *arguments], cwd=self.folder, **account, **options)

    def install(self):
        if AS_ROOT:
            shutil.chown(self.folder, "nobody")
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._call(subprocess.check_output, "initdb", *options)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)

    def launch(self, **output):
        # A zone that no test's plant is in, so that leaning on the session's zone shows.
        settings = ["fsync=off", "unix_socket_directories=", "timezone=America/Denver", "shared_buffers=32MB"]
        options = ["-h", "127.0.0.1", "-p", str(self.port), *(f"--{setting}" for setting in settings)]
        return self._call(subprocess.Popen, "postgres", *options, **output)

    def stop(self):
        self._call(subprocess.check_output, "pg_ctl", "stop", "--mode=fast", "--no-wait")
        self.process.wait()


class MariaDB(Server):
    """The user `root` needs no password."""

    def url(self, database="mysql"):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{database}"

    def _command(self, name, *options):
        return [
            program(name, "/usr/sbin"),
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder}",
            "--innodb-log-file-size=8M",
            "--innodb-buffer-pool-size=32M",
            "--innodb-flush-log-at-trx-commit=0",
            *([f"--user={getpass.getuser()}"] if AS_ROOT else []),
            *options,
        ]

    def install(self):
        options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.check_output(self._command("mariadb-install-db", *options), stderr=subprocess.STDOUT)

    def launch(self, **output):
        options = [
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.folder / 'socket'}",
            "--character-set-server=utf8mb4",
            "--default-time-zone=-07:00",
        ]
        return subprocess.Popen(self._command("mariadbd", *options), **output)

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="session")
def postgresql_server():
    with PostgreSQL().running() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariaDB().running() as server:
        yield server


@pytest.fixture
def postgresql_url(postgresql_server):
    """Dropped at once: a hundred databases are slow to delete after they have reached the disk."""
    url = postgresql_server.new_database()
    yield url
    execute(postgresql_server.url(), f"DROP DATABASE {sa.make_url(url).database} WITH (FORCE)")


@pytest.fixture
def mariadb_url(mariadb_server):
    return mariadb_server.new_database()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'historian.db'}"


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def any_database_url(request):
    return request.getfixturevalue(f"{request.param}_url")
