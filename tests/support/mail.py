"""A real SMTP server on loopback.

`smtp_server` is a plain relay that is already running. `smtp_server.start("starttls")` or `.start("tls")`
starts it again on the same port, with a certificate from a private authority and optionally a login.
"""

import base64
import email
import email.policy
import ssl
from contextlib import contextmanager

import pytest

from tests.support.needs import free_port


class SmtpServer:
    def __init__(self, folder):
        self.port = free_port()
        self.ca_file = folder / "mail-ca.pem"
        self.received = []  # (recipient, EmailMessage)
        self.refuse = {}  # the reply to RCPT, by address: "550 no such user"
        self.reply_to_data = None  # in place of accepting a message: "552 too large"
        self.largest = None  # bytes
        self.hangs_up = False  # after it has taken a message, and before it says so
        self._controller = None

    def start(self, security="none", login=None, certificate_for="127.0.0.1"):
        """`login` is the (username, password) that it then requires."""
        from aiosmtpd.controller import Controller
        from aiosmtpd.smtp import AuthResult

        self.stop()
        self.security, self.login, self._certificate_for = security, login, certificate_for
        options = {}
        if security == "starttls":
            options = {"tls_context": self._tls_context(), "require_starttls": True}
        elif security == "tls":
            options = {"ssl_context": self._tls_context(), "auth_require_tls": False}
        if login:
            options["auth_required"] = security == "starttls"  # aiosmtpd takes only STARTTLS for encrypted
            options["authenticator"] = lambda *given: AuthResult(
                success=(given[-1].login.decode(), given[-1].password.decode()) == login, handled=False
            )
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="mail.test", ready_timeout=60, **options
        )
        self._controller.start()
        return self

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start(self.security, self.login, self._certificate_for)

    @property
    def messages(self):
        return [message for _, message in self.received]

    def messages_to(self, address):
        return [message for recipient, message in self.received if recipient == address]

    def settings(self, **keys):
        """The config's [email] table for this server."""
        table = {"host": "127.0.0.1", "port": self.port, "security": self.security}
        table |= {"sender": "plantrank@plant.example", "to": ["process@plant.example"]}
        return table | ({} if self.security == "none" else {"ca_file": str(self.ca_file)}) | keys

    def _tls_context(self):
        import trustme

        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(self._certificate_for).configure_cert(context)
        return context

    async def auth_XOAUTH2(self, server, arguments):
        """The login's password is then a function that gives the valid token."""
        from aiosmtpd.smtp import AuthResult

        proof = f"user={self.login[0]}\1auth=Bearer {self.login[1]()}\1\1"
        return AuthResult(success=base64.b64decode(arguments[1]).decode() == proof, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.refuse:
            return self.refuse[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.reply_to_data:
            return self.reply_to_data
        if self.largest and len(envelope.content) > self.largest:
            return "552 5.3.4 too large"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received += [(recipient, message) for recipient in envelope.rcpt_tos]
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@pytest.fixture
def smtp_server(tmp_path):
    server = SmtpServer(tmp_path).start()
    yield server
    server.stop()
