"""Each tag's samples as arrays in time order, good or bad, as numbers or states."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank.config.tags import TagKind, TagSettings
from plantrank.table.arrays import Flags, Floats, Integers
from plantrank.table.table import MAX_STATES
from plantrank_connectors.quality import NO_VALUE
from plantrank_connectors.samples import UNTOLD_HOUR, Samples, split_by_tag
from plantrank_connectors.spelling.roles import fold

LARGEST_VALUE = 1e15

_UNTOLD_NOTE = (
    "Its samples in the hour that repeats when the clocks go back are left out, "
    "since their order does not show which pass of it they are in."
)
_SENTINEL_SIZES = (999, 999.25, 999.9, 9999, 9999.9, 32767, 32768, 65535, 99999, 999999)


@dataclass(frozen=True)
class Readings:
    """One tag's samples. No two share a time."""

    times: Integers
    values: Floats  # NaN for a bad sample; for a state tag, positions in `states`
    out_of_range: Flags
    kind: TagKind
    states: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    free_text: bool = False

    def mirrored(self) -> "Readings":
        """With time running backwards, so that a sample describes what comes after it."""
        return replace(
            self, times=-self.times[::-1], values=self.values[::-1], out_of_range=self.out_of_range[::-1]
        )


@dataclass(frozen=True)
class RawSamples:
    """One tag's samples as the source gave them. What it called bad has neither number nor text."""

    times: Integers
    numbers: Floats
    texts: pa.DictionaryArray | None  # None: the tag has no text
    notes: tuple[str, ...] = ()


def raw_samples(samples: Samples, names: Collection[str], before: int) -> Iterator[tuple[str, RawSamples]]:
    """The named tags that have samples before that time."""
    for name, series in split_by_tag(samples).items():
        times = series["time"].cast(pa.int64()).to_numpy()
        if name in names and len(own := series[: np.searchsorted(times, before)]):
            good = own["good"].fill_null(False)
            numbers = np.where(good.to_numpy(), own["value"].to_numpy(), np.nan)
            texts = pc.if_else(good, own["text"], None) if own["text"].null_count < len(own) else own["text"]
            encoded = texts.combine_chunks().dictionary_encode() if texts.null_count < len(own) else None
            untold = pc.any(pc.equal(own["text"].drop_null(), UNTOLD_HOUR)).as_py()
            yield name, RawSamples(times[: len(own)], numbers, encoded, (_UNTOLD_NOTE,) if untold else ())


def read_tag(raw: RawSamples, settings: TagSettings) -> Readings:
    """The one place that decides whether a tag holds numbers or states, and which samples are bad."""
    numbers = usable_numbers(raw.numbers)
    codes, words = _words(raw)
    kind = settings.kind or ("state" if _reads_as_states(numbers, codes, words) else "number")
    if kind == "state":
        return replace(_as_states(raw.times, numbers, codes, words), notes=raw.notes)
    outside = outside_range(numbers, settings)
    numbers[outside] = np.nan
    notes = list(raw.notes)
    for code, key in _sentinels(numbers, settings):
        numbers[numbers == code] = np.nan
        notes.append(
            f"{code:g} was left out as a code for a missing value. If it is real, set the tag's '{key}'."
        )
    return Readings(raw.times, numbers, outside, kind, notes=tuple(notes))


def as_cells(values: Floats, kind: TagKind, states: Sequence[str]) -> Floats | pd.Categorical:
    """Values as a table's frame holds them."""
    if kind != "state":
        return values
    codes = np.nan_to_num(values, nan=-1).astype(np.int64)
    return pd.Categorical.from_codes(codes, pd.Index(states, dtype="str"))


def usable_numbers(numbers: Floats) -> Floats:
    return np.where(np.abs(numbers) <= LARGEST_VALUE, numbers, np.nan)


def outside_range(numbers: Floats, settings: TagSettings) -> Flags:
    low = -np.inf if settings.min is None else settings.min
    high = np.inf if settings.max is None else settings.max
    return (numbers < low) | (numbers > high)


def state_name(number: float) -> str:
    return f"{number + 0.0:.15g}"


def _sentinels(numbers: Floats, settings: TagSettings) -> Iterator[tuple[float, str]]:
    """Loggers' codes for "no value" that lie far from the tag's other values, on a side with no set limit."""
    for pick, key in ((np.fmin, "min"), (np.fmax, "max")):
        extreme = pick.reduce(numbers, initial=np.nan)
        if abs(extreme) in _SENTINEL_SIZES and getattr(settings, key) is None:
            nearest = pick.reduce(numbers[numbers != extreme], initial=np.nan)
            # With nothing to compare it with, 999 may be a setpoint, but -999 is none.
            if extreme < 0 if np.isnan(nearest) else _is_far_out(extreme, nearest):
                yield extreme, key


def _is_far_out(extreme: float, nearest: float) -> bool:
    return (extreme - nearest) / extreme > 0.5


def _words(raw: RawSamples) -> tuple[Integers, Sequence[str]]:
    """The texts that could be states, and each sample's position among them, or -1."""
    if raw.texts is None:
        return np.broadcast_to(np.int64(-1), len(raw.times)), []
    # Free text shows itself long before all of it is read.
    texts = [text.strip() for text in raw.texts.dictionary[: 2 * MAX_STATES].to_pylist()]
    graded = {"bad"} if "good" in map(fold, texts) else set()  # beside Good, Bad is a state
    words = sorted({text for text in texts if fold(text) in graded or not NO_VALUE.fullmatch(text)})
    position = {word: code for code, word in enumerate(words)}
    codes = np.full(len(raw.texts.dictionary) + 1, -1)
    codes[: len(texts)] = [position.get(text, -1) for text in texts]
    return codes[raw.texts.indices.fill_null(-1).to_numpy()], words


def _reads_as_states(numbers: Floats, codes: Integers, words: Sequence[str]) -> bool:
    """Words among numbers are states, like grades A1, B2 and 304, if they outweigh them. One never does."""
    if not words or not len(numbers := numbers[~np.isnan(numbers)]):
        return bool(words)
    return int(np.sum(codes >= 0)) >= len(numbers) and len(words) >= max(2, len(np.unique(numbers)))


def _as_states(times: Integers, numbers: Floats, codes: Integers, words: Sequence[str]) -> Readings:
    nothing_outside = np.zeros(len(times), dtype=bool)
    numbered = ~np.isnan(numbers)
    distinct, number_codes = np.unique(numbers[numbered], return_inverse=True)
    if len(words) + len(distinct) > MAX_STATES:
        return Readings(times, np.full(len(times), np.nan), nothing_outside, "state", free_text=True)
    names = [*words, *map(state_name, distinct)]
    spelling = {fold(name): name for name in sorted(names, reverse=True)}  # however each was typed
    position = {folded: code for code, folded in enumerate(sorted(spelling))}
    codes = codes.copy()
    codes[numbered] = len(words) + number_codes
    values = np.array([*(position[fold(name)] for name in names), np.nan])[codes]
    return Readings(times, values, nothing_outside, "state", tuple(map(spelling.__getitem__, position)))
