"""The schedule on a simulated clock, with its rounds in this process."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.config.cron import latest_fire, next_fire
from plantrank.runs import runner
from plantrank.store.database import Database, StoreError
from plantrank.store.state import working_store
from plantrank.store.store import open_store
from tests.support.service import Service
from tests.support.small_site import KPI, Site, day, text_of

BERLIN = ZoneInfo("Europe/Berlin")
DAILY, ALERTS = "process@plant.example", "manager@plant.example"


def fires(schedule, start, count):
    time, found = start.replace(tzinfo=BERLIN).astimezone(UTC), []
    for _ in range(count):
        time = next_fire(schedule, BERLIN, time)
        found.append(f"{time.astimezone(BERLIN):%a %d %H:%M}")
    return found


def test_schedules_mean_what_unix_cron_means():
    assert fires("0 6 * * 1", datetime(2024, 1, 2), 1) == ["Mon 08 06:00"]
    assert fires("0 6 * * 0", datetime(2024, 1, 2), 1) == fires("0 6 * * 7", datetime(2024, 1, 2), 1)
    assert fires("0 6 4 * mon", datetime(2024, 1, 2), 2) == ["Thu 04 06:00", "Mon 08 06:00"]


def test_a_daily_schedule_fires_once_on_both_clock_change_days():
    assert fires("30 2 * * *", datetime(2024, 3, 30), 3) == ["Sat 30 02:30", "Sun 31 03:00", "Mon 01 02:30"]
    assert fires("30 2 * * *", datetime(2024, 10, 26), 3) == ["Sat 26 02:30", "Sun 27 02:30", "Mon 28 02:30"]


@given(
    st.sampled_from(["30 2 * * *", "0 * * * *", "*/20 2 * * *", "0,30 1-3 * * 0"]),
    st.sampled_from([datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 10, 27, tzinfo=UTC)]),
    st.integers(-6, 18),
)
def test_the_latest_firing_is_the_last_of_those_going_forward(schedule, change_day, ten_minutes):
    now = change_day + timedelta(minutes=10 * ten_minutes)
    fire = next_fire(schedule, BERLIN, now - timedelta(days=9))
    while (following := next_fire(schedule, BERLIN, fire)) <= now:
        fire = following
    assert latest_fire(schedule, BERLIN, now) == fire


@pytest.fixture
def service(tmp_path, smtp_server, clock):
    site = Site(tmp_path / "site", days=6.25, email=smtp_server.settings(alerts_to=[ALERTS]))
    with open_store(site.config) as store:
        yield Service(site, store, clock)


def test_it_runs_when_the_schedule_fires_and_a_restart_repeats_no_mail(service, smtp_server):
    service.at(6, hour=5.9)
    assert service.days() == [5]
    service.live(30)
    assert (service.days(), service.waits()) == ([5, 6], [6])
    service.restart()
    service.live(2)
    assert (service.days(), len(smtp_server.received)) == ([5, 6], 2)


def test_after_downtime_it_catches_up_with_one_digest(service, smtp_server, tmp_path):
    service.at(6)
    undisturbed = Site(tmp_path / "undisturbed")
    service.site.record(6, 12)
    for site in (service.site, undisturbed):
        site.set("air = 21.5", 6.5)
    service.restart()
    service.at(10, hour=14)
    assert service.site.stored() == runner.backfill(undisturbed.config, day(6), day(10)).results
    assert len(smtp_server.messages_to(DAILY)) == 2
    (alert,) = smtp_server.messages_to(ALERTS)
    assert "air" in alert["Subject"]


def test_a_lagging_source_is_waited_for(service, smtp_server):
    service.site.record(6, 6.75)
    service.at(7)
    service.live(6)
    assert (service.days(), smtp_server.received) == ([], [])
    service.site.record(6, 7)
    service.live(10)
    assert ([result.rows for result in service.site.stored()], service.waits()) == ([96], [5, 5])


def test_past_the_deadline_the_window_is_judged_and_later_put_right(service, smtp_server):
    service.site.record(6, 6.75)
    service.at(7, hour=7.9)
    assert service.days() == []
    service.at(7, hour=8)
    assert service.site.stored()[0].rows < 96
    service.site.record(6, 8)
    service.at(8)
    assert [result.rows for result in service.site.stored()] == [96, 96]
    assert (len(smtp_server.messages_to(DAILY)), smtp_server.messages_to(ALERTS)) == (2, [])


def test_an_hourly_schedule_does_not_move_the_deadline(service):
    service.site.configure(kpis={"energy": KPI | {"schedule": "@hourly"}})
    service.site.record(6, 6.75)
    service.restart()
    service.at(7, hour=1)
    assert service.days() == []
    service.at(7, hour=2)
    assert service.days() == [7]


def test_a_stale_source_is_told_once_and_its_windows_wait_for_their_data(service, smtp_server):
    for number in range(6, 10):
        service.at(number, hour=9)
    assert service.days() == [6]
    assert sum("stale_after" in text_of(message) for message in smtp_server.messages_to(ALERTS)) == 1
    health = service.store.health.by_kpi()["energy"]
    assert (health.stale, health.failures, health.last_success) == (True, 0, day(6) + timedelta(hours=9))
    service.site.record(6, 10)
    service.at(10)
    assert [result.rows for result in service.site.stored()] == [96] * 5
    assert service.store.health.by_kpi()["energy"].trouble is None


@pytest.mark.parametrize("jump", [30, 400])
def test_a_clock_that_jumps_ahead_raises_no_finding_and_swallows_no_digest(service, smtp_server, jump):
    service.at(6)
    service.site.record(6, 6.6)
    service.at(6 + jump, hour=14)
    assert (service.days(), smtp_server.messages_to(ALERTS)[0]["Subject"][:7]) == ([6], "No data")
    smtp_server.received.clear()
    service.site.record(6, 8.25)
    for number in (7, 8):
        service.at(number)
    assert (service.days(), {result.rows for result in service.site.stored()}) == ([6, 7, 8], {96})
    assert [recipient for recipient, _ in smtp_server.received] == [DAILY, DAILY]


def test_a_digest_that_went_a_day_early_goes_again_with_the_whole_window(service, smtp_server):
    service.at(6)
    service.site.record(6, 6.6)
    service.at(7, hour=14)
    service.at(6, hour=15)
    service.site.record(6, 7.25)
    service.at(7)
    service.restart()
    service.live(1)
    assert (len(smtp_server.messages_to(DAILY)), smtp_server.messages_to(ALERTS)) == (3, [])


@pytest.mark.parametrize("stops_at", [6.25, 6.6])
def test_a_source_that_stops_is_one_alert_and_stays_in_every_digest(service, smtp_server, tmp_path, stops_at):
    Site(tmp_path / "other")
    other = service.site.tables["sources"]["historian"] | {"url": "sqlite:///../other/historian.db"}
    kpis = {
        name: KPI | {"target": f"{source}:energy", "tags": [f"{source}:*"]}
        for name, source in (("stopping", "historian"), ("going", "other"))
    }
    service.site.configure(sources=service.site.tables["sources"] | {"other": other}, kpis=kpis)
    service.site.record(6, stops_at)
    service.restart()
    for number in (6, 7, 8):
        service.at(number, hour=9)
    for number in (9, 10):
        before = len(smtp_server.messages_to(DAILY))
        service.at(number)
        service.at(number, hour=9)
        (digest,) = smtp_server.messages_to(DAILY)[before:]
        assert digest["Subject"].startswith("No data: stopping")
    service.site.record(9, 11.25)
    service.at(11)
    assert [alert["Subject"][:17] for alert in smtp_server.messages_to(ALERTS)] == ["No data: stopping"]
    assert service.days("stopping") == [6, 7, 8, 9, 10, 11]


def test_a_clock_that_is_set_back_sends_no_digest_of_an_old_window(service, smtp_server):
    for number in (4, 6, 5, 6):
        service.at(number)
    assert (service.days(), len(smtp_server.received)) == ([4, 5, 6], 2)


def test_a_failed_run_is_retried_with_growing_waits_and_told_once(service, smtp_server):
    service.site.configure(kpis={"energy": KPI | {"target": "power"}})
    service.restart()
    service.at(6)
    service.live(185)
    assert service.waits() == [1, 2, 4, 8, 16, 32, 60, 60]
    service.site.sql("ALTER TABLE history RENAME energy TO power")
    service.live(200)
    assert (service.days(), len(service.rounds), len(smtp_server.messages_to(ALERTS))) == ([6], 10, 1)


def test_a_store_that_cannot_be_written_is_told_once_without_the_outbox(service, smtp_server, monkeypatch):
    def full(_):
        raise StoreError("database or disk is full")

    for number in (5, 6):
        with monkeypatch.context() as patch:
            patch.setattr(Database, "writing", full)
            service.at(number)
            assert len(smtp_server.messages_to(ALERTS)) == number - 5  # the first retry may cure it
            service.live(10)
        service.live(10)
    assert service.days() == [5, 6]
    assert ["disk is full" in text_of(alert) for alert in smtp_server.messages_to(ALERTS)] == [True, True]


def test_mail_is_retried_without_judging_again(service, smtp_server):
    with smtp_server.stopped():
        service.at(6)
        service.live(4)
    service.live(30)
    assert (service.waits(), [kpis for _, kpis in service.rounds]) == ([1, 2, 4], [["energy"], [], [], []])
    assert len(smtp_server.received) == 1


def test_a_crash_costs_only_its_own_kpi(service, smtp_server):
    service.site.configure(kpis={"first": KPI, "crashing": KPI, "last": KPI})
    service.crashes = {"crashing"}
    service.restart()
    service.at(6)
    assert [service.days(kpi) for kpi in ("first", "crashing", "last")] == [[6], [], [6]]
    (digest,) = smtp_server.messages_to(DAILY)
    assert "ended unexpectedly" in text_of(digest)
    service.crashes = set()
    service.live(1)
    assert (service.days("crashing"), service.rounds[-1][1]) == ([6], ["crashing"])


def test_it_waits_its_turn_behind_a_backfill(service):
    with working_store(service.site.config):
        service.at(6)
    assert (service.days(), service.store.health.by_kpi()) == ([], {})
    service.live(1)
    assert service.days() == [6]
