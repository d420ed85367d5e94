"""Verified private copies of the bundles for workers to map. A `cp` over the user's own files would crash them."""

import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from eigenserve.bundle.manifest import MANIFEST, read_manifest
from eigenserve.bundle.reading import MAP_FROM_BYTES, size_on_disk
from eigenserve.errors import BundleError, InputError
from eigenserve.http.process.reloading import Bundles, no_worse
from eigenserve.model import Model

_KEPT = 2  # a worker may still be reading the copy before the current one


class Snapshots:
    """`current` is shaped like `source`, with a link to the newest copy of each bundle that could be loaded."""

    def __init__(self, source: Bundles, scratch: Path) -> None:
        self._source, self._scratch = source, scratch
        self.current = replace(source, path=scratch / "current")
        self._copies: dict[str, list[ExitStack]] = defaultdict(list)  # closing one removes it
        self._sound: dict[str, bool] = {}
        try:
            (scratch / "next").symlink_to(scratch)
        except (OSError, NotImplementedError):
            raise InputError(
                f"--workers needs symlinks, and none can be made in {scratch.parent}; "
                "set TMPDIR to another folder, or run several servers with one worker each"
            ) from None
        (scratch / "next").unlink()
        if not source.sole_name:
            self.current.path.mkdir()

    def __contains__(self, name: str) -> bool:
        return name in self._sound

    def take(self, name: str) -> Model:
        bundle = self._source.path / name
        with ExitStack() as held:
            held.callback(shutil.rmtree, copy := Path(tempfile.mkdtemp(dir=self._scratch)), ignore_errors=True)
            try:
                self._fill(bundle.resolve(), copy, held)
                model = no_worse(Model.load(copy, threads=1, mmap=True), replaces_sound=self._sound.get(name, False))
                (self._scratch / "next").symlink_to(copy)
            except Exception as error:
                raise BundleError(str(error).replace(str(copy), str(bundle))) from error
            (self._scratch / "next").replace(self.current.path / name)
            self._copies[name].append(held.pop_all())
        if len(self._copies[name]) > _KEPT:
            self._copies[name].pop(0).close()
        self._sound[name] = not model.degraded
        return model

    def drop(self, name: str) -> None:
        (self.current.path / name).unlink(missing_ok=True)
        self._sound.pop(name, None)
        for copy in self._copies.pop(name, []):
            copy.close()

    def _fill(self, source: Path, copy: Path, held: ExitStack) -> None:
        """A huge bundle is not copied where Linux can link to an open file. That link holds if the file is replaced."""
        manifest, open_files = read_manifest(source), Path(f"/proc/{os.getpid()}/fd")
        in_place = size_on_disk(source, manifest) > MAP_FROM_BYTES and open_files.is_dir()
        for name in (name for name in (MANIFEST, *manifest.files) if (source / name).exists()):
            try:
                if in_place:
                    (copy / name).symlink_to(open_files / str(held.enter_context((source / name).open("rb")).fileno()))
                else:
                    shutil.copyfile(source / name, copy / name)
            except OSError as error:
                raise BundleError(
                    f"cannot copy {source / name} to the temporary folder {self._scratch.parent} ({error.strerror}); "
                    "make room there, or set TMPDIR"
                ) from error
