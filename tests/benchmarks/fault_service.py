"""`serve` in a process of its own, whose wall clock can be set and which tells what it is working on."""

import inspect
import multiprocessing
import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, wraps

import time_machine

from plantrank.config.plant import load_config
from plantrank.ingest.plant_data import PlantData
from plantrank.publish import delivery
from plantrank.publish.report_files import KpiReports
from plantrank.runs import kpi_run, runner
from plantrank.runs.child import run_in_child
from plantrank.serve import schedule, serving
from plantrank.store import upgrade
from plantrank.store.cache.folder import CacheFolder
from plantrank.store.health import HealthLog
from plantrank.store.outbox import Outbox
from plantrank.store.store import Store

# In the order of the work. Some lie inside others, and a kill counts for the innermost.
STAGES = {
    "creating the store": (upgrade, "upgrade"),
    "elsewhere in a round": (schedule, "work_through"),
    "pulling samples": (PlantData, "sync"),
    "committing the sample cache": (CacheFolder, "commit"),
    "analysing": (kpi_run.KpiRun, "_judge"),
    "storing a window": (Store, "save"),
    "writing a report": (KpiReports, "write"),
    "recording the run": (HealthLog, "record"),
    "writing the index": (runner, "write_index"),
    "composing digests": (runner, "deliver"),
    "storing a digest": (Outbox, "write_letter"),
    "sending": (delivery, "_send_and_record"),
    "recording a delivery": (Outbox, "record_delivery"),
}
PATIENCE_SECONDS = 600

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "tests.benchmarks.fault_warm_up"])


@dataclass(frozen=True)
class Mark:
    """A process has entered or left a stage."""

    pid: int
    stages: tuple[str, ...]  # those that it is in now, outermost first
    entered: bool
    time: float


class Service:
    """With `workers`, each round starts a fresh process as it does in production, which takes seconds.

    Without, rounds run in the service's own.
    """

    def __init__(self, config_path, now, *, workers=False):
        self.workers = workers
        self.marks = []
        self._now = now
        self._told, tell = _processes.Pipe(duplex=False)
        clock, self._clock = _processes.Pipe(duplex=False)
        self.process = _processes.Process(target=_serve, args=(config_path, now, workers, tell, clock))
        self.process.start()
        tell.close()
        clock.close()

    def set_clock(self, now):
        self._now, self.marks = now, []
        self._clock.send(now)

    def finish(self):
        """Waits until it has done what is due."""
        while self._next(PATIENCE_SECONDS) != self._now:
            pass

    def run_at(self, now):
        self.set_clock(now)
        self.finish()

    def reach(self, stage, visits, seconds):
        """Waits until `seconds` into its `visits`-th visit to `stage`. False: it finished first."""
        while visits:
            told = self._next(PATIENCE_SECONDS)
            if told == self._now:
                return False
            visits -= isinstance(told, Mark) and told.entered and told.stages[-1] == stage
        with suppress(TimeoutError):
            while self._next(told.time + seconds - time.monotonic()) != self._now:
                pass
            return False
        return True

    def kill(self):
        """Gives the stage in which the work was cut off, or None if there was none."""
        self.process.kill()
        return self._close()

    def kill_worker(self):
        """The same for the process that is at work, which the service outlives."""
        worker = self.marks[-1].pid
        if _innermost(self.marks):
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        self.finish()
        return _innermost([mark for mark in self.marks if mark.pid == worker])

    def stop(self):
        self.process.terminate()
        self._close()
        return self.process.exitcode

    def _close(self):
        with suppress(EOFError):  # it comes once any worker has ended too
            while True:
                self._next(PATIENCE_SECONDS)
        self.process.join()
        self._told.close()
        self._clock.close()
        return _innermost(self.marks)

    def _next(self, seconds):
        if not self._told.poll(max(seconds, 0)):
            raise TimeoutError("the service says nothing")
        told = self._told.recv()
        if isinstance(told, Mark):
            self.marks.append(told)
        return told


def _innermost(marks):
    return marks[-1].stages[-1] if marks and marks[-1].stages else None


def visits_by_stage(marks):
    """How many seconds each visit to each stage took."""
    visits, entries = {}, []
    for mark in marks:
        if mark.entered:
            entries.append(mark)
        else:
            entry = entries.pop()
            visits.setdefault(entry.stages[-1], []).append(mark.time - entry.time)
    return visits


def _serve(config_path, now, workers, tell, clock):
    with config_path.with_name("log").open("a") as log:
        os.dup2(log.fileno(), 2)
    traveller = time_machine.travel(now).start()
    _mark_stages(tell)
    unanswered = [now]

    def follow_clock():
        with suppress(EOFError):
            while True:
                traveller.move_to(later := clock.recv())
                unanswered.append(later)
        os._exit(1)  # whoever set the clock is gone

    def tick(self, tick=schedule.Schedule.tick):
        times = unanswered[:]
        tick(self)
        for answered in times:
            unanswered.remove(answered)
            tell.send(answered)

    def run_round(work, *limits):
        return run_in_child(partial(_work, work, time.time(), tell), *limits) if workers else work()

    threading.Thread(target=follow_clock, daemon=True).start()
    schedule.Schedule.tick, schedule.run_in_child = tick, run_round
    serving.serve(load_config(config_path))


def _work(work, now, tell):
    time_machine.travel(now).start()
    _mark_stages(tell)
    return work()


def _mark_stages(tell):
    stages = []

    @contextmanager
    def inside(stage):
        stages.append(stage)
        tell.send(Mark(os.getpid(), tuple(stages), True, time.monotonic()))
        try:
            yield
        finally:
            stages.pop()
            tell.send(Mark(os.getpid(), tuple(stages), False, time.monotonic()))

    def marked(stage, function):
        @wraps(function)
        def generate(*arguments, **options):
            with inside(stage):
                return (yield from function(*arguments, **options))

        return generate if inspect.isgeneratorfunction(function) else inside(stage)(function)

    for stage, (owner, name) in STAGES.items():
        setattr(owner, name, marked(stage, getattr(owner, name)))
