"""Keeps all that is delivered by a source with no history of its own, such as a drop folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank.ingest.historian import PIECE_SAMPLES, as_catalog
from plantrank.store.cache.format import Inbox, Receipt
from plantrank.store.cache.series import Clearing, from_origin, times
from plantrank.store.cache.writer import CacheWriter
from plantrank.table.spans import Span, week_of, week_start
from plantrank_connectors.connector import Connector, Delivery
from plantrank_connectors.samples import split_by_tag

_MOST_DELIVERIES = 4000  # in a batch, however small they are
_FEW = 9  # old samples of one tag that an export may carry along, such as a setpoint's last changes


def take_deliveries(cache: CacheWriter, source: str, connector: Connector) -> None:
    """A batch of samples and the cursor after it are committed together."""
    inbox = replace(cache.inbox(source) or Inbox(), problems=())
    for batch in _batches(connector.changes(inbox.cursor)):
        inbox = _take(cache, source, inbox, batch)
        cache.keep_inbox(source, inbox)
        cache.commit()
    cache.keep_inbox(source, inbox)
    cache.keep_catalog(source, cache.catalog(source) or {})
    cache.commit()


def _batches(deliveries: Iterable[Delivery]) -> Iterator[list[Delivery]]:
    batch: list[Delivery] = []
    rows = 0
    for delivery in deliveries:
        batch.append(delivery)
        rows += max(delivery.samples.num_rows, PIECE_SAMPLES // _MOST_DELIVERIES)
        if rows >= PIECE_SAMPLES and delivery.cursor is not None:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _take(cache: CacheWriter, source: str, inbox: Inbox, batch: Sequence[Delivery]) -> Inbox:
    receipts, problems = dict(inbox.receipts), list(inbox.problems)
    catalog = dict(cache.catalog(source) or {})
    parts = []
    cleared: dict[str, list[Clearing]] = defaultdict(list)
    last_origin = max((receipt.origin for receipt in receipts.values()), default=0)
    for delivery in batch:
        catalog |= as_catalog(delivery.tags)
        earlier = receipts.get(delivery.origin)
        origin = None
        if earlier and delivery.again:
            removed, leaves_history = _taken_out(cache, source, catalog, earlier, delivery)
            for tag, spans in removed.items():
                cleared[tag] += [Clearing(span, earlier.origin) for span in spans]
            # History keeps the old number, out of any later version's reach: the cache is its only copy.
            origin = None if leaves_history else earlier.origin
        if not delivery.samples.num_rows:
            problems += delivery.problems
            continue
        if origin is None:
            origin = last_origin = last_origin + 1
        first, last = pc.min_max(delivery.samples["time"]).values()
        receipts[delivery.origin] = Receipt(origin, (first.value, last.value + 1), delivery.problems)
        parts.append(from_origin(delivery.samples, origin))
    cache.put(source, split_by_tag(pa.concat_tables(parts)) if parts else {}, cleared)
    cache.keep_catalog(source, catalog)
    return Inbox(batch[-1].cursor, receipts, tuple(problems))


def _taken_out(
    cache: CacheWriter, source: str, tags: Iterable[str], earlier: Receipt, delivery: Delivery
) -> tuple[dict[str, list[Span]], bool]:
    """Where each tag's samples from the earlier version go, and whether any stay that the new one lacks.

    A run of samples counts as taken out if the new version repeats more samples, or more than a few,
    on each side of it. So an export that has moved on takes out nothing,
    even if it still carries a few old samples.
    """
    if delivery.again == "reread":
        return {tag: [earlier.span] for tag in tags}, False
    new = {tag: times(series) for tag, series in split_by_tag(delivery.samples).items()}
    start, end = earlier.span
    by_start = defaultdict(list)  # so that one old row does not have every tag's history read
    for tag in tags:
        first = week_start(week_of(int(new[tag][0]))) if tag in new else end
        by_start[min(max(first, start), end - 1)].append(tag)
    removed, leaves_history = {}, False
    for first, group in by_start.items():
        for tag, series in cache.read(source, group, (first, end)).items():
            old = times(series)[series["origin"].to_numpy() == earlier.origin]
            repeated = np.flatnonzero(np.isin(old, new.get(tag, old[:0])))
            lacking = np.diff(repeated) - 1
            n_before = np.arange(1, len(repeated))
            gaps = np.flatnonzero(
                (lacking > 0) & (np.minimum(lacking, _FEW) < np.minimum(n_before, n_before[::-1]))
            )
            removed[tag] = list(
                zip(old[repeated[gaps]].tolist(), old[repeated[gaps + 1]].tolist(), strict=True)
            )
            leaves_history |= len(repeated) + lacking[gaps].sum() < len(old)
    return removed, leaves_history
