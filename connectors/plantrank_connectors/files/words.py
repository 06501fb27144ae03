"""What exports call their columns."""

import re
import unicodedata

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

TAG = frozenset(("tag", "tagname", "tagid", "tagpath", "varname", "pointname", "variable"))
LOOSE_TAG = TAG | {"name", "point", "sensor", "sensorid", "signal", "item", "itemid", "metric", "field"}
LOOSE_TAG |= {"parameter", "channel"}
VALUE = frozenset(("value", "val", "varvalue", "tagvalue", "reading", "wert", "valeur", "valor"))
QUALITY = frozenset(("quality", "qual", "q", "opcquality", "qualitycode", "validity", "status", "statuscode"))
UNIT = frozenset(("unit", "units", "uom", "engunits", "einheit"))
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")


def fold(name: str) -> str:
    """One spelling for the ways in which a name gets typed."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def key(name: str) -> str:
    """A name without its letter case, spaces and signs."""
    return re.sub(r"[\W_]", "", fold(name))


def names_time(name: str) -> bool:
    """True of "Date/Time" and "time_utc", but not of "Run time", which is a measurement."""
    return bool(re.fullmatch(f"(?:{_BESIDE_TIME})?(?:{_TIME})(?:{_TIME}|{_BESIDE_TIME}){{0,4}}", key(name)))


def mentions_time(name: str) -> bool:
    return any(names_time(word) for word in re.split(r"[\W_]+", name))


def is_unit(text: str) -> bool:
    return len(text) <= 20 and bool(_UNIT.fullmatch(text))
