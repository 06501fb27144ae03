"""From a driver's Python values to samples."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.samples import SAMPLE_SCHEMA, UNTOLD_HOUR, Samples, keep_last
from plantrank_connectors.spelling.numbers import read_cells

Event: TypeAlias = tuple[datetime, Any, bool]  # aware time, value, good

TIME = SAMPLE_SCHEMA.field("time").type


def split_cells(cells: Sequence[Any], decimal: str | None = ".") -> pa.Table:
    """The `value` and `text` of each cell. Text that spells a number is one; a blank has neither."""
    kinds = set(map(type, cells)) - {NoneType}
    if kinds <= {float, int, bool, Decimal}:
        numbers = cells if kinds <= {float} else [None if cell is None else float(cell) for cell in cells]
        return pa.table({"value": pa.array(numbers, pa.float64()), "text": pa.nulls(len(cells), pa.string())})
    if kinds == {str}:
        return _split_text(pa.array(cells, pa.string()), decimal)
    is_text = np.array([not isinstance(cell, float | int | Decimal) for cell in cells])
    numbers = split_cells([None if text else cell for cell, text in zip(cells, is_text, strict=True)])
    texts = [as_text(cell) if text else None for cell, text in zip(cells, is_text, strict=True)]
    spelled = _split_text(pa.array(texts, pa.string()), decimal)
    return pa.table({"value": pc.coalesce(numbers["value"], spelled["value"]), "text": spelled["text"]})


def as_text(cell: Any) -> str | None:
    if isinstance(cell, bytes):
        if cell in (b"\0", b"\1"):  # MySQL's BIT(1)
            return str(ord(cell))
        return cell.decode(errors="replace")
    return None if cell is None else str(cell)


def _split_text(texts: pa.Array, decimal: str | None) -> pa.Table:
    """As in a file, except that a point is the decimal mark unless the user says otherwise."""
    cells = read_cells(pa.chunked_array([texts]))
    if decimal is None and "," in cells.doubts:
        example = texts[int(cells.doubts[","][0])].as_py()
        raise SourceError(f'the value {example!r} can be read two ways; set decimal to "," or "."')
    return pa.table({"value": cells.settled(decimal or "."), "text": cells.text})


def is_filled(cells: pa.Table) -> pa.ChunkedArray:
    return pc.or_(cells["value"].is_valid(), cells["text"].is_valid())


def make_samples(tags: Sequence[str], positions: Any, times: Any, cells: pa.Table, good: Any) -> Samples:
    """`positions` index `tags`, and `cells` come from `split_cells`. An empty cell is a bad sample."""
    tag = pa.DictionaryArray.from_arrays(pa.array(positions, pa.int32()), pa.array(tags, pa.string()))
    columns = [tag, pa.array(times, TIME), cells["value"], cells["text"], pc.and_(good, is_filled(cells))]
    return pa.table(columns, schema=SAMPLE_SCHEMA)


def mark_untold(samples: Samples, untold: Any) -> Samples:
    """Makes bad samples of those that may be in either pass of a repeated hour, so that the user is told."""
    if not untold.any():
        return samples
    marks = {"value": None, "text": UNTOLD_HOUR, "good": False}
    columns = [pc.if_else(untold, mark, samples[name]) for name, mark in marks.items()]
    return pa.table([samples["tag"], samples["time"], *columns], schema=SAMPLE_SCHEMA)


def one_tag_samples(tag: str, events: Sequence[Event]) -> Samples:
    times, cells, good = ([event[part] for event in events] for part in range(3))
    positions = np.zeros(len(events), np.int32)
    return make_samples([tag], positions, times, split_cells(cells), pa.array(good, pa.bool_()))


def keep_span(samples: Samples, start: datetime, end: datetime) -> Samples:
    """The samples in [start, end), after each tag's last one before `start`."""
    first, stop = pa.scalar(start, TIME), pa.scalar(end, TIME)
    earlier = keep_last(samples.filter(pc.less(samples["time"], first)))
    inside = samples.filter(pc.and_(pc.greater_equal(samples["time"], first), pc.less(samples["time"], stop)))
    codes = earlier["tag"].combine_chunks().indices.to_numpy()
    return pa.concat_tables([earlier.filter(np.diff(codes, append=-1) != 0), inside])


def without_previous(samples: Samples, tags: Sequence[str], start: datetime) -> list[str]:
    """Those of `tags` that have no sample before `start` here."""
    earlier = samples["tag"].filter(pc.less(samples["time"], pa.scalar(start, TIME)))
    found = set(earlier.cast(pa.string()).unique().to_pylist())
    return [tag for tag in tags if tag not in found]
