"""Which quality codes mean a good sample. Vendors disagree (0 is good for some, bad for others)."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Self, TypeAlias

from pydantic import PlainSerializer, PlainValidator, model_validator

from plantrank_connectors.errors import SourceError
from plantrank_connectors.settings import Settings, nearest

if TYPE_CHECKING:
    import pyarrow as pa

Code: TypeAlias = int | str
GoodQuality: TypeAlias = str | tuple[Code, ...]  # a scheme's name, or the good codes

# What historians and spreadsheets write in place of a value. "Shutdown" and "Fault" may be real states.
NO_VALUE = re.compile(
    r"[-?*]*|bad([ _]?(input|data|value|quality|total|output|lab data))?|(?-i:Bad[A-Z]\w+)"
    r"|i/o timeout|no (good )?(data|sample|result|value|lab data).*|calc (failed|off|overflow)|scan off"
    r"|scan timeout|comm fail(ure)?|not connect(ed)?|pt created|configure|intf shut|arc off-line|unit down"
    r"|out of serv(ice)?|(over|under) ?range|invalid (data|float)|tag not found|\[-\d+\].*"
    r"|#(div/0!|n/a|value!|ref!|num!|name\?|null!)|[-+]?(nan|inf(inity)?|1\.#\w+)|null|n/a",
    re.IGNORECASE,
)
_UA_GOOD_NO_DATA = 0x00A5
_CODES_SHOWN = 8


def _is_good_in_opc_da(code: Code) -> bool:
    return code & 0xC0 == 0xC0 if isinstance(code, int) else code.startswith("good")


def _is_good_in_opc_ua(code: Code) -> bool:
    if isinstance(code, int):
        return code >> 30 == 0 and code >> 16 != _UA_GOOD_NO_DATA
    return code.startswith("good") and code.replace("_", "") != "goodnodata"


SCHEMES: dict[str, Callable[[Code], bool]] = {
    "opc_da": _is_good_in_opc_da,
    "opc_ua": _is_good_in_opc_ua,
    "aveva": lambda code: code in (0, 133),  # 133: the value that held when the query began
    "factorytalk": lambda code: code == "",
    "ignition": lambda code: code == 192,
    "ip21": lambda code: code in (0, 4),  # 4: good, and modified
    "pi": lambda code: code == 0,
    "proficy": lambda code: code == 100 or str(code).startswith("good"),
    "wincc": lambda code: code == 1,
}


def plain_code(code: object) -> Code:
    """One spelling for each code: 192, 192.0, "192 " and "0xC0" agree, as do True and "true"."""
    text = "" if code is None else str(code).strip().casefold()
    try:
        number = int(text, 16) if text.startswith("0x") else float(text.replace(",", "."))
    except ValueError:
        return {"true": 1, "false": 0}.get(text, text)
    return int(number) if number % 1 == 0 else text


def _check_good_quality(given: object) -> GoodQuality:
    if isinstance(given, str):
        if given not in SCHEMES:
            raise ValueError(
                f"unknown scheme {given!r}; the nearest valid one is {nearest(given, SCHEMES)!r}. "
                f'To name the good codes, list them: ["{given}"]'
            )
        return given
    if isinstance(given, list | tuple) and given and all(isinstance(code, int | str) for code in given):
        return tuple(given)
    raise ValueError(f"must list the good codes, such as [192], or be one of: {', '.join(SCHEMES)}")


GoodQualitySetting = Annotated[
    GoodQuality, PlainValidator(_check_good_quality), PlainSerializer(lambda given: given)
]


class QualitySettings(Settings):
    """The keys of a source whose rows may carry a quality code."""

    quality_column: str | None = None
    good_quality: GoodQualitySetting | None = None

    @model_validator(mode="after")
    def _refuse_to_guess_the_scheme(self) -> Self:
        if self.quality_column and self.good_quality is None:
            raise ValueError(
                "quality_column needs good_quality: the good codes, such as [192], "
                f"or one of: {', '.join(SCHEMES)}"
            )
        return self


class ServerQualitySettings(QualitySettings):
    """A file's column of codes can be found by its name. A server's must be given."""

    @model_validator(mode="after")
    def _require_the_column(self) -> Self:
        if self.good_quality is not None and not self.quality_column:
            raise ValueError("good_quality needs quality_column")
        return self


def is_good(code: object, good_quality: GoodQuality) -> bool:
    if isinstance(good_quality, str):
        return SCHEMES[good_quality](plain_code(code))
    return plain_code(code) in map(plain_code, good_quality)


def judge_quality(codes: pa.Array | pa.ChunkedArray, good_quality: GoodQuality) -> pa.Array | pa.ChunkedArray:
    """Whether each code, of any Arrow type, is good. A missing code counts as the blank one, ""."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(codes.type):
        codes = codes.cast(codes.type.value_type)
    distinct = pc.unique(codes)
    is_distinct_good = pa.array([is_good(code, good_quality) for code in distinct.to_pylist()], pa.bool_())
    return is_distinct_good.take(pc.index_in(codes, value_set=distinct))


def require_some_good(codes: pa.Array | pa.ChunkedArray, good_quality: GoodQuality, place: str) -> None:
    """Refuse a scheme that accepts none of a source's codes.

    Give it the codes of the whole source: one tag, or one hour, may honestly be all bad.
    """
    found = codes.unique().to_pylist()
    if not found or any(is_good(code, good_quality) for code in found):
        return
    given = repr(good_quality) if isinstance(good_quality, str) else list(good_quality)
    shown = ", ".join(sorted(repr(plain_code(code)) for code in found[:_CODES_SHOWN]))
    raise SourceError(
        f"{place}: good_quality = {given} rejects every row. The quality codes there include {shown}; "
        "set good_quality to the ones that mean good"
    )
