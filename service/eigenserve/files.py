"""Writing a file so that it is either whole or absent, and harms no bundle."""

import glob
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from eigenserve.errors import InputError

_TOKEN_BYTES = 4  # in a draft's name, so that two writers of one target do not share a draft
_OWNER_WRITES, _EVERYONE, _PERMISSIONS = 0o200, 0o666, 0o777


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
    draft = target.with_name(f".{target.stem}.{secrets.token_hex(_TOKEN_BYTES)}.partial")
    try:
        draft.touch(target.stat().st_mode & _PERMISSIONS | _OWNER_WRITES if target.exists() else _EVERYONE)
        with draft.open("rb+") as held:
            _claim(held)
            yield draft
            sync(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def user_output(target: Path) -> Iterator[Path]:
    """`replacing`, for a path that the user named. It also removes the drafts that killed runs left of it."""
    require_outside_bundles(target)
    _remove_abandoned_drafts(target.resolve())
    with replacing(target) as draft:
        yield draft


def _remove_abandoned_drafts(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.stem)}.{'[0-9a-f]' * 2 * _TOKEN_BYTES}.partial"):
        with suppress(OSError):  # it is someone else's, or has just gone
            with draft.open("rb+") as file:
                abandoned = _claim(file)
            if abandoned:
                draft.unlink()


def is_bundle(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return {"format_version", "contents", "files"} <= set(json.loads((folder / "manifest.json").read_bytes()))
    return False


def require_outside_bundles(target: Path) -> None:
    """By its own name, and by where its links lead."""
    for folder in (target.parent.resolve(), target.resolve()):
        if bundle := next(filter(is_bundle, (folder, *folder.parents)), None):
            raise InputError(f"{target} lies inside the bundle {bundle}, which must stay as it is; name another output")


def _claim(file: IO[bytes]) -> bool:
    """Take a lock that ends with the process. Windows needs none, as it refuses to remove an open file."""
    if os.name != "posix":
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # another process holds it, or the file system has no locks
        return False
    return True
