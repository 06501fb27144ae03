"""Writes the simulated furnace, up to last midnight, to the database at the given URL, unless it is there."""

import sys
from datetime import UTC, datetime

import sqlalchemy as sa

from plantrank.demo.folder import write_historian
from plantrank.demo.furnace import simulate_furnace

if __name__ == "__main__":
    (url,) = sys.argv[1:]
    if not sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).has_table("history"):
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        write_historian(url, simulate_furnace(midnight))
