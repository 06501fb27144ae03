"""A real InfluxDB on loopback, which needs a login and cuts unchunked answers at 50 rows."""

import itertools
from datetime import timedelta

import httpx
import pytest

from tests.support.needs import free_port, listening, program
from tests.support.sources import utc

USERNAME, PASSWORD = "reader", "s3cret-Pa55"

CONFIG = """
reporting-enabled = false
bind-address = "127.0.0.1:{backup_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
auth-enabled = true
max-row-limit = 50
"""


class InfluxDb:
    def __init__(self, port, folder):
        self.url = f"http://127.0.0.1:{port}"
        self.password_file = folder / "password"
        self.password_file.write_text(PASSWORD)
        self._numbers = itertools.count()

    def post(self, path, content=None, **parameters):
        options = {"params": parameters, "auth": (USERNAME, PASSWORD), "timeout": 600}
        reply = httpx.post(f"{self.url}/{path}", content=content, **options)
        assert reply.is_success and "error" not in reply.text, reply.text

    def new_database(self, lines):
        """The keys of a source that reads these lines, whose times are in microseconds."""
        name = f"plant_{next(self._numbers)}"
        self.post("query", q=f"CREATE DATABASE {name} WITH SHARD DURATION 520w")
        self.post("write", "\n".join(lines), db=name, precision="u")
        login = {"username": USERNAME, "password_file": str(self.password_file)}
        return {"type": "influxdb", "url": self.url, "database": name, **login}


def line(series, time, **fields):
    """One point. `series` is written as InfluxDB's line protocol has it."""
    spelled = [
        f'{key}="{cell}"' if isinstance(cell, str) else f"{key}={cell}" for key, cell in fields.items()
    ]
    return f"{series} {','.join(spelled)} {(time - utc(1970, 1, 1)) // timedelta(microseconds=1)}"


def escaped(name):
    return name.replace(",", "\\,").replace("=", "\\=").replace(" ", "\\ ")


def serve_influxdb(folder):
    port = free_port()
    (folder / "influxdb.conf").write_text(CONFIG.format(folder=folder, port=port, backup_port=free_port()))
    with listening([program("influxd"), "-config", folder / "influxdb.conf"], port, folder / "log"):
        server = InfluxDb(port, folder)
        server.post("query", q=f"CREATE USER {USERNAME} WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")
        yield server


@pytest.fixture(scope="session")
def influxdb(tmp_path_factory):
    yield from serve_influxdb(tmp_path_factory.mktemp("influxdb"))
