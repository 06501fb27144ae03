"""What exports and database tables call their columns, and the role that a name suggests."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_TIME = (
    r"time|date|datetime|stamp|timestamp|ts|dt|tstamp|epoch|unix|utc|timestring|zeit|zeitstempel|uhrzeit|datum|"
    r"fecha|hora|heure|horodatage|tijd|время|дата|시간|일시|날짜|时间|日期|日時|時刻|日付"
)
_BESIDE_TIME = r"local|and|gmt|sample|event|record|start|end|s|sec|seconds|ms|us|ns|t"
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[/°%³²µ].*|-+|deg.*|[kmgc]?(?:w|wh|va|varh?|v|a|pa|g|m|l|j|hz|bar[ga]?|s)|"
    r"[cfkth]|psi[ag]?|rpm|pp[mb]|ph|ntu|min|[gl]pm|m3|amps?|volts?",
    re.I,
)

# Each role's patterns for a name's `key`, the surest first.
TIME = (f"(?:{_BESIDE_TIME})?(?:{_TIME})(?:{_TIME}|{_BESIDE_TIME}){{0,4}}",)
TAG = ("tag|tagname|tagid|tagpath|varname|pointname|variable",)
USUAL_TAG = (*TAG, "name|point|sensor|sensorid|signal|item|itemid|metric|field|parameter|channel")
VALUE = ("value|val|varvalue|tagvalue|reading|wert|valeur|valor",)
QUALITY = ("quality|qual|q|opcquality|qualitycode|validity|status|statuscode",)
UNIT = ("units?|uom|engunits|einheit",)
# Names that only hint at a role: enough for a draft that the user reads, and not for reading a file.
HINTED_TIME = (*TIME, "t", ".*(time|date|stamp).*|.*(edat|ts)")
HINTED_TAG = ("tag|tagname|tagpath", *USUAL_TAG, ".*(tag|point|signal|sensor|variable|metric|item|name).*")
HINTED_VALUE = (*VALUE, "v", ".*(val|reading|measure).*")
HINTED_QUALITY = ("q|quality", *QUALITY, ".*qual(ity)?(code)?|good")
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")


def fold(name: str) -> str:
    """One spelling for the ways in which a name gets typed."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def key(name: str) -> str:
    """A name without its letter case, spaces and signs."""
    return re.sub(r"[\W_]", "", fold(name))


def best_for(role: Sequence[str], names: Iterable[str]) -> str | None:
    """The first of the names that fit the role most surely."""
    keys = {name: key(name) for name in names}
    return next((name for pattern in role for name in keys if re.fullmatch(pattern, keys[name])), None)


def suggests(role: Sequence[str], name: str) -> bool:
    """For TIME, true of "Date/Time" and "time_utc", but not of "Run time", which is a measurement."""
    return best_for(role, [name]) is not None


def mentions_time(name: str) -> bool:
    return any(suggests(TIME, word) for word in re.split(r"[\W_]+", name))


def is_unit(text: str) -> bool:
    return len(text) <= 20 and bool(_UNIT.fullmatch(text))
