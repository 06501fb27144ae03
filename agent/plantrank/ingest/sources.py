"""The sources during one run: each is opened once, and one that does not answer is not waited for again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.ingest.drops import take_deliveries
from plantrank.ingest.historian import Historian
from plantrank.store.cache.writer import CacheWriter
from plantrank.table.spans import Span
from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError

_MOST_PROBLEMS = 5


class Sources:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._historians: dict[str, Historian | None] = {}  # None for a source with no history
        self._failures: dict[str, SourceError] = {}
        self.refusals: dict[str, dict[str, TagError]] = defaultdict(dict)  # by source and tag

    def update_tags(self, cache: CacheWriter, source: str, *, thorough: bool) -> None:
        """A drop folder tells its tags only by delivering them. A failure is kept for `require`."""
        if source in self._failures:
            return
        try:
            if source not in self._historians:
                settings, context = self._config.sources[source], self._config.source_context(source)
                connector = settings.connect(context)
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
        self, cache: CacheWriter, source: str, tags: Sequence[str], span: Span, *, refresh: bool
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
                return historian.pull(cache, asked, span, refresh=refresh, passed_over=set(tags) - set(asked))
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
