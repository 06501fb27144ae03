"""The cache's files. A kill or a full disk at any moment leaves the last commit whole."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from plantrank.errors import PlantrankError
from plantrank.store.cache.format import FORMAT, ROW_GROUP, Manifest
from plantrank.store.files import flush_folder, patiently, replacing

_LOCK_SECONDS = 3600
_DOCUMENTS_IN_MEMORY = 256

json_form: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class DamagedCacheError(PlantrankError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"the sample cache cannot be read: {path}: {cause}. Restore the cache folder from a backup, "
            "or move it away to read again what the sources still hold"
        )


class CacheFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest = path / "manifest.json"
        self._files = path / "samples"
        self.document = lru_cache(_DOCUMENTS_IN_MEMORY)(self._document)

    def manifest(self) -> Manifest:
        """The last commit."""
        has_files = self._files.exists()  # made only after the first manifest
        if not has_files and not self._manifest.exists():
            return Manifest()
        with _reading(self._manifest):
            text = patiently(self._manifest.read_bytes)()
            if dict(json.loads(text)).get("format", 0) > FORMAT:
                raise PlantrankError(f"{self.path} was written by a later plantrank; upgrade to open it")
            manifest: Manifest = json_form(Manifest).validate_json(text)
        return manifest

    def _document(self, name: str, kind: Any) -> Any:
        with _reading(self._files / name):
            return json_form(kind).validate_json((self._files / name).read_bytes())

    def row_groups(self, name: str, groups: Sequence[int], columns: Sequence[str]) -> pa.Table:
        path = self._files / name
        with _reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read_row_groups(groups, columns, use_threads=False)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. Readers take no lock."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / "lock", timeout=_LOCK_SECONDS):
                if not self._files.exists():
                    self.commit(self.manifest())
                    self._files.mkdir()
                self._sweep()
                try:
                    yield
                except BaseException:
                    self._sweep()  # gives a full disk its space back
                    raise
        except Timeout:
            raise PlantrankError(f"another process has been writing to {self.path} for an hour") from None
        except OSError as error:
            raise PlantrankError(
                f"cannot write the sample cache {self.path}: {error.strerror or error}"
            ) from None

    def add_document(self, generation: int, kind: Any, content: Any) -> str:
        return self._add(generation, "json", json_form(kind).dump_json(content))

    def add_samples(self, generation: int, samples: pa.Table) -> str:
        sink = pa.BufferOutputStream()
        pq.write_table(
            samples,
            sink,
            row_group_size=ROW_GROUP,
            compression="zstd",
            use_dictionary=["tag", "text", "origin"],
            column_encoding={"time": "DELTA_BINARY_PACKED"},
            write_statistics=False,
            write_page_checksum=True,
        )
        return self._add(generation, "parquet", sink.getvalue())

    def commit(self, manifest: Manifest, trash: Sequence[str] = ()) -> None:
        """Make `manifest` the cache's, then delete `trash`: the files that it no longer names."""
        manifest.trash = [*(name for name in manifest.trash if not _delete(self._files / name)), *trash]
        flush_folder(self._files)
        with replacing(self._manifest) as draft:
            _write(draft, json_form(Manifest).dump_json(manifest))
        flush_folder(self.path)
        for name in trash:
            _delete(self._files / name)

    def _add(self, generation: int, suffix: str, content: bytes) -> str:
        name = f"{generation}-{secrets.token_hex(8)}.{suffix}"
        _write(self._files / name, content)
        return name

    def _sweep(self) -> None:
        """Delete what a writer left that never committed."""
        for path in self._files.glob(f"{self.manifest().generation + 1}-*"):
            _delete(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamagedCacheError(path, error.strerror or error) from None
    except (ValueError, TypeError, pa.ArrowException):
        raise DamagedCacheError(path, "the file is damaged") from None


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _delete(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except OSError:  # Windows, while a reader has it open
        return False
    return True
