"""Instrument findings: tags that fail together are one finding, which lasts until all of them read again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from zoneinfo import ZoneInfo

import numpy as np

from plantrank.findings.fault_wording import during, fault_words
from plantrank.findings.life import Moment, Tracked, resolved, updated
from plantrank.findings.outages import RECOVERY, Episode, alerts, instrument_faults, outages, recovery_time
from plantrank.findings.wording import Wording
from plantrank.table.arrays import Flags, spanned, stretches
from plantrank.table.instruments import InstrumentFault
from plantrank.table.prepare import Prepared
from plantrank.table.rests import row_time
from plantrank.table.spans import MICROSECOND, as_time, micros, union
from plantrank.table.table import Table
from plantrank_reports.result import Event, Fault, Finding, Period

_MOST_STRETCHES = 50
_STILL_DEAD = 0.1  # of its usual level: an analyser that flickers about zero has not come back
# The rows before an older fault are leaving the table, so its verdict may turn.
_OLD_NEWS = timedelta(days=28)


@dataclass
class _Case:
    """A finding in the making: one that was open already, or a new one."""

    id: str
    tracked: Tracked | None = None
    latest: dict[str, Period] = field(default_factory=dict)  # each tag's latest faulty stretch
    stretches: list[Period] = field(default_factory=list)
    faults: dict[str, list[InstrumentFault]] = field(default_factory=dict)  # those that this table shows

    def add(self, episode: Episode, table: Table) -> None:
        self.stretches += [table.period(fault.rows) for fault in episode.faults[-_MOST_STRETCHES:]]
        self.latest[episode.tag] = self.stretches[-1]
        earlier = [one for one in self.faults.get(episode.tag, []) if one.rows.start < episode.rows.start]
        self.faults[episode.tag] = earlier + episode.faults

    def continued_by(self, episode: Episode, table: Table) -> bool:
        """A finding that nobody has seen yet takes in all its tags' faults."""
        if episode.tag not in self.latest:
            return False
        return not (self.tracked and self.recovered(episode.tag, table, table.period(episode.rows).start))

    def recovered(self, tag: str, table: Table, by: datetime) -> bool:
        """The tag gave values for long enough while the plant ran. A frozen one's must also have changed."""
        before = table.frame[tag][: min(one.start for one in (self.latest[tag], *self.stretches))]
        table = table.between(self.latest[tag].end, max(self.latest[tag].end, by))
        values = table.frame[tag][table.running].dropna()
        if table.tags[tag].kind == "lab":
            return not values.empty
        told = self.tracked and self.tracked.finding.fault
        alive = not (told and told.problem == "frozen") or values.nunique() > 1
        dead = _STILL_DEAD * before.abs().median() if told and told.value is not None else 0.0
        values = values[values.abs() >= dead] if told and abs(told.value or 0) < dead else values
        needed = recovery_time(self.faults[tag][-1]) if tag in self.faults else RECOVERY
        return alive and len(values) * row_time(table) >= needed


def follow_instruments(
    known: list[Tracked],
    prepared: Prepared,
    since: datetime,
    moment: Moment,
    matters: Collection[str] | None = None,
    elsewhere: Sequence[Finding] = (),
) -> list[Tracked]:
    """`since` is how far earlier runs have looked: a fault that was over by then is old news.

    `matters` holds the tags that act on the KPI, or is None for all. `elsewhere` holds the other KPIs' open
    findings, whose id a fault takes even where they see it in other tags too.
    """
    table, window = prepared.table, moment.window.end - moment.window.start
    cases = [
        _Case(tracked.finding.id, tracked, dict(tracked.spans), list(fault.spans))
        for tracked in known
        if (fault := tracked.finding.fault)
    ]
    for case in cases:
        for one in prepared.faults:
            if one.tag in case.latest and _overlaps(table.period(one.rows), case.stretches):
                case.faults.setdefault(one.tag, []).append(one)
    for outage in outages(prepared, int(table.frame.index.searchsorted(since))):
        owners = [next((case for case in cases if case.continued_by(one, table)), None) for one in outage]
        old = [owner for owner in owners if owner]
        fresh = [episode for episode, owner in zip(outage, owners, strict=True) if not owner]
        # Tags that fail beside a known fault join it, unless they outnumber it: then they are news.
        home = old[0] if len(old) >= len(fresh) else None
        if not home and _is_news(fresh[0], table, since) and alerts(fresh, prepared, window, matters):
            identity = _site_id(fresh, table, moment.wording.zone, elsewhere)
            if not (home := next((case for case in cases if case.id == identity), None)):
                cases.append(home := _Case(identity))
        for episode, owner in zip(outage, owners, strict=True):
            if case_of_tag := owner or home:
                case_of_tag.add(episode, table)
    return [_follow(case, prepared, moment) for case in cases]


def untimed_faults(
    prepared: Prepared, wording: Wording, matters: Collection[str] | None = None
) -> list[Finding]:
    """For rows with no times: a finding for each set of tags that fail together."""
    table, findings = prepared.table, []
    for outage in outages(prepared, 0):
        first, last = outage[0].rows.start + 1, max(episode.rows.stop for episode in outage)
        if first > 1 and alerts(outage, prepared, len(table.frame) * row_time(table), matters):
            faults = [fault for episode in outage for fault in episode.faults]
            words = fault_words(wording, faults, f"from row {first:,} to row {last:,}")
            tags = [episode.tag for episode in outage]
            findings.append(
                Finding(id=f"row-{first}", kind="instrument", tags=tags, state="new", **words.fields)
            )
    return findings


def _is_news(episode: Episode, table: Table, since: datetime) -> bool:
    """A tag that has stood still since the table's start may never have been in use."""
    latest = episode.faults[-1].rows
    return latest.start > 0 and table.period(latest).start >= since - _OLD_NEWS


def _site_id(outage: list[Episode], table: Table, zone: str, elsewhere: Sequence[Finding]) -> str:
    """From a tag and the day on which it failed, which no KPI's interval, window or filter changes."""
    for episode in outage:
        span = table.period(episode.rows)
        for other in elsewhere:
            if other.fault and episode.tag in other.tags and _overlaps(span, other.fault.spans):
                return other.id
    first = min(outage, key=lambda episode: episode.tag)
    delay = timedelta(0) if first.tag == table.target else table.tags[first.tag].delay or timedelta(0)
    # The first faulty row starts when the row in which the tag failed ends, which may be at midnight.
    day = (table.period(first.rows).start - delay - MICROSECOND).astimezone(ZoneInfo(zone)).date()
    return sha256(f"instrument\n{first.tag}\n{day}".encode()).hexdigest()[:8]


def _overlaps(span: Period, others: Iterable[Period]) -> bool:
    return any(other.start < span.end and span.start < other.end for other in others)


def _follow(case: _Case, prepared: Prepared, moment: Moment) -> Tracked:
    table, shown = prepared.table, case.latest
    if case.tracked:
        watched = [tag for tag in case.latest if tag in table.frame]
        off = [
            one.tag
            for one in prepared.switched_off
            if one.tag in watched and _overlaps(table.period(one.rows), [case.latest[one.tag]])
        ]
        failing = [
            tag for tag in watched if tag not in off and not case.recovered(tag, table, moment.window.end)
        ]
        if not failing:
            why = "The readings are back." if watched else "It is no longer among this KPI's tags."
            return resolved(case.tracked, "It was switched off: the plant responded." if off else why)
        shown = {tag: case.latest[tag] for tag in failing}
        if not all(tag in case.faults for tag in shown):  # this table no longer shows how it began
            return Tracked(finding=updated(case.tracked, tags=list(shown)).finding, spans=shown)
    faults = [one for tag in shown for one in case.faults[tag]]
    fault = Fault(problem=faults[0].problem, spans=_merged(case.stretches), value=faults[0].value)
    when = during(moment.wording, fault.spans, ongoing=any(one.ongoing for one in faults))
    words = fault_words(moment.wording, faults, when)
    if case.tracked:
        tracked = updated(case.tracked, words, tags=list(shown), fault=fault)
    else:
        tracked = moment.new(
            "instrument", list(shown), words, id=case.id, fault=fault, began=fault.spans[0].start
        )
    return Tracked(finding=tracked.finding, spans=shown)


def _merged(spans: list[Period]) -> list[Period]:
    joined = union((micros(span.start), micros(span.end)) for span in spans)
    return [Period(start=as_time(start), end=as_time(end)) for start, end in joined[-_MOST_STRETCHES:]]


def window_events(prepared: Prepared, window: Period | None, findings: Sequence[Finding]) -> list[Event]:
    """The window's switch-offs, and the faults that `findings` do not tell, longest first.

    Rows with no times have no window, and their events have neither spans nor hours.
    """
    table, n_rows = prepared.table, len(prepared.table.frame)
    inside = np.ones(n_rows, dtype=bool)
    if window:
        inside = np.asarray((table.frame.index >= window.start) & (table.frame.index < window.end))
    groups: dict[tuple[str, str], list[slice]] = {}
    values: dict[tuple[str, str], set[float | None]] = {}
    for off in prepared.switched_off:
        groups.setdefault((off.tag, "off"), []).append(off.rows)
    for fault in instrument_faults(prepared, int(inside.argmax()) if n_rows else 0):
        if not any(_tells(finding, fault, table) for finding in findings):
            groups.setdefault((fault.tag, fault.problem), []).append(fault.rows)
            values.setdefault((fault.tag, fault.problem), set()).add(fault.value)
    events = [
        _event(table, *key, rows, inside, values.get(key, {0.0}))
        for key, spans in groups.items()
        if (rows := inside & spanned(n_rows, spans)).any()
    ]
    return sorted(events, key=lambda event: -event.hours)


def _tells(finding: Finding, fault: InstrumentFault, table: Table) -> bool:
    if finding.kind != "instrument" or fault.tag not in finding.tags:
        return False
    return finding.fault is None or _overlaps(table.period(fault.rows), finding.fault.spans)


def _event(table: Table, tag: str, what: str, rows: Flags, inside: Flags, values: set[float | None]) -> Event:
    spans = list(map(slice, *stretches(rows)))[-_MOST_STRETCHES:] if table.interval else []
    facts = {
        "spans": [table.period(one) for one in spans],
        "hours": int(rows.sum()) * (table.interval or timedelta(0)) / timedelta(hours=1),
        "value": next(iter(values)) if len(values) == 1 else None,
    }
    if what == "off" and tag != table.target and table.tags[table.target].kind != "state":
        for name, chosen in (("kpi_during", rows), ("kpi_otherwise", inside & ~rows)):
            kpi = table.frame[table.target][chosen & table.running].dropna()
            facts[name] = float(kpi.mean()) if len(kpi) else None
    return Event.model_validate({"tag": tag, "what": what, **facts})
