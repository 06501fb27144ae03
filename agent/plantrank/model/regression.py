"""Ridge regression on whitened rows, refitted without each stretch of time to show how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantrank.model.filters import Whitener
from plantrank.model.folds import N_FOLDS
from plantrank.model.problem import Floats

N_STRETCHES = 20  # a multiple of the folds


@dataclass(frozen=True)
class Regression:
    """The sums of a design and its target, stretch by stretch."""

    sums: Floats  # (stretches, terms + 1, terms + 1), the target last
    edges: list[int]  # each stretch's first row, and the end
    n_rows: int

    @classmethod
    def of(cls, design: Floats, y: Floats, whitener: Whitener) -> "Regression":
        used = np.flatnonzero(whitener.weights)
        edges = [0, *used[np.arange(1, N_STRETCHES) * len(used) // N_STRETCHES].tolist(), len(y)]
        both = whitener(np.vstack([design, np.nan_to_num(y)]))
        return cls(
            np.array([part @ part.T for part in np.split(both, edges[1:-1], axis=1)]), edges, len(used)
        )

    def weights(self, ridge: Floats, n_parts: int = 0, pulls: Floats | float = 0.0) -> Floats:
        """(terms,); or (`n_parts`, terms), each fitted without one part of the rows."""
        sums = self.sums.sum(axis=0) - (self._parts(n_parts) if n_parts else 0)
        gram = sums[..., :-1, :-1] + np.diag(ridge + 1e-9 * self.sums.sum(axis=0).diagonal()[:-1] + 1e-12)
        return np.linalg.solve(gram, (sums[..., :-1, -1] + pulls)[..., None])[..., 0]

    def replicates(self, ridge: Floats) -> Floats:
        """The weights without each stretch, which spread as widely as they are in doubt.

        Where the rows say little, every fit leans on the ridge alike, so its own doubt is drawn and added.
        """
        total, weights = self.sums.sum(axis=0), self.weights(ridge)
        noise = (total[-1, -1] - weights @ total[:-1, -1]) / max(self.n_rows - len(weights), 1)
        draws = np.random.default_rng(0).normal(size=(N_STRETCHES, len(ridge)))
        pulls = draws * np.sqrt(ridge * max(noise, 0) / (N_STRETCHES - 1))
        return self.weights(ridge, N_STRETCHES, pulls)

    def best_ridge(self, ridges: Sequence[Floats]) -> Floats:
        """The one that predicts held-out folds best."""

        def error(ridge: Floats) -> float:
            signed = np.column_stack([self.weights(ridge, N_FOLDS), -np.ones(N_FOLDS)])
            return float(np.einsum("fi,fij,fj->", signed, self._parts(N_FOLDS), signed))

        return min(ridges, key=error)

    def held_out(self, design: Floats, y: Floats, ridge: Floats) -> Floats:
        """Each row's prediction by a fit without its fold."""
        predictions, edges = np.empty(len(y)), self.edges[:: N_STRETCHES // N_FOLDS]
        for weights, first, stop in zip(self.weights(ridge, N_FOLDS), edges, edges[1:], strict=False):
            fitted = weights @ design
            # Whitening hardly sees the level.
            predictions[first:stop] = fitted[first:stop] + np.nanmean(
                np.delete(y - fitted, slice(first, stop))
            )
        return predictions

    def _parts(self, n_parts: int) -> Floats:
        return self.sums.reshape(n_parts, -1, *self.sums.shape[1:]).sum(axis=1)
