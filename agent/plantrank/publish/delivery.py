"""Empties the outbox: writes the digests that are due, and tries every message that waits."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.audience import WEBHOOK, all_recipients, mail_settings
from plantrank.publish.digests import compose, gather
from plantrank.publish.mail import (
    ChannelError,
    CutOffError,
    MessageRefusedError,
    RejectedError,
    UnknownMailboxError,
    build_message,
    send_message,
)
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
    down: dict[str, str] = {}  # why, for "email" or a webhook
    problems = defaultdict(list)
    for recipient in sorted(recipients):
        for problem in _deliver_to(config, store, recipient, down):
            problems[problem].append(recipient)
    return [f"the digest for {', '.join(dict.fromkeys(names))} {what}" for what, names in problems.items()]


def _deliver_to(config: Config, store: Store, recipient: str, down: dict[str, str]) -> Iterator[str]:
    """Yields what became of each letter that did not go out."""
    letters = [letter for letter in store.outbox.letters([recipient]) if not letter.refused]
    errors = [_try(config, store, letter, down) for letter in letters if letter.in_doubt]
    notices = store.outbox.notices([recipient])
    email = mail_settings(config, recipient)
    rooms = [email.attachments_mb * 1_000_000, 0] if email else [None]  # for attachments, at each try
    error = None
    for room in rooms if notices or letters else ():
        try:
            contents = gather(config, store, recipient, notices)
            digest, reports = compose(config, contents, room)
            content = build_letter(config, recipient, digest, reports) if contents.notices else None
            letter = store.outbox.write_letter(recipient, contents.notices, content)
        except Exception as failure:  # the notices stay, for the next try
            yield f"could not be written: {failure}"
            break
        error = letter and _try(config, store, letter, down)
        # A server that refuses the message, as too large or by a filter, may take it without attachments.
        if not (reports and isinstance(error, MessageRefusedError)):
            break
    for failed in filter(None, [*errors, error]):
        final = isinstance(failed, UnknownMailboxError)
        yield f"{'was refused' if final else 'is kept and will be tried again'}: {failed}"


def _try(config: Config, store: Store, letter: Letter, down: dict[str, str]) -> PlantrankError | None:
    channel = letter.recipient if letter.recipient.startswith(WEBHOOK) else "email"
    try:
        if channel in down:
            raise ChannelError(down[channel])
        _send_and_record(config, store, letter)
    except UnknownMailboxError as error:
        store.outbox.record_refusal(letter, str(error))
        return error
    except (ChannelError, RejectedError) as error:
        if isinstance(error, ChannelError):
            down[channel] = str(error)
        still_in_doubt = letter.in_doubt and not isinstance(error, MessageRefusedError)
        store.outbox.record_error(
            letter, str(error), in_doubt=still_in_doubt or isinstance(error, CutOffError)
        )
        return error
    return None


def build_letter(config: Config, recipient: str, digest: Digest, reports: Sequence[Path]) -> bytes:
    if email := mail_settings(config, recipient):
        return build_message(email, recipient, digest, reports, utc_now())
    return build_post(digest)


def _send_and_record(config: Config, store: Store, letter: Letter) -> None:
    send_letter(config, letter.recipient, store.outbox.start_try(letter))
    _keep_receipt(config, letter)
    store.outbox.record_delivery(letter)
    _keep_receipt(config, None)
    log.info("sent a digest to %s", letter.recipient)


def send_letter(config: Config, recipient: str, content: bytes) -> None:
    if email := mail_settings(config, recipient):
        send_message(email, config.folder, recipient, content)
    else:
        send_post(config.webhooks[recipient.removeprefix(WEBHOOK)], config.folder, content)


def _keep_receipt(config: Config, letter: Letter | None) -> None:
    """The file keeps one size and is overwritten in place, which works on a full disk too."""
    with (config.state_path / _RECEIPT).open("r+b") as file:
        file.write(_receipt_for(letter) if letter else bytes(sha256().digest_size))


def _receipt_for(letter: Letter) -> bytes:
    """Its id is not enough: SQLite gives a deleted letter's id to the next."""
    return sha256(f"{letter.id} {letter.recipient} {letter.created_at.isoformat()}".encode()).digest()
