import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import inspect, text

from plantrank.config.plant import parse_config
from plantrank.store import schema
from plantrank.store.database import BusyError, StoreError, stored_revision
from plantrank.store.health import Attempt
from plantrank.store.outbox import NOBODY, Audience
from plantrank.store.state import working_store
from plantrank.store.store import open_store
from plantrank.store.upgrade import MIGRATIONS, upgrade
from tests.support.needs import free_port
from tests.support.results import DAY, END, HOSTILE_NAMES, make_finding, make_result

TEAM = Audience(everyone=("daily", "alerts"), every_run=("daily",))


def config_in(folder, **tables):
    least = {"sources": {"drops": {"type": "files", "path": "*.csv"}}, "kpis": {"nox": {"target": "AT900"}}}
    return parse_config(least | tables, folder)


@pytest.fixture(params=["sqlite", "postgresql"])
def config(request, tmp_path):
    if request.param == "sqlite":
        return config_in(tmp_path)
    return config_in(tmp_path, store={"url": request.getfixturevalue("postgresql_url")})


@pytest.fixture
def store(config, clock):
    clock.move_to(END)
    with open_store(config) as store:
        yield store


def window(days, *finding_ids):
    found = [make_finding("kpi_shift", "open", id=name) for name in finding_ids]
    return make_result(end=END + days * DAY, status="no_data", findings=found)


def run(store, result, audience):
    store.save(result, {}, "", audience)
    store.announce(result, audience)


def told(store):
    return [(notice.recipient, notice.finding) for notice in store.outbox.notices(TEAM.everyone)]


def write_digests(store):
    if notices := store.outbox.notices(TEAM.everyone):
        for recipient in TEAM.everyone:
            own = [notice for notice in notices if notice.recipient == recipient]
            store.outbox.record_delivery(store.outbox.write_letter(recipient, own, b"digest"))


def test_the_migrations_make_the_schema(store):
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == schema.REVISION


def test_a_window_comes_back_as_stored_and_is_stored_once(store):
    result = make_result(findings=["instrument"], names=HOSTILE_NAMES)
    store.save(result, {"first": 1}, "settings")
    store.save(result, {"second": 0.1 + 0.2}, "settings")
    assert list(store.results("nox")) == [result]
    assert store.memory_before("nox", END) is None
    assert store.memory_before("nox", END + DAY) == {"second": 0.1 + 0.2}
    summary = store.latest_summary("nox")
    assert (summary.measures, summary.trace, summary.collinearity) == (result.measures, None, None)


def test_a_result_is_not_stored_without_its_notices(store):
    with store.database.writing() as connection:
        schema.notices.drop(connection)
    with pytest.raises(StoreError):
        store.save(window(0, "a"), {}, "", TEAM)
    assert (store.entries("nox"), store.kpis_with("a")) == ([], set())


def test_a_window_goes_on_following_the_one_that_it_was_judged_from(store):
    for days in (5, 9, 0, 7, 9):
        store.save(window(days), {"of": days}, "now")
    follows = [store.memory_before("nox", END + days * DAY) for days in (0, 5, 7, 9, 10)]
    assert follows == [None, None, {"of": 5}, {"of": 5}, {"of": 9}]
    assert not any(entry.outdated for entry in store.entries("nox"))


def test_changed_samples_outdate_only_later_windows_with_the_same_settings(store):
    for days, settings in enumerate(["now", "old", "now"]):
        store.save(window(days), {}, settings)
    store.advance_revision("nox", 7, END, "now")
    assert [entry.outdated for entry in store.entries("nox")] == [False, False, True]
    assert store.revision("nox") == 7


def test_a_backfilled_finding_is_told_only_if_a_run_finds_it_open(store):
    store.save(window(0, "over"), {}, "", NOBODY)
    run(store, window(1, "lasting"), NOBODY)
    store.save(window(0, "over"), {}, "", TEAM)
    assert told(store) == []
    run(store, window(2, "lasting"), TEAM)
    assert told(store) == [("daily", "lasting"), ("alerts", "lasting"), ("daily", None)]


@pytest.mark.parametrize("again", [[(0, "moved"), (1, "moved")], [(0,), (1, "moved")]])
def test_a_finding_that_late_samples_move_is_still_told_and_acknowledged(store, again):
    store.save(window(0), {}, "", TEAM)
    store.save(window(1, "first"), {}, "", TEAM)
    write_digests(store)
    store.acknowledge("first")
    for arguments in again:
        store.save(window(*arguments), {}, "", TEAM)
    assert told(store) == []
    assert store.latest_summary("nox").active_findings == []


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans()), max_size=6))
def test_nothing_is_told_twice_in_any_order_of_runs(tmp_path_factory, runs):
    with open_store(config_in(tmp_path_factory.mktemp("state"))) as store:
        for days, is_backfill, has_finding in runs:
            result = window(days, *["a"] * has_finding)
            run(store, result, NOBODY if is_backfill else TEAM)
        notices = store.outbox.notices(["daily"])
    live = [one for one in runs if not one[1]]
    assert sorted(one.window_end for one in notices if not one.finding) == sorted(
        {END + r[0] * DAY for r in live}
    )
    assert sum(bool(one.finding) for one in notices) == any(one[2] for one in live)


def test_trouble_is_told_once_until_a_run_goes_well(store, clock):
    failed = Attempt("no\0answer \udcff", failed=True)
    told = []
    for attempt in (failed, failed, Attempt(ends=[END]), failed):
        clock.shift(timedelta(hours=1))
        store.health.record("nox", attempt, 1.5, TEAM, END)
        told.append(len(store.outbox.notices(["alerts"])))
        write_digests(store)
    health = store.health.by_kpi()["nox"]
    assert (told, health.trouble) == ([1, 0, 0, 1], "no answer ?")
    assert (health.failures, health.failed, health.last_success) == (3, True, END + timedelta(hours=3))


def test_rebaseline_holds_from_the_latest_window_on(store):
    assert store.rebaseline("nox") is None
    store.save(window(0), {}, "")
    assert store.rebaseline("nox") == store.rebaseline("nox") == END
    assert [store.rebaselined_at("nox", END + days * DAY) for days in (-1, 0, 1)] == [None, END, END]


def test_measurements_that_nothing_uses_are_forgotten(store, clock):
    for key in ("used", "unused"):
        store.keep_measurement(key, {"value": key})
    clock.shift(10 * DAY)
    store.measurement("used")
    store.forget_measurements(END + DAY)
    assert (store.measurement("used"), store.measurement("unused")) == ({"value": "used"}, None)


def with_second_migration(folder, body):
    shutil.copytree(MIGRATIONS, folder)
    head = f'from alembic import op\nrevision, down_revision = "next", "{schema.REVISION}"'
    (folder / "versions" / "next.py").write_text(f"{head}\ndef upgrade():\n{body}")
    return folder


def test_an_upgrade_is_backed_up_and_then_refused_by_this_release(store, config, tmp_path):
    store.save(window(0), {}, "")
    upgrade(
        store.database,
        with_second_migration(tmp_path / "m", '    op.execute("DELETE FROM plantrank_windows")'),
    )
    assert store.entries("nox") == []
    if store.database.file:
        with closing(sqlite3.connect(f"{store.database.file}.schema-{schema.REVISION}.backup")) as backup:
            assert backup.execute("SELECT kpi FROM plantrank_windows").fetchall() == [("nox",)]
    else:
        with store.database.reading() as connection:
            assert (
                connection.scalar(text(f"SELECT kpi FROM backup_{schema.REVISION}_plantrank_windows"))
                == "nox"
            )
    with pytest.raises(StoreError, match="newer plantrank"):
        open_store(config)


def test_an_upgrade_that_fails_changes_nothing(store, tmp_path):
    body = '    op.drop_table("plantrank_outbox")\n    op.drop_table("missing")'
    with pytest.raises(StoreError):
        upgrade(store.database, with_second_migration(tmp_path / "m", body))
    with store.database.reading() as connection:
        assert stored_revision(connection) == schema.REVISION
        assert inspect(connection).has_table("plantrank_outbox")


def test_one_process_works_at_a_time_while_others_may_look(config):
    with working_store(config):
        with pytest.raises(BusyError), working_store(config):
            pass
        with open_store(config) as onlooker:
            assert onlooker.entries("nox") == []
    with working_store(config) as store:
        assert store.entries("nox") == []


def test_a_postgresql_store_keeps_out_another_state_folder(tmp_path, postgresql_url):
    here, there = (config_in(tmp_path / name, store={"url": postgresql_url}) for name in "ab")
    with working_store(here), pytest.raises(BusyError), working_store(there):
        pass


def test_an_unreachable_store_names_no_password(tmp_path):
    config = config_in(tmp_path, store={"url": f"postgresql://me:hunter@two@127.0.0.1:{free_port()}/results"})
    with pytest.raises(StoreError, match=r"results on 127\.0\.0\.1") as failure:
        open_store(config)
    assert "hunter" not in str(failure.value) + repr(config)
    assert "two" not in str(failure.value)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    file = tmp_path / "state" / "plantrank.db"
    file.parent.mkdir()
    file.write_text("not a database" * 100)
    with pytest.raises(StoreError, match=r"plantrank\.db cannot be used"):
        open_store(config_in(tmp_path))
    assert file.read_text() == "not a database" * 100
