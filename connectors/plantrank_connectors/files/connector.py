"""A drop folder as a source. It only ever reads the user's files."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import asdict, replace
from datetime import datetime
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.cells import keep_span
from plantrank_connectors.connector import Connector, Cursor, Delivery
from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.draft import Draft, make_draft
from plantrank_connectors.files.drafts.finish import to_samples
from plantrank_connectors.files.drafts.habits import Habits
from plantrank_connectors.files.drafts.overlaps import Periods
from plantrank_connectors.files.folder import Drop, list_drops, signature
from plantrank_connectors.files.formats.unpacking import about, is_plain_text, load, read_grid
from plantrank_connectors.files.line_ends import CUT_LINE, lacks_decimals, others_end_lines, whole_lines
from plantrank_connectors.files.reader import merge_tags
from plantrank_connectors.files.settings import FileFormat, FilesSettings
from plantrank_connectors.samples import Samples, TagInfo, join_samples, keep_last
from plantrank_connectors.settings import SourceContext

_BATCH_BYTES = 64 << 20  # of files that are read before any is delivered, so that they can settle each other
_DRAFT_BYTES = 64 << 10  # what even a one-row file takes while it waits
_UNFINISHED = "unfinished"  # in place of the content of a file whose last line was held back
_NEW_HABIT = 2  # files in a row with no last line end, after which that is how the source writes
_OTHER_SETTINGS = "?"  # in place of a file's signature, once it has to be read again


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class _Arrival(NamedTuple):
    name: str
    record: str  # for the cursor: signature and content
    draft: Draft
    size: int


class _Scan:
    """One look at a folder, going on from a cursor."""

    def __init__(self, settings: FilesSettings, context: SourceContext, cursor: Cursor | None) -> None:
        self.settings, self.zone = settings, context.zone
        self.drops = list_drops(settings.path, context.folder)
        self._paths = {drop.name: drop.path for drop in self.drops}
        self.problems: list[str] = []
        spelling = settings.model_dump_json(include=set(FileFormat.model_fields), exclude_none=True)
        self.spelling = _digest(f"{context.zone} {spelling}".encode())
        self.files: dict[str, str] = dict(cursor["files"]) if cursor else {}
        if self.drops:  # an empty folder may be a share that is not mounted
            self.files = {drop.name: self.files[drop.name] for drop in self.drops if drop.name in self.files}
        elif not self.files:
            raise SourceError(f"source {context.name}: no file matches {context.folder / settings.path}")
        self.habits = Habits(**deepcopy(cursor["habits"])) if cursor else Habits()
        known = cursor.get("periods", {}) if cursor else {}
        if cursor and cursor["settings"] != self.spelling:
            self.habits = Habits(tags=self.habits.tags, unended_files=self.habits.unended_files)
            self.files = {
                name: f"{_OTHER_SETTINGS} {old.partition(' ')[2]}" for name, old in self.files.items()
            }
            known = {}
        self.periods = Periods({name: known[name] for name in self.files if name in known}, self._samples_of)

    def cursor(self) -> Cursor:
        files = {"files": dict(self.files), "periods": dict(self.periods.known)}
        return {"settings": self.spelling, "habits": asdict(self.habits), **files}

    def _samples_of(self, name: str) -> Samples | None:
        with suppress(SourceError), about(name):
            grid = read_grid(load(self._paths[name]), self.settings)
            draft = make_draft(name, grid, self.zone, self.settings)
            return to_samples(draft, self.habits) if draft and draft.timed else None
        return None

    def deliveries(self) -> Iterator[Delivery]:
        """A file that fails is not recorded, so it is tried and reported again on every run."""
        for batch in self._batches():
            for arrival in batch:
                with self._reporting(arrival.name):
                    delivery = self._deliver(arrival)
                    yield replace(delivery, cursor=self.cursor()) if arrival is batch[-1] else delivery

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            with about(name):
                yield
        except SourceError as error:
            self.problems.append(str(error))

    def _batches(self) -> Iterator[list[_Arrival]]:
        """New and changed files in order. A batch grows until it is large and nothing in it is ambiguous."""
        batch: list[_Arrival] = []
        size = 0
        for drop in self.drops:
            with self._reporting(drop.name):
                if arrival := self._parse(drop):
                    batch.append(arrival)
                    size += max(arrival.size, _DRAFT_BYTES)
            if size >= _BATCH_BYTES:
                size = 0
                if self._learn(batch):
                    yield batch
                    batch = []
        self._learn(batch)
        yield batch

    def _parse(self, drop: Drop) -> _Arrival | None:
        """None if there is nothing new in the file, or if it is being written at this moment."""
        seen, _, seen_content = self.files.get(drop.name, "").partition(" ")
        fresh = drop.is_fresh()
        if seen == drop.signature and (seen_content != _UNFINISHED or fresh):
            return None
        data = load(drop.path)
        if signature(drop.path.stat()) != drop.signature:
            return None
        content = _digest(data)
        if content == seen_content and seen != _OTHER_SETTINGS:
            self.files[drop.name] = f"{drop.signature} {content}"
            return None
        whole = self._trusted_part(drop, data, fresh) if is_plain_text(data) else data
        if fresh and not whole:
            return None
        record = f"{drop.signature} {_UNFINISHED if fresh and len(whole) < len(data) else content}"
        if not (draft := make_draft(drop.name, read_grid(whole, self.settings), self.zone, self.settings)):
            self.files[drop.name] = record
            return None
        if not draft.timed:
            raise SourceError("no column holds dates and times; if one does, set `time_column`")
        if len(whole) < len(data):
            draft.remarks.problems.append(CUT_LINE)
        return _Arrival(drop.name, record, draft, len(data))

    def _trusted_part(self, drop: Drop, data: bytes, fresh: bool) -> bytes:
        """A last line with no line end counts once the file is quiet, if that is how this source writes."""
        whole = whole_lines(data)
        if len(whole) == len(data):
            self.habits.unended_files = 0
        elif not fresh:
            unended, is_cut = self.habits.unended_files, others_end_lines(drop.path, self._paths.values())
            if is_cut is None:
                is_cut = lacks_decimals(data) if unended is None else unended < _NEW_HABIT
            self.habits.unended_files = _NEW_HABIT if unended is None else unended + 1
            return whole if is_cut else data
        return whole

    def _learn(self, batch: list[_Arrival]) -> bool:
        """Whether that settles every file."""
        self.habits.learn([arrival.draft for arrival in batch])
        with suppress(SourceError):
            return all(self.habits.settle(arrival.draft) for arrival in batch)
        return False

    def _deliver(self, arrival: _Arrival) -> Delivery:
        name, record, draft, _ = arrival
        samples, earlier = to_samples(draft, self.habits), self.files.get(name)
        if self.settings.file_tag != "":
            self.periods.admit(name, samples)
        is_same = earlier == f"{_OTHER_SETTINGS} {record.partition(' ')[2]}"
        again: Literal["changed", "reread"] | None = "reread" if is_same else "changed" if earlier else None
        self.files[name] = record
        problems = tuple(f"{name}: {problem}" for problem in draft.remarks.problems)
        return Delivery(name, samples, self.habits.tags_of(draft), None, problems, again)


class FilesConnector(Connector):
    keeps_history = False

    def __init__(self, settings: FilesSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def changes(self, cursor: Cursor | None) -> Iterator[Delivery]:
        scan = _Scan(self._settings, self._context, cursor)
        for delivery in scan.deliveries():
            cursor = delivery.cursor
            yield delivery
        if scan.problems or scan.cursor() != cursor:
            yield Delivery(self._settings.path, join_samples([]), (), scan.cursor(), tuple(scan.problems))

    def _everything(self) -> list[Delivery]:
        """The files that are there now. A broken one is passed over, unless all are."""
        deliveries = list(self.changes(None))
        if not any(delivery.tags for delivery in deliveries) and deliveries[-1].problems:
            raise SourceError(f"source {self._context.name}: {deliveries[-1].problems[0]}")
        return deliveries

    def _samples(self, tags: Sequence[str]) -> Samples:
        samples = join_samples(delivery.samples for delivery in self._everything())
        return keep_last(samples.filter(pc.is_in(samples["tag"], pa.array(tags, pa.string()))))

    def list_tags(self) -> list[TagInfo]:
        return list(merge_tags([tag for delivery in self._everything() for tag in delivery.tags]))

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        first, last = pc.min_max(self._samples(tags)["time"]).as_py().values()
        return first and (first, last)

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        return keep_span(self._samples(tags), start, end)
