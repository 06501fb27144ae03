"""Writing a file so that a reader, a kill or a full disk never meets a part of it."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

# Windows refuses to replace a file while another process reads it, and the reverse.
patiently = retry(
    retry=retry_if_exception_type(PermissionError),
    stop=stop_after_attempt(10),
    wait=wait_fixed(0.05),
    reraise=True,
)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield draft
        patiently(draft.replace)(path)
    except OSError as error:  # that of a full disk names no file
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        for litter in path.parent.glob(f"{glob.escape(path.name)}*.partial"):  # a killed process's too
            litter.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    """For files that people open. Windows lets one that stays open be written in place, but not replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")
    except PermissionError:
        path.write_text(text, encoding="utf-8", newline="\n")


def flush_folder(path: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
