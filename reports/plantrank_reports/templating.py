"""The Jinja environment. Whatever a template prints is made plain text, and escaped in HTML."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from plantrank_reports import formats
from plantrank_reports.narrative import sentences

# Text and background of each tone. Colour only ever repeats what a label says.
TONES = {
    "alert": ("#a63603", "#fdf1e9"),
    "caution": ("#7a5a00", "#fdf7e1"),
    "quiet": ("#4d5966", "#eff2f5"),
    "good": ("#00664a", "#e7f5ef"),
}
_FILTERS = ("clip", "count", "listing", "moment", "number", "percent", "sentence", "setting")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _as_plain(value: Any) -> Any:
    return formats.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("plantrank_reports"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        finalize=_as_plain,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({name: getattr(formats, name) for name in _FILTERS})
    environment.globals.update(sentences=sentences, period=formats.period, TONES=TONES)
    return environment
