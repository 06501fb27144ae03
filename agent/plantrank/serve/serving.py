"""`serve`: the scheduler and the HTTP server, until a signal says to stop."""

import logging
import signal
import time

from plantrank.config.plant import Config
from plantrank.serve.logs import start_logging
from plantrank.serve.schedule import Schedule
from plantrank.serve.web import serving_http
from plantrank.store.state import holding_lock
from plantrank.store.store import open_store

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    start_logging(config.server.log_format)
    # Not an Event: a handler that took its lock could wait on the thread that it interrupted.
    caught: list[int] = []
    for name in ("SIGTERM", "SIGINT", "SIGBREAK"):  # the last is how Windows stops a console service
        if number := getattr(signal, name, None):
            signal.signal(number, lambda number, _: caught.append(number))
    with (
        holding_lock(config, "serve", "another `plantrank serve`"),
        open_store(config) as store,
        serving_http(config, store) as server,
    ):
        log.info("listening on %s port %d", *server.server_address[:2])
        schedule = Schedule(config, store, lambda: bool(caught))
        while not caught:
            try:
                schedule.tick()
            except Exception:
                log.exception("the round failed")
            time.sleep(0.2)
    log.info("stopped")
