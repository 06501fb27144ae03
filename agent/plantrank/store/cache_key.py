"""The key of everything that is kept only to save work: tables and measurements."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_NUMERICAL_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy", "shap")


def cache_key(*inputs: object) -> str:
    """Follows from the inputs' `repr` and from the code, so nothing kept outlives the code that made it."""
    return sha256(repr((_code_digest(), inputs)).encode()).hexdigest()


@cache
def _code_digest() -> str:
    digest = sha256(" ".join(map(version, _NUMERICAL_LIBRARIES)).encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
