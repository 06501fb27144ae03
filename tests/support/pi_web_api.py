"""A mock of PI Web API, built from the vendor's reference. No real server was compared with it."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SERVER_ZONE = timezone(timedelta(hours=-7))


def timed_value(time, value, **fields):
    stamp = time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"
    return {
        "Timestamp": stamp,
        "Value": value,
        "Good": True,
        "Questionable": False,
        "Substituted": False,
        **fields,
    }


def state(name, number, system=False):
    return {"Name": name, "Value": number, "IsSystem": system}


@dataclass
class Point:
    values: list
    attributes: dict = field(default_factory=dict)


@dataclass
class PiWebApi:
    points: dict
    archives: tuple = ("PLANT",)
    authorization: object = None  # the header that it needs, or a function that judges one
    offers: tuple = ('Basic realm="PI, Web API"',)  # in a 401
    most_items: int = 150_000  # MaxReturnedItemsPerCall
    # Called with the path, the query and the reply; may give another (status, body), or "cut".
    interfere: object = None
    requests: list = field(default_factory=list)
    url: str = ""

    def require_login(self, username, password):
        self.authorization = "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()

    def answer(self, path, query):
        names = list(self.points)
        if int(query.get("maxCount", 0)) > self.most_items:
            return 400, {
                "Errors": [f"Parameter 'maxCount' is greater than the maximum allowed ({self.most_items})."]
            }
        match path.split("/")[1:]:
            case ["piwebapi", "dataservers"]:
                return 200, {
                    "Items": [{"WebId": f"DS{n}", "Name": name} for n, name in enumerate(self.archives)]
                }
            case ["piwebapi", "dataservers", "DS0", "points"]:
                found = [
                    name for name in names if fnmatch(name.lower(), query.get("nameFilter", "*").lower())
                ]
                page = found[int(query.get("startIndex", 0)) :][: int(query.get("maxCount", 1000))]
                return 200, {"Items": [self._describe(name) for name in page]}
            case ["piwebapi", "points"]:
                for number, name in enumerate(names):
                    if query["path"].lower() == f"\\\\{self.archives[0]}\\{name}".lower():
                        return 200, {"WebId": str(number), **self._describe(name)}
            case ["piwebapi", "streams", number, "recorded"]:
                return 200, {"Items": self._recorded(self.points[names[int(number)]].values, query)}
        return 404, {"Errors": ["The specified path was not found."]}

    def _describe(self, name):
        usual = {"Name": name, "PointType": "Float32", "Step": False, "EngineeringUnits": ""}
        return usual | self.points[name].attributes

    def _recorded(self, values, query):
        start, end = (datetime.fromisoformat(query[key]) for key in ("startTime", "endTime"))
        start, end = (time if time.tzinfo else time.replace(tzinfo=SERVER_ZONE) for time in (start, end))
        inside = [
            v for v in values if min(start, end) <= datetime.fromisoformat(v["Timestamp"]) <= max(start, end)
        ]
        return (inside if start <= end else inside[::-1])[: int(query.get("maxCount", 1000))]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api, address = self.server.api, urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        api.requests.append((address.path, query))
        given = self.headers["Authorization"]
        if not (api.authorization(given) if callable(api.authorization) else given == api.authorization):
            reply = 401, {"Message": "Authorization has been denied for this request."}
        else:
            reply = api.answer(address.path, query)
        changed = api.interfere and api.interfere(address.path, query, reply)
        status, body = reply if changed in (None, "cut") else changed
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        for offer in api.offers if status == 401 else ():
            self.send_header("WWW-Authenticate", offer)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if changed == "cut" else content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_pi(api, certificate=None):
    """Serve on loopback; with a trustme certificate, over HTTPS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.api = api
        api.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}/piwebapi"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield api
        finally:
            server.shutdown()
