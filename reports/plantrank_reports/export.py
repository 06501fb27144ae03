"""The history of results as one long table: a row per window, measure and player."""

import csv
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from plantrank_reports.narrative.ranking import label_of, ordered_measures
from plantrank_reports.result import Result
from plantrank_reports.spreadsheet import safe_cell

COLUMNS: dict[str, type] = {
    "kpi": str,
    "start": datetime,
    "end": datetime,
    "ranking_status": str,
    "rows": int,
    "r2": float,
    "response": str,
    "target_mean": float,
    "findings": str,
    "measure": str,
    "player": str,
    "label": str,
    "value": float,
    "low": float,
    "high": float,
    "rank": int,
    "driver": bool,
    "delay_rows": float,
    "accounts_for": float,
    "kpi_mean": float,
    "kpi_usual": float,
    "kpi_low": float,
    "kpi_high": float,
    "kpi_hours_outside": float,
}
_ROWS_PER_GROUP = 50_000

Row = dict[str, Any]


def write_history(results: Iterable[Result], path: Path, *, parquet: bool) -> None:
    (_write_parquet if parquet else _write_csv)((row for result in results for row in _rows(result)), path)


def _rows(result: Result) -> Iterator[Row]:
    window = {name: getattr(result, name) for name in COLUMNS if name in Result.model_fields}
    window["findings"] = " ".join(found.kind for found in result.findings if found.state != "resolved")
    if result.performance:
        window |= {f"kpi_{name}": value for name, value in result.performance if f"kpi_{name}" in COLUMNS}
    if not any(result.measures.values()):
        yield window
    ordered = ordered_measures(result)
    for measure, scores in result.measures.items():
        for player, score in scores.items():
            ranked = {"measure": measure, "rank": score.rank if measure in ordered else None}
            yield window | dict(score) | ranked | _of_player(result, player)


def _of_player(result: Result, player: str) -> Row:
    timing = result.timing.get(player)
    return {
        "player": player,
        "label": label_of(result, player),
        "driver": None if result.drivers is None else player in result.drivers,
        "delay_rows": timing.delay if timing else None,
        "accounts_for": result.difference.by_player.get(player) if result.difference else None,
    }


def _write_csv(rows: Iterator[Row], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows([_cell(row.get(name)) for name in COLUMNS] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return safe_cell(value) if isinstance(value, str) else value


def _write_parquet(rows: Iterator[Row], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {
        str: pa.string(),
        datetime: pa.timestamp("us", "UTC"),
        int: pa.int64(),
        float: pa.float64(),
        bool: pa.bool_(),
    }
    schema = pa.schema({name: types[kind] for name, kind in COLUMNS.items()})
    with pq.ParquetWriter(path, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))
