"""The schedule on a simulated clock, with its rounds in this process."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.config.clock import utc_now
from plantrank.config.cron import latest_fire, next_fire
from plantrank.runs import runner
from plantrank.runs.child import ChildLostError
from plantrank.runs.requests import Progress
from plantrank.serve.schedule import Schedule
from plantrank.store.database import Database, StoreError
from plantrank.store.state import working_store
from plantrank.store.store import open_store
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


class Service:
    def __init__(self, site, store, clock):
        self.site, self.store, self.clock = site, store, clock
        self.rounds = []  # when, and for which KPIs
        self.crashes = set()
        self.restart()

    def restart(self):
        self.schedule = Schedule(self.site.config, self.store)

    def run_round(self, work, *_):
        self.rounds.append((utc_now(), list(work.args[1])))
        with closing(runner.work_through(*work.args)) as events:
            for event in events:
                yield event
                if isinstance(event, Progress) and event.kpi in self.crashes:
                    raise ChildLostError("its process ended unexpectedly")

    def at(self, number, hour=6):
        self.clock.move_to(day(number) + timedelta(hours=hour))
        self.schedule.tick()

    def live(self, minutes):
        for _ in range(minutes):
            self.clock.shift(timedelta(minutes=1))
            self.schedule.tick()

    def days(self, kpi="energy"):
        return [(entry.window_end - day(0)).days for entry in self.store.entries(kpi)]

    def waits(self):
        return [(later - earlier).seconds // 60 for (earlier, _), (later, _) in pairwise(self.rounds)]


@pytest.fixture
def service(tmp_path, smtp_server, clock, monkeypatch):
    site = Site(tmp_path / "site", days=6.25, email=smtp_server.settings(alerts_to=[ALERTS]))
    with open_store(site.config) as store:
        service = Service(site, store, clock)
        monkeypatch.setattr("plantrank.serve.schedule.run_in_child", service.run_round)
        yield service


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
    service.restart()
    service.at(7, hour=1)
    service.at(7, hour=2)
    assert service.days() == [7]


def test_a_stale_source_is_told_once_and_its_windows_wait_for_their_data(service, smtp_server):
    for number in range(6, 10):
        service.at(number, hour=9)
    assert service.days() == [6, 7]
    assert sum("stale_after" in text_of(message) for message in smtp_server.messages_to(ALERTS)) == 1
    health = service.store.health.by_kpi()["energy"]
    assert (health.stale, health.failures, health.last_success) == (True, 0, day(7) + timedelta(hours=9))
    service.site.record(6, 10)
    service.at(10)
    assert [result.rows for result in service.site.stored()] == [96] * 5
    assert service.store.health.by_kpi()["energy"].trouble is None


def test_a_clock_that_jumps_ahead_and_back_stops_nothing(service):
    service.at(6)
    service.at(300, hour=9)
    service.site.record(6, 8.25)
    for number in (7, 8):
        service.at(number)
    assert (service.days(), {result.rows for result in service.site.stored()}) == ([6, 7, 8], {96})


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
