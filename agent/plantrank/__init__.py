"""Which historian tags move a KPI, whether that changed, and whether to believe it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantrank.api import analyze
    from plantrank.errors import DataError, PlantrankError, UsageError
    from plantrank.importance.fusion.strategies import fuse
    from plantrank.importance.shapley.api import shapley
    from plantrank_reports.result import Result

__all__ = ["DataError", "PlantrankError", "Result", "UsageError", "analyze", "fuse", "shapley"]

# Loaded on first use, so that the command line starts without numpy.
_HOMES = {
    "analyze": "plantrank.api",
    "shapley": "plantrank.importance.shapley.api",
    "fuse": "plantrank.importance.fusion.strategies",
    "Result": "plantrank_reports.result",
    **dict.fromkeys(("DataError", "PlantrankError", "UsageError"), "plantrank.errors"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plantrank' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
