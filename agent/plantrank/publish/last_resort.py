"""Tells of failed runs that the outbox cannot carry, because the disk is full or the store is away."""

import logging
from collections.abc import Mapping

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.publish.delivery import build_letter, send_letter
from plantrank.store.database import StoreError
from plantrank.store.store import Store
from plantrank_reports.digest import render_digest
from plantrank_reports.narrative.verdict import Trouble
from plantrank_reports.site import Health

log = logging.getLogger(__name__)


class LastResort:
    """With nowhere to write, it remembers in memory who has been told."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._told: dict[str, set[str]] = {}  # by KPI

    def forget(self, kpi: str) -> None:
        """It works again, so its next failure is news."""
        self._told.pop(kpi, None)

    def tell(self, troubles: Mapping[str, str]) -> None:
        """`troubles` says, by KPI, why its run has just failed. Each reader hears of a KPI once."""
        if not troubles or self._outbox_carries(troubles):
            return
        for recipient in sorted(all_recipients(self._config)):
            untold = [
                Trouble(kpi, trouble)
                for kpi, trouble in troubles.items()
                if recipient in set(audience_of(self._config, kpi).everyone) - self._told.get(kpi, set())
            ]
            if untold and self._send(recipient, untold):
                for failure in untold:
                    self._told.setdefault(failure.kpi, set()).add(recipient)

    def _outbox_carries(self, troubles: Mapping[str, str]) -> bool:
        recipients, outbox = all_recipients(self._config), self._store.outbox
        try:
            health = self._store.health.by_kpi()
            untried = [letter for letter in outbox.letters(recipients) if not (letter.tries or letter.error)]
            recorded = all(health.get(kpi, Health()).failed for kpi in troubles)
            return recorded and not untried and all(notice.letter for notice in outbox.notices(recipients))
        except StoreError:
            return False

    def _send(self, recipient: str, failures: list[Trouble]) -> bool:
        content = build_letter(self._config, recipient, render_digest([], failures), [])
        try:
            send_letter(self._config, recipient, content)
        except PlantrankError as error:
            log.error("%s could not be told of the failure: %s", recipient, error)
            return False
        log.info("told %s of the failure, without the outbox", recipient)
        return True
