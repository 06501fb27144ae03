"""What the commands share: options, loading the config, and printing results as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantrank.errors import UsageError

if TYPE_CHECKING:
    from plantrank.config.plant import Config
    from plantrank_reports.result import Result

ConfigOption = Annotated[Path, typer.Option("--config", "-c", help="The config file.", metavar="FILE")]
KpiOption = Annotated[str | None, typer.Option(help="The KPI's name in the config.", metavar="NAME")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one result per line, and nothing else.")]
ZoneOption = Annotated[str, typer.Option(help="The zone of times that carry none.", metavar="ZONE")]

DEFAULT_CONFIG = Path("plant.toml")


def load(path: Path, *, for_models: bool = False) -> Config:
    """`for_models` also says where compiled code is kept, which must come before numba is imported."""
    from plantrank.config.plant import load_config

    config = load_config(path)
    if for_models:
        from plantrank.store.state import place_compile_cache

        place_compile_cache(config)
    return config


@contextmanager
def about_option(name: str) -> Iterator[None]:
    """A value that cannot be read becomes an error that names its option."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def print_json(results: Iterable[Result]) -> None:
    for result in results:
        print(json.dumps(result.to_dict()))
