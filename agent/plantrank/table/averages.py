"""Time-weighted averages: held samples are cut into pieces at the rows' edges, and summed by row."""

from dataclasses import dataclass

import numpy as np

from plantrank.table.arrays import Floats, Integers


@dataclass(frozen=True)
class Pieces:
    """The stretches of time in which one good sample stands within one row, in time order."""

    sample: Integers
    start: Integers
    length: Integers
    first_of_row: Integers  # position of each row's first piece, and then the number of pieces

    def means(self, values: Floats) -> Floats:
        """Each row's mean of a value per piece."""
        filled = np.diff(self.first_of_row) > 0
        firsts = self.first_of_row[:-1][filled]
        # Averaging the departures from a row's first value gives a constant back to the last bit.
        departures = values - np.repeat(values[firsts], np.diff(self.first_of_row)[filled])
        means = np.full(len(filled), np.nan)
        shifts = np.add.reduceat(departures * self.length, firsts) / np.add.reduceat(self.length, firsts)
        means[filled] = values[firsts] + shifts
        return means

    def mean_angles(self, degrees: Floats) -> Floats:
        """Each row's mean direction, in [0, 360)."""
        counts = np.diff(self.first_of_row)
        first = np.where(counts > 0, np.append(degrees, np.nan)[self.first_of_row[:-1]], np.nan)
        turns = np.radians(degrees - np.repeat(first, counts))
        mean_turn = np.degrees(np.arctan2(self.means(np.sin(turns)), self.means(np.cos(turns))))
        return (first + mean_turn.round(10)) % 360

    def longest_states(self, codes: Floats) -> Floats:
        """The state that lasted longest in each row. Of equals, the first in the alphabet."""
        n_rows, n_states = len(self.first_of_row) - 1, int(codes.max(initial=0)) + 1
        rows = np.repeat(np.arange(n_rows), np.diff(self.first_of_row))
        pairs, pair_of = np.unique(rows * n_states + codes.astype(np.int64), return_inverse=True)
        pairs = pairs[np.lexsort((-np.bincount(pair_of, self.length), pairs // n_states))]
        winners = pairs[np.diff(pairs // n_states, prepend=-1) > 0]
        states = np.full(n_rows, np.nan)
        states[winners // n_states] = winners % n_states
        return states


def cut_into_pieces(
    times: Integers, values: Floats, until: Integers, edges: Integers, silences: tuple[Integers, Integers]
) -> Pieces:
    """Sample `i` stands in [times[i], until[i]), except within the silences (starts and ends)."""
    first = max(0, int(np.searchsorted(times, edges[0], side="right")) - 1)
    last = max(first + 1, int(np.searchsorted(times, edges[-1])))
    own, own_until = times[first:last], until[first:last]
    lapses = own_until[np.append(own_until[:-1] < own[1:], True)]
    cuts = np.concatenate([own, lapses, edges, *silences])
    order = np.argsort(cuts, kind="stable")  # merges the sorted parts in linear time
    cuts = cuts[order]
    sample = first - 1 + np.cumsum(order[:-1] < len(own))
    start, length = cuts[:-1], np.diff(cuts)
    stands = (length > 0) & (start >= max(edges[0], own[0])) & (start < edges[-1])
    stands &= (start < until[sample]) & ~np.isnan(values[sample])
    if len(silences[0]):
        began, ended = (np.searchsorted(bounds, start, side="right") for bounds in silences)
        stands &= began == ended
    start = start[stands]
    return Pieces(sample[stands], start, length[stands], np.searchsorted(start, edges))


def interpolate(pieces: Pieces, times: Integers, values: Floats, until: Integers, circular: bool) -> Floats:
    """Each piece's value on the line to the next sample. Before a gap or a bad sample the line is flat."""
    changes = np.diff(values)
    if circular:
        changes = (changes + 180) % 360 - 180
    joined = (until[:-1] == times[1:]) & ~np.isnan(changes)
    slopes = np.append(np.where(joined, changes / np.diff(times), 0), 0)
    middles = pieces.start - times[pieces.sample] + pieces.length / 2
    return values[pieces.sample] + slopes[pieces.sample] * middles
