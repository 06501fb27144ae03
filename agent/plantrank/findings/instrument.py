"""Instrument findings: tags that fail together are one finding, which lasts until all of them read again."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from plantrank.findings.fault_wording import during, fault_words
from plantrank.findings.life import Moment, Tracked, resolved, updated
from plantrank.findings.wording import Wording
from plantrank.table.instruments import Problem
from plantrank.table.prepare import Prepared
from plantrank.table.spans import as_time, micros, union
from plantrank_reports.result import Event, Fault, Finding, Period

TOGETHER = timedelta(hours=2)  # faults that begin this close have one cause
RECOVERY = timedelta(hours=12)  # of good readings; a tag that fails again sooner has the same fault
_MOST_STRETCHES = 50


@dataclass(frozen=True)
class _Episode:
    tag: str
    problem: Problem
    span: Period


@dataclass
class _Case:
    """A finding in the making: one that was open already, or a new one."""

    tracked: Tracked | None
    problem: Problem
    latest: dict[str, Period] = field(default_factory=dict)  # each tag's latest fault
    stretches: list[Period] = field(default_factory=list)

    def add(self, episode: _Episode) -> None:
        self.latest[episode.tag] = episode.span
        self.stretches.append(episode.span)

    def continued_by(self, episode: _Episode, prepared: Prepared) -> bool:
        """A finding that nobody has seen yet takes in all its tags' faults."""
        last = self.latest.get(episode.tag)
        return last is not None and not (
            self.tracked and _recovered(prepared, self.problem, episode.tag, last.end, episode.span.start)
        )


def follow_instruments(
    known: list[Tracked],
    prepared: Prepared,
    since: datetime,
    moment: Moment,
    matters: Collection[str] | None = None,
) -> list[Tracked]:
    """`since` is how far earlier runs have looked: a fault that was over by then is old news."""
    cases = [
        _Case(tracked, fault.problem, dict(tracked.spans), list(fault.spans))
        for tracked in known
        if (fault := tracked.finding.fault)
    ]
    for outage in _outages(prepared, since):
        owners = [next((case for case in cases if case.continued_by(one, prepared)), None) for one in outage]
        # Tags that fail beside a known fault join it, unless they outnumber it: then they are news.
        old = [owner for owner in owners if owner]
        if 2 * len(old) >= len(outage):
            home = old[0]
        else:
            cases.append(home := _Case(None, outage[owners.index(None)].problem))
        for episode, owner in zip(outage, owners, strict=True):
            (owner or home).add(episode)
    return [_follow(case, prepared, moment) for case in cases]


def window_events(prepared: Prepared, window: Period | None, findings: Sequence[Finding]) -> list[Event]:
    """What happened to the tags in this window that `findings` do not tell."""
    told = {tag for finding in findings if finding.kind == "instrument" for tag in finding.tags}
    events = []
    for fault in prepared.faults:
        if (
            window
            and fault.tag not in told
            and (span := prepared.table.period(fault.rows)).end > window.start
        ):
            hours = (span.end - span.start) / timedelta(hours=1)
            events.append(Event(tag=fault.tag, what=fault.problem, spans=[span], hours=hours))
    return events


def untimed_faults(
    prepared: Prepared, wording: Wording, matters: Collection[str] | None = None
) -> list[Finding]:
    """For rows with no times: a finding for each set of tags that fail in the same row."""
    findings = []
    for first, group in groupby(prepared.faults, key=lambda fault: fault.rows.start):
        together = list(group)
        tags, last = [fault.tag for fault in together], max(fault.rows.stop for fault in together)
        words = fault_words(wording, tags, together[0].problem, f"from row {first + 1:,} to row {last:,}")
        findings.append(
            Finding(id=f"row-{first + 1}", kind="instrument", tags=tags, state="new", **words.fields)
        )
    return findings


def _outages(prepared: Prepared, since: datetime) -> Iterator[list[_Episode]]:
    """Faults that began together, in time order."""
    together = max(TOGETHER, 2 * (prepared.table.interval or TOGETHER))
    outage: list[_Episode] = []
    for fault in prepared.faults:
        span = prepared.table.period(fault.rows)
        if not (fault.ongoing or span.end > since):
            continue
        if prepared.table.source_was_silent(fault.tag, fault.rows):
            continue  # no instrument failed, and the source is told of once, as stale
        if outage and span.start - outage[0].span.start > together:
            yield outage
            outage = []
        outage.append(_Episode(fault.tag, fault.problem, span))
    if outage:
        yield outage


def _recovered(prepared: Prepared, problem: Problem, tag: str, start: datetime, end: datetime) -> bool:
    """The tag gave values for long enough while the plant ran. A frozen one's must also have changed."""
    table = prepared.table.between(start, max(start, end))
    values = table.frame[tag][table.running].dropna()
    if table.tags[tag].kind == "lab":
        return not values.empty
    alive = problem != "frozen" or values.nunique() > 1
    return alive and len(values) * (table.interval or RECOVERY) >= RECOVERY


def _follow(case: _Case, prepared: Prepared, moment: Moment) -> Tracked:
    watched = {tag: span for tag, span in case.latest.items() if tag in prepared.table.frame}
    failing = {
        tag: span
        for tag, span in watched.items()
        if not _recovered(prepared, case.problem, tag, span.end, moment.window.end)
    }
    if case.tracked and not failing:
        return resolved(
            case.tracked, "The readings are back." if watched else "It is no longer among this KPI's tags."
        )
    shown = failing if case.tracked else case.latest
    fault = Fault(problem=case.problem, spans=_merged(case.stretches)[-_MOST_STRETCHES:])
    ongoing = any(one.ongoing and one.tag in shown for one in prepared.faults)
    words = fault_words(
        moment.wording, list(shown), case.problem, during(moment.wording, fault.spans, ongoing)
    )
    if case.tracked:
        tracked = updated(case.tracked, words, tags=list(shown), fault=fault)
    else:
        tracked = moment.new("instrument", list(shown), words, fault=fault, began=fault.spans[0].start)
    return Tracked(finding=tracked.finding, spans=shown)


def _merged(spans: list[Period]) -> list[Period]:
    joined = union((micros(span.start), micros(span.end)) for span in spans)
    return [Period(start=as_time(start), end=as_time(end)) for start, end in joined]
