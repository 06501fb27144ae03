"""The sources during one run: each is opened once, and one that does not answer is not waited for again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.ingest.drops import take_deliveries
from plantrank.ingest.historian import Historian
from plantrank.store.cache.writer import CacheWriter
from plantrank.table.spans import Span
from plantrank_connectors.connector import Connector
from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError
from plantrank_reports.formats import setting

_MOST_PROBLEMS = 5


class Sources:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._historians: dict[str, Historian | None] = {}  # None for a source with no history
        self._failures: dict[str, SourceError] = {}
        self.refusals: dict[str, dict[str, TagError]] = defaultdict(dict)  # by source and tag

    def follow_renames(self, cache: CacheWriter) -> None:
        """A source with no samples of its own takes over those of its `renamed_from`."""
        for source, settings in self._config.sources.items():
            if settings.renamed_from in cache.manifest.sources and not cache.source(source).pages:
                cache.manifest.sources[source] = cache.manifest.sources.pop(settings.renamed_from)
                cache.commit()

    def _refuse_unclear_name(self, cache: CacheWriter, source: str, connector: Connector) -> None:
        """Stops a source that has no samples while one of its kind, with tags that it has too, has gone."""
        sources, old_name = self._config.sources, self._config.sources[source].renamed_from
        held = {name: record for name, record in cache.manifest.sources.items() if record.pages}
        if old_name in held:
            raise SourceError(
                f"source {source} has samples of its own, so it cannot take over those of {old_name!r}; "
                "remove its renamed_from"
            )
        spoken_for = {*sources, *(one.renamed_from for one in sources.values())}
        of_its_kind = [name for name in held if bool(held[name].inbox) != connector.keeps_history]
        gone = [name for name in of_its_kind if name not in spoken_for]
        if source in held or old_name == "" or not gone:
            return
        try:
            tags = {tag.name for tag in connector.list_tags()}
        except SourceError:
            if connector.keeps_history:
                raise
            tags = set()  # its drops may all have been deleted
        for name in gone:
            if not tags or tags & set(cache.catalog(name) or ()):
                raise SourceError(
                    f"source {source} is new, and {name!r}, which looks like it, has gone. To keep its "
                    f"samples, give {source!r} the key renamed_from = {setting(name)}; "
                    'to start afresh, renamed_from = "". If `serve` is running, restart it'
                )

    def update_tags(self, cache: CacheWriter, source: str, *, thorough: bool) -> None:
        """A drop folder tells its tags only by delivering them. A failure is kept for `require`."""
        if source in self._failures:
            return
        try:
            if source not in self._historians:
                settings, context = self._config.sources[source], self._config.source_context(source)
                connector = settings.connect(context)
                self._refuse_unclear_name(cache, source, connector)
                if not connector.keeps_history:
                    take_deliveries(cache, source, connector)
                self._historians[source] = (
                    Historian(connector, settings, context) if connector.keeps_history else None
                )
            if historian := self._historians[source]:
                historian.update_tags(cache, thorough=thorough)
        except SourceError as error:
            self._failures[source] = error

    def pull(
        self, cache: CacheWriter, source: str, tags: Sequence[str], span: Span, *, refresh: bool, window: int
    ) -> Span | None:
        """Gives the times of the first and last sample that a historian has of these tags.

        A tag that it refuses is passed over, and so looks vanished, until a later run is given it.
        """
        self.update_tags(cache, source, thorough=refresh)
        self.require([source])
        historian, refused = self._historians[source], self.refusals[source]
        while historian:
            if not (asked := [tag for tag in tags if tag not in refused]):
                raise refused[tags[0]].with_traceback(None)
            try:
                return historian.pull(
                    cache, asked, span, refresh=refresh, window=window, passed_over=set(tags) - set(asked)
                )
            except TagError as error:
                if error.tag not in asked:
                    raise
                refused[error.tag] = error
            except SourceUnavailableError as error:  # any other error may be one KPI's
                self._failures[source] = error
                raise
        return None

    def require(self, sources: Iterable[str]) -> None:
        for source in sources:
            if source in self._failures:
                raise self._failures[source].with_traceback(None)

    def explain(self, error: UsageError, cache: CacheWriter) -> Exception:
        """A tag that is not found may be in a source that has never been read, or in a broken file."""
        inboxes = filter(None, map(cache.inbox, self._config.sources))
        broken = [problem for inbox in inboxes for problem in inbox.problems][:_MOST_PROBLEMS]
        unread = [*map(str, self._failures.values()), *broken]
        unseen = next((fault for name, fault in self._failures.items() if not cache.catalog(name)), None)
        if unread and not any(map(cache.catalog, self._config.sources)):
            return (type(unseen) if unseen else SourceError)("\n".join(unread))
        message = "\n".join([str(error), *(f"Not read: {problem}" for problem in unread)])
        return (type(unseen) if unseen else UsageError)(message)
