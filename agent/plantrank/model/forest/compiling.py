"""How the kernel's functions are compiled.

numba's cache notices edits to an entry point's own file only: after editing another file of the kernel,
delete this folder's `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.cpython.unsafe import numbers

leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros

# Nothing in the kernel allocates, so it runs without numba's runtime, which would count a reference for
# every array passed to every helper.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that only compiled code calls."""
    return njit(**_HELPER_OPTIONS)(function)


def entry_point(function: Callable[..., Any]) -> Any:
    """A function that Python threads call side by side."""
    try:
        return njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return njit(nogil=True, **_OPTIONS)(function)
