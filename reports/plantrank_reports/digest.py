"""One email for all of a recipient's KPIs, worst first."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from markupsafe import Markup

from plantrank_reports.formats import clip, count, listing, plain, short_names, with_unit
from plantrank_reports.narrative.performance import levels
from plantrank_reports.narrative.sentences import kpi_unit, window_words
from plantrank_reports.narrative.summary import Notice, Summary, summarize
from plantrank_reports.narrative.verdict import (
    OF_THE_LEVEL,
    Standing,
    Trouble,
    Verdict,
    finding_order,
    kpi_verdict,
    level_standing,
)
from plantrank_reports.result import Finding, Result
from plantrank_reports.templating import render

_BODY_BYTES = 72_000  # Gmail clips a message at about 100 KB
_LINES_BYTES = 48_000  # the rest is kept for the worst KPIs' cards
_LONGEST_HEADLINE = 160
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Digest:
    subject: str
    text: str
    html: str


@dataclass(frozen=True)
class Reports:
    """Where the reader finds more."""

    attached: Sequence[str] | None = None  # KPIs; None where nothing can be, as in a chat
    links: Mapping[str, str] = field(default_factory=dict)  # by KPI
    index: str | None = None


@dataclass
class _Entry:
    """One KPI: its result, its trouble, or both."""

    kpi: str
    name: str  # short, and unlike the others
    verdict: Verdict
    latest: Result | None
    summary: Summary | None
    trouble: Trouble | None
    passed: list[Finding]  # raised in an earlier window, and over by now
    active: list[Finding] = field(default_factory=list)  # those that no worse KPI shows
    quiet: list[Finding] = field(default_factory=list)
    shown_under: list[str] = field(default_factory=list)  # the KPIs that show its other active findings

    @property
    def notices(self) -> list[Notice]:
        """What to say besides the trouble and the findings. A KPI in trouble is never called well."""
        shared = f"It shares a finding with {listing(self.shown_under)}, above."
        own = self.summary.notices if self.summary else []
        said = [notice for notice in own if not (self.trouble and notice[0] is Standing.WAS_WELL)]
        return [(Standing.FINDING, shared), *said] if self.shown_under else said

    @property
    def brief(self) -> str:
        """For a KPI that gets only a line."""
        if self.active:
            return self.active[0].headline
        if self.trouble:
            return self.trouble.verdict.sentence
        if self.shown_under:
            return self.notices[0][1]
        return self.summary.opening.headline if self.summary and self.summary.opening else ""


def render_digest(
    results: Sequence[Result],
    troubles: Sequence[Trouble] = (),
    news: Collection[str] = (),
    old: Collection[str] = (),
    reports: Reports | None = None,
) -> Digest:
    """Shows each KPI's latest among the `results`, and what was raised in its others.

    `news` holds the ids of findings that are new to the reader, and `old` the KPIs whose window is long past.
    """
    windows = defaultdict(list)
    for result in sorted(results, key=lambda result: result.end.timestamp() if result.end else 0):
        windows[result.kpi].append(result)
    trouble_of = {trouble.kpi: trouble for trouble in troubles}
    kpis = tuple({**windows, **trouble_of})
    names = short_names(kpis, _LONGEST_NAME)
    entries = [_entry(kpi, names[kpi], windows.get(kpi, []), trouble_of.get(kpi), news) for kpi in kpis]
    entries.sort(key=lambda entry: entry.verdict.order)
    touched = _show_once(entries)
    subject = _subject(entries, touched)
    if entries and entries[0].kpi in old:
        subject = subject.removeprefix(f"{Standing.OUT_OF_DATE.label}: ")
        subject = f"Old window, {window_words(windows[entries[0].kpi][-1])}: {subject}"
    # Mail programs would decode a tag name that looks like "=?utf-8?...?=".
    subject = plain(subject).replace("=?", "= ?")
    standings = Counter(entry.verdict.standing for entry in entries)
    tally = " · ".join(f"{standing.label}: {n_kpis}" for standing, n_kpis in standings.items())
    shared = {
        "subject": subject,
        "tally": tally if len(entries) > 1 else None,
        "touched": touched,
        "reports": reports or Reports(),
        "attachments": _attachments(reports.attached, len(windows))
        if reports and reports.attached is not None
        else "",
        "any_leaders": any(entry.summary and entry.summary.leaders for entry in entries),
    }
    cards, lines = _fit(entries, shared)
    text = render("email/digest.txt", cards=entries[: len(cards)], lines=entries[len(cards) :], **shared)
    n_cut = len(entries) - len(cards) - len(lines)
    return Digest(subject, text, render("email/digest.html", cards=cards, lines=lines, n_cut=n_cut, **shared))


def _entry(
    kpi: str, name: str, windows: list[Result], trouble: Trouble | None, news: Collection[str]
) -> _Entry:
    if not windows:
        return _Entry(kpi, name, kpi_verdict(None, trouble), None, None, trouble, [])
    passed = {one.id: one for result in windows for one in result.active_findings if one.id in news}
    findings = []
    for found in windows[-1].findings:
        if found.state != "resolved":
            state = "new" if passed.pop(found.id, None) else "open"
            findings.append(found.model_copy(update={"state": state}))
        elif found.id not in passed:
            findings.append(found)
    latest = windows[-1].model_copy(update={"findings": findings})
    summary = summarize(latest, current=trouble is None)
    return _Entry(kpi, name, kpi_verdict(latest, trouble), latest, summary, trouble, [*passed.values()])


def _show_once(entries: list[_Entry]) -> dict[str, list[str]]:
    """Leaves each finding to the worst KPI that has it. Returns, by id, the KPIs in which it is active."""
    touched: dict[str, list[str]] = defaultdict(list)
    summaries = [(entry, entry.summary) for entry in entries if entry.summary]
    for entry, summary in summaries:
        entry.active = [found for found in summary.active if found.id not in touched]
        entry.shown_under = list(
            dict.fromkeys(touched[one.id][0] for one in summary.active if one.id in touched)
        )
        for found in summary.active:
            touched[found.id].append(entry.name)
    shown = set(touched)
    for entry, summary in summaries:
        entry.passed = [found for found in entry.passed if found.id not in shown]
        entry.quiet = [found for found in summary.quiet if found.id not in shown]
        shown.update(found.id for found in entry.passed + entry.quiet)
    return touched


def _attachments(attached: Sequence[str], n_reports: int) -> str:
    if not attached:
        return "No report is attached." if n_reports else ""
    left_out = f" {n_reports - len(attached)} more did not fit." if n_reports > len(attached) else ""
    reports = f"report{'s' if attached[1:] else ''} of {listing(attached, 6)}"
    return f"Attached: the full {reports}, to open in a browser.{left_out}"


def _fit(entries: list[_Entry], shared: Mapping[str, Any]) -> tuple[list[Markup], list[Markup]]:
    """A card for each of the worst entries and a line for each of the others, as far as they fit."""
    lines = [Markup(render("email/line.html", entry=entry, **shared)) for entry in entries]
    sizes = [len(line.encode()) for line in lines]
    n_shown = sum(total <= _LINES_BYTES for total in accumulate(sizes))
    room = _BODY_BYTES - sum(sizes[:n_shown])
    cards = []
    for entry, line_size in zip(entries[:n_shown], sizes, strict=False):
        card = Markup(render("email/card.html", entry=entry, **shared))
        room -= len(card.encode()) - line_size
        if room < 0:
            break
        cards.append(card)
    return cards, lines[len(cards) : n_shown]


def _subject(entries: list[_Entry], touched: Mapping[str, list[str]]) -> str:
    """What happened to a KPI, ahead of any sensor, and then the KPIs that nothing is known of."""
    if not entries:
        return "No KPI was run"
    worst = entries[0].verdict.standing
    also = [Standing.FAILED, Standing.NO_DATA]
    if any(entry.active for entry in entries):
        parts = _findings_in_short(entries, touched)
    else:
        parts = [f"{worst.label}: {_names(entries, worst)}"]
        also += OF_THE_LEVEL
    for standing in also:
        if standing is not worst and (names := _names(entries, standing)):
            parts.append(f"{standing.label.lower()} for {names}")
    if worst.tone != "alert":
        n_passed = sum(len(entry.passed) for entry in entries)
        if n_passed:
            parts.append(f"{count(n_passed, 'finding')} came and went")
        elif worst.tone != "good":
            parts.append("no new findings")
    return "; ".join(parts)


def _findings_in_short(entries: list[_Entry], touched: Mapping[str, list[str]]) -> list[str]:
    def order(item: tuple[Finding, _Entry]) -> tuple[Any, ...]:
        return item[0].kind == "instrument", item[0].state != "new", finding_order(item[0])

    (lead, entry), *others = sorted(((found, one) for one in entries for found in one.active), key=order)
    headline, kpis = clip(lead.headline.removesuffix("."), _LONGEST_HEADLINE), touched[lead.id]
    named = ", ".join(kpis) if len(kpis) <= 2 else count(len(kpis), "KPI")
    parts = [f"{headline} [{named}]{_others([found for found, _ in others])}"]
    if lead.kind == "instrument" and entry.latest and (level := level_standing(entry.latest)):
        parts.insert(0, f"{level.label}: {_with_level(entry)}")
    return parts


def _names(entries: list[_Entry], standing: Standing) -> str:
    def has_it(entry: _Entry) -> bool:
        return standing in (
            entry.verdict.standing,
            entry.trouble and entry.trouble.standing,
            *dict(entry.notices),
        )

    found = list(filter(has_it, entries))
    if len(found) == 1 and standing in OF_THE_LEVEL:
        return _with_level(found[0])
    return listing([entry.name for entry in found]) if len(found) <= 2 else count(len(found), "KPI")


def _with_level(entry: _Entry) -> str:
    assert entry.latest and entry.latest.performance
    mean, *usual = levels(entry.latest, entry.latest.performance)
    return (
        f"{entry.name} ({with_unit(mean, kpi_unit(entry.latest))}{f', usually {usual[0]}' if usual else ''})"
    )


def _others(findings: list[Finding]) -> str:
    if not findings:
        return ""
    n_new = sum(found.state == "new" for found in findings)
    return f" + {count(len(findings), 'more finding')}" + (f" ({n_new} new)" if n_new else "")
