"""Finished pieces of KPIs' tables, so that a run builds only the latest. Any of them may be deleted."""

import hashlib
import json
from collections import OrderedDict
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from plantrank.store.cache.folder import json_form
from plantrank.store.files import replacing
from plantrank.table.grid import time_index
from plantrank.table.readings import as_cells
from plantrank.table.table import COUNT_FIELDS, Table

_CELLS_IN_MEMORY = 800_000  # at 20 bytes each
_PLAIN_FIELDS = [field for field in fields(Table) if field.name not in ("frame", "running", *COUNT_FIELDS)]


class TableCache:
    """It has one file for each KPI and start, and serves it only under the key that it was kept with."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._recent: OrderedDict[str, Table] = OrderedDict()

    def get(self, kpi: str, start: datetime, key: str) -> Table | None:
        if key not in self._recent:
            with (
                suppress(OSError, ValueError, KeyError, pa.ArrowException),  # then it is built again
                pq.ParquetFile(self._file(kpi, start), page_checksum_verification=True) as file,
            ):
                if file.schema_arrow.metadata[b"key"].decode() == key:
                    self._recent[key] = _decode(file.read(use_threads=False))
        return self._remember(key, self._recent[key]) if key in self._recent else None

    def keep(self, kpi: str, start: datetime, key: str, table: Table) -> None:
        """Needs no lock. On a full or read-only disk the table is only kept in memory."""
        self._remember(key, table)
        arrays = _encode(table).replace_schema_metadata({"key": key})
        with suppress(OSError), replacing(self._file(kpi, start)) as draft:
            self._path.mkdir(parents=True, exist_ok=True)
            pq.write_table(arrays, draft, compression="zstd", use_dictionary=False, write_page_checksum=True)

    def forget(self, before: datetime) -> None:
        for file in self._path.glob("*"):
            if file.name < f"{before:%Y%m%d}":
                with suppress(OSError):
                    file.unlink()

    def _file(self, kpi: str, start: datetime) -> Path:
        return self._path / f"{start:%Y%m%d}-{hashlib.sha256(kpi.encode()).hexdigest()[:16]}.parquet"

    def _remember(self, key: str, table: Table) -> Table:
        self._recent[key] = table
        self._recent.move_to_end(key)
        while sum(kept.frame.size for kept in self._recent.values()) > _CELLS_IN_MEMORY:
            self._recent.popitem(last=False)
        return table


def _encode(table: Table) -> pa.Table:
    """One row of flat arrays, which is far quicker to read than four columns for each tag."""
    columns = dict(table.frame.items())
    states = {name: list(c.cat.categories) for name, c in columns.items() if c.dtype == "category"}
    values = [c.cat.codes if name in states else c for name, c in columns.items()]
    arrays = {
        "time": table.frame.index.as_unit("us").asi8,
        "running": table.running,
        "values": np.concatenate(values, dtype=np.float64),
        **{name: getattr(table, name).to_numpy().T.ravel() for name in COUNT_FIELDS},
    }
    plain = {
        f.name: json_form(f.type).dump_python(getattr(table, f.name), mode="json") for f in _PLAIN_FIELDS
    }
    lists = {name: pa.ListArray.from_arrays([0, len(array)], array) for name, array in arrays.items()}
    return pa.table({**lists, "rest": [json.dumps([list(columns), states, plain])]})


def _decode(arrays: pa.Table) -> Table:
    def array(name: str) -> Any:
        return arrays[name][0].values.to_numpy(zero_copy_only=False, writable=True)

    names, states, plain = json.loads(arrays["rest"][0].as_py())
    index = time_index(array("time"))
    shape = (len(names), len(index))
    cells = {
        name: as_cells(values, "state", states[name]) if name in states else values
        for name, values in zip(names, array("values").reshape(shape), strict=True)
    }
    return Table(
        frame=pd.DataFrame(cells, index),
        running=array("running"),
        **{name: pd.DataFrame(array(name).reshape(shape).T, index, names) for name in COUNT_FIELDS},
        **{field.name: json_form(field.type).validate_python(plain[field.name]) for field in _PLAIN_FIELDS},
    )
