"""Formula tags: arithmetic on the rows' means."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plantrank.config.formula import Operation, Term, parse_formula, tags_in
from plantrank.config.tags import TagSettings
from plantrank.errors import DataError, UsageError
from plantrank.table.arrays import Floats, working_level
from plantrank.table.columns import Column, declared_facts
from plantrank.table.readings import outside_range, usable_numbers

NEAR_ZERO = 0.01  # of a denominator's working level
MAX_NESTING = 20


def inputs_of(name: str, settings: Mapping[str, TagSettings]) -> tuple[str, ...]:
    """Every tag that a formula is made from, through other formulas too. Other tags have none."""
    found: dict[str, None] = {}

    def visit(path: tuple[str, ...]) -> None:
        formula = settings[path[-1]].formula if path[-1] in settings else None
        for tag in tags_in(parse_formula(formula)) if formula else ():
            if tag in path:
                raise UsageError(f"the formula of {tag!r} depends on itself: {' -> '.join([*path, tag])}")
            if len(path) > MAX_NESTING:
                raise UsageError(f"the formula of {name!r} goes through more than {MAX_NESTING} others")
            if tag not in found:
                found[tag] = None
                visit((*path, tag))

    visit((name,))
    return tuple(found)


def formula_column(
    name: str, settings: Mapping[str, TagSettings], column_of: Callable[[str], Column]
) -> Column:
    own = settings[name]
    term = parse_formula(own.formula or "")
    inputs = {tag: column_of(tag) for tag in tags_in(term)}
    numbers = {tag: numbers_of(column, tag, f"the formula of {name!r}") for tag, column in inputs.items()}
    values = _checked(term, numbers)
    outside = outside_range(values, own)
    values[outside] = np.nan
    counts = np.sum([column.counts for column in inputs.values()], axis=0)
    # One sample for each row in which it could be worked out: a row left empty by a near-zero
    # denominator is then told from one in which an input was missing.
    counts[0] = ~np.isnan(list(numbers.values())).any(axis=0)
    counts[1:] += outside
    facts = replace(declared_facts(name, own), inputs=inputs_of(name, settings))
    labs = {tag: column.results for tag, column in inputs.items() if column.results is not None}
    if not labs:
        return Column(values, counts, facts)
    fresh = {tag: np.where(np.isnan(results), numbers[tag], results) for tag, results in labs.items()}
    results = _checked(term, numbers | fresh)
    results[np.isnan(list(labs.values())).all(axis=0) | outside_range(results, own)] = np.nan
    return Column(values, counts, replace(facts, kind="lab"), results=results)


def numbers_of(column: Column, tag: str, user: str) -> Floats:
    """A column's numbers. A tag that reads one word throughout may be a number that has failed."""
    if column.facts.kind != "state":
        return column.values
    try:
        levels = [float(state) for state in column.states]
    except ValueError:
        if len(column.states) > 1:
            examples = ", ".join(map(repr, column.states[:3]))
            raise DataError(f"{user} needs a number, but {tag!r} has states such as {examples}") from None
        levels = [np.nan]
    return np.array([*levels, np.nan])[np.nan_to_num(column.values, nan=-1).astype(np.int64)]


def _checked(term: Term, numbers: Mapping[str, Floats]) -> Floats:
    with np.errstate(all="ignore"):
        return usable_numbers(_evaluate(term, numbers))


def _divide(numerator: Floats, denominator: Floats) -> Floats:
    floor = NEAR_ZERO * working_level(np.atleast_1d(denominator))
    return np.where(np.abs(denominator) > floor, np.divide(numerator, denominator), np.nan)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _divide,
    "**": np.power,
    "negative": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "min": np.minimum,
    "max": np.maximum,
}


def _evaluate(term: Term, numbers: Mapping[str, Floats]) -> Any:
    if isinstance(term, Operation):
        return _OPERATIONS[term.operator](*(_evaluate(operand, numbers) for operand in term.operands))
    return numbers[term] if isinstance(term, str) else term
