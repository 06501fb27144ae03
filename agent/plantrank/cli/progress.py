"""Progress of long work, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 60


@contextmanager
def window_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; elsewhere a line a minute, so that short work prints nothing."""
    console = Console(stderr=True)
    columns = (
        "Windows",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    bar = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
    task = bar.add_task("", total=None)
    first: tuple[int, float] | None = None  # the first window also pays for the pull and the baseline
    last_line = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal first, last_line
        now, left = time.monotonic(), ""
        if first and done > first[0]:
            seconds = (now - first[1]) / (done - first[0]) * (total - done)
            left = f"about {timedelta(seconds=round(seconds))} left"
        elif done and not first:
            first = done, now
        bar.update(task, completed=done, total=total, description=left)
        if bar.disable and left and now - last_line >= _SECONDS_BETWEEN_LINES:
            console.print(f"{done:,} of {total:,} windows, {left}")
            last_line = now

    if bar.disable:
        yield show
    else:
        with bar:
            yield show
