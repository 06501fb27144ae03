"""A drop folder as a source. It only ever reads the user's files."""

import hashlib
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.connector import Connector, Cursor, Delivery
from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.draft import Draft, make_draft
from plantrank_connectors.files.finish import settle, to_samples
from plantrank_connectors.files.folder import Drop, list_drops, signature
from plantrank_connectors.files.formats import about, load, read_grid
from plantrank_connectors.files.grid import Remarks
from plantrank_connectors.files.habits import Habits
from plantrank_connectors.files.reader import merge_tags
from plantrank_connectors.files.settings import FileFormat, FilesSettings
from plantrank_connectors.files.timeline import keep_last
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext

_BATCH_BYTES = 64 << 20  # of files that are read before any is delivered, so that they can settle each other
_ALL_TIME = (datetime(1800, 1, 1, tzinfo=UTC), datetime(2300, 1, 1, tzinfo=UTC))
_UNFINISHED = "unfinished"  # in place of the content of a file whose last line was held back
_OTHER_SETTINGS = "?"  # in place of a file's record, once it has to be read again


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _span(samples: Samples) -> tuple[datetime, datetime] | None:
    ends = pc.min_max(samples["time"]).as_py()
    return (ends["min"], ends["max"]) if len(samples) else None


@dataclass(frozen=True)
class _Arrival:
    drop: Drop
    record: str  # for the cursor: signature and content
    draft: Draft | None
    size: int


@dataclass
class _Progress:
    settings: str
    files: dict[str, str] = field(default_factory=dict)
    habits: Habits = field(default_factory=Habits)
    problems: list[str] = field(default_factory=list)

    def cursor(self) -> Cursor:
        return {"settings": self.settings, "files": dict(self.files), "habits": asdict(self.habits)}


class FilesConnector(Connector):
    keeps_history = False

    def __init__(self, settings: FilesSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def changes(self, cursor: Cursor | None) -> Iterator[Delivery]:
        drops = list_drops(self._settings.path, self._context.folder)
        progress = self._resume(cursor, drops)
        delivered = cursor
        for batch in self._batches(drops, progress):
            for arrival in batch:
                if delivery := self._deliver(arrival, progress):
                    delivered = delivery.cursor
                    yield delivery
        if progress.problems or progress.cursor() != delivered:
            yield Delivery(
                self._settings.path, join_samples([]), (), progress.cursor(), tuple(progress.problems)
            )

    def _resume(self, cursor: Cursor | None, drops: list[Drop]) -> _Progress:
        spelling = self._settings.model_dump_json(include=set(FileFormat.model_fields), exclude_none=True)
        settings = _digest(f"{self._context.zone} {spelling}".encode())
        files = dict(cursor["files"]) if cursor else {}
        if not drops and not files:
            raise SourceError(
                f"source {self._context.name}: no file matches {self._context.folder / self._settings.path}"
            )
        if drops:  # an empty folder may be a share that is not mounted
            files = {drop.name: files[drop.name] for drop in drops if drop.name in files}
        if cursor and cursor["settings"] == settings:
            return _Progress(settings, files, Habits(**deepcopy(cursor["habits"])))
        habits = Habits(tags=list(cursor["habits"]["tags"])) if cursor else Habits()
        return _Progress(settings, dict.fromkeys(files, _OTHER_SETTINGS), habits)

    def _batches(self, drops: list[Drop], progress: _Progress) -> Iterator[list[_Arrival]]:
        """New and changed files in order. A batch grows until it is large and nothing in it is ambiguous."""
        batch: list[_Arrival] = []
        size = 0
        for drop in drops:
            seen, _, content = progress.files.get(drop.name, "").partition(" ")
            if seen == drop.signature and (content != _UNFINISHED or drop.is_fresh()):
                continue
            try:
                with about(drop.name):
                    arrival = self._parse(drop, progress)
            except SourceError as error:
                progress.problems.append(str(error))
                continue
            if arrival:
                batch.append(arrival)
                size += arrival.size
            if size >= _BATCH_BYTES:
                size = 0
                if self._learn(batch, progress.habits):
                    yield batch
                    batch = []
        self._learn(batch, progress.habits)
        yield batch

    def _parse(self, drop: Drop, progress: _Progress) -> _Arrival | None:
        """None if there is nothing new in the file, or if it is being written at this moment."""
        data = load(drop.path)
        fresh = drop.is_fresh()
        if signature(drop.path.stat()) != drop.signature or (fresh and not data):
            return None
        content = _digest(data)
        record = f"{drop.signature} {content}"
        if progress.files.get(drop.name, "").endswith(f" {content}"):
            progress.files[drop.name] = record
            return None
        remarks, size = Remarks(), len(data)
        grid = read_grid(data, self._settings, remarks, growing=fresh)
        del data
        draft = make_draft(grid, self._context.zone, self._settings, remarks)
        if draft and not draft.timed:
            raise SourceError("no column holds dates and times; if one does, set `time_column`")
        if remarks.unfinished:
            record = f"{drop.signature} {_UNFINISHED}"
            remarks.problems.append(
                "its last line has no line end, so that line waits in case it is half written"
            )
        return _Arrival(drop, record, draft, size)

    def _learn(self, batch: list[_Arrival], habits: Habits) -> bool:
        """Whether that settles every file."""
        drafts = [arrival.draft for arrival in batch if arrival.draft]
        habits.learn(drafts, self._settings)
        try:
            for draft in drafts:
                settle(draft, habits, self._settings)
        except SourceError:
            return False
        return True

    def _deliver(self, arrival: _Arrival, progress: _Progress) -> Delivery | None:
        """A file that fails is not recorded, so it is tried and reported again on every run."""
        name = arrival.drop.name
        if arrival.draft is None:
            progress.files[name] = arrival.record
            return None
        try:
            with about(name):
                samples, tags = to_samples(arrival.draft, progress.habits, self._context.zone, self._settings)
        except SourceError as error:
            progress.problems.append(str(error))
            return None
        earlier = progress.files.get(name)
        replaces = None if earlier is None else _ALL_TIME if earlier == _OTHER_SETTINGS else _span(samples)
        progress.files[name] = arrival.record
        problems = tuple(f"{name}: {problem}" for problem in arrival.draft.remarks.problems)
        return Delivery(name, samples, tags, progress.cursor(), problems, replaces)

    def _everything(self) -> list[Delivery]:
        """The files that are there now. A broken one is passed over, unless all are."""
        deliveries = list(self.changes(None))
        if not any(delivery.tags for delivery in deliveries) and deliveries[-1].problems:
            raise SourceError(f"source {self._context.name}: {deliveries[-1].problems[0]}")
        return deliveries

    def _samples(self, tags: Sequence[str]) -> Samples:
        samples = join_samples(delivery.samples for delivery in self._everything())
        return keep_last(samples.filter(pc.is_in(samples["tag"], pa.array(tags, pa.string()))))[0]

    def list_tags(self) -> list[TagInfo]:
        return list(merge_tags([tag for delivery in self._everything() for tag in delivery.tags]))

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        return _span(self._samples(tags))

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        samples = self._samples(tags).sort_by("time")
        start, end = start.astimezone(UTC), end.astimezone(UTC)
        before = samples.filter(pc.field("time") < start)
        last_rows = {tag: row for row, tag in enumerate(before["tag"].to_pylist())}
        within = samples.filter((pc.field("time") >= start) & (pc.field("time") < end))
        return join_samples([before.take(pa.array(last_rows.values(), pa.int64())), within])
