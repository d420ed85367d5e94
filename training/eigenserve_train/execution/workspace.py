"""The hidden folder beside a bundle where a run keeps its finished stages, and from which the bundle is swapped in."""

import json
import logging
import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from eigenserve.bundle.manifest import MANIFEST
from eigenserve.errors import BundleError, InputError, quoted
from eigenserve.files import replacing, sync
from eigenserve_train.execution.folders import remove, require_writable, swap_in
from eigenserve_train.execution.memory import release_freed
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.records import load_record, save_record

T = TypeVar("T")
log = logging.getLogger(__name__)


class Stages:
    """Results kept on disk under one fingerprint of the data and the settings."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self.folder, self._progress = folder, progress

    def within(self, name: str) -> "Stages":
        """For stages that run twice under one name."""
        (self.folder / name).mkdir(exist_ok=True)
        return Stages(self.folder / name, self._progress)

    def run(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """The stage's result, from an earlier run that was cut short if there is one."""
        return self._kept(name, kind, partial(self._timed, name, compute))

    @contextmanager
    def beside(self, name: str, kind: type[T], compute: Callable[[], T]) -> Iterator[Callable[[], T]]:
        """As `run`, while the block's own stages go on. It gives a function that waits for the result.

        The stage must write no file and no note, which would be taken for theirs.
        """
        with ThreadPoolExecutor(1) as pool:
            started = None if self._marker(name).exists() else pool.submit(self._timed, name, compute)
            yield partial(self._kept, name, kind, started.result if started else compute)

    def _timed(self, name: str, compute: Callable[[], T]) -> T:
        with self._progress.stage(name):
            return compute()

    def _marker(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def _kept(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        marker, notes = self._marker(name), self._progress.notes
        if marker.exists():
            log.info("%-10s resumed", name)
            for note in json.loads(marker.read_bytes())["notes"]:
                self._progress.note(note)
        else:
            before = len(notes)
            record = save_record(kind, compute(), self.folder, name)
            release_freed()
            sizes = {path.name: path.stat().st_size for path in self.folder.glob("[!.]*") if path.is_file()}
            for file in sizes:
                sync(self.folder / file)
            with replacing(marker) as draft:
                draft.write_text(json.dumps({"record": record, "notes": notes[before:], "sizes": sizes}))
        # Read back mapped, so that a finished stage holds no memory.
        result: T = load_record(kind, json.loads(marker.read_bytes())["record"], self.folder)
        return result


def _is_whole(stages: Path) -> bool:
    """Whether every finished stage still has the files that it left. A kill during the clean-up takes only some."""
    try:
        sizes = {marker: json.loads(marker.read_bytes())["sizes"] for marker in stages.rglob("*.json")}
        return all(at.with_name(file).stat().st_size == size for at in sizes for file, size in sizes[at].items())
    except (OSError, ValueError, KeyError):
        return False


class Workspace:
    def __init__(self, target: Path, root: Path) -> None:
        self.target, self._root = target, root

    def fresh(self, name: str) -> Path:
        remove(self._root / name)
        (self._root / name).mkdir()
        return self._root / name

    def stages(self, fingerprint: str, progress: Progress) -> Stages:
        folder = self._root / f"stages-{fingerprint}"
        for earlier in self._root.glob("stages-*"):
            if earlier != folder or not _is_whole(earlier):
                remove(earlier)
        folder.mkdir(exist_ok=True)
        return Stages(folder, progress)

    def publish(self, draft: Path) -> None:
        """Make `draft` the bundle. At every instant the target is the whole old bundle or the whole new one."""
        require_replaceable(self.target)
        swap_in(draft, self.target, self._root / "previous")


@contextmanager
def working_beside(target: Path) -> Iterator[Workspace]:
    """A locked, private workspace. It outlives only a run that was interrupted, which the next one then resumes."""
    target = target.resolve()
    require_replaceable(target)
    root = target.with_name(f".{target.name}.training")
    root.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    root.chmod(root.stat().st_mode & ~(stat.S_IRWXG | stat.S_IRWXO))  # it will hold the raw rows
    lock = FileLock(root / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing {target}; wait for it, or choose another -o") from None
    finished = False
    try:
        if (root / "previous").exists() and not target.exists():  # a crash fell between the swap's two renames
            (root / "previous").rename(target)
        yield Workspace(target, root)
        finished = True
    except InputError:
        finished = not any(root.glob("stages-*/embedding.json"))  # a typing mistake must not cost a long run
        raise
    except BundleError:
        finished = True  # stages that gave an unsound bundle must not be resumed
        raise
    finally:
        if finished:
            remove(root)
        lock.release()


def require_replaceable(target: Path) -> None:
    """Only nothing, an empty folder, or a bundle with nothing else in it may be replaced."""
    require_writable(target)
    if not target.exists():
        return
    if os.path.ismount(target) or Path.cwd().is_relative_to(target):
        raise InputError(f"{target} is a mount point or the current folder; name a new folder inside it")
    present = {path.name for path in target.iterdir()} - {".DS_Store"} if target.is_dir() else {""}
    if not present:
        return
    try:
        manifest = json.loads((target / MANIFEST).read_bytes())
        extra = (
            present - {MANIFEST, *manifest["files"]} if manifest["format_version"] and manifest["contents"] else present
        )
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{target} exists and is not a bundle, so it is left alone; choose another -o") from None
    if extra:
        raise InputError(
            f"{target} holds {quoted(min(extra))}, which is not the bundle's; move it or choose another -o"
        )
