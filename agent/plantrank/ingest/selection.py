"""Which tags a KPI uses, under which names, and where each comes from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from plantrank.config.kpi import MAX_KPI_TAGS, KpiSettings
from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.ingest.names import Address, TagNames, shared_name_error, split_source
from plantrank.table.build import TableSpec, needed_tags
from plantrank.table.formulas import inputs_of


@dataclass(frozen=True)
class Selection:
    spec: TableSpec  # the target is its first column, and the rest are in order of name
    addresses: Mapping[str, tuple[Address, ...]]  # of each tag to pull: its own, then its aliases'
    by_pattern: frozenset[str]  # the columns that the config does not name

    def by_source(self, names: Iterable[str] | None = None) -> dict[str, list[str]]:
        """The sources' own names of the tags to pull, or of these among them."""
        found: dict[str, dict[str, None]] = {}
        for name in self.addresses if names is None else names:
            for source, tag in self.addresses[name]:
                found.setdefault(str(source), {})[tag] = None
        return {source: list(tags) for source, tags in found.items()}


def select_tags(config: Config, kpi: str, names: TagNames) -> Selection:
    settings = config.kpis[kpi]
    with _about(kpi, "target"):
        target = names.find(settings.target)
    with _about(kpi, "exclude"):
        barred, unwanted = _excluded(settings, names)
    named = _named(kpi, settings, names, target, barred)
    with _about(kpi, "tags"):
        matched = _matched(config, settings, names, unwanted, target, set(named.values()))
        _refuse_too_many(len(named) + len(matched))
    columns = (settings.target, *sorted((named | matched).keys() - {settings.target}, key=_name_order))
    with _about(kpi, "groups"):
        if clash := next((group for group in settings.groups if group in columns), None):
            raise UsageError(f"the group {clash!r} has the name of a tag")
    with _about(kpi, "running"):
        addresses = named | matched | {c.tag: names.find(c.tag) for c in settings.running}
    for name in list(addresses):
        with _about(kpi, f"the formula of {name!r}"):
            addresses |= {tag: names.find(tag) for tag in inputs_of(name, config.tags)}
    own = {name: names.settings[address] for name, address in addresses.items() if address in names.settings}
    spec = TableSpec(settings.target, columns, settings.interval, config.clock, own, settings.running)
    return Selection(
        spec,
        {tag: (addresses[tag], *names.former.get(addresses[tag], ())) for tag in needed_tags(spec)},
        frozenset(matched),
    )


def searched_sources(config: Config, kpi: str, names: TagNames) -> set[str]:
    """The sources in which a new tag could match one of the KPI's patterns."""
    patterns = [entry for entry in config.kpis[kpi].tags if names.is_pattern(entry)]
    limits = {split_source(pattern, config.sources)[0] for pattern in patterns}
    return {source for source in config.sources if source in limits or None in limits}


def _excluded(settings: KpiSettings, names: TagNames) -> tuple[set[Address], set[Address]]:
    """The tags that are excluded by name, and all that are excluded."""
    barred: set[Address] = set()
    unwanted: set[Address] = set()
    for entry in settings.exclude:
        if names.is_pattern(entry):
            unwanted.update(names.matches(entry))
        else:  # a misspelt name is refused, or the tag would stay in unnoticed
            barred.update(names.candidates(entry) or [names.find(entry)])
    barred.update(address for address, former in names.former.items() if barred.intersection(former))
    return barred, barred | unwanted


def _named(
    kpi: str, settings: KpiSettings, names: TagNames, target: Address, barred: set[Address]
) -> dict[str, Address]:
    """The columns that the config names, each under the first spelling that it has there."""
    spelling = {target: settings.target}
    for group, members in settings.groups.items():
        with _about(kpi, f"groups.{group}"):
            for member in members:
                address = names.find(member)
                if address == target or address in barred:
                    raise UsageError(
                        f"{member!r} is {'the target' if address == target else 'also excluded'}"
                    )
                if spelling.setdefault(address, member) != member:
                    raise UsageError(f"{member!r} and {spelling[address]!r} are the same tag")
    with _about(kpi, "tags"):
        for entry in settings.tags:
            if not names.is_pattern(entry) and (address := names.find(entry)) not in barred:
                spelling.setdefault(address, entry)
    return {name: address for address, name in spelling.items()}


def _matched(
    config: Config,
    settings: KpiSettings,
    names: TagNames,
    unwanted: set[Address],
    target: Address,
    named: set[Address],
) -> dict[str, Address]:
    """The other columns, which the KPI's patterns find."""
    found: set[Address] = set()
    loose: set[Address] = set()
    for pattern in (entry for entry in settings.tags if names.is_pattern(entry)):
        if not (matches := names.matches(pattern)):
            raise UsageError(f"the pattern {pattern!r} matches no tag")
        (found if split_source(pattern, config.sources)[0] else loose).update(matches)
    for address in sorted(loose - found - named - unwanted, key=str):
        if address.source is None:
            # Such a formula, another KPI's target perhaps, would explain the KPI with itself.
            inputs = {tag for name in inputs_of(address.tag, config.tags) for tag in names.candidates(name)}
            if not inputs & {target, *unwanted}:
                found.add(address)
        elif len(holders := [other for other in names.namesakes(address) if other not in unwanted]) > 1:
            raise shared_name_error(address.tag, holders)
        else:
            found.add(address)
    found -= named | unwanted
    uses = Counter(address.tag for address in found | named)
    return {(a.tag if uses[a.tag] == 1 else a.qualified): a for a in found}


def _refuse_too_many(count: int) -> None:
    if count > MAX_KPI_TAGS:
        raise UsageError(
            f"{count:,} tags are chosen, and a KPI may have {MAX_KPI_TAGS:,}; "
            'narrow them down, as in tags = ["Kiln1.*"]'
        )


def _name_order(name: str) -> tuple[str, str]:
    return name.casefold(), name


@contextmanager
def _about(kpi: str, key: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"KPI {kpi!r}, {key}: {error}") from None
