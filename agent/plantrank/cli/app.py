"""The `plantrank` command, and how its errors become messages and exit statuses."""

import os
import sys
from io import TextIOWrapper

import typer

from plantrank.cli import analysis_commands, data_commands, service_commands
from plantrank.errors import PlantrankError, UsageError

app = typer.Typer(
    help="Which historian tags move a KPI, whether that changed, and whether to believe it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
    rich_markup_mode=None,
)
for commands in (analysis_commands, data_commands, service_commands):
    app.add_typer(commands.app)


def console() -> None:
    """The program itself, which may set up its process as a library must not."""
    if sys.argv[1:2] in (["run"], ["backfill"], ["serve"]):
        # Arrow's own pool is quicker on one large file, but keeps what it frees.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stream in (sys.stdout, sys.stderr):  # Windows gives a file or a pipe a code page that lacks "Δ"
        if isinstance(stream, TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.modules.setdefault("matplotlib", None)  # type: ignore[arg-type]  # or shap loads it, for no plot
    main()


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="plantrank")
    except (PlantrankError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, UsageError) else 1) from None
