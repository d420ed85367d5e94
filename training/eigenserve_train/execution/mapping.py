"""Opening a run's own arrays from several threads."""

import threading
from pathlib import Path

import numpy as np

from eigenserve.arrays import Array

# numpy parses a file's header as Python, and early releases of Python 3.11 fail where two threads do that at once.
_PARSING = threading.Lock()


def mapped(path: Path) -> Array:
    """Read-only, and mapped afresh, so that the pages are let go with the result."""
    with _PARSING:
        return np.asarray(np.load(path, mmap_mode="r"))


def unpacked(path: Path) -> dict[str, Array]:
    """The arrays of a `.npz` file."""
    with _PARSING, np.load(path) as arrays:
        return dict(arrays)
