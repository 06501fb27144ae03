"""Access tokens by OAuth 2's client credentials, for Microsoft 365's mail and for PI Web API."""

import ssl

import httpx
from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import CONNECT_SECONDS, OAuthSettings
from plantrank_connectors.secrets import scrub
from plantrank_connectors.web import reaching, refusal


def fetch_token(settings: OAuthSettings, secret: str, trusted: ssl.SSLContext) -> str:
    """The issuer is usually on the internet, so the environment's proxy settings apply."""
    client, url = BackendApplicationClient(settings.client_id), settings.token_url
    form = client.prepare_request_body(scope=settings.scope, include_client_id=True, client_secret=secret)
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    with reaching(url):
        reply = httpx.post(url, content=form, headers=headers, verify=trusted, timeout=CONNECT_SECONDS)
    try:
        client.scope = None  # an issuer may grant the scope under other names
        return str(client.parse_request_body_response(reply.text)["access_token"])
    except (OAuth2Error, AttributeError, TypeError, ValueError) as error:  # the last three: other JSON
        if reply.is_success:
            raise SourceError(f"the reply from {url} holds no access token; check token_url") from None
        said = " ".join(scrub(str(error), secret).split()) if reply.status_code in (400, 401) else None
        raise refusal(url, reply.status_code, said) from None
