"""What people have yet to be told: notices, and the digests made of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from plantrank.config.clock import utc_now
from plantrank.store.database import Database
from plantrank.store.schema import notices, outbox


@dataclass(frozen=True)
class Audience:
    """Who hears of one KPI: email addresses, and webhooks' names."""

    everyone: tuple[str, ...] = ()  # hear of new findings and of trouble
    every_run: tuple[str, ...] = ()  # those of them who also hear when all is well


NOBODY = Audience()


@dataclass(frozen=True)
class Notice:
    """A window was judged, a finding is news in it, or the KPI is in trouble."""

    id: int
    recipient: str
    created_at: datetime
    kpi: str
    window_end: datetime | None
    finding: str | None
    trouble: str | None
    failed: bool | None


@dataclass(frozen=True)
class Letter:
    """One digest for one recipient, not yet accepted."""

    id: int
    recipient: str
    created_at: datetime
    tries: int
    refused: bool  # for good: it is not tried again
    error: str | None


def add_notice(connection: Connection, recipients: Iterable[str], **about: Any) -> None:
    for recipient in recipients:
        connection.execute(notices.insert().values(recipient=recipient, created_at=utc_now(), **about))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def notices(self, recipients: Collection[str]) -> list[Notice]:
        query = select(notices).where(notices.c.recipient.in_(recipients)).order_by(notices.c.id)
        with self._database.reading() as connection:
            return [Notice(*row) for row in connection.execute(query)]

    def replace_notices(self, gathered: Sequence[Notice], content: bytes | None) -> None:
        """Turn one recipient's notices into a letter, or into nothing where nothing is left to say."""
        first = gathered[0]
        with self._database.writing() as connection:
            connection.execute(notices.delete().where(notices.c.id.in_([one.id for one in gathered])))
            if content is not None:
                letter = {"recipient": first.recipient, "created_at": first.created_at}
                connection.execute(outbox.insert().values(**letter, tries=0, refused=False, content=content))

    def letters(self, recipients: Collection[str]) -> list[Letter]:
        """Oldest first."""
        columns = [column for column in outbox.c if column is not outbox.c.content]
        query = select(*columns).where(outbox.c.recipient.in_(recipients)).order_by(outbox.c.id)
        with self._database.reading() as connection:
            return [Letter(*row) for row in connection.execute(query)]

    def waiting_since(self, recipients: Collection[str]) -> list[datetime]:
        """A time for each message that is still to go out, whether or not it has been written yet."""
        unwritten = {notice.recipient: notice.created_at for notice in reversed(self.notices(recipients))}
        written = [letter.created_at for letter in self.letters(recipients) if not letter.refused]
        return [*written, *unwritten.values()]

    def start_try(self, letter: Letter) -> bytes:
        """Gives its content. It writes first: a store too full to record a delivery must not repeat it."""
        with self._database.writing() as connection:
            connection.execute(outbox.update().filter_by(id=letter.id).values(tries=letter.tries + 1))
            return connection.execute(select(outbox.c.content).where(outbox.c.id == letter.id)).scalar_one()

    def record_delivery(self, letter: Letter) -> None:
        """Also forgets the recipient's earlier refusals: the address works again."""
        settled = (outbox.c.id == letter.id) | (outbox.c.refused & (outbox.c.recipient == letter.recipient))
        with self._database.writing() as connection:
            connection.execute(outbox.delete().where(settled))

    def record_error(self, letter: Letter, error: str, *, refused: bool) -> None:
        change = {"error": error, "refused": refused} | ({"content": b""} if refused else {})
        with self._database.writing() as connection:
            connection.execute(outbox.update().where(outbox.c.id == letter.id).values(change))

    def forget_undeliverable(self, recipients: Collection[str], before: datetime) -> None:
        """Drop old refusals, and old messages to anyone who is no longer among the `recipients`."""
        hopeless = {
            outbox: outbox.c.refused | outbox.c.recipient.not_in(recipients),
            notices: notices.c.recipient.not_in(recipients),
        }
        with self._database.writing() as connection:
            for table, condition in hopeless.items():
                connection.execute(table.delete().where(condition, table.c.created_at < before))
