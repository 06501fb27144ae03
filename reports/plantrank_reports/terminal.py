"""A result's summary in the terminal."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from plantrank_reports.formats import count, listing, period, plain
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import label_of
from plantrank_reports.narrative.splits import splits_of
from plantrank_reports.narrative.summary import Summary, summarize
from plantrank_reports.page.grids import Grid, rank_grid
from plantrank_reports.result import Result

_N_LEADERS = 8
_N_MOVED = 5
_BAR_WIDTH = 16
_USUAL_MEASURES = {"asvim", "fused"}  # whoever asks for others wants to see them
_TONES = {"alert": "bold red", "caution": "bold yellow", "quiet": "bold", "good": "bold green"}


def print_result(result: Result, console: Console, *, current: bool = True) -> None:
    """`current` is false for a window that is not how its KPI stands now."""
    summary = summarize(result, _N_LEADERS, current=current)
    screen = _Screen(console)
    title = summary.title if summary.title == summary.kpi else f"{summary.kpi}: {summary.title}"
    screen.say(title, "")
    screen.say("", ", ".join(summary.facts))
    if result.compared and result.baseline:
        screen.say("", f"Compared with {period(result.baseline.start, result.baseline.end, summary.zone)}")
    _print_kpi(screen, summary)
    _print_findings(screen, summary)
    _print_ranking(screen, summary)
    if set(result.measures) - _USUAL_MEASURES and (grid := rank_grid(result)):
        console.print()
        console.print(_ranks(screen, grid))
    _print_splits(screen, result)
    _print_trials(screen, summary)
    console.print()
    if summary.trust:
        screen.say(f"Trust: {summary.trust.level}.", summary.trust.why)
    for note in [*_left_out(result), *result.notes]:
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

    def command(self, line: str) -> None:
        """Unbroken, so that it can be pasted."""
        self.console.print(self.text(f"    {line}"), soft_wrap=True)


def _print_kpi(screen: _Screen, summary: Summary) -> None:
    if summary.opening or summary.switched_off:
        screen.console.print()
    if opening := summary.opening:
        screen.say(opening.label and f"{opening.label}.", opening.headline, "bold", _TONES[opening.tone])
        if opening.detail:
            screen.say("", opening.detail, indent=2)
        if opening.trend and not screen.console.options.ascii_only:
            screen.say("", f"{opening.trend.span}: {opening.trend.blocks}", indent=2)
    if summary.account:
        screen.say(f"{summary.account.heading}:", "", indent=2)
        for line in summary.account.lines:
            screen.say("", line, indent=4)
        if summary.moved:
            screen.say("Tags that moved most:", "", indent=2)
        for moved in summary.moved[:_N_MOVED]:
            screen.say("", moved.words, indent=4)
    for line in summary.switched_off:
        screen.say("", line, indent=2)


def _print_findings(screen: _Screen, summary: Summary) -> None:
    for finding in summary.active:
        screen.console.print()
        status = sentences.finding_status(finding, summary.zone)
        screen.say(f"{status}:", finding.headline, "bold", _TONES["alert"])
        screen.say("", f"{finding.detail} {finding.advice}", indent=2)
        for purpose, command in sentences.finding_commands(finding, summary.kpi):
            screen.say("", f"{purpose} {command}", "dim", indent=2)
    for standing, words in summary.notices:
        screen.console.print()
        screen.say(f"{standing.label}.", words, "", _TONES[standing.tone])
    for diagnosis in summary.diagnoses:
        screen.say("", diagnosis.message, indent=2)
        if diagnosis.setting:
            screen.command(diagnosis.setting)
    for finding in summary.quiet:
        screen.say("", f"{sentences.finding_status(finding, summary.zone)}: {finding.headline}", "dim")


def _print_ranking(screen: _Screen, summary: Summary) -> None:
    for message in summary.suspects:
        screen.console.print()
        screen.say("For you to decide:", message, "", _TONES["caution"])
    if summary.leaders:
        screen.console.print()
        screen.say(f"{summary.heading}.", summary.legend)
        _print_leaders(screen, summary)
        screen.say("", sentences.ASSOCIATION, "dim")
    for remark in summary.timing:
        screen.say("", remark)


def _print_splits(screen: _Screen, result: Result) -> None:
    for split in splits_of(result):
        screen.console.print()
        screen.say(f"By {split.label}.", " ".join(split.differences))
        for state in split.states:
            leaders = f" {state.leaders}." if state.leaders else ""
            screen.say(
                f"{state.name}:", f"average {state.mean} in {count(state.rows, 'row')}.{leaders}", indent=2
            )
        for effect in split.effects:
            amounts = [
                f"{sentences.estimate_words(result, own)} for “{name}”" for name, own in effect.own.items()
            ]
            linked = ", with its linked tags" if effect.linked else ""
            screen.say(f"{effect.title}{linked}:", f"{listing(amounts, 12)}.", indent=2)


def _print_trials(screen: _Screen, summary: Summary) -> None:
    if summary.trials or summary.no_trial:
        screen.console.print()
    for trial in summary.trials:
        screen.say("Worth a trial:", f"{trial.headline} {trial.detail}")
        screen.command(trial.command)
    for line in summary.no_trial:
        screen.say("", line, "dim")


def _print_leaders(screen: _Screen, summary: Summary) -> None:
    block = "#" if screen.console.options.ascii_only else "█"
    width = max(len(leader.place.amount) for leader in summary.leaders)
    for leader in summary.leaders:
        row = Table.grid(Column(no_wrap=True), Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
        row.add_row(
            f"{leader.place.mark:>3} {leader.place.amount:>{width}}",
            Text((block * round(leader.length * _BAR_WIDTH)).ljust(_BAR_WIDTH), "cyan"),
            screen.text(leader.name, "bold"),
        )
        screen.console.print(row)
        if leader.remark:
            screen.say("", leader.remark, indent=width + 5)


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
        is_follower = tag in result.timing and result.timing[tag].follows  # those are told with the ranking
        if health.left_out and not is_follower:
            by_reason.setdefault(health.left_out, []).append(label_of(result, tag))
    return [f"Left out {listing(labels)}: {reason}" for reason, labels in by_reason.items()]
