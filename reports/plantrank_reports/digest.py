"""One email for all of a recipient's KPIs, worst first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from markupsafe import Markup

from plantrank_reports.formats import clip, count, listing, plain
from plantrank_reports.result import Finding, Result
from plantrank_reports.summary import Summary, summarize
from plantrank_reports.templating import render
from plantrank_reports.verdict import NOT_JUDGED, Standing, Verdict, verdict

_BODY_BYTES = 72_000  # Gmail clips a message at about 100 KB
_LINES_BYTES = 48_000  # the rest is kept for the worst KPIs' cards
_LONGEST_HEADLINE = 120


@dataclass(frozen=True)
class Failure:
    kpi: str
    message: str


@dataclass(frozen=True)
class Digest:
    subject: str
    text: str
    html: str


@dataclass(frozen=True)
class _Entry:
    kpi: str
    verdict: Verdict
    summary: Summary | None = None  # None for a failure
    passed: list[Finding] = field(default_factory=list)  # raised in an earlier window, and over by now


def render_digest(results: Sequence[Result], failures: Sequence[Failure] = ()) -> Digest:
    """Of several windows of one KPI it shows the latest, and what was raised in the others."""
    windows = defaultdict(list)
    for result in sorted(results, key=lambda result: result.end.timestamp() if result.end else 0):
        windows[result.kpi].append(result)
    entries = [_catch_up(of_kpi) for of_kpi in windows.values()]
    entries += [_Entry(failed.kpi, verdict(Standing.FAILED, failed.message)) for failed in failures]
    entries.sort(key=lambda entry: entry.verdict.order)

    # Mail programs would decode a tag name that looks like "=?utf-8?...?=".
    subject = plain(_subject(entries)).replace("=?", "= ?")
    cards, lines = _fit(entries)
    shared = {"subject": subject, "n_entries": len(entries), "n_cut": len(entries) - len(cards) - len(lines)}
    shared["any_leaders"] = any(entry.summary and entry.summary.leaders for entry in entries)
    text = render("email/digest.txt", cards=entries[: len(cards)], lines=entries[len(cards) :], **shared)
    return Digest(subject, text, render("email/digest.html", cards=cards, lines=lines, **shared))


def _catch_up(windows: list[Result]) -> _Entry:
    """A finding raised in any of the windows is new to the reader."""
    latest = windows[-1]
    raised = {found.id: found for result in windows for found in result.findings if found.state == "new"}
    findings = [
        found.model_copy(update={"state": "new"}) if found.id in raised else found
        for found in latest.findings
        if found.id not in raised or found.state != "resolved"
    ]
    summary = summarize(latest.model_copy(update={"findings": findings}))
    lasting = {found.id for found in findings}
    passed = [found for found in raised.values() if found.id not in lasting]
    return _Entry(latest.kpi, summary.verdict, summary, passed)


def _fit(entries: list[_Entry]) -> tuple[list[Markup], list[Markup]]:
    """A card for each of the worst entries and a line for each of the others, as far as they fit."""
    lines = [Markup(render("email/line.html", entry=entry)) for entry in entries]
    sizes = [len(line.encode()) for line in lines]
    n_shown = sum(total <= _LINES_BYTES for total in accumulate(sizes))
    room = _BODY_BYTES - sum(sizes[:n_shown])
    cards = []
    for entry, line_size in zip(entries[:n_shown], sizes, strict=False):
        card = Markup(render("email/card.html", entry=entry))
        room -= len(card.encode()) - line_size
        if room < 0:
            break
        cards.append(card)
    return cards, lines[len(cards) : n_shown]


def _subject(entries: list[_Entry]) -> str:
    if not entries:
        return "No KPI was run"
    worst = entries[0].verdict
    active = [found for entry in entries if entry.summary for found in entry.summary.active]
    failed = _names(entries, Standing.FAILED)
    if active:
        lead = f"{clip(worst.sentence.removesuffix('.'), _LONGEST_HEADLINE)} [{entries[0].kpi}]"
        return "; ".join(filter(None, [lead + _others(active[1:]), failed and f"run failed for {failed}"]))
    n_passed = sum(len(entry.passed) for entry in entries)
    passed = f"{count(n_passed, 'finding')} came and went" if n_passed else ""
    return "; ".join(filter(None, [_quiet_subject(entries), passed]))


def _quiet_subject(entries: list[_Entry]) -> str:
    standing = entries[0].verdict.standing
    not_judged = _names(entries, *NOT_JUDGED)
    if standing in NOT_JUDGED and len(entries) > 1:
        return f"No new findings, but {not_judged} could not be fully judged"
    lead = "Nothing new, findings acknowledged" if standing is Standing.ACKNOWLEDGED else standing.label
    rest = f"; {not_judged} could not be fully judged" if not_judged and standing not in NOT_JUDGED else ""
    return f"{lead}: {_names(entries, standing)}{rest}"


def _names(entries: list[_Entry], *standings: Standing) -> str:
    names = list(dict.fromkeys(entry.kpi for entry in entries if entry.verdict.standing in standings))
    return listing([clip(name, 40) for name in names]) if len(names) <= 2 else count(len(names), "KPI")


def _others(findings: list[Finding]) -> str:
    if not findings:
        return ""
    n_new = sum(found.state == "new" for found in findings)
    return f" + {count(len(findings), 'more finding')}" + (f" ({n_new} new)" if n_new else "")
