"""What people have yet to be told: notices, and the digests made of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Table, select

from plantrank.config.clock import utc_now
from plantrank.store.database import Database
from plantrank.store.schema import EVERYONE, notices, outbox


@dataclass(frozen=True)
class Audience:
    """Who hears of one KPI: email addresses, and webhooks' names."""

    everyone: tuple[str, ...] = ()  # hear of new findings and of trouble
    every_run: tuple[str, ...] = ()  # those of them who also hear when all is well


NOBODY = Audience()


About = Literal["window", "finding", "trouble"]


@dataclass(frozen=True)
class Notice:
    """A window was judged, a finding is news in it, or the KPI is in trouble."""

    id: int
    recipient: str
    created_at: datetime
    kpi: str
    window_end: datetime | None
    finding: str | None
    about: About
    letter: int | None


@dataclass(frozen=True)
class Letter:
    """One digest for one recipient, not yet accepted.

    It is written afresh from its notices for every try, so that late mail tells how things stand now.
    One that is `in_doubt` may have been accepted, so it is repeated as it is, with its Message-ID.
    """

    id: int
    recipient: str
    created_at: datetime
    tries: int
    refused: bool  # for good: it is not tried again
    error: str | None
    in_doubt: bool


def add_notices(
    connection: Connection,
    recipients: Iterable[str],
    about: About,
    kpi: str,
    end: datetime | None,
    **more: Any,
) -> None:
    notice = {"created_at": utc_now(), "about": about, "kpi": kpi, "window_end": end, **more}
    for recipient in recipients:
        connection.execute(notices.insert().values(recipient=recipient, **notice))


def not_yet_told(connection: Connection, recipients: Iterable[str], **notice: Any) -> list[str]:
    """Those of the recipients who have no such notice, sent or waiting."""
    told = set(connection.scalars(select(notices.c.recipient).filter_by(**notice)))
    return [] if EVERYONE in told else [recipient for recipient in recipients if recipient not in told]


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def notices(self, recipients: Collection[str]) -> list[Notice]:
        """Those that a new letter has to carry."""
        in_doubt = select(outbox.c.id).where(outbox.c.in_doubt)
        free = notices.c.letter.is_(None) | notices.c.letter.not_in(in_doubt)
        return self._read(Notice, notices, notices.c.recipient.in_(recipients), ~notices.c.sent, free)

    def letters(self, recipients: Collection[str]) -> list[Letter]:
        return self._read(Letter, outbox, outbox.c.recipient.in_(recipients))

    def _read(self, kind: Any, table: Table, *conditions: Any) -> list[Any]:
        """Oldest first."""
        query = select(*(table.c[field.name] for field in fields(kind))).where(*conditions)
        return [kind(*row) for row in self._database.read(query.order_by(table.c.id))]

    def waiting_since(self, recipients: Collection[str]) -> list[datetime]:
        """A time for each message that is still to go out, whether or not it has been written yet."""
        to_write = {notice.recipient: notice.created_at for notice in reversed(self.notices(recipients))}
        return [*(one.created_at for one in self.letters(recipients) if one.in_doubt), *to_write.values()]

    def write_letter(self, recipient: str, carried: Sequence[Notice], content: bytes | None) -> Letter | None:
        """In place of the recipient's unsent one. Their other waiting notices have nothing left to say."""
        carried_ids = {notice.id for notice in carried}
        moot = {notice.id for notice in self.notices([recipient])} - carried_ids
        unsent = {"recipient": recipient, "in_doubt": False, "refused": False}
        with self._database.writing() as connection:
            tries = connection.scalar(select(outbox.c.tries).filter_by(**unsent)) or 0
            connection.execute(outbox.delete().filter_by(**unsent))
            connection.execute(notices.delete().where(notices.c.id.in_(moot)))
            if content is None:
                return None
            letter = outbox.insert().values(
                **unsent, created_at=carried[0].created_at, tries=tries, content=content
            )
            letter_id = connection.scalar(letter.returning(outbox.c.id))
            connection.execute(notices.update().where(notices.c.id.in_(carried_ids)).values(letter=letter_id))
        return self.letters([recipient])[-1]

    def start_try(self, letter: Letter) -> bytes:
        """Gives its content. The try is recorded first, so a full store stops it and never repeats it."""
        with self._database.writing() as connection:
            connection.execute(
                outbox.update().filter_by(id=letter.id).values(tries=letter.tries + 1, in_doubt=True)
            )
            return connection.execute(select(outbox.c.content).filter_by(id=letter.id)).scalar_one()

    def record_delivery(self, letter: Letter) -> None:
        with self._database.writing() as connection:
            connection.execute(notices.delete().filter_by(letter=letter.id, about="window"))
            connection.execute(notices.update().filter_by(letter=letter.id).values(letter=None, sent=True))
            connection.execute(outbox.delete().filter_by(id=letter.id))
            connection.execute(outbox.delete().filter_by(recipient=letter.recipient, refused=True))

    def record_error(self, letter: Letter, error: str, *, in_doubt: bool) -> None:
        with self._database.writing() as connection:
            # One that an earlier release wrote has no notices to be written from again.
            in_doubt |= not connection.execute(select(notices).filter_by(letter=letter.id)).first()
            connection.execute(outbox.update().filter_by(id=letter.id).values(error=error, in_doubt=in_doubt))

    def record_refusal(self, letter: Letter, error: str) -> None:
        """For good. Its news counts as untold, so the next run tries again what is still open."""
        refused = {"error": error, "refused": True, "in_doubt": False, "content": b""}
        with self._database.writing() as connection:
            connection.execute(outbox.delete().filter_by(recipient=letter.recipient, refused=True))
            connection.execute(outbox.update().filter_by(id=letter.id).values(refused))
            connection.execute(notices.delete().filter_by(letter=letter.id))

    def forget_undeliverable(self, recipients: Collection[str], before: datetime) -> None:
        """Drops old refusals, and old mail for anyone who is no longer among the `recipients`."""
        hopeless = outbox.c.refused | outbox.c.recipient.not_in(recipients)
        old = select(outbox.c.id).where(hopeless, outbox.c.created_at < before)
        unwanted = notices.c.recipient.not_in(recipients) & ~notices.c.sent & (notices.c.created_at < before)
        with self._database.writing() as connection:
            connection.execute(notices.update().where(notices.c.letter.in_(old)).values(letter=None))
            connection.execute(outbox.delete().where(outbox.c.id.in_(old)))
            connection.execute(notices.delete().where(unwanted))
