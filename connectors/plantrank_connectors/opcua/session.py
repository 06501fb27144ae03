"""A session with an OPC UA server, and what its failures mean."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.opcua.settings import OpcUaSettings
from plantrank_connectors.remote import CONNECT_SECONDS, Deadline

_PASSING = {
    "BadCommunicationError",
    "BadConnectionClosed",
    "BadContinuationPointInvalid",
    "BadNoCommunication",
    "BadNoContinuationPoints",
    "BadResourceUnavailable",
    "BadSecureChannelClosed",
    "BadServerHalted",
    "BadServerNotConnected",
    "BadSessionClosed",
    "BadSessionIdInvalid",
    "BadShutdown",
    "BadTcpServerTooBusy",
    "BadTimeout",
    "BadTooManySessions",
}


def failure(status: ua.StatusCode, place: str) -> SourceError:
    kind = SourceUnavailableError if status.name in _PASSING else SourceError
    return kind(f"{place}: {status.doc} ({status.name})")


@asynccontextmanager
async def open_session(
    settings: OpcUaSettings, folder: Path, deadline: Deadline, password: str | None
) -> AsyncIterator[Client]:
    # The client's watchdog would take a server that is busy with a long read for a dead one.
    seconds = deadline.seconds_left() + 1
    client = Client(settings.url, timeout=seconds, watchdog_intervall=seconds)
    client.name = client.description = "plantrank"
    if settings.username and password:
        client.set_user(settings.username)
        client.set_password(password)
    if settings.is_encrypted:
        await _secure(client, settings, folder)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await client.connect()
        try:
            async with asyncio.timeout(deadline.seconds_left()):
                yield client
        finally:
            await client.disconnect()
    except ua.UaStatusCodeError as error:
        raise failure(ua.StatusCode(error.code), settings.url) from None
    except OSError as error:
        raise SourceUnavailableError(f"no answer from {settings.url}: {str(error) or 'timed out'}") from None


async def _secure(client: Client, settings: OpcUaSettings, folder: Path) -> None:
    """Sign and encrypt, and talk only to the holder of `server_certificate`."""
    certificate, key, server = (
        folder / Path(str(file)).expanduser()
        for file in (settings.certificate, settings.private_key, settings.server_certificate)
    )
    policy = getattr(security_policies, f"SecurityPolicy{settings.security}")
    try:
        await client.set_security(policy, certificate, key, server_certificate=str(server))
        extensions = (await uacrypto.load_certificate(certificate)).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except OSError as error:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None
    except (x509.ExtensionNotFound, IndexError):
        raise SourceError(f"{certificate} needs an application URI among its alternative names") from None
    except (ValueError, TypeError) as error:
        raise SourceError(
            f"cannot use the certificates and key (.pem or .der, no passphrase): {error}"
        ) from None
