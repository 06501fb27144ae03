"""The service's log, on standard error: plain lines, or one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from plantrank_connectors.secrets import scrub
from plantrank_reports.formats import plain


class LineFormatter(logging.Formatter):
    """One line for each record, whatever a tag's name holds."""

    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        message, kpi = scrub(super().format(record)), getattr(record, "kpi", None)
        if self._json:
            line = {"time": time, "level": record.levelname.lower(), "message": message}
            return json.dumps(line | ({"kpi": kpi} if kpi else {}))
        return plain(f"{time} {record.levelname} {f'{kpi}: ' if kpi else ''}{message}")


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(log_format))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("plantrank").setLevel(logging.INFO)
