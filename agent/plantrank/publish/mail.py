"""Email: building a message, and handing it to an SMTP server."""

import re
import smtplib
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid
from pathlib import Path

from plantrank.config.delivery import EmailSettings
from plantrank.errors import PlantrankError
from plantrank.publish.mail_login import log_in, login_advice
from plantrank_connectors.errors import SourceError
from plantrank_connectors.secrets import trusted_authorities
from plantrank_reports.digest import Digest
from plantrank_reports.formats import plain

_POLICY = SMTP.clone(cte_type="7bit")  # not every relay carries 8 bits
# Only this is final. A relay also answers 5xx while it is misconfigured, or blocks the sender for a time.
_UNKNOWN_MAILBOX = re.compile(
    r"^5\d\d (#?5\.1\.(1|10)\b|(?!#?5\.[2-7]\.).*(no such|unknown) (user|mailbox|recipient)|.*user unknown)",
    re.I,
)


class ChannelError(PlantrankError):
    """Nothing can be sent this way for now."""


class CutOffError(ChannelError):
    """The connection was lost while sending, so the server may have accepted the message."""


class RejectedError(PlantrankError):
    """One message was not taken. Others may be."""


class MessageRefusedError(RejectedError):
    """The server read the message, and will not take it as it is."""


class UnknownMailboxError(RejectedError):
    """There is no such address."""


def build_message(
    settings: EmailSettings, recipient: str, digest: Digest, reports: Sequence[Path], now: datetime
) -> bytes:
    """Built once and kept, so that a repeat has the same Message-ID."""
    sender = _sender(settings)
    message = EmailMessage(_POLICY)
    message["From"] = sender
    message["To"] = recipient
    message["Subject"] = digest.subject
    message["Date"] = format_datetime(now)
    message["Message-ID"] = make_msgid(domain=sender.domain)
    message["Auto-Submitted"] = "auto-generated"  # so that no out-of-office reply comes back
    message.set_content(digest.text)
    message.add_alternative(digest.html, subtype="html")
    for report in reports:
        name = f"{report.parent.name}-{report.name}"
        page = report.read_text(encoding="utf-8")
        message.add_attachment(page, subtype="html", filename=name, cte="base64")
    return message.as_bytes()


def _sender(settings: EmailSettings) -> Address:
    name, _, address = settings.sender.removesuffix(">").rpartition("<")
    user, _, domain = address.rpartition("@")
    return Address(name.strip(' "'), user, domain)


def send_message(settings: EmailSettings, folder: Path, recipient: str, content: bytes) -> None:
    """Returns only when the server has accepted it."""
    with _connected(settings, folder) as server:
        try:
            server.sendmail(_sender(settings).addr_spec, [recipient], content)
        except smtplib.SMTPRecipientsRefused as error:
            reply = _reply(*error.recipients[recipient])
            kind = UnknownMailboxError if _UNKNOWN_MAILBOX.match(reply) else RejectedError
            raise kind(f"{_name(settings)} answered {reply}") from None
        except (smtplib.SMTPDataError, smtplib.SMTPSenderRefused) as error:
            if isinstance(error, smtplib.SMTPSenderRefused) and error.smtp_code != 552:  # 552: too large
                raise
            kind = MessageRefusedError if error.smtp_code >= 500 else RejectedError
            raise kind(f"{_name(settings)} answered {_reply(error.smtp_code, error.smtp_error)}") from None
        except smtplib.SMTPServerDisconnected as error:
            raise CutOffError(f"{_name(settings)} cannot be used: {error}") from None


def refused_recipients(settings: EmailSettings, folder: Path, recipients: Sequence[str]) -> dict[str, str]:
    """Offers each address to the server, and sends nothing. Returns the reply for those it did not take."""
    refused = {}
    with _connected(settings, folder) as server:
        server.ehlo_or_helo_if_needed()
        for recipient in recipients:
            server.mail(_sender(settings).addr_spec)
            code, reply = server.rcpt(recipient)
            if code >= 400:
                refused[recipient] = _reply(code, reply)
            server.rset()
    return refused


def check_mail_server(settings: EmailSettings, folder: Path) -> str:
    """Connect, log in and name the sender, but send nothing. Says what worked, or raises."""
    with _connected(settings, folder) as server:
        server.ehlo_or_helo_if_needed()
        code, reply = server.mail(_sender(settings).addr_spec)
        if code != 250:
            raise smtplib.SMTPSenderRefused(code, reply, settings.sender)
    security = "unencrypted" if settings.security == "none" else "over verified TLS"
    login = f", logged in as {settings.username}" if settings.username else ""
    return f"{settings.host}:{settings.server_port} answers {security}{login}"


@contextmanager
def _connected(settings: EmailSettings, folder: Path) -> Iterator[smtplib.SMTP]:
    try:
        password = settings.read_password(folder)
        with closing(_open(settings, folder)) as server:
            if settings.security == "starttls":
                server.starttls(context=trusted_authorities(settings.ca_file, folder))
            if settings.username and password:
                log_in(server, settings, password, trusted_authorities(settings.ca_file, folder))
            yield server
            with suppress(OSError):  # a message that was accepted stays accepted
                server.quit()
    except (OSError, SourceError, UnicodeError) as error:
        raise ChannelError(f"{_name(settings)} cannot be used: {_cause(error)}") from None


def _open(settings: EmailSettings, folder: Path) -> smtplib.SMTP:
    host, port, timeout = settings.host, settings.server_port, settings.timeout.total_seconds()
    if settings.security == "tls":
        return smtplib.SMTP_SSL(
            host, port, timeout=timeout, context=trusted_authorities(settings.ca_file, folder)
        )
    return smtplib.SMTP(host, port, timeout=timeout)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); for a private authority, set ca_file"
        )
    if isinstance(error, ssl.SSLError):
        return f'TLS failed ({error.reason}); port 465 usually needs security = "tls", others "starttls"'
    if isinstance(error, smtplib.SMTPNotSupportedError) and "STARTTLS" in str(error):
        return 'it does not offer STARTTLS; for a plain relay, set security = "none"'
    if isinstance(error, smtplib.SMTPResponseException):
        refused = "the login was refused: " if isinstance(error, smtplib.SMTPAuthenticationError) else ""
        reply = _reply(error.smtp_code, error.smtp_error)
        return refused + reply + login_advice(reply)
    if isinstance(error, UnicodeError):  # its text would quote the password
        return "the host's name is not valid, or the login has a letter that is not ASCII"
    return str(error)


def _reply(code: int, reply: bytes | str) -> str:
    return f"{code} {plain(reply.decode(errors='replace') if isinstance(reply, bytes) else reply)}"


def _name(settings: EmailSettings) -> str:
    return f"the mail server {settings.host}:{settings.server_port}"
