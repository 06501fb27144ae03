"""Kills `serve` and breaks what it depends on, beside an undisturbed twin on the same simulated historian.

python -m tests.benchmarks.fault_run [--kills 100] [--store postgresql] [--seed 0]

It needs Linux and PostgreSQL. The disk that it fills is a small one of its own, in memory.
"""

import argparse
import logging
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from tests.benchmarks.fault_service import PATIENCE_SECONDS, STAGES, visits_by_stage
from tests.benchmarks.fault_site import (
    ALERTS,
    DAILY,
    KPIS,
    SECOND,
    Site,
    faults_of_content,
    faults_of_mail,
    faults_of_store,
)
from tests.support.databases import PostgreSQL, execute
from tests.support.mill import day, record, simulate_mill
from tests.support.namespaces import with_own_mounts
from tests.support.small_site import text_of

FIRST_DAY = 49
KILLS_A_DAY = 4
WHOLE_ROUND = "elsewhere in a round"
LONGER_THAN_ANY_RETRY = timedelta(minutes=61)

# While someone holds lock 1, a query for samples halts when it comes to a row at noon.
GATE = """
CREATE FUNCTION gate(ts timestamptz, val float8) RETURNS float8 STABLE LANGUAGE plpgsql AS $$ BEGIN
    IF extract(hour FROM ts) = 12 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
    RETURN val;
END $$;
CREATE VIEW gated AS SELECT ts, tag, gate(ts, val) AS val FROM history
"""


class FaultRun:
    def __init__(self, postgresql, historian, site, twin, options):
        self.postgresql, self.historian, self.site, self.twin = postgresql, historian, site, twin
        self.options, self.random = options, random.Random(options.seed)
        self.mill = simulate_mill(1000, change=FIRST_DAY - 4, freezes=range(FIRST_DAY - 2, 1000, 11))
        self.today, self.now = FIRST_DAY - 1, None
        self.aimed, self.landed, self.victims, self.refused = Counter(), Counter(), Counter(), Counter()
        record(historian, self.mill[: day(self.today)])
        execute(historian, GATE)

    def run(self):
        faults = [self.stop_database, self.stop_mail, self.refuse_one_reader, self.fill_disk, self.jump_clock]
        for number in range(1, 1000):
            left = self.options.kills - self.landed.total()
            if not left and not faults:
                break
            if left:
                # Now and then it has been down for a day, and must catch up between the kills.
                visits = self.next_day(2 if number % 7 == 3 else 1)
                self.kill(visits, min(left, KILLS_A_DAY), workers=number % self.options.workers_every == 0)
            if faults and self.options.kills * (len(faults) / 6) >= left - KILLS_A_DAY:
                self.next_day()
                faults.pop(0)()
        self.next_day()
        self.site.run_at(self.now)
        self.site.stop()
        self.twin.stop()

    def next_day(self, days=1):
        """New rows, at times a correction, and the twin's run. Gives how long its stages took."""
        if self.today % 5 == 0:
            self.mill.loc[day(self.today - 1) : day(self.today - 0.9), "feed"] += 1
        record(self.historian, self.mill[day(self.today - 1) : day(self.today + days + 0.25)])
        self.today += days
        self.now = day(self.today) + timedelta(hours=6, minutes=1)
        self.twin.run_at(self.now)
        return visits_by_stage(self.twin.service.marks)

    def retry(self):
        self.now += LONGER_THAN_ANY_RETRY
        self.site.run_at(self.now)

    def kill(self, visits, most, *, workers):
        """Two kills in three take the stages in turn, since chance alone would miss the short ones."""
        for _ in range(most):
            in_turn = min((stage for stage in STAGES if stage in visits), key=self.aimed.__getitem__)
            stage = WHOLE_ROUND if self.landed.total() % 3 == 2 else in_turn
            visit = self.random.randrange(len(visits[stage]))
            service = self.site.wake(self.now, workers=workers)
            if not service.reach(stage, visit + 1, self.random.uniform(0, visits[stage][visit])):
                return
            if workers and self.victims["serve, with a worker"] > self.victims["a worker"]:
                victim, cut_off = "a worker", service.kill_worker()
            else:
                victim, cut_off = "serve, with a worker" if workers else "serve", service.kill()
                self.site.service = None
            self.aimed[stage] += 1
            if cut_off:
                self.landed[cut_off] += 1
                self.victims[victim] += 1
            if self.landed:
                visits.pop("creating the store", None)
            self.now += LONGER_THAN_ANY_RETRY
        self.site.wake(self.now, workers=workers).finish()

    def stop_database(self):
        halted = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory'"
        with closing(sa.create_engine(self.historian, poolclass=sa.NullPool).connect()) as gate:
            gate.execute(sa.text("SELECT pg_advisory_lock(1)"))
            service, give_up = self.site.wake(self.now), time.monotonic() + PATIENCE_SECONDS
            while not execute(self.historian, halted):
                assert time.monotonic() < give_up, "no query came to the gate"
                time.sleep(0.1)
            with self.postgresql.stopped():
                service.finish()
            gate.invalidate()
        assert "ERROR energy" in self.site.log
        self.retry()

    def stop_mail(self):
        with self.site.mail.stopped():
            self.site.run_at(self.now)
            self.retry()
        assert {letter.recipient for letter in self.site.letters()} >= {DAILY, SECOND}
        self.site.mail.refuse = {SECOND: "450 4.2.2 mailbox full"}
        self.retry()
        assert {letter.recipient for letter in self.site.letters()} == {SECOND}
        self.site.mail.refuse = {}
        self.retry()

    def refuse_one_reader(self):
        """For good: that digest is reported, and only its open findings are told later."""
        self.site.mail.refuse = {SECOND: "550 5.1.1 no such user"}
        before = self.site.news()
        self.site.run_at(self.now)
        missed = [item for reader, item in self.site.news() - before if reader == DAILY]
        self.refused.update((SECOND, item) for item in missed)
        assert len(self.refused) >= len(KPIS)
        assert [(letter.recipient, letter.refused) for letter in self.site.letters()] == [(SECOND, True)]
        self.site.mail.refuse = {}

    def fill_disk(self):
        """To the last byte. Space then comes back in steps, so that one write after another fails."""
        disk = self.site.config.state_path.parent
        ballast = disk / "ballast"
        with suppress(OSError):
            ballast.write_bytes(bytes(shutil.disk_usage(disk).free))
        assert shutil.disk_usage(disk).free == 0
        self.site.run_at(self.now)
        self.retry()
        alert = " ".join(text_of(self.site.mail.messages_to(ALERTS)[-1]).split())
        assert "No space left" in alert or "disk is full" in alert
        for _ in range(self.options.disk_steps):
            os.truncate(ballast, ballast.stat().st_size - self.random.randrange(4096, 80_000))
            self.retry()
        ballast.unlink()
        self.retry()

    def jump_clock(self):
        self.site.run_at(self.now)
        for days in (400, -1, -2, -3, 0):
            self.site.run_at(self.now + timedelta(days=days, minutes=1))
        self.next_day()
        self.site.run_at(self.now)

    def faults(self):
        yield from faults_of_store(self.site)
        yield from faults_of_content(self.site, self.twin)
        yield from faults_of_mail(self.site, self.twin, self.refused, self.landed["sending"])

    def figures(self):
        results, messages = self.site.results(), self.site.copies_by_message_id()
        findings = {found.id for result in results.values() for found in result.findings}
        return {
            "simulated days": self.today - FIRST_DAY + 1,
            "kills": self.landed.total(),
            **{f"  of {victim}": count for victim, count in self.victims.items()},
            **{f"  {stage}": self.landed[stage] for stage in STAGES},
            "windows": len(results),
            "findings": len(findings),
            "windows and findings for readers to hear of": self.twin.news().total(),
            "  refused for good": self.refused.total(),
            "messages of the twin": len(self.twin.mail.messages),
            "messages": len(messages),
            "repeats with the same Message-ID": len(self.site.mail.messages) - len(messages),
        }


def fault_run(options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (disk := folder / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        postgresql = stack.enter_context(PostgreSQL().running())
        historian = postgresql.new_database()
        store = postgresql.new_database() if options.store == "postgresql" else None
        site = stack.enter_context(closing(Site(folder / "site", disk / "state", historian, store)))
        twin = stack.enter_context(closing(Site(folder / "twin", folder / "state", historian)))
        stack.callback(lambda: options.log and options.log.write_text(site.log))
        run = FaultRun(postgresql, historian, site, twin, options)
        run.run()
        return run.figures(), list(run.faults())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--store", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--workers-every", type=int, default=4, metavar="DAYS", help="rounds get worker processes"
    )
    parser.add_argument("--disk-steps", type=int, default=12, help="in which a full disk gets space back")
    parser.add_argument("--log", type=Path, help="where to keep the disturbed service's log")
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.own_mounts:
        command = with_own_mounts([sys.executable, "-m", __spec__.name, "--own-mounts", *sys.argv[1:]])
        os.execv(command[0], command)
    logging.getLogger("mail.log").disabled = True  # the SMTP server would report each client that is killed
    figures, faults = fault_run(options)
    print(
        *(f"{name}: {value}" for name, value in figures.items()), f"faults: {len(faults)}", *faults, sep="\n"
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
