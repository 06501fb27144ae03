"""The account: the KPI's gap from usual is the tags' moves, changed effects, and a rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plantrank.analysis.days import Wander
from plantrank.analysis.effects import estimate
from plantrank.analysis.reading import Reading
from plantrank.analysis.sentences import effect_sentence, move_sentence, trial_sentence
from plantrank.model.encoding import Column
from plantrank.model.problem import Flags
from plantrank.model.stored import Array, Stored
from plantrank_reports.result import AccountLine, Difference, Estimate, MovedTag, Period

_MOST_LINES, _MOST_MOVED = 6, 8
_TELLING = 0.25  # of the move that a straight line would need for the same amount
_WORTH_A_LINE = 0.1  # of the difference
_LEAST_LINE = 0.03  # of the KPI's standard deviation
_OUTSIDE = 0.25  # of the rows
_MISFIT = 0.12  # of an amount: a large move ends where the curve is known least
_TRIED = 0.3  # standard deviations
_PARTED = 0.5  # standard deviations
_COVERED = 0.5  # of the rows, for a tag's level to be told
_NOTICEABLE = 0.005  # of a level
_MOVED = 2.0  # standard deviations of its usual days


class TagLevel(Stored):
    mean: float
    low: float  # four in five days lie from `low` to `high`
    high: float
    spread: float  # of its days
    swing: float  # the standard deviation of its rows


class Summary(Stored):
    """All that the account needs of some rows."""

    period: Period
    n_days: int
    mean: float
    spread: float  # of the rows
    kpi_wander: Wander
    tags: dict[str, TagLevel]  # of the numbers
    states: dict[str, dict[str, float]]  # each one's share of the rows
    design: Array  # the mean of the model's terms; empty without a model
    factors: Array = np.zeros(0)  # the mean of each of its factors
    residual_wander: Wander | None = None
    outside: list[str] = []  # tags beyond the model's range
    unknown: list[str] = []  # tags of the model that mostly have no value


@dataclass(frozen=True)
class EffectAmount:
    """What a changed effect adds to the KPI over some rows."""

    players: list[str]
    value: float
    margin: float


def summarise(reading: Reading, rows: Flags, period: Period, history: Flags | None = None) -> Summary:
    """`history` are the days that show how the KPI wanders, by default those of `rows`."""
    days, signals = reading.days, reading.rows.signals
    own_days = days.sums(rows.astype(float)) > 0
    history = own_days if history is None else history
    earlier = days.rows(history)
    tags, states = {}, dict[str, dict[str, float]]()
    for column, values in signals.x.items():
        known = values[rows & ~np.isnan(values)]
        if len(known) < _COVERED * rows.sum() or column.name != column.tag:
            continue
        if column.state is not None:
            states.setdefault(column.tag, {})[column.state] = float(known.mean())
            continue
        daily = np.sort(days.means(values)[own_days])
        daily = daily[~np.isnan(daily)] if not np.isnan(daily).all() else known
        low, high = daily[[round(0.1 * (len(daily) - 1)), round(0.9 * (len(daily) - 1))]]
        # A tag whose days are all alike has not moved far when it moves by little of its own swing.
        swing = max(known.std(), np.nanstd(values[rows | earlier]))
        tags[column.tag] = TagLevel(
            mean=known.mean(),
            low=low,
            high=high,
            spread=max(1.48 * np.median(np.abs(daily - np.median(daily))), swing / 2),
            swing=known.std(),
        )
    summary = Summary(
        period=period,
        n_days=int(own_days.sum()),
        mean=reading.y[rows].mean(),
        spread=reading.y[rows].std(),
        kpi_wander=Wander.of(np.where(history, days.means(reading.y), np.nan)),
        tags=tags,
        states=states,
        design=np.zeros(0),
    )
    return summary.model_copy(update=_modelled(reading, rows, history)) if reading.model else summary


def _modelled(reading: Reading, rows: Flags, history: Flags) -> dict:
    terms = reading.response.terms

    def tags_with(flags: Flags, share: float) -> list[str]:
        return [
            lag.column.tag
            for lag, often in zip(terms.inputs, flags[:, rows].mean(axis=1) > share, strict=True)
            if often
        ]

    residual = reading.days.means(reading.y - reading.response.weights @ reading.design)
    return {
        "design": reading.design @ rows / rows.sum(),
        "factors": terms.factors(terms.curve_terms(terms.within_range(reading.x[:, rows]))).mean(axis=1),
        "residual_wander": Wander.of(np.where(history, residual, np.nan)),
        "outside": tags_with(reading.excess != 0, _OUTSIDE),
        "unknown": tags_with(reading.missing, 1 - _COVERED),
    }


def account(
    reading: Reading, usual: Summary, now: Summary, changed: Sequence[EffectAmount] = ()
) -> Difference:
    gap = now.mean - usual.mean
    wander = usual.residual_wander or usual.kpi_wander
    days = now.n_days, usual.n_days, days_between(reading, usual.period, now.period)
    by_chance, left = wander.margin(*days), gap - sum(one.value for one in changed)
    moves = list(_moves(reading, usual, now, left, by_chance)) if reading.model else []
    effects = [
        AccountLine(
            cause="effect",
            players=one.players,
            amount=amount,
            sentence=effect_sentence(reading.rows, one.players, amount),
        )
        for one in changed
        if (amount := estimate(one.value, one.margin))
    ]
    least = max(_WORTH_A_LINE * abs(gap), _LEAST_LINE * usual.spread)
    told = [
        line
        for line in sorted([*moves, *effects], key=lambda line: -abs(line.amount.value))
        if (abs(line.amount.value) >= least and line.amount.low * line.amount.high > 0) or line.outside
    ][:_MOST_LINES]
    by_player = {
        line.players[0]: line.amount.value for line in sorted(moves, key=lambda line: -abs(line.amount.value))
    }
    cycle = 0.0
    if reading.model:
        cycle = float(
            (now.design - usual.design) @ (reading.model.weights * ~reading.model.terms.owners.any(axis=0))
        )
    other = cycle + sum(one.value for one in changed)
    return Difference(
        before=usual.mean,
        after=now.mean,
        by_player=by_player,
        other=other,
        unexplained=gap - sum(by_player.values()) - other,
        before_period=usual.period,
        after_period=now.period,
        change=estimate(gap, usual.kpi_wander.margin(*days)),
        lines=told,
        rest=estimate(gap - sum(line.amount.value for line in told), by_chance),
        moved=moved_tags(usual.tags, now.tags),
    )


def days_between(reading: Reading, one: Period, other: Period) -> float:
    return max(other.start - one.end, one.start - other.end) / reading.days.length


def with_trials(reading: Reading, difference: Difference, usual: Summary) -> Difference:
    """What came with each adjustable tag's move, from the KPI itself: the model only levels the others."""
    rows, tried = reading.rows, []
    for tag, level in usual.tags.items():
        values = rows.signals.raw(Column(tag, tag))[rows.known]
        if rows.table.tags[tag].role != "adjustable" or np.isnan(values).all():
            continue
        now, player = float(np.nanmean(values)), rows.player_of(tag)
        if (
            abs(now - level.mean) >= _TRIED * level.swing > 0
            and difference.rest
            and not reading.linked_to(tag)
        ):
            value = difference.by_player.get(player, 0.0) + difference.unexplained
            others = [
                line.amount.high - line.amount.value
                for line in difference.lines
                if player not in line.players
            ]
            amount = estimate(
                value, float(np.linalg.norm([difference.rest.high - difference.rest.value, *others]))
            )
            sentence = trial_sentence(rows, tag, level.mean, now, amount)
            tried.append(
                AccountLine(
                    cause="move",
                    players=[player],
                    amount=amount,
                    usual=level.mean,
                    now=now,
                    sentence=sentence,
                )
            )
    return difference.model_copy(update={"tried": tried})


def player_sets(reading: Reading) -> list[list[str]]:
    """The model's tags, those that cannot be told apart or are grouped being one set. Its strongest leads."""
    model, sets = reading.response, list[list[str]]()
    for tag in sorted(model.terms.tags, key=lambda tag: -model.influence[tag]):
        alike = [*reading.rows.groups.get(reading.rows.player_of(tag), [tag])]
        alike += reading.linked_to(tag)
        home = next((tags for tags in sets if set(tags) & set(alike)), None)
        if home is None:
            sets.append(home := [])
        home += [other for other in dict.fromkeys(alike) if not any(other in tags for tags in sets)]
    return sets


def _moves(
    reading: Reading, usual: Summary, now: Summary, gap: float, by_chance: float
) -> Iterator[AccountLine]:
    model, rows = reading.response, reading.rows
    changes = model.terms.changes(usual.design, now.design, usual.factors, now.factors)
    unexplained = gap - float((now.design - usual.design) @ model.weights)
    for tags in player_sets(reading):
        if set(tags) & {*usual.unknown, *now.unknown}:
            continue
        tags = sorted(tags, key=lambda tag: -_pull(reading, tag, usual, now))
        value, margin = model.amount(changes[np.isin(model.terms.tags, tags)].sum(axis=0))
        amount = estimate(value, float(np.linalg.norm([margin, _MISFIT * value, _LEAST_LINE * usual.spread])))
        players, outside = list(dict.fromkeys(map(rows.player_of, tags))), bool(set(tags) & set(now.outside))
        if outside or _have_parted(reading, tags, usual, now):
            # The model has not seen such conditions, so all that it leaves unexplained could be theirs.
            whole = value + unexplained
            amount = Estimate(
                value=value, low=min(amount.low, whole - by_chance), high=max(amount.high, whole + by_chance)
            )
        was, is_now, shown = _levels(tags[0], usual, now)
        if not _tells_the_story(reading, tags[0], usual, now, amount.value):
            shown = None
        yield AccountLine(
            cause="move",
            players=players,
            amount=amount,
            usual=was,
            now=is_now,
            outside=outside,
            sentence=move_sentence(rows, tags, shown, amount, outside),
        )


def _have_parted(reading: Reading, tags: list[str], usual: Summary, now: Summary) -> bool:
    """Whether linked tags moved unlike each other, so that it now matters which of them acts."""
    linked = [tag for tag in (tags[0], *reading.linked_to(tags[0])) if tag in usual.tags and tag in now.tags]
    moves = [
        abs(now.tags[tag].mean - usual.tags[tag].mean) / (usual.tags[tag].swing or np.inf) for tag in linked
    ]
    return bool(moves) and np.ptp(moves) >= max(_PARTED, max(moves) / 3)


def _tells_the_story(reading: Reading, tag: str, usual: Summary, now: Summary, amount: float) -> bool:
    """On a bent curve, a tag can move the KPI by swinging otherwise while its mean stays where it was."""
    if tag not in usual.tags or tag not in now.tags:
        return True
    model, (first, *_) = reading.response, reading.response.terms.inputs_of([tag]).tolist() or [0]
    moved = abs(now.tags[tag].mean - usual.tags[tag].mean) / model.terms.curves.scale[first]
    return bool(moved >= _TELLING * min(abs(amount) / max(model.influence.get(tag, 0), 1e-300), 1))


def _pull(reading: Reading, tag: str, usual: Summary, now: Summary) -> float:
    """How far a tag of the model moved. The one that moved furthest speaks for its set."""
    if tag not in reading.response.influence or tag not in usual.tags or tag not in now.tags:
        return -1.0
    terms = reading.response.terms
    return float(
        abs(now.tags[tag].mean - usual.tags[tag].mean) / terms.curves.scale[terms.inputs_of([tag])[0]]
    )


def _levels(
    tag: str, usual: Summary, now: Summary
) -> tuple[float | str | None, float | str | None, tuple | None]:
    """The usual and the present value; and what a sentence quotes, which for a state is its share of time."""
    if tag in usual.tags and tag in now.tags:
        return usual.tags[tag].mean, now.tags[tag].mean, (None, usual.tags[tag].mean, now.tags[tag].mean)
    if not (usual.states.get(tag) and now.states.get(tag)):
        return None, None, None
    before, after = usual.states[tag], now.states[tag]
    gained = max(after, key=lambda state: after[state] - before.get(state, 0))
    commonest = [max(shares, key=shares.__getitem__) for shares in (before, after)]
    return commonest[0], commonest[1], (gained, before.get(gained, 0.0), after[gained])


def moved_tags(usual: Mapping[str, TagLevel], now: Mapping[str, TagLevel]) -> list[MovedTag]:
    moved = []
    for tag, level in usual.items():
        if tag in now and not level.low <= now[tag].mean <= level.high:
            spread = max(level.spread, _NOTICEABLE * abs(level.mean), 1e-2 * abs(now[tag].mean - level.mean))
            distance = (now[tag].mean - level.mean) / spread if spread else 0.0
            moved.append(
                MovedTag(
                    tag=tag,
                    usual=level.mean,
                    low=level.low,
                    high=level.high,
                    now=now[tag].mean,
                    distance=distance,
                )
            )
    return sorted((one for one in moved if abs(one.distance) >= _MOVED), key=lambda one: -abs(one.distance))[
        :_MOST_MOVED
    ]
