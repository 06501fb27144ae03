"""Commands that analyse without touching stored results: `demo` has a folder of its own."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantrank.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    KpiOption,
    ZoneOption,
    load,
    print_json,
)
from plantrank.cli.file_options import IntervalOption, clock_for, read_table, takes_file_options
from plantrank.errors import PlantrankError, UsageError

if TYPE_CHECKING:
    from plantrank.table.table import Table
    from plantrank_reports.result import Result

app = typer.Typer()

ReportOption = Annotated[
    Path | None, typer.Option(help="Also write the HTML report here.", metavar="OUT.html")
]
ExcludeOption = Annotated[
    list[str] | None, typer.Option(help="A tag or a pattern; may be repeated.", metavar="TAG")
]
_DEMO_DAYS = 6


@app.command()
def demo(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("plantrank-demo")) -> None:
    """Simulate a calcium carbide furnace, and take it from historian to report."""
    from plantrank.cli.progress import window_progress
    from plantrank.demo.folder import write_demo

    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    typer.echo(
        "Simulating a furnace, then judging its last days. The first run also compiles the forests.", err=True
    )
    with window_progress() as progress:
        config_path = write_demo(folder, today)
        config = load(config_path, for_models=True)
        from plantrank.runs.runner import backfill

        report = backfill(config, today - timedelta(days=_DEMO_DAYS), today, progress=progress)
    if report.failures:
        raise PlantrankError(report.failures[0].message)
    _show(report.results, json=False)
    typer.echo(f"All of this plant's data is simulated. Its config, to copy: {config_path}")
    typer.echo(f"Report: {next(iter(report.reports.values()))}")


@app.command()
@takes_file_options
def analyze(
    files: Annotated[list[Path], typer.Argument(help="Files, folders or patterns.", metavar="FILE...")],
    target: Annotated[str, typer.Option(help="The KPI's tag, or a formula: 'Power / Feed'.", metavar="TAG")],
    exclude: ExcludeOption = None,
    measures: Annotated[
        str, typer.Option(help="Of asvim, svim, pvim, ivim, boruta, fused.", metavar="A,B")
    ] = "asvim,fused",
    preset: Annotated[
        str, typer.Option(help='"paper" does as the papers do.', metavar="plant|paper")
    ] = "plant",
    group: Annotated[
        list[str] | None, typer.Option(help="Tags to rank as one; may be repeated.", metavar="NAME=A,B")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Also give each state of this tag apart.", metavar="TAG")
    ] = None,
    longest_delay: Annotated[
        str | None, typer.Option(help="By default a twentieth of the period.", metavar="DURATION")
    ] = None,
    fusion: Annotated[
        str, typer.Option(help="How the fused measure combines its vectors.", metavar="STRATEGY")
    ] = "weighted",
    fusion_rows: Annotated[
        str, typer.Option(help="The rows that it explains.", metavar="held_out|training")
    ] = "held_out",
    repeats: Annotated[int, typer.Option(help="Runs to take the medians of.", metavar="N")] = 1,
    budget: Annotated[int | None, typer.Option(help="Coalitions for a sampled svim.", metavar="N")] = None,
    random_state: Annotated[int, typer.Option(help="The seed.", metavar="N")] = 0,
    interval: IntervalOption = None,
    timezone: ZoneOption = "UTC",
    report: ReportOption = None,
    json: JsonOption = False,
    *,
    file_keys: dict[str, Any],
) -> None:
    """Rank the tags in files by how much they move a KPI. Needs no config, and stores nothing."""
    from plantrank.config.messages import validated
    from plantrank.config.method import MethodSettings

    given = {
        "measures": _split(measures.lower()),
        "preset": preset,
        "groups": dict(map(_parse_group, group or ())),
        "by": by,
        "longest_delay": longest_delay,
        "fusion": fusion,
        "fusion_rows": fusion_rows,
        "repeats": repeats,
        "budget": budget,
        "random_state": random_state,
    }
    settings, clock = validated(MethodSettings, given, ""), clock_for(timezone)
    if report:
        _prepare_report(report)
    table = _without(read_table(files, target, clock, interval, file_keys), exclude or [])
    from plantrank.runs.standalone import analyze_table

    result = analyze_table(table, settings, clock)
    _show([result], json=json)
    if report:
        from plantrank_reports.page import render_report

        _write_report(report, render_report(result), quietly=json)


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _parse_group(text: str) -> tuple[str, list[str]]:
    name, _, tags = text.partition("=")
    if not (name.strip() and _split(tags)):
        raise UsageError(f"--group {text!r}: write it as NAME=TAG,TAG")
    return name.strip(), _split(tags)


def _without(table: Table, entries: list[str]) -> Table:
    """As a KPI's `exclude`: an exact name wins over a pattern, and a misspelt name is refused."""
    from plantrank.ingest.names import TagNames

    names, dropped = TagNames({"files": list(table.frame)}, {}), set[str]()
    for entry in entries:
        as_pattern = names.is_pattern(entry)
        dropped |= {address.tag for address in (names.matches(entry) if as_pattern else [names.find(entry)])}
    return table.without(dropped - {table.target})


@app.command()
@takes_file_options
def compare(
    before: Annotated[tuple[str, str], typer.Option(help="The first period.", metavar="FROM TO")],
    after: Annotated[tuple[str, str], typer.Option(help="The second period.", metavar="FROM TO")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Files to read, in place of a config.", metavar="[FILE...]")
    ] = None,
    config_path: ConfigOption = DEFAULT_CONFIG,
    kpi: KpiOption = None,
    target: Annotated[
        str | None, typer.Option(help="With files: the KPI's tag, or a formula.", metavar="TAG")
    ] = None,
    exclude: ExcludeOption = None,
    interval: IntervalOption = None,
    timezone: ZoneOption = "UTC",
    report: ReportOption = None,
    json: JsonOption = False,
    *,
    file_keys: dict[str, Any],
) -> None:
    """Explain the difference between two periods: in the KPI's level, and in what moves it."""
    from plantrank_reports.result import Period

    if bool(files) != bool(target) or (not files and (exclude or interval or file_keys or timezone != "UTC")):
        raise UsageError("give either a config, or files with --target and the options for files")
    config = None if files else load(config_path, for_models=True)
    clock = config.clock if config else clock_for(timezone)
    first, second = (Period(start=clock.utc(start), end=clock.utc(end)) for start, end in (before, after))
    if first.start >= first.end or second.start >= second.end:
        raise UsageError("each period is FROM and then a later TO, such as --before 2018-01-01 2018-02-01")
    if report:
        _prepare_report(report)
    from plantrank.runs import comparison
    from plantrank_reports.page import render_comparison

    if config:
        results = comparison.compare(config, config.kpi_name(kpi), first, second)
    else:
        table = _without(read_table(files or [], target, clock, interval, file_keys), exclude or [])
        results = comparison.compare_in_table(table, clock, first, second)
    _show(results, json=json)
    if report:
        _write_report(report, render_comparison(*results), quietly=json)


def _prepare_report(report: Path) -> None:
    """Checks its name, lest it overwrite a data file, and makes its folder before the long work begins."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report {report}: give a name that ends in .html")
    report.parent.mkdir(parents=True, exist_ok=True)


def _write_report(path: Path, page: str, *, quietly: bool) -> None:
    path.write_text(page, encoding="utf-8")
    typer.echo(f"Report: {path}", err=quietly)


def _show(results: Sequence[Result], *, json: bool) -> None:
    """All of them as JSON, or the last for a reader."""
    from rich.console import Console

    from plantrank_reports.terminal import print_result

    if json:
        print_json(results)
    else:
        print_result(results[-1], Console())
