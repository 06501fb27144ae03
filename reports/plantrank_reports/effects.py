"""Which way the KPI moves with a player, and how far, in words."""

from plantrank_reports.formats import capitalised, numbers, with_unit
from plantrank_reports.ranking import label_of, main_measure, places, unit_of
from plantrank_reports.result import Effect, Result
from plantrank_reports.wording import kpi_numbers, kpi_quantity, kpi_unit


def shown_effects(result: Result) -> dict[str, Effect]:
    """In the ranking's order. Where nothing is ranked, a choice of leading tags would mislead."""
    measure = main_measure(result)
    players = [place.player for place in places(result, measure) if place.position] if measure else []
    return {
        name: result.effects[name] for name in players if name in result.effects and result.effects[name].y
    }


def effect_sentence(result: Result, player: str) -> str | None:
    effect = result.effects.get(player)
    if effect is None or not effect.y:
        return None
    subject = kpi_quantity(result)
    tag = "this " if effect.tag == player else f"{label_of(result, effect.tag)} "
    return capitalised(_trend(result, effect, subject, tag) or _extremes(result, effect, subject, tag))


def _trend(result: Result, effect: Effect, subject: str, tag: str) -> str | None:
    """From the tag's lowest quarter to its highest, unless that would hide most of the curve."""
    if effect.low_x is None or effect.high_x is None or effect.low_y is None or effect.high_y is None:
        return None
    rise = effect.high_y - effect.low_y
    if effect.low_x == effect.high_x or abs(rise) <= (max(effect.y) - min(effect.y)) / 3:
        return None
    start, end = kpi_numbers(result, [effect.low_y, effect.high_y])
    low, high = (with_unit(x, unit_of(result, effect.tag)) for x in numbers([effect.low_x, effect.high_x]))
    return (
        f"{subject} {'rises' if rise > 0 else 'falls'} from {start} to {with_unit(end, kpi_unit(result))} "
        f"as {tag}goes from low (up to {low}) to high ({high} or more)."
    )


def _extremes(result: Result, effect: Effect, subject: str, tag: str) -> str:
    top, bottom = effect.y.index(max(effect.y)), effect.y.index(min(effect.y))
    highest, lowest = (
        with_unit(y, kpi_unit(result)) for y in kpi_numbers(result, [max(effect.y), min(effect.y)])
    )
    if highest == lowest:
        return f"{subject} hardly moves with {tag}alone."
    at_top, at_bottom = effect.x[top], effect.x[bottom]
    if isinstance(at_top, str) or isinstance(at_bottom, str):
        where = [f"“{at_top}”", f"“{at_bottom}”"]
    else:
        where = [f"near {with_unit(x, unit_of(result, effect.tag))}" for x in numbers([at_top, at_bottom])]
    return (
        f"{subject} is highest ({highest}) when {tag}is {where[0]}, "
        f"and lowest ({lowest}) when it is {where[1]}."
    )
