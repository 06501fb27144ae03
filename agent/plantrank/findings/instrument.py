"""Instrument findings: tags that fail together are one finding, which lasts until all of them read again."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from plantrank.findings.life import Moment, Tracked, resolved, updated
from plantrank.findings.wording import Wording
from plantrank.table.prepare import Prepared
from plantrank.table.table import Table
from plantrank_reports.result import Fault, Finding, Span

TOGETHER = timedelta(hours=2)  # faults that begin this close have one cause
RECOVERY = timedelta(hours=12)  # of good readings; a tag that fails again sooner has the same fault


@dataclass(frozen=True)
class _Episode:
    tag: str
    problem: str
    span: Span


def follow_instruments(known: list[Tracked], prepared: Prepared, since: datetime, moment: Moment) -> list[Tracked]:
    """`since` is how far earlier runs have looked: a fault that was over by then is old news."""
    episodes = sorted(_episodes(prepared, since), key=lambda episode: (episode.span.start, episode.tag))
    together = max(TOGETHER, 2 * (prepared.table.interval or TOGETHER))
    findings: list[tuple[Tracked | None, dict[str, Span], str]] = [
        (tracked, dict(tracked.spans), tracked.finding.fault.problem if tracked.finding.fault else "bad")
        for tracked in known
    ]
    for episode in episodes:
        spans = next((spans for _, spans, _ in findings if _continues(episode, spans, prepared)), None)
        if spans is None:
            spans = next((spans for _, spans, _ in findings if _begins_with(episode, spans, together)), None)
        if spans is None:
            findings.append((None, spans := {}, episode.problem))
        spans[episode.tag] = Span(start=spans.get(episode.tag, episode.span).start, end=episode.span.end)
    return [_follow(tracked, spans, problem, prepared, moment) for tracked, spans, problem in findings]


def untimed_faults(prepared: Prepared, wording: Wording) -> list[Finding]:
    """For rows with no times: a finding for each set of tags that fail in the same row."""
    findings = []
    faults = sorted(prepared.faults, key=lambda fault: (fault.rows.start, fault.tag))
    for first, group in groupby(faults, key=lambda fault: fault.rows.start):
        together = list(group)
        tags, last = [fault.tag for fault in together], max(fault.rows.stop for fault in together)
        words = wording.instrument(tags, together[0].problem, f"from row {first + 1:,} to row {last:,}")
        findings.append(Finding(id=f"row-{first + 1}", kind="instrument", tags=tags, state="new", **words.fields))
    return findings


def table_span(table: Table, rows: slice) -> Span:
    times = table.frame.index
    return Span(start=times[rows.start].to_pydatetime(), end=(times[rows.stop - 1] + table.interval).to_pydatetime())


def _episodes(prepared: Prepared, since: datetime) -> list[_Episode]:
    spans = [(fault, table_span(prepared.table, fault.rows)) for fault in prepared.faults]
    return [_Episode(fault.tag, fault.problem, span) for fault, span in spans if fault.ongoing or span.end > since]


def _continues(episode: _Episode, spans: dict[str, Span], prepared: Prepared) -> bool:
    last = spans.get(episode.tag)
    return last is not None and not _recovered(prepared, episode.tag, last.end, episode.span.start)


def _begins_with(episode: _Episode, spans: dict[str, Span], together: timedelta) -> bool:
    return any(abs(episode.span.start - span.start) <= together for span in spans.values())


def _recovered(prepared: Prepared, tag: str, start: datetime, end: datetime) -> bool:
    """The tag gave changing values for long enough, while the plant ran."""
    table = prepared.table.between(start, max(start, end))
    values = table.frame[tag][table.running].dropna()
    return len(values) * (table.interval or RECOVERY) >= RECOVERY and values.nunique() > 1


def _follow(tracked: Tracked | None, spans: dict[str, Span], problem: str, prepared: Prepared, moment: Moment) -> Tracked:
    watched = {tag: span for tag, span in spans.items() if tag in prepared.table.frame}
    failing = {tag: span for tag, span in watched.items() if not _recovered(prepared, tag, span.end, moment.window.end)}
    if tracked and not failing:
        return resolved(tracked, "The readings are back." if watched else "It is no longer among this KPI's tags.")
    shown = failing if tracked else spans
    span = Span(start=min(span.start for span in shown.values()), end=max(span.end for span in shown.values()))
    fault = Fault.model_validate({"problem": problem, "spans": [span]})
    ongoing = any(one.ongoing and one.tag in shown for one in prepared.faults)
    words = moment.wording.instrument(list(shown), problem, moment.wording.during(span, ongoing))
    if tracked:
        tracked = updated(tracked, words, tags=list(shown), fault=fault)
    else:
        tracked = moment.new("instrument", list(shown), words, fault=fault, began=span.start)
    return Tracked(finding=tracked.finding, spans=shown)
