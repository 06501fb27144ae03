"""Samples that share a tag and a time, and files that would replace or mix with each other wholesale."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.samples import Samples, join_samples, sort_samples
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.text import Flags, quote

_SAME_PERIOD = 0.9  # of both files. Exports that roll forward share less.
_FEW_SAMPLES = 2


def clashing(samples: Samples, repeats: Flags) -> Samples:
    """Of what `sort_samples` gives, the samples that give way to another value."""
    if not len(rows := np.flatnonzero(repeats)):
        return samples[:0]
    earlier, later = samples.take(rows), samples.take(rows + 1)
    numbers_differ = pc.greater(pc.abs(pc.subtract(earlier["value"], later["value"])), 0).fill_null(False)
    texts_differ = pc.not_equal(earlier["text"].fill_null(""), later["text"].fill_null(""))
    return earlier.filter(pc.or_(numbers_differ, texts_differ))


class Periods:
    """The time that each of a source's files covers, by which two that measure different things are found."""

    def __init__(self, known: dict[str, list], samples_of: Callable[[str], Samples | None]) -> None:
        self.known = known  # by file: its first tag, and its first and last second. Plain JSON.
        self._samples_of = samples_of
        self._by_tag: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for name, (tag, first, last) in known.items():
            insort(self._by_tag[tag], (first, last, name))

    def admit(self, name: str, samples: Samples) -> None:
        """Refuses a file that has another's tags and period, but mostly other samples."""
        if name in self.known:
            tag, first, last = self.known.pop(name)
            self._by_tag[tag].remove((first, last, name))
        if len(samples) <= _FEW_SAMPLES or (times := _seconds(samples)).min() == times.max():
            return
        tag = min(samples["tag"].chunks[0].dictionary.to_pylist())
        first, last = int(times.min()), int(times.max())
        place = bisect(self._by_tag[tag], (first, last, name))
        for start, end, other in self._by_tag[tag][max(place - 1, 0) : place + 1]:
            shared = min(last, end) - max(first, start)
            # A column called Value names nothing, so any overlap will do.
            least = 0 if roles.suggests(roles.VALUE, tag) else _SAME_PERIOD * max(last - first, end - start)
            if shared > least and (earlier := self._samples_of(other)) and _disagree(earlier, samples):
                raise SourceError(
                    f"it has the tags and the period of {other}, such as {quote(tag)}, but other values. If "
                    'they measure different things, set `file_tag` to "{tag}" to name the tags after the '
                    'files. If it is a correction, remove the earlier file, or set `file_tag` to ""'
                )
        self.known[name] = [tag, first, last]
        insort(self._by_tag[tag], (first, last, name))


def _seconds(samples: Samples) -> np.ndarray:
    return samples["time"].to_numpy().view(np.int64) // 1_000_000


def _disagree(earlier: Samples, later: Samples) -> bool:
    """Whether the two agree on under half of what the sparser has in the time and tags that they share."""
    n_shared = []
    for own, other in ((earlier, later), (later, earlier)):
        times, span = _seconds(own), _seconds(other)
        in_both = pc.is_in(own["tag"], other["tag"].cast(pa.string()).unique()).to_numpy()
        n_shared.append(np.count_nonzero(in_both & (times >= span.min()) & (times <= span.max())))
    both, repeats = sort_samples(join_samples([earlier, later]))
    n_agreed = np.count_nonzero(repeats) - len(clashing(both, repeats))
    return bool(min(n_shared) > _FEW_SAMPLES and 2 * n_agreed < min(n_shared))
