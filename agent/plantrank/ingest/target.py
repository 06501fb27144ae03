"""What a --target stands for: a tag, or else a formula over tags."""

import re
from contextlib import suppress
from dataclasses import dataclass

from plantrank.config.formula import parse_formula, respelled, tags_in
from plantrank.config.tags import TagSettings
from plantrank.errors import UsageError
from plantrank.ingest.names import TagNames
from plantrank_connectors.spelling.roles import QUALITY, suggests

_ARITHMETIC = re.compile(r"[+*/`]| - |^\s*(abs|sqrt|log|exp|min|max)\(")


@dataclass(frozen=True)
class Target:
    name: str  # a tag, or a formula, with its tags as their source spells them
    inputs: tuple[str, ...] = ()  # of a formula

    @property
    def tags(self) -> tuple[str, ...]:
        return self.inputs or (self.name,)

    @property
    def settings(self) -> TagSettings:
        if not self.inputs:
            return TagSettings()
        label = self.name.replace("`", "")
        return TagSettings(formula=self.name, label=label if label != self.name else None)


def find_target(given: str, names: TagNames) -> Target:
    if names.candidates(given):
        return Target(names.find(given).tag)
    try:
        term = parse_formula(given)
        inputs = {tag: names.find(tag).tag for tag in tags_in(term)}
    except ValueError as error:
        as_formula = f". As a formula: {error}" if _ARITHMETIC.search(given) else ""
        raise UsageError(f"{names.unknown(given)}{as_formula}") from None
    if isinstance(term, str):
        return Target(inputs[term])
    return Target(respelled(given.strip(), inputs), tuple(dict.fromkeys(inputs.values())))


def tags_meant(given: str) -> list[str]:
    """Before a source's tags are known: the text itself, and then its tags if it reads as a formula."""
    with suppress(ValueError):
        return [given, *tags_in(parse_formula(given))]
    return [given]


def is_called_quality(given: str) -> bool:
    """Such a target is a product's quality, so its column holds no quality codes."""
    return any(suggests(QUALITY, tag) for tag in tags_meant(given))
