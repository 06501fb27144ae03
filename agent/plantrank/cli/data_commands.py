"""Commands for connecting a plant: `table`, `init` and `check`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from plantrank.cli.common import DEFAULT_CONFIG, ConfigOption, KpiOption, ZoneOption, load
from plantrank.cli.file_options import (
    IntervalOption,
    clock_for,
    read_table,
    tag_notes,
    takes_file_options,
    tell,
)
from plantrank.errors import PlantrankError, UsageError

app = typer.Typer()


@app.command()
@takes_file_options
def table(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Files, folders or patterns.")
    ] = None,
    interval: IntervalOption = None,
    timezone: ZoneOption = "UTC",
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="A config, in place of files.", metavar="FILE")
    ] = None,
    kpi: KpiOption = None,
    start: Annotated[
        str | None, typer.Option("--from", help="With a config: the start.", metavar="TIME")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", help="With a config: the end.", metavar="TIME")] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="With a config: keep stops and faulty stretches.")
    ] = False,
    *,
    file_keys: dict[str, Any],
) -> None:
    """Print the aligned table as CSV, from files or as a KPI's models see it."""
    if files and (config or kpi or start or end or raw):
        raise UsageError("give either files, or --config with --kpi, --from and --to")
    if files:
        aligned = read_table(files, None, clock_for(timezone), interval, file_keys)
    elif not (start and end):
        raise UsageError("give files, or --config with --from and --to")
    elif interval or file_keys or timezone != "UTC":
        raise UsageError("the interval, the time zone and how files are spelled come from the config")
    else:
        plant = load(config or DEFAULT_CONFIG, for_models=True)
        name, span = plant.kpi_name(kpi), (plant.clock.utc(start), plant.clock.utc(end))

        from plantrank.setup.table_view import modelled_table

        aligned = modelled_table(plant, name, *span, raw=raw)
        tell([*aligned.notes, *tag_notes(aligned)])

    from plantrank.setup.table_csv import as_csv

    sys.stdout.buffer.writelines(as_csv(aligned))
    sys.stdout.flush()


@app.command()
@takes_file_options
def init(
    source: Annotated[str, typer.Argument(metavar="FILE_OR_URL", help="A file, a folder or a server's URL.")],
    target: Annotated[str, typer.Option(help="The KPI's tag, or a formula: 'Power / Feed'.", metavar="TAG")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it to this new file.", metavar="FILE")
    ] = None,
    timezone: ZoneOption = "UTC",
    tags: Annotated[
        list[str] | None, typer.Option(help="Use only these tags. May be repeated.", metavar="PATTERN")
    ] = None,
    table: Annotated[str | None, typer.Option(help="The database's table or view.", metavar="NAME")] = None,
    username: Annotated[str | None, typer.Option(help="The login, for a server.", metavar="NAME")] = None,
    password_env: Annotated[
        str | None, typer.Option(help="The environment variable that holds the password.", metavar="NAME")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="Any other key of the source. May be repeated.", metavar="KEY=VALUE"),
    ] = None,
    *,
    file_keys: dict[str, Any],
) -> None:
    """Draft a commented config from the data."""
    clock_for(timezone)
    if output and output.exists():
        raise UsageError(f"{output} already exists, and is left as it is; choose another name")
    if output and not output.parent.is_dir():
        raise UsageError(f"there is no folder {output.parent} to write {output.name} in")

    from plantrank.setup.draft.config import draft_config
    from plantrank.setup.draft.source import parse_keys

    server_keys = {"table": table, "username": username, "password_env": password_env}
    keys = (
        {key: value for key, value in server_keys.items() if value} | file_keys | parse_keys(settings or [])
    )
    draft = draft_config(source, keys, target, tags or ["*"], timezone, output or DEFAULT_CONFIG)
    if output:
        with output.open("x", encoding="utf-8") as file:
            file.write(draft.text)
        print(f"Wrote {output}. Read it, then:", *draft.commands, sep="\n  ", file=sys.stderr)
    else:
        sys.stdout.buffer.write(draft.text.encode())
        sys.stdout.flush()
    tell(draft.notes)


@app.command()
def check(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Try the config, each source, each KPI's tags and the mail server."""
    plant = load(config, for_models=True)

    from plantrank.setup.check import check_plant
    from plantrank_reports.formats import count, plain

    failures = 0
    for checked in check_plant(plant):
        failures += checked.status == "FAILED"
        print(f"{checked.status:8}{plain(f'{checked.subject}: {checked.message}')}")
        for line in checked.details:
            print(f"{'':10}{plain(line)}")
        sys.stdout.flush()
    if failures:
        raise PlantrankError(f"{count(failures, 'check')} failed")
