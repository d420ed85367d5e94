"""Taking up a replaced bundle: load, verify, and only then swap."""

import logging
from collections.abc import Callable
from pathlib import Path

from eigenserve.errors import BundleError
from eigenserve.model import Model

WATCH_SECONDS = 0.5
"""Between looks at the bundle's folder, and at the workers."""

log = logging.getLogger(__name__)


class Watcher:
    """Notices any change to a folder's files. It polls, which also works on mounted volumes and through symlinks."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._seen = folder, _listing(folder)

    def changed(self) -> bool:
        before, self._seen = self._seen, _listing(self._folder)
        return before != self._seen


def _listing(folder: Path) -> set[tuple[str, int, int, int]]:
    try:
        states = {path.name: path.stat() for path in folder.iterdir()}
    except OSError:
        return set()
    return {(name, state.st_ino, state.st_size, state.st_mtime_ns) for name, state in states.items()}


def replacement(load: Callable[[], Model], *, degraded: bool) -> Model | None:
    """The new model, or None, with the reason logged, if the one that is serving should stay."""
    try:
        model = load()
        if model.damage and not degraded:
            raise BundleError(model.damage)
    except Exception as error:  # whatever is wrong with the new bundle, the old one keeps serving
        log.error("reload failed; the old model keeps serving", extra={"fields": {"cause": str(error)}})
        return None
    return model
