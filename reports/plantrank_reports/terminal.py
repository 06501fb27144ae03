"""A result's summary in the terminal."""

from dataclasses import replace

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from plantrank_reports.formats import listing, plain
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import label_of
from plantrank_reports.narrative.summary import Summary, summarize
from plantrank_reports.narrative.verdict import in_hindsight
from plantrank_reports.page.difference import Breakdown, breakdown_of
from plantrank_reports.page.grids import Grid, rank_grid
from plantrank_reports.result import Result

_N_LEADERS = 8
_BAR_WIDTH = 16
_USUAL_MEASURES = {"asvim", "fused"}  # whoever asks for others wants to see them
_TONES = {"alert": "bold red", "caution": "bold yellow", "quiet": "bold", "good": "bold green"}


def print_result(result: Result, console: Console, *, current: bool = True) -> None:
    """`current` is false for a window that is not how its KPI stands now."""
    summary = summarize(result, _N_LEADERS)
    if not current:
        summary = replace(summary, verdict=in_hindsight(summary.verdict))
    screen = _Screen(console)
    title = summary.title if summary.title == summary.kpi else f"{summary.kpi}: {summary.title}"
    screen.say(title, "")
    screen.say("", ", ".join(summary.facts))
    if breakdown := breakdown_of(result):
        _print_breakdown(screen, breakdown)
    _print_findings(screen, summary)
    if summary.leaders:
        console.print()
        screen.say(f"{summary.heading}.", summary.legend)
        console.print(_leaders(screen, summary))
        screen.say("", sentences.ASSOCIATION, "dim")
    if set(result.measures) - _USUAL_MEASURES and (grid := rank_grid(result)):
        console.print()
        console.print(_ranks(screen, grid))
    console.print()
    if summary.trust:
        screen.say(f"Trust: {summary.trust.level}.", summary.trust.why)
    for note in [*summary.suspects, *_left_out(result), *result.notes]:
        screen.say("Note:", note)


class _Screen:
    """Prints through `Text`, in which rich looks for no markup."""

    def __init__(self, console: Console) -> None:
        self.console = console

    def text(self, words: str, style: str = "") -> Text:
        encoding = self.console.encoding  # output redirected on Windows is seldom UTF-8
        return Text(plain(words).encode(encoding, "replace").decode(encoding), style)

    def say(self, lead: str, rest: str, style: str = "", lead_style: str = "bold", indent: int = 0) -> None:
        line = Text(" ").join(filter(None, [self.text(lead, lead_style), self.text(rest, style)]))
        self.console.print(Padding(line, (0, 0, 0, indent), expand=False) if indent else line)


def _print_breakdown(screen: _Screen, breakdown: Breakdown) -> None:
    screen.console.print()
    screen.say(breakdown.headline, breakdown.legend if breakdown.bars else "")
    width = max((len(bar.text) for bar in breakdown.bars), default=0)
    for bar in breakdown.bars:
        screen.say(bar.text.rjust(width), bar.label, indent=2)


def _print_findings(screen: _Screen, summary: Summary) -> None:
    standing = summary.verdict.standing
    for finding in summary.active:
        screen.console.print()
        status = sentences.finding_status(finding, summary.zone)
        screen.say(f"{status}:", finding.headline, "bold", _TONES[standing.tone])
        screen.say("", f"{finding.detail} {finding.advice}", indent=2)
        if finding.raised:
            screen.say(
                "", f"{sentences.ACKNOWLEDGE} {sentences.acknowledge_command(finding)}", "dim", indent=2
            )
    if not summary.active:
        screen.console.print()
        screen.say(f"{standing.label}.", summary.explanation, "", _TONES[standing.tone])
    elif summary.reason:
        screen.say("", summary.reason)
    for finding in summary.quiet:
        screen.say("", f"{sentences.finding_status(finding, summary.zone)}: {finding.headline}", "dim")


def _leaders(screen: _Screen, summary: Summary) -> Table:
    block = "#" if screen.console.options.ascii_only else "█"
    table = Table.grid(padding=(0, 1))
    table.add_column(min_width=3, justify="right")
    table.add_column(no_wrap=True, justify="right")
    table.add_column(no_wrap=True, style="cyan", min_width=_BAR_WIDTH)
    table.add_column(overflow="fold")
    for leader in summary.leaders:
        words = Text("\n").join(filter(None, [screen.text(leader.name, "bold"), screen.text(leader.remark)]))
        table.add_row(
            leader.place.mark, leader.place.amount, block * round(leader.length * _BAR_WIDTH), words
        )
    return table


def _ranks(screen: _Screen, grid: Grid) -> Table:
    table = Table(Column("Rank by each measure", overflow="fold"), box=None, pad_edge=False)
    for name in grid.columns:
        table.add_column(screen.text(name), justify="right")
    for label, cells in grid.rows:
        table.add_row(screen.text(label), *(cell.text for cell in cells))
    return table


def _left_out(result: Result) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for tag, health in result.tags.items():
        if health.left_out:
            by_reason.setdefault(health.left_out, []).append(label_of(result, tag))
    return [f"Left out {listing(labels)}: {reason}" for reason, labels in by_reason.items()]
