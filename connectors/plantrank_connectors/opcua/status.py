"""What an OPC UA server's bad status codes mean for a pull."""

from asyncua import ua

from plantrank_connectors.errors import SourceError, SourceUnavailableError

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
