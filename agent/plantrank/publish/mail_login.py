"""Logging in to a mail server, with a password or with OAuth."""

import smtplib
import ssl

from plantrank.config.delivery import EmailSettings

_MICROSOFT_365 = "https://outlook.office365.com/.default"


def log_in(server: smtplib.SMTP, settings: EmailSettings, password: str, trusted: ssl.SSLContext) -> None:
    """With OAuth the password is the client's secret, and only its token goes to the mail server."""
    if not settings.oauth:
        server.login(str(settings.username), password)
        return
    from plantrank_connectors.oauth import fetch_token

    oauth = settings.oauth.model_copy(update={"scope": settings.oauth.scope or _MICROSOFT_365})
    proof = f"user={settings.username}\1auth=Bearer {fetch_token(oauth, password, trusted)}\1\1"
    server.ehlo_or_helo_if_needed()
    # A server that refuses the token may first explain why, and waits for an empty line.
    server.auth("XOAUTH2", lambda challenge=None: "" if challenge else proof)


def login_advice(reply: str) -> str:
    """For the codes with which Microsoft 365 says that passwords are switched off."""
    is_off = "5.7.30" in reply or "5.7.139" in reply
    return "; where Microsoft 365 takes no password, set oauth" if is_off else ""
