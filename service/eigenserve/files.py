"""Writing a file so that it is either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigenserve.errors import InputError


def sync(path: Path) -> None:
    """Flush a file, or a folder's listing, to disk."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A hidden path beside `target` that takes its place, and its permissions, if the block ends well."""
    target = target.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not a regular file; name a file to write")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.partial")
    try:
        draft.touch(target.stat().st_mode & 0o777 | 0o200 if target.exists() else 0o666)
        yield draft
        sync(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
