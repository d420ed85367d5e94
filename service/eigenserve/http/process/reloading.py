"""Finding the bundles to serve, and noticing when they are added, replaced or removed."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from eigenserve.bundle.manifest import MANIFEST
from eigenserve.errors import BundleError
from eigenserve.http.settings import SOLE
from eigenserve.model import Model

WATCH_SECONDS = 0.5
"""Between looks at the bundles' folders, and at the workers."""

Listing = frozenset[tuple[str, int, int, int]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundles:
    """One bundle, which has a `sole_name`, or a folder of them."""

    path: Path
    sole_name: str | None

    @classmethod
    def at(cls, path: Path, *, may_be_empty: bool) -> "Bundles":
        """Whatever holds no bundle is taken for one, so that loading it says what is wrong."""
        if path.is_dir() and not (path / MANIFEST).exists():
            entries = list((several := cls(path, None)).folders().values())
            if any(map(_has_manifest, entries)) or (may_be_empty and all(entry.is_dir() for entry in entries)):
                return several
        return cls(path, path.absolute().name or "model")

    def folders(self) -> dict[str, Path]:
        """Hidden ones are left out. `train` and Kubernetes keep their drafts in such."""
        if self.sole_name:
            return {SOLE: self.path}
        return {path.name: path for path in self.path.iterdir() if path.name.isprintable() and path.name[0] != "."}


class Watcher:
    """Notices any change to the bundles' files. It polls, which also works on mounted volumes and through symlinks."""

    def __init__(self, source: Bundles) -> None:
        self._source = source
        self._seen: dict[str, Listing] = {}
        self._absent: set[str] = set()
        self._failed: set[str] = set()

    def changes(self, *, asked: bool) -> tuple[list[str], list[str]]:
        """The names to load, and those to drop. At first all are new.

        Unless it is `asked`, a folder must be absent twice, since one that is replaced by two renames is briefly so.
        When it is, those that failed are tried again, and a single bundle is loaded in any case.
        """
        try:
            folders = self._source.folders()
        except OSError:  # such as a volume that is away; all keep serving
            return [], []
        absent = self._seen.keys() - folders.keys()
        gone, self._absent = absent if asked else absent & self._absent, absent
        known = {
            name: path for name, path in folders.items() if name == SOLE or name in self._seen or _has_manifest(path)
        }
        now, again = {name: _listing(path) for name, path in known.items()}, {SOLE, *self._failed} if asked else set()
        changed = [name for name, listing in now.items() if listing != self._seen.get(name) or name in again]
        self._seen = {name: listing for name, listing in self._seen.items() if name not in gone} | now
        return sorted(changed), sorted(gone)

    def at_start(self, load: Callable[[str], Model], *, may_be_empty: bool) -> Iterator[tuple[str, Model | None]]:
        """Every bundle. A bad one is an error only where it leaves nothing to serve."""
        names, _ = self.changes(asked=True)
        for name in names:
            yield name, load(name) if name == SOLE else self.attempt(load, name, replacing=False)
        if self._failed.issuperset(names) and not may_be_empty:
            raise BundleError(f"none of the bundles in {self._source.path} could be loaded; the log says why")

    def attempt(self, load: Callable[[str], Model], name: str, *, replacing: bool) -> Model | None:
        """The new model, or None, with the reason logged."""
        try:
            model = load(name)
        except Exception as error:  # whatever is wrong with this bundle, the others keep serving
            event = "reload failed; the old model keeps serving" if replacing else "a bundle cannot be served"
            log.error(event, extra={"fields": {"cause": str(error)} | name_field(name)})
            self._failed.add(name)
            return None
        self._failed.discard(name)
        return model


def no_worse(model: Model, *, replaces_sound: bool) -> Model:
    """A bundle with a damaged network never takes the place of a sound one."""
    if model.damage and replaces_sound:
        raise BundleError(model.damage)
    return model


def name_field(name: str) -> dict[str, str]:
    """For a line of the log."""
    return {} if name == SOLE else {"name": name}


def _has_manifest(folder: Path) -> bool:
    return any(name == MANIFEST for name, *_ in _listing(folder))


def _listing(folder: Path) -> Listing:
    try:
        states = {path.name: path.stat() for path in folder.iterdir()}
    except OSError:
        return frozenset()
    return frozenset((name, state.st_ino, state.st_size, state.st_mtime_ns) for name, state in states.items())
