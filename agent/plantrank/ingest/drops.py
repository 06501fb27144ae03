"""Keeps all that is delivered by a source with no history of its own, such as a drop folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from plantrank.ingest.historian import PIECE_SAMPLES, as_catalog
from plantrank.store.cache.format import Inbox, Receipt
from plantrank.store.cache.series import Clearing, from_origin
from plantrank.store.cache.writer import CacheWriter
from plantrank.table.spans import micros, within
from plantrank_connectors.connector import Connector, Delivery
from plantrank_connectors.samples import split_by_tag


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
        if (rows := rows + delivery.samples.num_rows) >= PIECE_SAMPLES:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _take(cache: CacheWriter, source: str, inbox: Inbox, batch: Sequence[Delivery]) -> Inbox:
    receipts, problems = dict(inbox.receipts), list(inbox.problems)
    catalog = dict(cache.catalog(source) or {})
    parts, clearings = [], []
    for delivery in batch:
        earlier = receipts.get(delivery.origin)
        if earlier and delivery.replaces:
            # What the origin held before its last delivery cannot be read again, so that stays.
            first, last = map(micros, delivery.replaces)
            clearings += [
                Clearing(span, earlier.origin) for span in within([earlier.span], (first, last + 1))
            ]
        catalog |= as_catalog(delivery.tags)
        if not delivery.samples.num_rows:
            problems += delivery.problems
            continue
        origin = earlier.origin if earlier else len(receipts) + 1
        times = pc.min_max(delivery.samples["time"])
        receipts[delivery.origin] = Receipt(origin, (times[0].value, times[1].value + 1), delivery.problems)
        parts.append(from_origin(delivery.samples, origin))
    found = split_by_tag(pa.concat_tables(parts)) if parts else {}
    cache.put(source, found, dict.fromkeys(catalog, clearings) if clearings else {})
    cache.keep_catalog(source, catalog)
    return Inbox(batch[-1].cursor, receipts, tuple(problems))
