"""One email for all of a recipient's KPIs, worst first."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from markupsafe import Markup

from plantrank_reports.formats import clip, count, listing, plain, sentence
from plantrank_reports.narrative.summary import Summary, summarize
from plantrank_reports.narrative.verdict import Standing, Verdict, verdict
from plantrank_reports.result import Finding, Result
from plantrank_reports.templating import render

_BODY_BYTES = 72_000  # Gmail clips a message at about 100 KB
_LINES_BYTES = 48_000  # the rest is kept for the worst KPIs' cards
_LONGEST_HEADLINE = 120


@dataclass(frozen=True)
class Trouble:
    kpi: str
    message: str
    run_failed: bool = True  # False: the run worked, but no new data has come


@dataclass(frozen=True)
class Digest:
    subject: str
    text: str
    html: str
    kpis: list[str]  # worst first


@dataclass(frozen=True)
class _Entry:
    """One KPI: its result, its trouble, or both."""

    kpi: str
    summary: Summary | None = None
    passed: list[Finding] = field(default_factory=list)  # raised in an earlier window, and over by now
    trouble: Verdict | None = None

    @property
    def verdict(self) -> Verdict:
        verdicts = filter(None, [self.trouble, self.summary.verdict if self.summary else None])
        return min(verdicts, key=lambda one: one.order)

    @property
    def notices(self) -> list[tuple[Standing, str]]:
        """What to say besides the findings. A KPI in trouble is never called well."""
        said = [(self.trouble.standing, self.trouble.sentence)] if self.trouble else []
        if self.summary and not self.summary.active and (not said or self.summary.reason):
            said.append((self.summary.verdict.standing, self.summary.explanation))
        return said


def render_digest(
    results: Sequence[Result], troubles: Sequence[Trouble] = (), news: Collection[str] = ()
) -> Digest:
    """Shows each KPI's latest window. `news` holds the ids of findings that are new to the reader."""
    entries = _entries(results, troubles, news)
    # Mail programs would decode a tag name that looks like "=?utf-8?...?=".
    subject = plain(_subject(entries)).replace("=?", "= ?")
    cards, lines = _fit(entries)
    standings = Counter(entry.verdict.standing for entry in entries)
    tally = " · ".join(f"{standing.label}: {n_kpis}" for standing, n_kpis in standings.items())
    shared = {
        "subject": subject,
        "tally": tally if len(entries) > 1 else None,
        "n_cut": len(entries) - len(cards) - len(lines),
        "any_leaders": any(entry.summary and entry.summary.leaders for entry in entries),
    }
    text = render("email/digest.txt", cards=entries[: len(cards)], lines=entries[len(cards) :], **shared)
    return Digest(
        subject,
        text,
        render("email/digest.html", cards=cards, lines=lines, **shared),
        [one.kpi for one in entries],
    )


def _entries(results: Sequence[Result], troubles: Sequence[Trouble], news: Collection[str]) -> list[_Entry]:
    windows = defaultdict(list)
    for result in sorted(results, key=lambda result: result.end.timestamp() if result.end else 0):
        windows[result.kpi].append(result)
    entries = {kpi: _entry(of_kpi, news) for kpi, of_kpi in windows.items()}
    for kpi in dict.fromkeys(one.kpi for one in troubles):
        own = [one for one in troubles if one.kpi == kpi]
        standing = Standing.FAILED if any(one.run_failed for one in own) else Standing.NO_DATA
        trouble = verdict(standing, " ".join(sentence(one.message) for one in own))
        entries[kpi] = replace(entries.get(kpi, _Entry(kpi)), trouble=trouble)
    return sorted(entries.values(), key=lambda entry: entry.verdict.order)


def _entry(windows: list[Result], news: Collection[str]) -> _Entry:
    latest = windows[-1]
    passed = {one.id: one for result in windows for one in result.active_findings if one.id in news}
    findings = []
    for found in latest.findings:
        if found.state != "resolved":
            findings.append(
                found.model_copy(update={"state": "new" if passed.pop(found.id, None) else "open"})
            )
        elif found.id not in passed:
            findings.append(found)
    return _Entry(latest.kpi, summarize(latest.model_copy(update={"findings": findings})), [*passed.values()])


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
    """The worst news, then the KPIs that nothing is known of."""
    if not entries:
        return "No KPI was run"
    worst = entries[0].verdict
    active = [found for entry in entries if entry.summary for found in entry.summary.active]
    if active:
        headline = clip(worst.sentence.removesuffix("."), _LONGEST_HEADLINE)
        parts = [f"{headline} [{entries[0].kpi}]{_others(active[1:])}"]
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
