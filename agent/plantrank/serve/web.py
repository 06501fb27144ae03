"""The read-only HTTP server: /metrics, /healthz, and the pages, each made from the store when asked for."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.report_files import INDEX, KpiReports, folder_name, render_site_index
from plantrank.publish.status import scrape
from plantrank.store.database import StoreError
from plantrank.store.store import Store
from plantrank_reports.metrics import CONTENT_TYPE

log = logging.getLogger(__name__)

_TEXT = "text/plain; charset=utf-8"
_HTML = "text/html; charset=utf-8"

Answer = tuple[HTTPStatus, str, bytes]


class WebServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share the port

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._rendering = threading.Lock()  # one page at a time leaves the scrapes their connections
        self._scraping = threading.Lock()
        self._n_readings = 0  # that have begun
        self._metrics = 0, b""  # the last that ended, and its number
        self.address_family = socket.AF_INET6 if ":" in config.server.address[0] else socket.AF_INET
        super().__init__(config.server.address, _Handler)

    def answer(self, path: str) -> Answer:
        try:
            if path == "/healthz":  # a KPI that fails leaves it healthy: a restart would not cure that
                self._store.health.by_kpi()
                return HTTPStatus.OK, _TEXT, b"ok\n"
            if path == "/metrics":
                return HTTPStatus.OK, CONTENT_TYPE, self._scrape()
            with self._rendering:
                page = self._page(path)
        except StoreError as error:
            log.error("%s", error)
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"the store cannot be read; see the log\n"
        if page is None:
            return HTTPStatus.NOT_FOUND, _TEXT, b"not found\n"
        return HTTPStatus.OK, _HTML, page.encode()

    def _scrape(self) -> bytes:
        """Scrapes that wait together share the next reading of the store."""
        arrived = self._n_readings
        with self._scraping:
            if self._metrics[0] <= arrived:
                self._n_readings += 1
                self._metrics = self._n_readings, scrape(self._config, self._store).encode()
            return self._metrics[1]

    def _page(self, path: str) -> str | None:
        """Under the name that its file has in the reports folder. No file is read."""
        if path in ("/", f"/{INDEX}"):
            return render_site_index(self._config, self._store)
        folder, _, name = path.removeprefix("/").partition("/")
        for kpi in self._config.kpis:
            if folder_name(kpi) == folder:
                reports = KpiReports(self._config, self._store, kpi)
                return reports.render(end) if (end := reports.end_of(name)) else None
        return None

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("a request could not be answered")


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 30  # so that idle connections do not pile up

    def do_GET(self) -> None:
        status, content_type, body = self.server.answer(unquote(self.path.partition("?")[0]))
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "plantrank"

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


@contextmanager
def serving_http(config: Config, store: Store) -> Iterator[WebServer]:
    try:
        server = WebServer(config, store)
    except OSError as error:
        raise PlantrankError(
            f"cannot listen on {config.server.listen} (server.listen): {error.strerror}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
