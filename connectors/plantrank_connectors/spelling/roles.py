"""What exports and database tables call their columns, and the role that a name suggests."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

_TIME = (
    r"time|date|datetime|stamp|timestamp|ts|dt|tstamp|epoch|unix|utc|timestring|zeit|zeitstempel|uhrzeit|datum|"
    r"fecha|hora|heure|horodatage|tijd|время|дата|시간|일시|날짜|时间|日期|日時|時刻|日付"
)
_BESIDE_TIME = r"local|and|gmt|sample|event|record|start|end|s|sec|seconds|ms|us|ns|t"
_UNIT = re.compile(
    r"(?![^\W\d]{3,}[ _(\[]+[^ /]).*[/°%³²µ].*|"  # but not a name with its unit, such as "Temp °C"
    r"[\[(].*[\])]|-+|deg.*|[kmgc]?(?:w|wh|va|varh?|v|a|pa|g|m|l|j|hz|bar[ga]?|s)|"
    r"[cfkth]|psi[ag]?|rpm|pp[mb]|ph|ntu|min|[gl]pm|n?m3|amps?|volts?|[km]t|k?nm|hrs?|lbs?|gal|btu|k?cal|s?cfm",
    re.I,
)

# Each role's patterns for a name's `key`, the surest first.
TIME = (f"(?:{_BESIDE_TIME})?(?:{_TIME})(?:{_TIME}|{_BESIDE_TIME}){{0,4}}",)
TAG = ("tag|tagname|tagpath|varname|pointname|variable", "tagid")
USUAL_TAG = (*TAG, "name|point|sensor|sensorid|signal|item|itemid|metric|field|parameter|channel|ch")
VALUE = ("value|val|varvalue|tagvalue|reading|wert|valeur|valor", "(tag|var|point|item)val(ue)?")
QUALITY_WORD = "quality|qualit(?:ät|aet)s?|qualit[éeàa]|calidad|qualidade|kwaliteits?"
QUALITY = (
    f"{QUALITY_WORD}|qual|q|opcquality|qualitycode|validity|status|statuscode",
    "(tag|var|point|item|data|value)(quality|qual|status)",
)
UNIT = ("units?|uom|engunits|einheit",)
MILLISECONDS = ("millitm|msec|millis(econds?)?",)
# Names that only hint at a role: enough for a draft that the user reads, and not for reading a file.
HINTED_TIME = (*TIME, "t", ".*(time|date|stamp).*|.*(edat|ts)")
HINTED_TAG = (*USUAL_TAG, ".*(tag|point|signal|sensor|variable|metric|item|name).*")
HINTED_VALUE = (*VALUE, "v", ".*(val|reading|measure).*")
HINTED_QUALITY = ("q|quality", *QUALITY, ".*qual(ity)?(code)?|good")


def fold(name: str) -> str:
    """One spelling for the ways in which a name gets typed."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """A name without its letter case, spaces and signs."""
    return re.sub(r"[\W_]", "", fold(name))


def best_for(role: Sequence[str], names: Iterable[str]) -> str | None:
    """The first of the names that fit the role most surely."""
    return _best_for(tuple(role), tuple(names))


@lru_cache(maxsize=8192)  # a folder's files mostly have the same names
def _best_for(role: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    return next((name for pattern in role for name in names if re.fullmatch(pattern, key(name))), None)


def suggests(role: Sequence[str], name: str) -> bool:
    """For TIME, true of "Date/Time" and "time_utc", but not of "Run time", which is a measurement."""
    return best_for(role, [name]) is not None


@lru_cache(maxsize=8192)
def mentions_time(name: str) -> bool:
    return any(suggests(TIME, word) for word in re.split(r"[\W_]+", name))


@lru_cache(maxsize=8192)
def is_unit(text: str) -> bool:
    return len(text) <= 20 and bool(_UNIT.fullmatch(text))
