"""Who hears of what, by the config. A recipient is an email address, or a webhook."""

from plantrank.config.delivery import EmailSettings
from plantrank.config.plant import Config
from plantrank.store.outbox import Audience

WEBHOOK = "webhook:"  # before its name; no address holds a colon


def audience_of(config: Config, kpi: str) -> Audience:
    every_run = [WEBHOOK + name for name, hook in config.webhooks.items() if hook.send == "every_run"]
    alerts = [WEBHOOK + name for name in config.webhooks]
    if email := config.email:
        own = config.kpis[kpi]
        alerts += email.alerts_to if own.alerts_to is None else own.alerts_to
        # Someone whom this KPI names for alerts only is not sent its every run by the general list.
        every_run += [to for to in email.to if to not in (own.alerts_to or ())] if own.to is None else own.to
    return Audience(tuple(dict.fromkeys(every_run + alerts)), tuple(dict.fromkeys(every_run)))


def all_recipients(config: Config) -> set[str]:
    return {recipient for kpi in config.kpis for recipient in audience_of(config, kpi).everyone}


def mail_settings(config: Config, recipient: str) -> EmailSettings | None:
    """None for a webhook."""
    return None if recipient.startswith(WEBHOOK) else config.email
