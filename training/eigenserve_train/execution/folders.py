"""Replacing one folder by another, whole."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

from eigenserve.files import replacing, sync


def swap_in(draft: Path, target: Path, aside: Path) -> None:
    """Make `draft` the `target`. Where the system has no atomic exchange, the old folder waits at `aside`."""
    for path in (*draft.iterdir(), draft):
        sync(path)
    if target.exists():
        shutil.copymode(target, draft)
        if _exchange(draft, target):
            sync(target.parent)
            shutil.rmtree(draft, ignore_errors=True)
            return
        shutil.rmtree(aside, ignore_errors=True)
        target.rename(aside)
    draft.rename(target)
    sync(target.parent)
    shutil.rmtree(aside, ignore_errors=True)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:
        with replacing(target) as draft:
            shutil.copyfile(source, draft)


def _exchange(one: Path, other: Path) -> bool:
    libc, paths = ctypes.CDLL(None) if os.name == "posix" else None, (os.fsencode(one), os.fsencode(other))
    if sys.platform == "darwin":
        return libc is not None and bool(libc.renamex_np(*paths, 2) == 0)  # RENAME_SWAP
    rename = getattr(libc, "renameat2", None)
    return rename is not None and bool(rename(-100, paths[0], -100, paths[1], 2) == 0)  # AT_FDCWD, RENAME_EXCHANGE
