"""Making sources from rows of (tag, UTC time, number or text, good), and reading rows back."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from plantrank_connectors.samples import SAMPLE_SCHEMA
from plantrank_connectors.settings import SourceContext, source_settings
from tests.support.databases import execute


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def every(step_minutes, start, count):
    return [start + timedelta(minutes=step_minutes * number) for number in range(count)]


def connect(folder=Path(), zone="UTC", **keys):
    return source_settings(keys).connect(SourceContext("historian", ZoneInfo(zone), folder))


def rows_of(samples):
    assert samples.schema == SAMPLE_SCHEMA
    rows = samples.to_pylist()
    assert not any(row["value"] is not None and row["text"] is not None for row in rows)
    found = [(r["tag"], r["time"], r["value"] if r["text"] is None else r["text"], r["good"]) for r in rows]
    return sorted(found, key=lambda row: row[:2])


def load(url, table, columns, rows, *afterwards):
    """Create a table from `columns`, a dict of SQL types by name, and insert the rows as they are."""
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    quote = engine.dialect.identifier_preparer.quote_identifier
    definitions = ", ".join(f"{quote(name)} {kind}" for name, kind in columns.items())
    marks = ", ".join(["?" if engine.name == "sqlite" else "%s"] * len(columns))
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE {quote(table)} ({definitions})")
        if engine.name == "sqlite":
            rows = [[str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows]
        if rows:
            connection.exec_driver_sql(f"INSERT INTO {quote(table)} VALUES ({marks})", list(map(tuple, rows)))
    if afterwards:
        execute(url, *afterwards)


def milliseconds(time):
    return (time - utc(1970, 1, 1)) // timedelta(milliseconds=1)


def load_ignition(url, entries, rows, drivers=((1, "gateway", "default"),)):
    """`entries` are (id, path, driver, retired); `rows` are (id, time, value, quality), in monthly tables."""
    load(url, "sqlth_drv", {"id": "int", "name": "varchar(255)", "provider": "varchar(255)"}, drivers)
    groups = [(10 + driver[0], "default", driver[0]) for driver in drivers]
    load(url, "sqlth_scinfo", {"id": "int", "scname": "varchar(255)", "drvid": "int"}, groups)
    kinds = {
        number: [int, float, str].index(type(value)) for number, _, value, _ in rows if value is not None
    }
    columns = {
        "id": "int",
        "tagpath": "varchar(255)",
        "scid": "int",
        "datatype": "int",
        "querymode": "int",
        "retired": "bigint",
    }
    load(
        url,
        "sqlth_te",
        columns,
        [
            (n, path, 10 + driver, kinds.get(n, 1), 3 * (kinds.get(n, 1) == 1), end)
            for n, path, driver, end in entries
        ],
    )

    driver_of, months = {entry[0]: entry[2] for entry in entries}, {}
    for number, time, value, quality in rows:
        typed = [value if type(value) is kind else None for kind in (int, float, str)]
        row = (number, *typed, None, quality, milliseconds(time))
        months.setdefault((driver_of[number], time.year, time.month), []).append(row)
    partitions = []
    for (driver, year, month), data in months.items():
        name = f"sqlt_data_{driver}_{year}_{month:02}"
        load(url, name, IGNITION_DATA, data, f"CREATE UNIQUE INDEX {name}_key ON {name} (tagid, t_stamp)")
        start, end = utc(year, month, 1), utc(year + month // 12, month % 12 + 1, 1)
        partitions.append((name, driver, milliseconds(start), milliseconds(end), 0))
    columns = {
        "pname": "varchar(255)",
        "drvid": "int",
        "start_time": "bigint",
        "end_time": "bigint",
        "blocksize": "int",
    }
    load(url, "sqlth_partitions", columns, partitions)


IGNITION_DATA = {
    "tagid": "int",
    "intvalue": "bigint",
    "floatvalue": "double precision",
    "stringvalue": "varchar(255)",
    "datevalue": "date",
    "dataintegrity": "int",
    "t_stamp": "bigint",
}
