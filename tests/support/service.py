"""`serve`'s schedule on the `clock` fixture, with its rounds in this process."""

from contextlib import closing
from datetime import timedelta
from itertools import pairwise
from unittest.mock import patch

from plantrank.config.clock import utc_now
from plantrank.runs import runner
from plantrank.runs.child import ChildLostError
from plantrank.runs.requests import Progress
from plantrank.serve.schedule import Schedule
from tests.support.small_site import day


class Service:
    def __init__(self, site, store, clock):
        self.site, self.store, self.clock = site, store, clock
        self.rounds = []  # when, and for which KPIs
        self.crashes = set()
        self.restart()

    def restart(self):
        self.schedule = Schedule(self.site.config, self.store)

    def run_round(self, work, *_):
        self.rounds.append((utc_now(), list(work.args[1])))
        with closing(runner.work_through(*work.args)) as events:
            for event in events:
                yield event
                if isinstance(event, Progress) and event.kpi in self.crashes:
                    raise ChildLostError("its process ended unexpectedly")

    def tick(self):
        with patch("plantrank.serve.schedule.run_in_child", self.run_round):
            self.schedule.tick()

    def at(self, number, hour=6):
        self.clock.move_to(day(number) + timedelta(hours=hour))
        self.tick()

    def live(self, minutes):
        for _ in range(minutes):
            self.clock.shift(timedelta(minutes=1))
            self.tick()

    def days(self, kpi="energy"):
        return [(entry.window_end - day(0)).days for entry in self.store.entries(kpi)]

    def waits(self):
        return [(later - earlier).seconds // 60 for (earlier, _), (later, _) in pairwise(self.rounds)]
