"""What a name or a pattern in the config stands for among the sources' tags."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from fnmatch import translate
from typing import NamedTuple

from plantrank.config.tags import TagSettings
from plantrank.errors import UsageError
from plantrank_connectors.settings import nearest


class Address(NamedTuple):
    source: str | None  # None for a formula
    tag: str

    @property
    def qualified(self) -> str:
        return self.tag if self.source is None else f"{self.source}:{self.tag}"


def split_source(entry: str, sources: Iterable[str]) -> tuple[str | None, str]:
    """The source and the rest, of "historian:FT*". Tags have colons too, so only a source's name counts."""
    source = next((name for name in sources if entry.startswith(f"{name}:")), None)
    return (None, entry) if source is None else (source, entry.removeprefix(f"{source}:"))


def shared_name_error(name: str, holders: Iterable[Address]) -> UsageError:
    spellings = " and ".join(repr(holder.qualified) for holder in holders)
    return UsageError(f"{name!r} could be any of {spellings}; write one of those, or exclude the others")


class TagNames:
    def __init__(self, catalogs: Mapping[str, Collection[str]], settings: Mapping[str, TagSettings]) -> None:
        self._sources = list(catalogs)
        self._formulas = {name for name, own in settings.items() if own.formula}
        self._by_folded: dict[str, list[Address]] = defaultdict(list)
        for source, tags in catalogs.items():
            for tag in tags:
                self._by_folded[_folded(tag)].append(Address(source, tag))

        self.settings: dict[Address, TagSettings] = {}
        self.former: dict[Address, list[Address]] = {}  # a renamed tag's earlier selves
        for name, own in settings.items():
            former = [address for alias in own.aliases for address in self.candidates(alias)]
            current = [address for address in self.candidates(name) if address not in former]
            if former and not current:  # the rename is still to come
                current = [Address(former[0].source, split_source(name, self._sources)[1])]
                self._by_folded[_folded(current[0].tag)] += current
            for address in current:
                if address not in self.settings or name in (address.tag, address.qualified):
                    self.settings[address] = own
                    self.former[address] = former
        self._replaced = {address for former in self.former.values() for address in former}

    def candidates(self, name: str) -> list[Address]:
        """Every tag of that name. Letter case and outer spaces count only where they tell tags apart."""
        if name in self._formulas:
            return [Address(None, name)]
        for source, tag in ((None, name), split_source(name, self._sources)):
            alike = [
                found for found in self._by_folded.get(_folded(tag), ()) if source in (None, found.source)
            ]
            if alike:
                return [found for found in alike if found.tag == tag] or alike
        return []

    def is_pattern(self, entry: str) -> bool:
        """An exact name wins over a pattern."""
        return ("*" in entry or "?" in entry) and not self.candidates(entry)

    def find(self, name: str) -> Address:
        found = self.candidates(name)
        found = [address for address in found if address not in self._replaced] or found
        if len(found) > 1:
            raise shared_name_error(name, found)
        if not found:
            raise self.unknown(name)
        return found[0]

    def unknown(self, name: str) -> UsageError:
        known = [address.tag for address in self._all()]
        hint = f"the nearest is {nearest(name, known)!r}" if known else "the sources have no tags"
        return UsageError(f"there is no tag {name!r}; {hint}")

    def matches(self, pattern: str) -> list[Address]:
        """Only * and ? are special, since brackets are common in tags' names."""
        source, rest = split_source(pattern, self._sources)
        fits = re.compile(translate(rest.replace("[", "[[]")), re.IGNORECASE).match
        return [
            address
            for address in self._all()
            if source in (None, address.source)
            and address not in self._replaced
            and any(fits(known.tag) for known in (address, *self.former.get(address, ())))
        ]

    def namesakes(self, address: Address) -> list[Address]:
        """This tag, and those of the same name in other sources."""
        return [found for found in self.candidates(address.tag) if found not in self._replaced]

    def _all(self) -> list[Address]:
        listed = [address for alike in self._by_folded.values() for address in alike]
        formulas = [Address(None, name) for name in self._formulas]
        return [address for address in listed if address.tag not in self._formulas] + formulas


def _folded(name: str) -> str:
    return name.strip().casefold()
