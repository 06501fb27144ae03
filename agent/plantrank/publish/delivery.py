"""Empties the outbox: writes the digests that are due, and tries every message that waits."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.publish.audience import WEBHOOK, all_recipients
from plantrank.publish.digests import compose
from plantrank.publish.mail import ChannelError, RejectedError, build_message, send_message
from plantrank.publish.webhooks import build_post, send_post
from plantrank.store.outbox import Letter
from plantrank.store.store import Store
from plantrank_reports.digest import Digest

log = logging.getLogger(__name__)

_RECEIPT = "receipt"  # names the letter that was accepted, until the store has recorded that


def deliver(config: Config, store: Store) -> list[str]:
    """Gives a line for each thing that kept a message back. One recipient never holds up another."""
    recipients = all_recipients(config)
    if not recipients:
        return []
    receipt = config.state_path / _RECEIPT
    receipt.parent.mkdir(parents=True, exist_ok=True)
    receipt.touch()
    for letter in store.outbox.letters(recipients):
        if receipt.read_bytes() == _receipt_for(letter):
            store.outbox.record_delivery(letter)
    _keep_receipt(config, None)  # this also claims the file's space
    return _write_letters(config, store, recipients) + _send_letters(config, store, recipients)


def _write_letters(config: Config, store: Store, recipients: set[str]) -> list[str]:
    by_recipient = defaultdict(list)
    for notice in store.outbox.notices(recipients):
        by_recipient[notice.recipient].append(notice)
    problems = []
    for recipient, notices in by_recipient.items():
        try:
            composed = compose(config, store, notices)
            store.outbox.replace_notices(notices, composed and build_letter(config, recipient, *composed))
        except Exception as error:  # the notices stay, for the next try
            problems.append(f"the digest for {recipient} could not be written: {error}")
    return problems


def build_letter(config: Config, recipient: str, digest: Digest, reports: Sequence[Path]) -> bytes:
    if config.email and not recipient.startswith(WEBHOOK):
        return build_message(config.email, recipient, digest, reports, utc_now())
    return build_post(digest)


def _send_letters(config: Config, store: Store, recipients: set[str]) -> list[str]:
    held_up: dict[str, str] = {}  # why, by recipient or for all "email": later letters wait their turn
    problems = defaultdict(list)
    for letter in store.outbox.letters(recipients):
        if letter.refused:
            continue
        channel = letter.recipient if letter.recipient.startswith(WEBHOOK) else "email"
        error, for_good = held_up.get(channel) or held_up.get(letter.recipient), False
        try:
            if not error:
                _send_and_record(config, store, letter)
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


def _send_and_record(config: Config, store: Store, letter: Letter) -> None:
    send_letter(config, letter.recipient, store.outbox.start_try(letter))
    _keep_receipt(config, letter)
    store.outbox.record_delivery(letter)
    _keep_receipt(config, None)
    log.info("sent a digest to %s", letter.recipient)


def send_letter(config: Config, recipient: str, content: bytes) -> None:
    if config.email and not recipient.startswith(WEBHOOK):
        send_message(config.email, config.folder, recipient, content)
    else:
        send_post(config.webhooks[recipient.removeprefix(WEBHOOK)], config.folder, content)


def _keep_receipt(config: Config, letter: Letter | None) -> None:
    """The file keeps one size and is overwritten in place, which works on a full disk too."""
    with (config.state_path / _RECEIPT).open("r+b") as file:
        file.write(_receipt_for(letter) if letter else bytes(sha256().digest_size))


def _receipt_for(letter: Letter) -> bytes:
    """Its id is not enough: SQLite gives a deleted letter's id to the next."""
    return sha256(f"{letter.id} {letter.recipient} {letter.created_at.isoformat()}".encode()).digest()
