"""Which way the KPI moves with a player, and how far: first as observed, then the tag's own part."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from statistics import fmean, pstdev

from plantrank_reports.formats import capitalised, count, exact, listing, number, numbers, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import Place, is_linked, label_of, spokesman, tags_of, unit_of
from plantrank_reports.narrative.splits import how_it_differs, move_words
from plantrank_reports.narrative.timing import delay_words
from plantrank_reports.result import Effect, Result

_EXTREME = 0.05  # of the rows, at each end of a curve: no optimum rests on them
_RARE_STATE = 0.02  # of the rows
_STEADY = 2 / 3  # of the earlier windows, in which an effect went the same way
_LEAST_TURN = 0.2  # of a curve's height, by which it must come back for a peak to be more than a plateau


def place_remark(result: Result, place: Place, *, in_full: bool = False) -> str:
    """How earlier windows went is told only `in_full`, unless they cast doubt on it."""
    player = spokesman(result, place.players)
    effect = result.effects.get(player)
    tag = effect.tag if effect else tags_of(result, player)[0]
    alone = place.players == [tag]
    name = "this" if alone else label_of(result, tag)
    said = [_effect_sentences(result, player, effect, name)] if effect else []
    if delay := delay_words(result, tag):
        said.append(f"{'It' if alone else name} {delay}.")
    same, n_windows = effect.same_direction if effect and effect.same_direction else (0, 0)
    doubtful = same < _STEADY * n_windows
    if n_windows and (in_full or doubtful):
        how_many = "none" if not same else f"only {same}" if doubtful else same
        said.append(f"The same direction in {how_many} of {count(n_windows, 'earlier window')}.")
    return " ".join(filter(None, said))


def _effect_sentences(result: Result, player: str, effect: Effect, name: str) -> str | None:
    if not effect.observed:
        return _modelled(result, effect, name)
    if isinstance(effect.x[0], str):
        common = [i for i, rows in enumerate(effect.rows) if rows >= _RARE_STATE * sum(effect.rows)]
        if len(common) < 2:
            return None
        ends = [common[0], common[-1]]
        conditions, means = [f"“{effect.x[i]}”" for i in ends], [effect.observed[i] for i in ends]
        if ends != [0, len(effect.x) - 1]:  # `own` is about a rare state
            return _observed(result, effect, name, conditions, means)
    elif effect.low_x is None or effect.high_x is None or effect.low_y is None or effect.high_y is None:
        return None
    else:
        low, high = (with_unit(exact(x), unit_of(result, effect.tag)) for x in (effect.low_x, effect.high_x))
        conditions, means = [f"at most {low}", f"at least {high}"], [effect.low_y, effect.high_y]
    observed = _observed(result, effect, name, conditions, means) + _in_between(result, effect, means)
    if effect.differs_by in result.splits:
        return f"{observed} {_by_state(result, player, effect.differs_by)}"
    return " ".join(filter(None, [observed, _own(result, effect, means), _optimum(result, effect)]))


def _observed(result: Result, effect: Effect, name: str, conditions: list[str], means: list[float]) -> str:
    first, second = sentences.kpi_numbers(result, means)
    earlier = f", {sentences.rows_words(result, effect.shifted)} earlier," if effect.shifted else ""
    return capitalised(
        f"{sentences.kpi_quantity(result)} averaged {with_unit(first, sentences.kpi_unit(result))} where "
        f"{name}{earlier} was {conditions[0]}, and {second} where it was {conditions[1]}."
    )


def _in_between(result: Result, effect: Effect, means: list[float]) -> str:
    """A hump or a hollow that the two quoted means would hide."""
    if effect.low_x is None or effect.high_x is None or not effect.points:
        return ""
    bands = zip(effect.x, effect.observed, strict=True)
    inner = [mean for x, mean in bands if isinstance(x, float) and effect.low_x < x < effect.high_x]
    furthest = max(inner, key=lambda mean: abs(mean - fmean(means)), default=means[0])
    beyond = max(furthest - max(means), min(means) - furthest)
    if beyond <= max(abs(means[1] - means[0]), pstdev(y for _, y in effect.points) / 2):
        return ""
    mean = sentences.kpi_numbers(result, [furthest, *means])[0]
    return f" In between, its average goes {'up' if furthest > means[0] else 'down'} to {mean}."


def _own(result: Result, effect: Effect, means: list[float]) -> str:
    gap = means[1] - means[0]
    sign, change = (1, "rise") if gap > 0 else (-1, "fall")
    if (own := effect.own) is None:
        if effect.linked_own is None:
            return "The data cannot tell how much of that is its own."
        together = sentences.estimate_words(result, effect.linked_own)
        against = sentences.is_sure(effect.linked_own) and effect.linked_own.value * gap < 0
        way = "the other way, " if against else ""
        return f"The data cannot tell its own part; that of the linked tags together is {way}{together}."
    amount = sentences.estimate_words(result, own)
    if not sentences.is_sure(own):
        return f"Its own part of that may be nothing: {amount}."
    if own.value * gap <= 0:
        return (
            f"With the other tags held equal it goes the other way, {amount}. Test that before you act on it."
        )
    size = sentences.estimate_words(result, own, sign=sign)
    if abs(own.value) > abs(gap):
        return f"With the other tags held equal, the {change} is {size}."
    return f"Of that {change}, {size} is its own."


def _by_state(result: Result, player: str, key: str) -> str:
    split = result.splits[key]
    own = {state: rows.own[player] for state, rows in split.states.items() if player in rows.own}
    ordered = sorted(own, key=lambda state: own[state].value)
    ends = [
        f"{sentences.estimate_words(result, own[state])} for “{state}”"
        for state in dict.fromkeys(ordered[-1:] + ordered[:1])
    ]
    whose = "The linked tags' effect" if is_linked(result, player) else "Its own effect"
    return (
        f"{whose} {how_it_differs(split, player)}: a move "
        f"{move_words(result, split, player)} gives {listing(ends)}."
    )


def _optimum(result: Result, effect: Effect) -> str | None:
    """A peak or a dip whose band is clear of the bands at both ends of the well-covered range."""
    xs = [x for x in effect.x if not isinstance(x, str)]
    if effect.own is None or effect.differs_by or not (xs and effect.y_low and effect.rows):
        return None
    below = list(accumulate(effect.rows))
    first, last = bisect_right(below, _EXTREME * below[-1]), bisect_left(below, (1 - _EXTREME) * below[-1])
    for word, sign, near, far in (
        ("highest", 1, effect.y_low, effect.y_high),
        ("lowest", -1, effect.y_high, effect.y_low),
    ):
        ys = [sign * y for y in effect.y[first : last + 1]]
        best = first + ys.index(max(ys))
        clear = sign * near[best] > max(sign * far[first], sign * far[last])
        if clear and max(ys) - max(ys[0], ys[-1]) >= _LEAST_TURN * (max(ys) - min(ys)):
            at = with_unit(number(xs[best]), unit_of(result, effect.tag))
            return f"With the other tags held equal, {sentences.kpi_quantity(result)} is {word} near {at}."
    return None


def _modelled(result: Result, effect: Effect, name: str) -> str | None:
    """Version 0.1 stored only what its model gave, which may be far from the data's means."""
    if isinstance(effect.x[0], str):
        means = [min(effect.y), max(effect.y)]
        low, high = (f"“{effect.x[effect.y.index(mean)]}”" for mean in means)
    elif effect.low_x is None or effect.high_x is None or effect.low_y is None or effect.high_y is None:
        return None
    else:
        means = [effect.low_y, effect.high_y]
        low, high = (
            with_unit(x, unit_of(result, effect.tag)) for x in numbers([effect.low_x, effect.high_x])
        )
        low, high = f"low (up to {low})", f"high ({high} or more)"
    start, end = sentences.kpi_numbers(result, means)
    return (
        f"In the model, {sentences.kpi_quantity(result)} goes from {start} to "
        f"{with_unit(end, sentences.kpi_unit(result))} as {name}"
        f"{', with its linked tags,' if effect.together else ''} goes from {low} to {high}."
    )
