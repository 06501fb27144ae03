"""Options and output that the commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[Path, typer.Option("--config", "-c", help="The config file.", metavar="FILE")]
KpiOption = Annotated[str | None, typer.Option(help="The KPI's name in the config.", metavar="NAME")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one result per line, and nothing else.")]
ZoneOption = Annotated[str, typer.Option(help="The zone of times that carry none.", metavar="ZONE")]

DEFAULT_CONFIG = Path("plant.toml")
