"""One importance vector for each model and method, kept as sums over blocks of time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from plantrank.errors import DataError
from plantrank.importance.fusion.fitted import Fitted
from plantrank.importance.fusion.gradients import integrated_gradients
from plantrank.importance.fusion.inputs import Inputs, even_order
from plantrank.importance.fusion.permutation import permute_players
from plantrank.model.folds import block_of_rows
from plantrank.model.problem import Floats, Indices

OwnMethod: TypeAlias = Callable[[Any, Any, Any], Any]  # (fitted estimator, x, y) to a value per column

METHODS = ("permutation", "shap", "integrated_gradients")
FIRST_ROWS = 200  # that every vector is measured on
MAX_ROWS = 3000
MAX_KERNEL_ROWS = 200
SHUFFLES = {"plant": 2000, "paper": 1000}  # rows times repeats, for each player
TOLERANCE = 0.01  # a vector's standard error times its weight, against its largest value


@dataclass(frozen=True)
class Shuffled:
    """What shuffling each player does to one model, as (blocks, players) sums."""

    rise: Floats  # of the squared error
    change: Floats  # of the prediction, squared


@dataclass(frozen=True)
class Vector:
    plain: Floats  # (blocks, players): sums of the paper's measure, a rise in error or an absolute value
    variance: Floats  # (blocks, players): sums of the squared effect
    rows: Floats  # (blocks,)
    shuffled: Shuffled | None  # of its model; None for a user's method, whose values are taken as given


@dataclass(frozen=True)
class Sample:
    """The rows to explain, in an order of which every beginning covers the window evenly."""

    rows: Indices
    split: Indices  # whose fit explains the row
    block: Indices
    n_blocks: int

    def each_split(self, start: int, stop: int, measure: Callable[[int, Indices], Floats]) -> Floats:
        """`measure(split, positions in the sample)` for a stretch of the sample, in the sample's order."""
        splits = self.split[start:stop]
        groups = {split: start + np.flatnonzero(splits == split) for split in np.unique(splits).tolist()}
        found = np.concatenate([measure(split, group) for split, group in groups.items()])
        return found[np.argsort(np.concatenate(list(groups.values())))]

    def block_sums(self, values: Floats) -> Floats:
        """From the values of the sample's first rows."""
        block, columns = self.block[: len(values)], values.reshape(len(values), -1).T
        sums = np.array([np.bincount(block, column, self.n_blocks) for column in columns], float)
        return sums.T.reshape(self.n_blocks, *values.shape[1:])

    def vector(self, plain: Floats, variance: Floats, shuffled: Shuffled | None) -> Vector:
        rows = self.block_sums(np.ones(len(plain)))
        return Vector(self.block_sums(plain), self.block_sums(variance), rows, shuffled)


def make_sample(rows_by_split: Sequence[Indices]) -> Sample:
    rows = np.concatenate(rows_by_split)
    split = np.repeat(np.arange(len(rows_by_split)), [len(part) for part in rows_by_split])
    order = even_order(len(rows))[:MAX_ROWS]
    chosen = np.argsort(rows, kind="stable")[order]
    blocks = block_of_rows(min(len(rows), MAX_ROWS))
    return Sample(rows[chosen], split[chosen], blocks[order * len(blocks) // len(rows)], int(blocks[-1]) + 1)


@dataclass(frozen=True)
class Examiner:
    """Applies the methods to one model."""

    fits: Sequence[Fitted]
    weight: float  # the model's, by skill: the more it counts, the more rows it is measured on
    inputs: Inputs
    sample: Sample
    seed: int

    def methods(self, own: Mapping[str, OwnMethod]) -> dict[str, Callable[[], Vector | None]]:
        methods: dict[str, Callable[[], Vector | None]] = {"permutation": self.permutation, "shap": self.shap}
        if self.fits[0].kind == "network":
            methods["integrated_gradients"] = self.integrated_gradients
        return methods | {name: partial(self.own, method) for name, method in own.items()}

    def permutation(self) -> Vector:
        rise, rows = self._shuffled.rise, self.sample.block_sums(np.ones(len(self.sample.rows)))
        return Vector(rise, rise / 2, rows, self._shuffled)  # two draws differ by twice the variance

    def shap(self) -> Vector:
        explainers = [fit.explain for fit in self.fits if fit.explain]
        if not explainers:
            from plantrank.importance.fusion.library_shap import make_explainers  # slow to import

            explainers = make_explainers(self.fits, self.inputs, self.seed)
        limit = MAX_ROWS if self.fits[0].kind in ("trees", "linear") else MAX_KERNEL_ROWS
        return self._attributed(lambda split, x: explainers[split](x), limit)

    def integrated_gradients(self) -> Vector:
        return self._attributed(
            lambda split, x: self.inputs.by_player(integrated_gradients(self.fits[split].estimator, x)),
            MAX_ROWS,
        )

    def own(self, method: OwnMethod) -> Vector | None:
        """None if the user's method answers None: it is not meant for this model."""
        sizes = np.zeros((len(self.fits), self.inputs.n_players))
        for split in np.unique(self.sample.split):
            fit, rows = self.fits[split], np.sort(self.sample.rows[self.sample.split == split])
            answer = method(fit.estimator, self.inputs.x[rows], fit.target[rows])
            if answer is None:
                return None
            values = np.asarray(answer, dtype=np.float64).ravel()
            if len(values) != self.inputs.x.shape[1] or not np.isfinite(values).all():
                raise DataError(f"it must give {self.inputs.x.shape[1]} finite numbers, one for each column")
            sizes[split] = np.abs(values) @ self.inputs.membership
        by_row = sizes[self.sample.split]
        return self.sample.vector(by_row, by_row**2, None)

    @cached_property
    def _shuffled(self) -> Shuffled:
        # Donors come from the whole window: a slow tag barely moves within one held-out block.
        rows = self.sample.rows
        random = np.random.default_rng(self.seed)
        repeats = min(-(-SHUFFLES[self.inputs.preset] // len(rows)), len(rows))
        donors = np.array([random.permutation(rows) for _ in range(repeats)])

        def measure(split: int, group: Indices) -> Floats:
            return np.dstack(permute_players(self.fits[split], self.inputs, rows[group], donors[:, group]))

        sums = self.sample.block_sums(self.sample.each_split(0, len(rows), measure))
        return Shuffled(sums[:, :, 0], sums[:, :, 1])

    def _attributed(self, attribute: Callable[[int, Any], Floats], limit: int) -> Vector:
        """Explain the first rows, and then as many more as it takes to make the error small."""

        def measure(split: int, group: Indices) -> Floats:
            return attribute(split, self.inputs.x[self.sample.rows[group]])

        available = min(limit, len(self.sample.rows))
        values = self.sample.each_split(0, min(FIRST_ROWS, available), measure)
        wanted = min(_rows_needed(_squared_effects(values), self.weight), available)
        if wanted > len(values):
            values = np.concatenate([values, self.sample.each_split(len(values), wanted, measure)])
        return self.sample.vector(np.abs(values).sum(axis=2), _squared_effects(values), self._shuffled)


def _squared_effects(attributions: Floats) -> Floats:
    return ((attributions - attributions.mean(axis=0)) ** 2).sum(axis=2)


def _rows_needed(squared: Floats, weight: float) -> int:
    effect = np.sqrt(squared.mean(axis=0))
    moving = effect > 0
    if not moving.any():
        return 0
    error_of_one_row = (squared.std(axis=0)[moving] / (2 * effect[moving])).max()
    return int((weight * error_of_one_row / (TOLERANCE * effect.max())) ** 2)
