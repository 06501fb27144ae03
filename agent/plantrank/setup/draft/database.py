"""Finds the table of a database that holds a tag, and what its columns mean."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from plantrank.errors import UsageError
from plantrank_connectors.remote import Deadline, pull
from plantrank_connectors.settings import SourceContext, nearest
from plantrank_connectors.spelling import roles
from plantrank_connectors.sql.database import ReadOnlySession, bound, open_database
from plantrank_connectors.sql.settings import DatabaseSettings
from plantrank_reports.formats import listing

_MOST_TABLES = 300
_QUALITY_ROWS = 10_000
_OPC_GOOD = 192


@dataclass(frozen=True)
class _Candidate:
    table: str
    types: Mapping[str, Any]  # by column

    def column(self, role: Sequence[str], kind: Any = object) -> str | None:
        """The column of that SQL type whose name fits the role best."""
        return roles.best_for(role, (column for column, own in self.types.items() if isinstance(own, kind)))

    def has_column(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.types)

    def select(self, column: str) -> sa.Select[Any]:
        schema, _, name = self.table.rpartition(".")
        return sa.select(sa.column(column)).select_from(sa.table(name, schema=schema or None))


def describe_database(
    settings: DatabaseSettings, context: SourceContext, targets: Sequence[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The source's keys, with those `given` kept, and remarks on the guessed ones.

    The table is the one that holds the first of `targets` that any holds.
    """

    def attempt(deadline: Deadline, password: str | None) -> tuple[dict[str, Any], dict[str, str]]:
        with open_database(settings.url, context.folder, deadline, password) as session:
            return _describe(session, targets, given)

    return pull(context, settings, attempt)


def _describe(
    session: ReadOnlySession, targets: Sequence[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, str]]:
    if "query" in given:
        return {"type": "sql", **given}, {}
    inspector = sa.inspect(session.connection)
    schema, _, wanted = given.get("table", "").rpartition(".")
    schema = given.get("schema", schema)
    names = session.table_names(schema or None)
    if not wanted and "sqlth_te" in map(str.lower, names):
        return {"type": "ignition", **given}, {}
    if not names:
        raise UsageError(
            "this login sees no table there; for one in another schema, give --table SCHEMA.NAME"
        )
    if wanted and (closest := nearest(wanted, names)).casefold() != wanted.casefold():
        raise UsageError(f"there is no table {wanted!r}; the nearest is {closest!r}")
    if not wanted and len(names) > _MOST_TABLES:
        raise UsageError(
            f"the database has {len(names):,} tables; say which holds {targets[0]!r} with --table"
        )
    candidates = [
        _Candidate(
            f"{schema}.{name}" if schema else name,
            {column["name"]: column["type"] for column in inspector.get_columns(name, schema or None)},
        )
        for name in ([closest] if wanted else names)
    ]
    given = {key: value for key, value in given.items() if key not in ("schema", "table")}
    candidate, keys = _choose(session, candidates, targets, given)
    remarks = {} if "tag_column" in keys else {"table": "each of its other columns is a tag"}
    if "quality_column" in keys and "good_quality" not in keys:
        keys["good_quality"], remarks["good_quality"] = _good_quality(
            session, candidate, keys["quality_column"]
        )
    return keys, remarks


def _choose(
    session: ReadOnlySession,
    candidates: Sequence[_Candidate],
    targets: Sequence[str],
    given: Mapping[str, Any],
) -> tuple[_Candidate, dict[str, Any]]:
    timed = [(one, keys) for one in candidates if "time_column" in (keys := _layout(one, targets, given))]
    if not timed:
        tables = listing([one.table for one in candidates], 8)
        raise UsageError(f"no column of times was found in {tables}; give --table and --time-column")
    holders = ([pair for pair in timed if _holds(session, *pair, target)] for target in targets)
    holding = timed if len(timed) == 1 else next(filter(None, holders), [])
    if len(holding) != 1:
        tables = listing([one.table for one, _ in holding or timed], 8)
        raise UsageError(
            f"{targets[0]!r} is in {'each' if holding else 'none'} of the tables {tables}; give --table"
        )
    return holding[0]


def _layout(candidate: _Candidate, targets: Sequence[str], given: Mapping[str, Any]) -> dict[str, Any]:
    time = candidate.column((*roles.HINTED_TIME, ".*"), (sa.DateTime, sa.Date))
    found = {"time_column": time or candidate.column(roles.HINTED_TIME)}
    tag = (
        given.get("tag_column")
        or candidate.column(roles.HINTED_TAG, sa.String)
        or candidate.column(roles.TAG)
    )
    value = given.get("value_column") or candidate.column(roles.HINTED_VALUE)
    if is_long := bool(tag and value) and not any(map(candidate.has_column, targets)):
        found |= {"tag_column": tag, "value_column": value}
    if is_long or "quality" not in map(roles.key, targets):
        found["quality_column"] = candidate.column(roles.HINTED_QUALITY if is_long else ["quality"])
    guessed = {key: column for key, column in found.items() if column}
    return {"type": "sql", "table": candidate.table, **guessed, **given}


def _holds(session: ReadOnlySession, candidate: _Candidate, keys: Mapping[str, Any], target: str) -> bool:
    if "tag_column" not in keys:
        return candidate.has_column(target)
    if not isinstance(candidate.types.get(keys["tag_column"]), sa.String):
        return False
    rows = candidate.select(keys["tag_column"]).where(sa.column(keys["tag_column"]) == bound(target))
    return session.execute(rows.limit(1)).first() is not None


def _good_quality(session: ReadOnlySession, candidate: _Candidate, column: str) -> tuple[Any, str]:
    rows = candidate.select(nearest(column, candidate.types)).limit(_QUALITY_ROWS)
    codes = Counter("" if code is None else str(code).strip() for code in session.execute(rows).scalars())
    commonest = [code for code, _ in codes.most_common(6)] or [str(_OPC_GOOD)]
    seen = f"the codes seen are {listing(list(map(repr, commonest)), 6)}"
    if str(_OPC_GOOD) in commonest:
        return "opc_da", f"192 to 255 mean good; {seen}"
    good = int(commonest[0]) if commonest[0].isdecimal() else commonest[0]
    return [good], f"CHECK THIS: the commonest code is taken to mean good; {seen}"
