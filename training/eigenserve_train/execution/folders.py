"""Replacing one folder by another, whole."""

import ctypes
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from eigenserve.errors import InputError
from eigenserve.files import replacing, sync

_AT_FDCWD, _EXCHANGE = -100, 2  # Linux's paths from the current folder; RENAME_EXCHANGE, and macOS's RENAME_SWAP
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def swap_in(draft: Path, target: Path, aside: Path) -> None:
    """Make `draft` the `target`. Where the system has no atomic exchange, the old folder waits at `aside`."""
    for path in (*draft.iterdir(), draft):
        sync(path)
    if not target.exists():
        draft.rename(target)
    else:
        _keep_access(target, draft)
        if not _exchange(draft, target):
            remove(aside)
            target.rename(aside)
            draft.rename(target)
            aside.rename(draft)  # what lies at `aside` must be whole
    sync(target.parent)
    remove(draft)


def require_writable(target: Path) -> None:
    """A folder that was made read-only is meant to stay, and could not be moved anyway."""
    for folder in target, target.parent:
        if folder.is_dir() and not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{folder} is read-only; make it writable, or choose another -o")


def remove(folder: Path) -> None:
    """Delete a folder of our own, if it exists, whatever permissions it was given."""
    for inner, _, _ in os.walk(folder):
        with suppress(OSError):
            Path(inner).chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _keep_access(old: Path, new: Path) -> None:
    """Each file is as private as the one it replaces. One with a new name follows the most private of the old."""
    files = {path.name: path for path in old.iterdir() if path.is_file()}
    strictest = min(files.values(), key=lambda path: (path.stat().st_mode & _OTHERS).bit_count(), default=None)
    for path in new.iterdir():
        if model := files.get(path.name, strictest):
            _copy_access(model, path)
    _copy_access(old, new)


def _copy_access(old: Path, new: Path) -> None:
    """Owner, group, mode and access control lists. Only root can give a file away."""
    was, written = old.stat(), new.stat()
    for owner in (was.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, owner, was.st_gid)
    shutil.copystat(old, new)
    os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))
    if new.stat().st_gid != was.st_gid:  # another group must not gain what the old one had
        new.chmod(was.st_mode & ~stat.S_IRWXG)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        with replacing(target) as draft:
            shutil.copyfile(source, draft)


def _exchange(one: Path, other: Path) -> bool:
    libc, paths = ctypes.CDLL(None) if os.name == "posix" else None, (os.fsencode(one), os.fsencode(other))
    if sys.platform == "darwin":
        return libc is not None and bool(libc.renamex_np(*paths, _EXCHANGE) == 0)
    rename = getattr(libc, "renameat2", None)
    return rename is not None and bool(rename(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _EXCHANGE) == 0)
