"""Work in a child process, which can hang, crash or leak without taking its parent along."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from plantrank.errors import PlantrankError

Tell = Callable[[Any], None]

_POLL_SECONDS = 0.2
_EXIT_SECONDS = 10


class ChildLostError(PlantrankError):
    """It crashed, or was ended for saying nothing for too long."""


def run_in_child(
    work: Callable[[Tell], None], tell: Tell, *, silence: float, stop: Callable[[], bool]
) -> None:
    """Call `work(tell)` in a fresh process. It is killed after `silence` seconds without telling anything.

    Once `stop()` is true it is killed too, and that is no error. A `PlantrankError` in it is raised here.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child_main, args=(work, theirs))
    child.start()
    theirs.close()
    try:
        if _listen(ours, tell, silence, stop):
            child.join(_EXIT_SECONDS)
    except (EOFError, ConnectionError):
        child.join(_EXIT_SECONDS)
        raise ChildLostError(_death(child.exitcode)) from None
    finally:
        child.kill()
        child.join()
        child.close()
        ours.close()


def _listen(pipe: Connection, tell: Tell, silence: float, stop: Callable[[], bool]) -> bool:
    """True when the work was finished."""
    heard = time.monotonic()
    while not stop():
        if pipe.poll(_POLL_SECONDS):
            kind, content = pipe.recv()
            if kind == "finished":
                return True
            if kind == "error":
                raise content
            tell(content)
            heard = time.monotonic()
        elif time.monotonic() - heard > silence:
            raise ChildLostError(
                f"it made no progress for {silence:,.0f} s and was stopped; a source may hang, "
                "or server.timeout may be too short for this KPI"
            )
    return False


def _death(exit_code: int | None) -> str:
    hint = ": it was killed, perhaps for want of memory" if exit_code == -9 else ""
    return f"its process ended unexpectedly (exit status {exit_code}){hint}"


def _child_main(work: Callable[[Tell], None], pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # they reach the whole group; the parent picks the moment
        signal.signal(number, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    if parent:
        _exit_after(parent.join)
    try:
        work(lambda event: pipe.send(("event", event)))
    except PlantrankError as error:
        pipe.send(("error", error))
    else:
        pipe.send(("finished", None))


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
