"""Empties the outbox: writes the digests that are due, and tries every message that waits."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.publish.audience import WEBHOOK, all_recipients
from plantrank.publish.digests import compose
from plantrank.publish.mail import ChannelError, RejectedError, build_message, send_message
from plantrank.publish.receipt import Receipt
from plantrank.publish.webhooks import build_post, send_post
from plantrank.store.outbox import Letter, Notice
from plantrank.store.store import Store
from plantrank_reports.digest import Digest

log = logging.getLogger(__name__)


def deliver(config: Config, store: Store) -> list[str]:
    """Gives a line for each thing that kept a message back. One recipient never holds up another."""
    recipients = all_recipients(config)
    if not recipients:
        return []
    receipt = Receipt(config.state_path)
    for letter in filter(receipt.is_for, store.outbox.letters(recipients)):
        store.outbox.record_delivery(letter)
    receipt.clear()
    return _write_letters(config, store, recipients) + _send_letters(config, store, recipients, receipt)


def _write_letters(config: Config, store: Store, recipients: set[str]) -> list[str]:
    by_recipient = defaultdict(list)
    for notice in store.outbox.notices(recipients):
        by_recipient[notice.recipient].append(notice)
    problems = []
    for recipient, notices in by_recipient.items():
        try:
            store.outbox.replace_notices(notices, _content(config, store, recipient, notices))
        except Exception as error:  # the notices stay, for the next try
            problems.append(f"the digest for {recipient} could not be written: {error}")
    return problems


def _content(config: Config, store: Store, recipient: str, notices: list[Notice]) -> bytes | None:
    composed = compose(config, store, notices)
    return composed and build_letter(config, recipient, *composed, store.now())


def build_letter(
    config: Config, recipient: str, digest: Digest, reports: Sequence[Path], now: datetime
) -> bytes:
    if config.email and not recipient.startswith(WEBHOOK):
        return build_message(config.email, recipient, digest, reports, now)
    return build_post(digest)


def _send_letters(config: Config, store: Store, recipients: set[str], receipt: Receipt) -> list[str]:
    held_up: dict[str, str] = {}  # why, by recipient or for all "email": later letters wait their turn
    problems = defaultdict(list)
    for letter in store.outbox.letters(recipients):
        if letter.refused:
            continue
        channel = letter.recipient if letter.recipient.startswith(WEBHOOK) else "email"
        error, for_good = held_up.get(channel) or held_up.get(letter.recipient), False
        try:
            if not error:
                _send_and_record(config, store, letter, receipt)
                continue
        except ChannelError as failure:
            error = held_up[channel] = str(failure)
        except RejectedError as rejection:
            error, for_good = str(rejection), rejection.for_good
            held_up |= {} if for_good else {letter.recipient: error}
        store.outbox.record_error(letter, error, refused=for_good)
        outcome = "was refused" if for_good else "is kept and will be tried again"
        problems[f"{outcome}: {error}"].append(letter.recipient)
    return [f"the digest for {', '.join(dict.fromkeys(names))} {what}" for what, names in problems.items()]


def _send_and_record(config: Config, store: Store, letter: Letter, receipt: Receipt) -> None:
    send_letter(config, letter.recipient, store.outbox.start_try(letter))
    receipt.keep(letter)
    store.outbox.record_delivery(letter)
    receipt.clear()
    log.info("sent a digest to %s", letter.recipient)


def send_letter(config: Config, recipient: str, content: bytes) -> None:
    if config.email and not recipient.startswith(WEBHOOK):
        send_message(config.email, config.folder, recipient, content)
    else:
        send_post(config.webhooks[recipient.removeprefix(WEBHOOK)], config.folder, content)
