"""The right answers about a planted plant, in the KPI's unit."""

import numpy as np


class Truth:
    """`rows` are flags over the rows of `tags`."""

    def __init__(self, planted, tags=None):
        tags = planted.tags if tags is None else tags
        self._drivers = {driver.tag: driver for driver in planted.drivers}
        self._terms = {tag: driver.effect(tags).to_numpy() for tag, driver in self._drivers.items()}
        self._pair, self._interaction = (planted.drivers[1].tag, planted.drivers[-1].tag), planted.interaction

    def _factors(self, terms):
        return [np.clip(terms[tag], -1, 1) for tag in self._pair]

    def own(self, tags, low, high, among):
        """What these tags add between two sets of rows, with the others as they are `among` all."""
        one, other = (
            factor if tag in tags else np.full(len(factor), factor[among].mean())
            for tag, factor in zip(self._pair, self._factors(self._terms), strict=True)
        )
        part = sum(self._terms.get(tag, 0) for tag in tags) + self._interaction * one * other
        return 3 * (part[high].mean() - part[low].mean())

    def accounted(self, tags, before, after):
        """The tags' Shapley values for the change of the KPI's mean from one set of rows to another."""
        amount = sum(
            term[after].mean() - term[before].mean() for tag, term in self._terms.items() if tag in tags
        )
        factors = self._factors(self._terms)
        for tag, own, other in zip(self._pair, factors, factors[::-1], strict=True):
            first = own[after].mean() * other[before].mean() - (own * other)[before].mean()
            last = (own * other)[after].mean() - own[before].mean() * other[after].mean()
            amount += (tag in tags) * self._interaction * (first + last) / 2
        return 3 * amount

    def mean_with(self, held, rows):
        """What the drivers add to the KPI's mean, had the tags of `held` stood at those values."""
        terms = {
            tag: self._drivers[tag].effect_at(held[tag]) if tag in held else term[rows]
            for tag, term in self._terms.items()
        }
        return 3 * float(
            np.mean(sum(terms.values()) + self._interaction * np.multiply(*self._factors(terms)))
        )
