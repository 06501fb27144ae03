"""One round of `serve`: the KPIs that are due, and then the outbox."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.delivery import deliver
from plantrank.publish.metrics import write_textfile
from plantrank.serve.logs import start_logging
from plantrank.store.state import place_compile_cache, working_store
from plantrank.store.store import Now, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Event:
    kind: Literal["working", "done", "waiting", "failed", "sending"]
    kpi: str = ""
    trouble: str | None = None


@dataclass(frozen=True)
class Round:
    config: Config
    due: Mapping[str, datetime]  # when each KPI's schedule fired
    now: Now

    def run(self, tell: Callable[[Event], None]) -> None:
        try:
            with working_store(self.config, self.now) as store:
                problems = self._judge(store, tell) if self.due else []
                tell(Event("sending"))
                problems += deliver(self.config, store) + write_textfile(self.config, store)
        except OSError as error:
            raise PlantrankError(str(error)) from None
        for problem in problems:
            log.error("%s", problem)

    def run_as_child(self, tell: Callable[[Event], None]) -> None:
        start_logging(self.config.server.log_format)
        place_compile_cache(self.config)
        self.run(tell)

    def _judge(self, store: Store, tell: Callable[[Event], None]) -> list[str]:
        # Neither the service itself nor a round that only sends mail should load the models.
        from plantrank.runs.catch_up import catch_up
        from plantrank.runs.site_run import open_site_run

        def working(kpi: str, *_: int) -> None:
            tell(Event("working", kpi))

        with open_site_run(self.config, store) as site:
            for kpi, fired in self.due.items():
                working(kpi)
                with site.attempt(kpi, partial(working, kpi)) as run:
                    run.outcome = catch_up(run, fired)
                attempt = run.outcome
                if attempt.trouble:
                    level = logging.ERROR if attempt.failed else logging.WARNING
                    log.log(level, "%s", attempt.trouble, extra={"kpi": kpi})
                if attempt.waiting:
                    log.info("waiting for its source to deliver the window", extra={"kpi": kpi})
                if attempt.failed:
                    tell(Event("failed", kpi, attempt.trouble))
                else:
                    tell(Event("waiting" if attempt.waiting else "done", kpi))
            return site.tidy()
