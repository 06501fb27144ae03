"""Commands that work on the stored state."""

from __future__ import annotations

import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantrank.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    KpiOption,
    about_option,
    load,
    print_json,
)

if TYPE_CHECKING:
    from plantrank.runs.runner import RunReport

app = typer.Typer()

KpisOption = Annotated[
    list[str] | None, typer.Option("--kpi", help="Only this KPI; may be repeated.", metavar="NAME")
]
RefreshOption = Annotated[bool, typer.Option("--refresh", help="Read the sources again, not the cache.")]


@app.command()
def run(
    config_path: ConfigOption = DEFAULT_CONFIG,
    at: Annotated[
        str | None, typer.Option(help="The window's end. Default: the latest step.", metavar="TIME")
    ] = None,
    kpis: KpisOption = None,
    refresh: RefreshOption = False,
    wait: Annotated[
        str, typer.Option(help="How long to wait for a source that lags.", metavar="DURATION")
    ] = "0s",
    json: JsonOption = False,
) -> None:
    """Judge one window of each KPI, write the reports and send the digests."""
    from plantrank.cli.progress import window_progress
    from plantrank_connectors.durations import parse_duration

    config = load(config_path, for_models=True)
    end = None if at is None else config.clock.utc(at)
    with about_option("--wait"):
        patience = parse_duration(wait)
    with window_progress() as progress:
        from plantrank.runs import runner

        report = runner.run(config, end, kpis=kpis, refresh=refresh, progress=progress, wait=patience)
    if json:
        print_json(report.each_result())
    else:
        _print_summaries(report)
    _finish(report)


@app.command()
def backfill(
    first: Annotated[str, typer.Option("--from", help="The first window's end.", metavar="TIME")],
    last: Annotated[str, typer.Option("--to", help="The last window's end.", metavar="TIME")],
    config_path: ConfigOption = DEFAULT_CONFIG,
    kpis: KpisOption = None,
    refresh: RefreshOption = False,
    json: JsonOption = False,
) -> None:
    """Judge a window at each step of a period. Sends nothing, and resumes where it was stopped."""
    from plantrank.cli.progress import window_progress

    config = load(config_path, for_models=True)
    span = config.clock.utc(first), config.clock.utc(last)
    with window_progress() as progress:
        from plantrank.runs import runner

        report = runner.backfill(config, *span, kpis=kpis, refresh=refresh, progress=progress)
    if json:
        print_json(report.each_result())
    else:
        _print_history(report)
    _finish(report)


@app.command()
def serve(config_path: ConfigOption = DEFAULT_CONFIG) -> None:
    """Run on the schedule, and serve /metrics, /healthz and the reports."""
    config = load(config_path)
    from plantrank.serve import serving

    serving.serve(config)


@app.command()
def status(
    config_path: ConfigOption = DEFAULT_CONFIG,
    json: Annotated[bool, typer.Option("--json", help="Print it as one JSON object.")] = False,
) -> None:
    """Say what ran, what failed and what is open."""
    config = load(config_path)
    from plantrank.publish.status import describe_status

    typer.echo(describe_status(config, as_json=json))


@app.command()
def acknowledge(
    finding: Annotated[str, typer.Argument(help="As the email and `status` show it.", metavar="ID")],
    config_path: ConfigOption = DEFAULT_CONFIG,
    kpi: KpiOption = None,
) -> None:
    """Silence one finding, under every KPI that has it. It stays in the reports until it is resolved."""
    config = load(config_path)
    from plantrank.runs import decisions

    typer.echo(decisions.acknowledge(config, finding, kpi))


@app.command()
def rebaseline(config_path: ConfigOption = DEFAULT_CONFIG, kpi: KpiOption = None) -> None:
    """Accept a KPI's latest window as the new normal."""
    config = load(config_path)
    from plantrank.runs import decisions

    typer.echo(decisions.rebaseline(config, config.kpi_name(kpi)))


@app.command("report")
def write_report(
    config_path: ConfigOption = DEFAULT_CONFIG,
    at: Annotated[
        str | None, typer.Option(help="The window's end. Default: the latest.", metavar="TIME")
    ] = None,
    kpi: KpiOption = None,
) -> None:
    """Write the report of a stored window. Judges nothing and sends nothing."""
    config = load(config_path)
    from plantrank.runs import decisions

    typer.echo(decisions.write_report(config, config.kpi_name(kpi), config.clock.utc(at) if at else None))


@app.command()
def export(
    path: Annotated[Path, typer.Argument(help="A .csv or .parquet file.", metavar="FILE")],
    config_path: ConfigOption = DEFAULT_CONFIG,
    kpis: KpisOption = None,
) -> None:
    """Write the history as a table: a row for each window, measure and tag."""
    config = load(config_path)
    from plantrank.publish.export import export_history
    from plantrank_reports.formats import count

    n_windows = export_history(config, [config.kpi_name(kpi) for kpi in kpis or config.kpis], path)
    typer.echo(f"Wrote {count(n_windows, 'window')} to {path}")


def _print_summaries(report: RunReport) -> None:
    from rich.console import Console

    from plantrank_reports.terminal import print_result

    for result, path in zip(report.each_result(), report.reports.values(), strict=True):
        print_result(result, Console(), current=report.tells_the_present(result))
        typer.echo(f"Report: {path}")


def _print_history(report: RunReport) -> None:
    from plantrank_reports.formats import count, moment, plain

    for result in report.each_result():
        for finding in result.findings:
            if finding.state == "new" and result.end:
                when = moment(result.end, result.timezone)
                typer.echo(plain(f"{result.kpi}, {when}: {finding.headline} [{finding.id}]"))
        ends = report.ends[result.kpi]
        if result.end == ends[-1]:
            stored = count(len(ends), "window")
            typer.echo(f"{plain(result.kpi)}: {stored} stored. Last report: {report.reports[result.kpi]}")


def _finish(report: RunReport) -> None:
    """One line for each cause, however many KPIs it stopped."""
    from plantrank_reports.formats import plain

    kpis_by_cause = defaultdict(list)
    for failure in report.failures:
        kpis_by_cause["Error", failure.message].append(failure.kpi)
    for kpi, warning in report.warnings.items():
        kpis_by_cause["Warning", warning].append(kpi)
    for (level, message), kpis in kpis_by_cause.items():
        print(plain(f"{level}: {', '.join(kpis)}: {message}"), file=sys.stderr)
    for problem in report.problems:
        print(plain(f"Error: {problem}"), file=sys.stderr)
    if report.failures or report.problems:
        raise typer.Exit(2 if any(failure.wrong_config for failure in report.failures) else 1)
