"""What every connector must do. Each is given the same history, in its own kind of source."""

import csv
import json
import os
import re
from contextlib import contextmanager
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.influxdb import escaped, line
from tests.support.needs import ROOT
from tests.support.pi_web_api import PiWebApi, Point, serve_pi, state, timed_value
from tests.support.sources import connect, every, load, load_ignition, milliseconds, rows_of, utc

ZONE = "Europe/Berlin"
SPRING, AUTUMN = utc(2024, 3, 30, 12), utc(2024, 10, 26, 12)  # 13 hours before the clocks change
AWKWARD = 'o\'brien: 50% "löad"; --'

HISTORY = sorted(
    [
        *[("flow", time, n / 3, n % 50 != 7) for n, time in enumerate(every(15, SPRING, 130))],
        *[("flow", time, -n * 1e-7, True) for n, time in enumerate(every(15, AUTUMN, 130))],
        ("setpoint", utc(2019, 5, 1, 6), 42.5, True),
        ("setpoint", utc(2024, 10, 26, 13, 0, 0, 250_000), 43.0, True),
        ("NA", utc(2024, 1, 31, 23, 59, 59), 1.0, True),
        ("NA", utc(2024, 2, 1), 2.0, False),
        ("mode", utc(2024, 3, 30, 13), "Running", True),
        ("mode", utc(2024, 3, 31, 13), "Stopped", True),
        (AWKWARD, utc(2024, 3, 30, 14, 1), 5.0, True),
    ],
    key=lambda row: (row[1], row[0]),
)
LONG = {"time_column": "ts", "tag_column": "tag", "value_column": "val"}
QUALITY = {"quality_column": "q", "good_quality": [192]}


def tags_in(history):
    return sorted({row[0] for row in history})


def wall(time):
    return time.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None, fold=0)


def long_rows(spell):
    return [(spell(time), tag, str(value), 192 if good else 0) for tag, time, value, good in HISTORY]


def new_database(request, folder, kind):
    if kind == "sqlite":
        return f"sqlite:///{folder / 'plant.db'}"
    return request.getfixturevalue(f"{kind}_server").new_database()


TIME_COLUMNS = {
    "naive": ({"postgresql": "timestamp", "mariadb": "datetime(6)", "sqlite": "text"}, wall),
    "zoned": ({"postgresql": "timestamptz"}, lambda time: time),
    "text": ({}, lambda time: time.astimezone(ZoneInfo(ZONE)).isoformat()),
    "epoch": (dict.fromkeys(["postgresql", "mariadb", "sqlite"], "bigint"), milliseconds),
}


@contextmanager
def sql_source(request, folder, kind, time, layout, access):
    url = new_database(request, folder, kind)
    types, spell = TIME_COLUMNS[time]
    time_type, rows = types.get(kind, "varchar(40)"), long_rows(spell)
    if layout == "long":
        load(url, "history", {"ts": time_type, "tag": "varchar(80)", "val": "varchar(40)", "q": "int"}, rows)
    else:
        tags = tags_in(HISTORY)
        rows = [(ts, *(value if tag == one else None for one in tags), q) for ts, tag, value, q in rows]
        load(url, "history", {"ts": time_type, **dict.fromkeys(tags, "varchar(40)"), "q": "int"}, rows)
    keys = {"type": "sql", "url": url, **QUALITY, **(LONG if layout == "long" else {"time_column": "ts"})}
    if access == "query":
        yield keys | {"query": "SELECT * FROM history WHERE ts >= :start AND ts < :end"}
        return
    if access == "indexed":
        load(url, "other", {"x": "int"}, [], "CREATE INDEX by_tag ON history (tag, ts)")
    yield keys | {"table": "history"}


@contextmanager
def ignition_source(request, folder, kind):
    url = new_database(request, folder, kind)
    ids = {tag: number for number, tag in enumerate(tags_in(HISTORY))}
    rows = [(ids[tag], time, value, 192 if good else 0) for tag, time, value, good in HISTORY]
    load_ignition(url, [(number, tag, 1, None) for tag, number in ids.items()], rows)
    yield {"type": "ignition", "url": url}


@contextmanager
def pi_source(request, folder):
    points = {tag: Point([]) for tag in tags_in(HISTORY) if tag != AWKWARD}
    for tag, time, value, good in HISTORY:
        if tag in points:
            points[tag].values.append(
                timed_value(time, state(value, 1) if tag == "mode" else value, Good=good)
            )
    with serve_pi(PiWebApi(points)) as api:
        yield {"type": "pi", "url": api.url, "page_size": 100}


@contextmanager
def opcua_source(request, folder):
    server = request.getfixturevalue("opcua_server")
    area = server.new_folder()
    for name in tags_in(HISTORY):
        server.add_tag(
            area, name, [(t, v, 0 if good else 0x8000_0000) for tag, t, v, good in HISTORY if tag == name]
        )
    yield {"type": "opcua", "url": server.url, "root": area.nodeid.to_string()}


@contextmanager
def influxdb_source(request, folder):
    lines = [
        line(f"history,name={escaped(tag)}", time, value=str(value), q=192 if good else 0)
        for tag, time, value, good in HISTORY
    ]
    yield request.getfixturevalue("influxdb").new_database(lines) | {"measurement": "history", **QUALITY}


def write_csv(path, spell):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("ts", "tag", "val", "q"), *long_rows(spell)])
    os.utime(path, (SPRING.timestamp(),) * 2)  # long finished


@contextmanager
def files_source(request, folder):
    write_csv(folder / "drop.csv", wall)
    yield {"type": "files", "path": "*.csv", **LONG, **QUALITY}


@contextmanager
def third_party_source(request, folder):
    """The example in the docs, installed the way its author would."""
    page = (ROOT / "docs" / "own-connector.md").read_text(encoding="utf-8")
    (folder / "plantrank_logbook.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (installed := folder / "plantrank_logbook-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: plantrank-logbook\nVersion: 1.0\n")
    target = re.search(r'^logbook = "(.*)"', page, re.MULTILINE)[1]
    (installed / "entry_points.txt").write_text(f"[plantrank.connectors]\nlogbook = {target}\n")
    entries = [
        {"tag": tag, "time": time.isoformat(), "value": value, "ok": ok} for tag, time, value, ok in HISTORY
    ]
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, entries)))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield {"type": "logbook", "path": "log.jsonl"}


SOURCES = [
    (sql_source, "postgresql", "zoned", "long", "indexed"),
    (sql_source, "postgresql", "zoned", "wide", "query"),
    (sql_source, "postgresql", "naive", "long", "query"),
    (sql_source, "postgresql", "epoch", "long", "query"),
    (sql_source, "postgresql", "text", "long", "query"),
    (sql_source, "mariadb", "naive", "long", "indexed"),
    (sql_source, "mariadb", "naive", "wide", "table"),
    (sql_source, "mariadb", "epoch", "long", "query"),
    (sql_source, "sqlite", "naive", "long", "indexed"),
    (sql_source, "sqlite", "text", "wide", "table"),
    (sql_source, "sqlite", "epoch", "wide", "query"),
    (sql_source, "sqlite", "naive", "long", "query"),
    (ignition_source, "postgresql"),
    (ignition_source, "mariadb"),
    (pi_source,),
    (opcua_source,),
    (influxdb_source,),
    (files_source,),
    (third_party_source,),
]


@pytest.fixture(
    scope="module",
    params=SOURCES,
    ids=lambda case: "-".join([case[0].__name__.removesuffix("_source"), *case[1:]]),
)
def source(request, tmp_path_factory):
    """A connector, and the history behind it."""
    make, *options = request.param
    folder = tmp_path_factory.mktemp("source")
    history = [row for row in HISTORY if not (make is pi_source and row[0] == AWKWARD)]  # PI forbids the name
    with make(request, folder, *options) as keys:
        yield connect(folder, ZONE, **keys), history


def expected(history, tags, start, end):
    previous = {row[0]: row for row in history if row[0] in tags and row[1] < start}
    inside = [row for row in history if row[0] in tags and start <= row[1] < end]
    return sorted([*previous.values(), *inside], key=lambda row: row[:2])


def test_it_lists_every_tag(source):
    connector, history = source
    assert sorted(tag.name for tag in connector.list_tags()) == tags_in(history)
    assert {tag.name for tag in connector.list_recent_tags(AUTUMN)} >= {"flow", "setpoint"}


def test_it_gives_back_all_of_history_exactly_through_both_clock_changes(source):
    connector, history = source
    samples = connector.read(tags_in(history), utc(2000, 1, 1), utc(2030, 1, 1))
    assert rows_of(samples) == sorted(history, key=lambda row: row[:2])


def test_the_extent_is_that_of_the_tags_asked_for(source):
    connector, history = source
    assert connector.extent(["flow", "setpoint"]) == (utc(2019, 5, 1, 6), history[-1][1])
    assert connector.extent(["NA"]) == (utc(2024, 1, 31, 23, 59, 59), utc(2024, 2, 1))


def test_a_span_with_no_events_gives_the_earlier_values_good_or_bad(source):
    connector, _ = source
    assert rows_of(connector.read(["setpoint", "NA"], utc(2024, 8, 1), utc(2024, 8, 2))) == [
        ("NA", utc(2024, 2, 1), 2.0, False),
        ("setpoint", utc(2019, 5, 1, 6), 42.5, True),
    ]


def test_what_is_not_there_gives_no_samples(source):
    connector, _ = source
    assert rows_of(connector.read(["flow"], utc(2001, 1, 1), utc(2001, 2, 1))) == []
    assert rows_of(connector.read(["absent", "flow' OR '1'='1"], SPRING, AUTUMN)) == []
    assert rows_of(connector.read([], SPRING, AUTUMN)) == []
    assert connector.extent(["absent"]) is None


def test_a_span_may_be_given_in_any_zone_and_cut_through_the_repeated_hour(source):
    connector, history = source
    start, end = utc(2024, 10, 27, 0, 30), utc(2024, 10, 27, 1, 30)  # both are 02:30 on the wall
    samples = connector.read(
        ["flow", "flow"], start.astimezone(ZoneInfo(ZONE)), end.astimezone(ZoneInfo(ZONE))
    )
    assert rows_of(samples) == expected(history, ["flow"], start, end)


@settings(max_examples=5)
@given(
    start=st.sampled_from([row[1] for row in HISTORY]),
    nudge=st.sampled_from([-1, 0, 1]),
    quarters=st.integers(1, 200),
    tags=st.sets(st.sampled_from(tags_in(HISTORY)), min_size=2),
)
def test_any_span_holds_its_start_but_not_its_end(source, start, nudge, quarters, tags):
    connector, history = source
    start += timedelta(milliseconds=nudge)
    end = start + timedelta(minutes=15 * quarters)
    assert rows_of(connector.read(sorted(tags), start, end)) == expected(history, tags, start, end)
