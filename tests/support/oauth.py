"""A mock of an OAuth 2 token endpoint, which answers as Microsoft's documentation says that its own does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

CLIENT_ID, SECRET = "0042", "s3cret~Pa55&="


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.scopes.append(form.pop("scope", None))
        if form == {"grant_type": "client_credentials", "client_id": CLIENT_ID, "client_secret": SECRET}:
            self.server.token = f"eyJ0eXAi{len(self.server.scopes)}"
            status, body = (
                200,
                {"token_type": "Bearer", "expires_in": 3599, "access_token": self.server.token},
            )
        else:
            description = f"AADSTS7000215: Invalid client secret {form.get('client_secret')}.\r\nTrace ID: 1"
            status, body = 401, {"error": "invalid_client", "error_description": description}
        status, body = self.server.reply or (status, json.dumps(body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def issuer(monkeypatch):
    """`token` is the only valid one, `scopes` has each request's, and a `reply` replaces the right one."""
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.token, server.scopes, server.reply = None, [], None
        server.settings = {
            "token_url": f"http://127.0.0.1:{server.server_port}/token",
            "client_id": CLIENT_ID,
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
