"""Which columns hold quality codes, which values each speaks for, and which rows are good."""

import re

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Remarks
from plantrank_connectors.files.layout.fields import Field
from plantrank_connectors.quality import NO_VALUE, GoodQuality, is_good, judge_quality, plain_code
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.text import Flags, encode_labels, quote

_WORD = f"(?:opc|data)?(?:{roles.QUALITY_WORD}|qual|validity|status|sts|integrity)(?:code|detail)?"
_NAME = re.compile(rf"(.*?)(?:{_WORD}|q)|{_WORD}\d*(.*)")  # the groups: the tag that it is named after
_HINT = re.compile("(.*?)(?:flags?|qc|state|(?:is)?(?:valid|good))")  # counts only with codes that are words
_UNIT = re.compile(r"[(\[][^(\[]*[)\]]\s*$")
_MOST_CODES = 20
# In the languages in which months are read. An English word may go on, as BadNotConnected does.
_GRADES = {
    "good": "good.*|gut|bon(ne)?|bu[eo]n[oa]|bom|boa|goed",
    "bad": "bad.*|schlecht|mauvaise?|mal[oa]|cattiv[oa]|mau|má|ruim|slecht",
    "uncertain": "(uncertain|questionable).*|unsicher|incertaine?|inci?ert[oa]|onzeker",
}


def find_quality(
    fields: list[Field], sure: Field | None, scheme: GoodQuality | None, remarks: Remarks
) -> dict[Field, list[Field]]:
    """Each column of quality codes, with the columns that it speaks for.

    That is the tag in its name; or, of several with no tag in their names, the column beside it; or else
    the whole row. But for `sure`, its codes must show it, since "Pump status" may be a measurement.
    """
    keys = {_stem(_UNIT.sub("", one.name)): one for one in reversed(fields)}
    keys |= {key: one for one in reversed(fields) for key in (_stem(one.name), roles.key(one.name))}
    owners: dict[Field, Field | None] = {}
    for one in fields:
        tag = _named_after(one)
        owner = keys.get(tag) if tag else None
        if one is sure or ((owner or tag == "") and _holds_quality(one, scheme, is_owned=bool(owner))):
            owners[one] = owner
        elif scheme is None and _may_hold_quality(one, is_another_tags=bool(tag and not owner)):
            remarks.notes.append(f"column {quote(one.name)} is a tag; for quality codes, set `good_quality`")
    values = [one for one in fields if one not in owners]
    beside = _in_turn([one for one, owner in owners.items() if owner is None], values)
    return {one: [owner] if owner else beside.get(one, values) for one, owner in owners.items()}


def quality_among(others: list[Field], scheme: GoodQuality | None) -> list[Field]:
    """Of a long file's further columns, those whose codes show that they speak for its values."""
    return [one for one in others if _named_after(one) == "" and _holds_quality(one, scheme, is_owned=True)]


def _stem(name: str) -> str:
    """What a value's name shares with its quality's: FT101 of FT101.PV."""
    return re.sub("(value|val|pv)$", "", roles.key(name))


def _named_after(one: Field) -> str | None:
    """The tag in a name such as "Feed Quality". None where the name does not speak of quality."""
    found = _NAME.fullmatch(roles.key(one.name)) or _HINT.fullmatch(roles.key(one.name))
    return found and "".join(found.groups(""))


def _in_turn(qualities: list[Field], values: list[Field]) -> dict[Field, list[Field]]:
    """The value before each quality column, or else after each, if that gives every one its own."""
    for beside in (
        {one: [value for value in values if value.place < one.place][-1:] for one in qualities},
        {one: [value for value in values if value.place > one.place][:1] for one in qualities},
    ):
        if 1 < len(qualities) == len({value for found in beside.values() for value in found}):
            return beside
    return {}


def _holds_quality(one: Field, scheme: GoodQuality | None, *, is_owned: bool) -> bool:
    name = roles.key(one.name)
    is_named = bool(_NAME.fullmatch(name))
    if not (is_named or is_owned) or len(codes := encode_labels(one.column)[1]) > _MOST_CODES:
        return False
    words = _words(codes)
    if not is_named:
        return "good" in words or words == {"bad"} or _is_yes_or_no(name, words)
    if scheme is not None and any(is_good(code, scheme) for code in codes):
        return True
    if words == {"ok"} and "status" in name:  # a machine's, on a day with no fault
        return False
    return ("good" in words and (is_owned or "bad" in words)) or _evident_scheme(name, codes) is not None


def _may_hold_quality(one: Field, *, is_another_tags: bool) -> bool:
    name = roles.key(one.name)
    if not _NAME.fullmatch(name) or not 1 < len(codes := encode_labels(one.column)[1]) <= _MOST_CODES:
        return False
    return _words(codes) >= {"good", "bad"} or not (is_another_tags or "status" in name)


def _word(code: str) -> str:
    """Its grade, or else its letters and digits."""
    key = roles.key(code)
    return next((grade for grade, spellings in _GRADES.items() if re.fullmatch(spellings, key)), key)


def _words(codes: list[str]) -> set[str]:
    return set(map(_word, codes)) - {""}


def _is_yes_or_no(name: str, words: set[str]) -> bool:
    return name.endswith(("good", "valid")) and bool(words) and words <= {"true", "false"}


def good_rows(quality: Field, kept: Flags, scheme: GoodQuality | None) -> tuple[Flags, list[str]]:
    """Whether each row is good, and the codes that the kept rows have."""
    rows, codes = encode_labels(quality.column)
    found = [codes[place] for place in np.flatnonzero(np.bincount(rows[kept], minlength=len(codes)))]
    if scheme is None:
        scheme, codes = _evident_scheme(quality.name, found), [roles.fold(code) for code in codes]
    if scheme is None:
        raise SourceError(
            f"column {quote(quality.name)} holds quality codes such as {', '.join(map(quote, found[:5]))}; "
            'set `good_quality` to the ones that mean good, or `quality_column` to "" if they are none'
        )
    return judge_quality(pa.array(codes), scheme).to_numpy(zero_copy_only=False)[rows], found


def _evident_scheme(column: str, codes: list[str]) -> GoodQuality | None:
    """Only codes that mean the same to every vendor: 0 is good for some and bad for others."""
    if set(codes) <= {"", "D", "E", "S", "U"} and ("" in codes or roles.key(column).startswith("sts")):
        return "factorytalk"
    if roles.key(column) == "validity" and all(roles.key(code).isdigit() for code in codes):
        return "wincc"
    if _is_yes_or_no(roles.key(column), words := _words(codes)):
        return ("true",)
    rest = [code for code in codes if _word(code) not in ("", "ok", *_GRADES)]
    if not rest or ("good" in words and all(map(NO_VALUE.fullmatch, rest))):
        return ("ok", *(roles.fold(code) for code in codes if _word(code) in ("good", "ok")))
    if roles.key(column).endswith("statuscode") and _are_opc_ua_codes(codes):
        return "opc_ua"
    return "opc_da" if "192" in codes else None


def _are_opc_ua_codes(codes: list[str]) -> bool:
    """Their meaning is in the upper 16 of 32 bits. Zeros alone could be anyone's."""
    numbers = [plain_code(code) for code in codes if code]
    return any(numbers) and all(isinstance(number, int) and number & 0xFFFF == 0 for number in numbers)
