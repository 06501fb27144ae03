"""Which way the KPI moves with a player, and how far, in words."""

from plantrank_reports.formats import capitalised, numbers, with_unit
from plantrank_reports.narrative.ranking import label_of, main_measure, places, unit_of
from plantrank_reports.narrative.sentences import kpi_numbers, kpi_quantity, kpi_unit
from plantrank_reports.result import Effect, Result

_FLAT = 0.03  # of the largest effect


def shown_effects(result: Result) -> dict[str, Effect]:
    """In the ranking's order. Where nothing is ranked, a choice of leading tags would mislead."""
    measure = main_measure(result)
    players = [place.player for place in places(result, measure) if place.position] if measure else []
    return {player: result.effects[player] for player in players if player in result.effects}


def effect_sentence(result: Result, player: str) -> str | None:
    if (effect := result.effects.get(player)) is None:
        return None
    tag = "this" if effect.tag == player else label_of(result, effect.tag)
    if effect.together:
        tag += ", with its linked tags,"
    if _size(effect) <= _FLAT * max(map(_size, result.effects.values())):
        how = f"hardly moves with {tag} once the other tags are allowed for"
    else:
        how = _trend(result, effect, tag) or _extremes(result, effect, tag)
    return capitalised(f"{kpi_quantity(result)} {how}.")


def _size(effect: Effect) -> float:
    return max(effect.y) - min(effect.y)


def _trend(result: Result, effect: Effect, tag: str) -> str | None:
    """From the tag's lowest quarter to its highest, unless that would hide most of the curve."""
    if effect.low_x is None or effect.high_x is None or effect.low_y is None or effect.high_y is None:
        return None
    rise = effect.high_y - effect.low_y
    if effect.low_x == effect.high_x or abs(rise) <= _size(effect) / 3:
        return None
    start, end = kpi_numbers(result, [effect.low_y, effect.high_y])
    low, high = (with_unit(x, unit_of(result, effect.tag)) for x in numbers([effect.low_x, effect.high_x]))
    # A tag that often sits at its limit has nothing beyond it.
    low = low if effect.low_x == effect.x[0] else f"up to {low}"
    high = high if effect.high_x == effect.x[-1] else f"{high} or more"
    return (
        f"{'rises' if rise > 0 else 'falls'} from {start} to {with_unit(end, kpi_unit(result))} "
        f"as {tag} goes from low ({low}) to high ({high})"
    )


def _extremes(result: Result, effect: Effect, tag: str) -> str:
    ends = [max(effect.y), min(effect.y)]
    highest, lowest = (with_unit(y, kpi_unit(result)) for y in kpi_numbers(result, ends))
    at_top, at_bottom = (effect.x[effect.y.index(y)] for y in ends)
    if isinstance(at_top, str) or isinstance(at_bottom, str):
        where = [f"“{at_top}”", f"“{at_bottom}”"]
    else:
        where = [f"near {with_unit(x, unit_of(result, effect.tag))}" for x in numbers([at_top, at_bottom])]
    return f"is highest ({highest}) when {tag} is {where[0]}, and lowest ({lowest}) when it is {where[1]}"
