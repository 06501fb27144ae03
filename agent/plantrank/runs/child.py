"""Work in a child process, which can hang, crash or leak without taking its parent along."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from plantrank.errors import PlantrankError

Event = TypeVar("Event")

_POLL_SECONDS = 0.2
_EXIT_SECONDS = 10


class ChildLostError(PlantrankError):
    """It crashed, or was ended for saying nothing for too long."""


def run_in_child(
    work: Callable[[], Iterator[Event]], silence: float, stop: Callable[[], bool]
) -> Iterator[Event]:
    """Yields what `work()` yields in a fresh process, which is killed after `silence` seconds without any.

    Once `stop()` is true it is killed too, and that is no error. Its expected errors are raised here.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child_main, args=(work, theirs))
    child.start()
    theirs.close()
    try:
        heard = time.monotonic()
        while not stop():
            if ours.poll(_POLL_SECONDS):
                event = ours.recv()
                if isinstance(event, Exception):
                    raise event
                yield event
                heard = time.monotonic()
            elif time.monotonic() - heard > silence:
                raise ChildLostError(
                    f"it made no progress for {silence:,.0f} s and was stopped; a source may hang, "
                    "or server.timeout may be too short for this KPI"
                )
    except (EOFError, ConnectionError):
        child.join(_EXIT_SECONDS)
        if child.exitcode != 0:
            hint = ": it was killed, perhaps for want of memory" if child.exitcode == -9 else ""
            raise ChildLostError(
                f"its process ended unexpectedly (exit status {child.exitcode}){hint}"
            ) from None
    finally:
        child.kill()
        child.join()
        child.close()
        ours.close()


def _child_main(work: Callable[[], Iterator[Any]], pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # they reach the whole group; the parent picks the moment
        signal.signal(number, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    if parent:
        _exit_after(parent.join)
    try:
        for event in work():
            pipe.send(event)
    except (PlantrankError, OSError) as error:
        pipe.send(error)


def end_with_parent(lifeline: Connection) -> None:
    """Call it in a worker, with the reading end of a pipe that only the parent can write to."""
    _exit_after(lifeline.recv)


def _exit_after(wait: Callable[[], Any]) -> None:
    """An orphan would keep its locks and its memory."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
