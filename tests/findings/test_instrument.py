"""Instrument findings and events on a small simulated plant, followed day by day."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from plantrank.findings.instrument import follow_instruments, untimed_faults, window_events
from plantrank.findings.life import Tracked
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from tests.support.faults import daily, moment_at, raised
from tests.support.tables import DAY, START, timed, wander


def day(number):
    return START + timedelta(days=number)


def plant(*faults):
    """kpi = a + 0.6 b + noise. A fault is (tags, from day, to day, reading)."""
    rng = np.random.default_rng(1)
    frame = timed({tag: 20 + wander(rng, 50 * DAY, 0.8) for tag in "abcdef"})
    frame["kpi"] = frame.a + 0.6 * frame.b + 0.3 * rng.normal(size=len(frame))
    for tags, first, last, reading in faults:
        frame.loc[(frame.index >= day(first)) & (frame.index < day(last)), tags.split()] = reading
    return frame


def table(frame):
    return table_from_frame(frame, "kpi")


def told(frame, **options):
    return [(finding.raised, *finding.tags) for finding in raised(table(frame), **options)]


def events(frame, **options):
    *_, (end, prepared, findings) = daily(table(frame), **options)
    return window_events(prepared, moment_at(prepared.table, end).window, findings)


def test_dead_sensors_are_one_finding_that_is_new_then_open_then_resolved():
    life = [finding for *_, found in daily(table(plant(("a c", 38, 42, 20.5)))) for finding in found]
    assert [finding.state for finding in life] == ["new", "open", "open", "open", "resolved"]
    assert {(finding.id, finding.began, *finding.tags) for finding in life} == {
        (life[0].id, day(38), "a", "c")
    }


def test_a_frozen_tags_finding_gives_the_value():
    frame = plant(("a", 38, 40, 20.537), ("a", 40, 50, 0))
    *_, (_, _, (finding,)) = daily(table(frame))
    assert (finding.headline, finding.fault.value) == ("a froze at 20.537.", 20.537)
    assert "from 12 Feb 2026 on, lastly at 0." in finding.detail


def test_a_short_fault_that_is_over_is_an_event_and_a_long_one_a_finding():
    frame = plant(("a", 38.25, 38.5, 20.5))
    assert told(frame) == []
    (event,) = events(frame)
    assert (event.tag, event.what, event.hours, event.value) == ("a", "frozen", 6, 20.5)
    assert told(plant(("a", 20, 23, 20.5))) == [(day(28), "a")]


def test_a_fault_that_has_passed_before_alerts_again_only_when_it_lasts_longer():
    assert told(plant(("a", 30, 31, 20.5), ("a", 35, 36, 20.5), ("a", 40, 45, 20.5))) == [
        (day(31), "a"),
        (day(42), "a"),
    ]


def test_a_certain_fault_alerts_in_any_tag_and_a_doubtful_one_only_where_it_matters():
    assert told(plant(("c", 45, 50, 20.5)), matters=["a"]) == [(day(46), "c")]
    zeros = plant(("c", 45, 50, 0))
    assert told(zeros, matters=["a"]) == []
    assert [(event.tag, event.hours) for event in events(zeros, matters=["a"])] == [("c", 120)]
    (finding,) = raised(table(zeros), matters=["c"])
    assert (finding.raised, finding.headline) == (day(47), "c read 0: switched off, or a failed sensor.")
    assert events(zeros, matters=["c"]) == []


def test_a_switch_off_is_an_event_with_the_kpis_means():
    frame = plant(("c", 40, 43, 0))
    off = frame.c == 0
    frame.loc[off, "kpi"] -= 2
    assert told(frame) == []
    (event,) = events(frame)
    assert (event.tag, event.what, event.hours, event.spans[0].start) == ("c", "off", 72, day(40))
    assert event.kpi_during == pytest.approx(frame.kpi[off].mean())
    assert event.kpi_otherwise == pytest.approx(frame.kpi[~off][day(22) :].mean())


def test_a_kpis_scattered_dropouts_are_one_finding():
    frame = plant()
    frame.iloc[30 * DAY + 7 :: 150, -1] = 0
    (finding,) = raised(table(frame), matters=())
    assert finding.headline == "kpi read 0: a stop, or a failed sensor."
    assert "most of its variation" in finding.detail


@pytest.mark.parametrize("began", [38.0, 38.4, 38.99])
def test_kpis_that_differ_give_one_fault_one_id(began):
    frame = plant(("a", began, 50, 20.5))
    nightly = replace(table(frame), running=np.asarray(frame.index.hour >= 12), filtered=True)
    found = [
        *raised(table(frame)),
        *raised(table(frame.resample("1h").mean()), timedelta(days=7)),
        *raised(table_from_frame(frame[["a", "b"]], "b")),
        *raised(nightly),
    ]
    assert [finding.id for finding in found] == [found[0].id] * 4
    assert raised(table(plant(("b", began, 50, 20.5))))[0].id != found[0].id


def test_a_kpi_that_sees_part_of_an_outage_takes_its_id():
    frame = plant(("a c", 38, 50, 20.5))
    (whole,) = raised(table(frame))
    (part,) = raised(table(frame.drop(columns="a")), elsewhere=[whole])
    assert (part.id, part.tags) == (whole.id, ["c"])


def stored(tag):
    """As the first release kept it."""
    span = {"start": day(38).isoformat(), "end": day(39).isoformat()}
    words = dict.fromkeys(("headline", "detail", "advice", "message"), "It froze.")
    finding = {"id": "0ld1d", "kind": "instrument", "tags": [tag], "state": "new", **words}
    fault = {"problem": "frozen", "spans": [span], "trace": None}
    return Tracked.model_validate(
        {"finding": finding | {"fault": fault}, "quiet": "PT0S", "spans": {tag: span}}
    )


def test_a_stored_finding_carries_on_under_its_id():
    days = daily(table(plant(("a", 38, 42, 20.5))), first=day(40), known=[stored("a")])
    life = [(finding.id, finding.state) for *_, found in days for finding in found]
    assert life == [("0ld1d", "open")] * 3 + [("0ld1d", "resolved")]


def test_a_finding_is_resolved_when_its_tag_proves_switched_off_or_is_removed():
    frame = plant(("c", 38, 50, 0))
    frame.loc[day(38) :, "kpi"] -= 3
    prepared = prepare(table(frame))
    off, gone = follow_instruments(
        [stored("c"), stored("z")], prepared, day(49), moment_at(prepared.table, day(50))
    )
    assert (off.finding.state, gone.finding.state) == ("resolved", "resolved")
    assert "switched off" in off.finding.detail
    assert "no longer among" in gone.finding.detail


def test_rows_with_no_times_get_findings_and_events():
    frame = plant(("a", 20, 25, 20.5), ("b", 30, 30.5, 20.5)).reset_index(drop=True)
    prepared = prepare(table(frame))
    (finding,) = untimed_faults(prepared, moment_at(prepared.table, day(0)).wording)
    assert "from row 1,921 to row 2,400" in finding.detail
    assert [(event.tag, event.spans) for event in window_events(prepared, None, [finding])] == [("b", [])]


def test_an_analyser_that_flickers_about_zero_has_not_come_back():
    frame = plant(("a", 36, 46, 0.0))
    flickering = (frame.index >= day(40)) & (frame.index < day(43))
    frame.loc[flickering, "a"] = np.random.default_rng(0).uniform(0.5, 1.5, flickering.sum())
    life = [(end, one.state) for end, _, found in daily(table(frame)) for one in found]
    assert [state for _, state in life if state != "open"] == ["new", "resolved"]
    assert life[-1][0] > day(46)
