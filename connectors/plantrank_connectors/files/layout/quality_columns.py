"""Which columns hold quality codes, which values each speaks for, and which rows are good."""

import re

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Remarks
from plantrank_connectors.files.layout.fields import Field
from plantrank_connectors.quality import GoodQuality, is_good, judge_quality
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.text import Flags, encode_labels, quote

_WORD = "(?:opc|data)?(?:quality|qual|validity|status|sts)(?:code)?"
_NAME = re.compile(rf"(.*?)(?:{_WORD}|q)|{_WORD}\d*(.*)")  # the groups: the tag that it is named after
_MOST_CODES = 20


def find_quality(
    fields: list[Field], sure: Field | None, scheme: GoodQuality | None, remarks: Remarks
) -> dict[Field, list[Field]]:
    """Each column of quality codes, with the columns that it speaks for.

    That is the tag in its name; or, of several with no tag in their names, the column before it; or else
    the whole row. But for `sure`, its codes must show it, since "Pump status" may be a measurement.
    """
    keys = {re.sub("value$", "", roles.key(one.name)): one for one in reversed(fields)}
    owners: dict[Field, Field | None] = {}
    for one in fields:
        named = _NAME.fullmatch(roles.key(one.name))
        tag = (named[1] or named[2]) if named else None
        owner = keys.get(tag) if tag else None
        if one is sure:
            owners[one] = owner
        elif named and (owner or not tag) and len(codes := encode_labels(one.column)[1]) <= _MOST_CODES:
            if _are_quality_codes(one.name, codes, scheme, is_owned=bool(owner)):
                owners[one] = owner
            elif scheme is None and len(codes) > 1 and "status" not in roles.key(one.name):
                remarks.notes.append(
                    f"column {quote(one.name)} is a tag; for quality codes, set `good_quality`"
                )
    values = [one for one in fields if one not in owners]
    nameless = [one for one, owner in owners.items() if owner is None]
    before = {one: [value for value in values if value.place < one.place][-1:] for one in nameless}
    in_turn = 1 < len(nameless) == len({value for found in before.values() for value in found})
    return {one: [owner] if owner else before[one] if in_turn else values for one, owner in owners.items()}


def _are_quality_codes(name: str, codes: list[str], scheme: GoodQuality | None, *, is_owned: bool) -> bool:
    if scheme is not None and any(is_good(code, scheme) for code in codes):
        return True
    words = {re.sub("^(good|bad).*", r"\1", roles.key(code)) for code in codes} - {""}
    if words == {"ok"} and "status" in roles.key(name):  # a machine's, on a day with no fault
        return False
    return ("good" in words and (is_owned or "bad" in words)) or _evident_scheme(name, codes) is not None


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
    keys = [roles.key(code) for code in codes]
    if set(codes) <= {"", "D", "E", "S", "U"} and ("" in codes or roles.key(column).startswith("sts")):
        return "factorytalk"
    if roles.key(column) == "validity" and all(key.isdigit() for key in keys):
        return "wincc"
    if all(re.match("$|good|ok$|bad|uncertain|questionable", key) for key in keys):
        return ("ok", *(roles.fold(code) for code in codes if re.match("good|ok$", roles.key(code))))
    return "opc_da" if "192" in codes else None
