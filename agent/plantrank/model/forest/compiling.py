"""How the kernel's functions are compiled.

numba's cache notices edits to an entry point's own file only: after editing another file of the kernel,
delete this folder's `__pycache__`.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import njit
from numba.cpython.unsafe import numbers
from numba.misc.appdirs import AppDirs

from plantrank.model.writable import is_writable

config: Any = numba.config
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros

# Nothing in the kernel allocates, so it runs without numba's runtime, which would count a reference for
# every array passed to every helper.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that only compiled code calls."""
    return njit(**_HELPER_OPTIONS)(function)


@cache
def _cache_folder() -> str | None:
    """The first that can be written: numba's setting, "" for beside the source, or the user's own."""
    users = AppDirs(appname="numba", appauthor=False).user_cache_dir
    beside = Path(__file__).with_name("__pycache__")
    return next((one for one in (config.CACHE_DIR, "", users) if is_writable(Path(one or beside))), None)


def entry_point(function: Callable[..., Any]) -> Any:
    """A function that Python threads call side by side. With no folder, each process compiles it."""
    # On Windows, numba's own search for a folder never ends once it meets a read-only one.
    folder, setting = _cache_folder(), config.CACHE_DIR
    config.CACHE_DIR = folder
    try:
        return njit(nogil=True, cache=folder is not None, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = setting
