"""One email for all of a recipient's KPIs, worst first."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from markupsafe import Markup

from plantrank_reports.formats import clip, count, listing, plain
from plantrank_reports.narrative.sentences import window_words
from plantrank_reports.narrative.summary import Summary, summarize
from plantrank_reports.narrative.verdict import Standing, Trouble, Verdict, in_hindsight, kpi_verdict
from plantrank_reports.result import Finding, Result
from plantrank_reports.templating import render

_BODY_BYTES = 72_000  # Gmail clips a message at about 100 KB
_LINES_BYTES = 48_000  # the rest is kept for the worst KPIs' cards
_LONGEST_HEADLINE = 120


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
    verdict: Verdict
    summary: Summary | None
    trouble: Trouble | None
    passed: list[Finding]  # raised in an earlier window, and over by now
    active: list[Finding] = field(default_factory=list)  # those that no worse KPI shows
    quiet: list[Finding] = field(default_factory=list)
    shown_under: list[str] = field(default_factory=list)  # the KPIs that show its other active findings

    @property
    def notices(self) -> list[tuple[Standing, str]]:
        """What to say besides the findings. A KPI in trouble is never called well."""
        said = [(self.trouble.standing, self.trouble.verdict.sentence)] if self.trouble else []
        if self.shown_under:
            said.append((Standing.FINDING, f"It shares a finding with {listing(self.shown_under)}, above."))
        if self.summary and not self.summary.active and (not said or self.summary.reason):
            said.append(
                (
                    in_hindsight(self.summary.verdict).standing if said else self.verdict.standing,
                    self.summary.explanation,
                )
            )
        return said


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
    entries = [
        _entry(kpi, windows.get(kpi, []), trouble_of.get(kpi), news) for kpi in {**windows, **trouble_of}
    ]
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


def _entry(kpi: str, windows: list[Result], trouble: Trouble | None, news: Collection[str]) -> _Entry:
    if not windows:
        return _Entry(kpi, kpi_verdict(None, trouble), None, trouble, [])
    passed = {one.id: one for result in windows for one in result.active_findings if one.id in news}
    findings = []
    for found in windows[-1].findings:
        if found.state != "resolved":
            state = "new" if passed.pop(found.id, None) else "open"
            findings.append(found.model_copy(update={"state": state}))
        elif found.id not in passed:
            findings.append(found)
    latest = windows[-1].model_copy(update={"findings": findings})
    return _Entry(kpi, kpi_verdict(latest, trouble), summarize(latest), trouble, [*passed.values()])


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
            touched[found.id].append(entry.kpi)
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
    """The worst finding, a new one before an old, then the KPIs that nothing is known of."""
    if not entries:
        return "No KPI was run"
    worst = entries[0].verdict
    active = [found for entry in entries for found in entry.active]
    if active:
        lead, *others = sorted(active, key=lambda found: found.state != "new")
        headline, kpis = clip(lead.headline.removesuffix("."), _LONGEST_HEADLINE), touched[lead.id]
        parts = [
            f"{headline} [{', '.join(kpis) if len(kpis) <= 2 else count(len(kpis), 'KPI')}]{_others(others)}"
        ]
    else:
        parts = [f"{worst.standing.label}: {_names(entries, worst.standing)}"]
    for standing in (Standing.FAILED, Standing.NO_DATA):
        if standing is not worst.standing and (names := _names(entries, standing)):
            parts.append(f"{standing.label.lower()} for {names}")
    if worst.standing.tone != "alert":
        n_passed = sum(len(entry.passed) for entry in entries)
        if n_passed:
            parts.append(f"{count(n_passed, 'finding')} came and went")
        elif worst.standing is not Standing.WELL:
            parts.append("no new findings")
    return "; ".join(parts)


def _names(entries: list[_Entry], standing: Standing) -> str:
    names = [entry.kpi for entry in entries if standing in (entry.verdict.standing, *dict(entry.notices))]
    return listing([clip(name, 40) for name in names]) if len(names) <= 2 else count(len(names), "KPI")


def _others(findings: list[Finding]) -> str:
    if not findings:
        return ""
    n_new = sum(found.state == "new" for found in findings)
    return f" + {count(len(findings), 'more finding')}" + (f" ({n_new} new)" if n_new else "")
