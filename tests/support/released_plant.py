"""The simulated plant whose state each release leaves in tests/store/released, and the script that writes it.

With that release installed: python -m tests.support.released_plant FORMAT
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from tests.support.databases import PostgreSQL
from tests.support.needs import ROOT, free_port, program

RELEASED = ROOT / "tests" / "store" / "released"
START = pd.Timestamp("2024-01-01")
FIRST_WINDOW, CHANGE, LAST_WINDOW = 35, 36, 43  # days
READER = "process@plant.example"
TAGS = ["feed", "air", "damper", "lime"]


def date(day):
    return f"{START + pd.Timedelta(days=day):%Y-%m-%d}"


def write_drop(folder, day):
    """From the change on, energy is higher for no reason that a tag shows, and lime moves the output."""
    rng = np.random.default_rng(day)
    feed, air, damper, lime, *noise = rng.normal(size=(6, 24))
    changed = day >= CHANGE
    rows = {
        "feed": 50 + 5 * feed,
        "air": 20 + 2 * air,
        "damper": 40 + 4 * damper,
        "lime": 7 + 0.5 * lime,
        "energy": 160 + 10 * feed + 6 * air + 2 * noise[0] + 8 * changed,
        "output": 30 + 2 * feed + damper + 3 * lime * changed + 0.5 * noise[1],
    }
    (folder / "drops").mkdir(exist_ok=True)
    times = pd.date_range(date(day), periods=24, freq="1h", name="time")
    pd.DataFrame(rows, times).round(3).to_csv(folder / "drops" / f"{date(day)}.csv")


def write_config(folder, email, store_url=None):
    kpi = {"tags": TAGS, "interval": "1h", "window": "7d", "measures": ["asvim"]}
    tables = {
        "sources": {"drops": {"type": "files", "path": "drops/*.csv"}},
        "kpis": {name: {"target": name, **kpi} for name in ("energy", "output")},
        "email": email | {"to": [READER]},
    } | ({"store": {"url": store_url}} if store_url else {})
    (folder / "plant.toml").write_text(tomli_w.dumps(tables), encoding="utf-8")
    return folder / "plant.toml"


def _write_state(folder, store_url=None):
    def plantrank(*arguments):
        command = [sys.executable, "-m", "plantrank", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout

    no_server = {"host": "127.0.0.1", "port": free_port(), "sender": "plantrank@plant.example"}
    write_config(folder, no_server, store_url)
    for day in range(LAST_WINDOW):
        write_drop(folder, day)
    plantrank("backfill", "--from", date(FIRST_WINDOW), "--to", date(LAST_WINDOW - 1))
    shutil.rmtree(folder / "drops")
    (folder / "drops").mkdir()
    plantrank("run", "--at", date(LAST_WINDOW))
    shift = next(line for line in plantrank("status").splitlines() if "than expected" in line)
    plantrank("acknowledge", shift.split()[1].rstrip(":"))
    print(plantrank("status"))
    shutil.rmtree(folder / "state" / "reports")


def main(target):
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        _write_state(Path(scratch))
        shutil.make_archive(target / "sqlite", "zip", scratch, "state")
    with tempfile.TemporaryDirectory() as scratch, PostgreSQL().running() as server:
        url = server.new_database()
        _write_state(Path(scratch), url)
        shutil.make_archive(target / "postgresql", "zip", scratch, "state")
        dump = [program("pg_dump"), "--no-owner", "--inserts", url.replace("+psycopg", "")]
        lines = subprocess.check_output(dump).splitlines(keepends=True)
        statements = b"".join(line for line in lines if not line.startswith((b"\\", b"--")))
        (target / "postgresql.sql.gz").write_bytes(gzip.compress(statements))


if __name__ == "__main__":
    main(RELEASED / sys.argv[1])
