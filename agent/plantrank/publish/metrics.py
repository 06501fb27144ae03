"""Reads the metrics from the store, so that they are right after a restart."""

from datetime import datetime
from importlib.metadata import version

from plantrank.config.cron import next_fire
from plantrank.config.plant import Config
from plantrank.publish.audience import all_recipients
from plantrank.store.health import Health
from plantrank.store.state import write_whole
from plantrank.store.store import Store
from plantrank_reports.metrics import KpiState, ServiceState, render_metrics


def scrape(config: Config, store: Store) -> str:
    health, recipients = store.health.by_kpi(), all_recipients(config)
    state = ServiceState(
        version("plantrank"),
        [_kpi_state(config, store, kpi, health.get(kpi, Health())) for kpi in config.kpis],
        store.outbox.waiting_since(recipients),
        sum(letter.refused for letter in store.outbox.letters(recipients)),
    )
    return render_metrics(state, config.metrics.max_players)


def write_textfile(config: Config, store: Store) -> list[str]:
    """For node_exporter, where the config asks for it. Gives what went wrong."""
    if config.metrics.textfile:
        path = config.folder / config.metrics.textfile
        try:
            write_whole(path, scrape(config, store))
        except OSError as error:
            return [f"the metrics could not be written to {path}: {error.strerror}"]
    return []


def _kpi_state(config: Config, store: Store, kpi: str, health: Health) -> KpiState:
    return KpiState(
        kpi,
        store.latest_summary(kpi),
        last_run=health.last_run,
        last_success=health.last_success,
        success_due=health.last_success and _success_due(config, kpi, health.last_success),
        duration_seconds=health.duration_seconds,
        last_sample=health.last_sample,
        data_age_seconds=_data_age(health),
        failures=health.failures,
        failed=health.failed,
        stale=health.stale,
    )


def _data_age(health: Health) -> float | None:
    """A run that failed did not learn it."""
    if health.failed or not (health.last_run and health.last_sample):
        return None
    return max(0.0, (health.last_run - health.last_sample).total_seconds())


def _success_due(config: Config, kpi: str, last_success: datetime) -> datetime:
    """Lets one alert rule serve hourly, daily and weekday schedules alike."""
    settings, zone = config.kpis[kpi], config.clock.zone
    second = next_fire(settings.schedule, zone, next_fire(settings.schedule, zone, last_success))
    return second + settings.wait_for_data + config.server.timeout
