"""Writes a drafted config as commented TOML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from plantrank.model.links import LINKED
from plantrank.setup.draft.advice import ECHO, TagAdvice
from plantrank.setup.draft.source import SourceDraft
from plantrank_reports.formats import plain

_MAIL = """\
# [email]
# host = "mail.plant.example"
# port = 587
# sender = "plantrank@plant.example"
# to = ["process@plant.example"]"""


@dataclass(frozen=True)
class Suggestions:
    formulas: Mapping[str, Mapping[str, str]]  # the settings of a target that is one
    kinds: Mapping[str, TagAdvice]
    groups: Sequence[Sequence[str]]
    echoes: Sequence[str]  # the target's inputs, and tags that follow it almost exactly
    running: Mapping[str, Any] | None
    remarks: Mapping[str, str]  # by tag


def config_text(
    commands: Sequence[str], timezone: str, source: SourceDraft, kpi: Mapping[str, Any], found: Suggestions
) -> str:
    lines = [
        "# Drafted from the data by plantrank init. Remove a line's # to switch it on. Try it with:",
        *(f"#   {plain(command)}" for command in commands),
        "",
        _setting(
            "timezone", timezone, 'the plant\'s, such as "Europe/Berlin": times with no zone are read in it'
        ),
        _setting("state_dir", "state", "results, reports and cached samples; paths start from this file"),
        "",
        f"[sources.{source.name}]",
        *(_setting(key, value, source.remarks.get(key, "")) for key, value in source.keys.items()),
        "# " + _setting("stamp", "end", "if each row describes the time before it"),
        "",
        *_kpi_lines(kpi, found),
        *_tag_lines(found),
        "",
        _MAIL,
    ]
    return "\n".join(lines) + "\n"


def _kpi_lines(kpi: Mapping[str, Any], found: Suggestions) -> Iterator[str]:
    name = re.sub(r"\W+", "_", kpi["target"]).strip("_").lower()[:60] or "kpi"
    yield f"[kpis.{_key(name)}]"
    yield _setting("target", kpi["target"])
    yield _setting("tags", kpi["tags"], "names, or patterns with * and ?")
    if found.echoes:
        made = "are in the target's formula or " * bool(found.formulas)
        yield f"# These {made}correlate over {ECHO} with the target. Exclude any that only repeats it."
        yield "# " + _setting("exclude", found.echoes)
    yield _setting("interval", kpi["interval"], "the length of a row")
    yield _setting("window", kpi["window"], "each run explains this much time")
    if "stale_after" in kpi:
        yield _setting("stale_after", kpi["stale_after"], "a longer silence of the source is reported")
    yield _setting("schedule", "0 6 * * *", "for plantrank serve: daily at 06:00")
    yield "# Plain whole-plant stops are found and left out. A running filter is surer."
    yield "# " + _setting("running", found.running or {"tag": "A tag that shows load", "above": 0})
    if found.groups:
        yield f"\n# Each group is ranked as one tag: its pairs correlate over {LINKED}. Rename them freely."
        yield f"[kpis.{_key(name)}.groups]"
        for group in found.groups:
            yield _setting(f"{group[0]} group", group)


def _tag_lines(found: Suggestions) -> Iterator[str]:
    for tag in dict.fromkeys([*found.formulas, *found.kinds, *found.remarks]):
        advice = found.kinds.get(tag)
        off = "" if tag in found.formulas or (advice and advice.sure) else "# "
        yield f"\n{off}[tags.{_key(tag)}]"
        yield from (_setting(key, value) for key, value in found.formulas.get(tag, {}).items())
        if advice:
            yield off + _setting(advice.key, advice.value, advice.why)
        if tag in found.remarks:
            yield f"# {plain(found.remarks[tag])}"


def _setting(key: str, value: Any, remark: str = "") -> str:
    line = f"{_key(key)} = {_value(value)}"
    return f"{line:30}  # {plain(remark)}" if remark else line


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    """On one line, so that one # can switch it off."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").removesuffix("\n")
