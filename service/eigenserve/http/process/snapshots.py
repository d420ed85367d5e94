"""Verified private copies of the bundle for workers to map. A `cp` over the user's own files would crash them."""

import shutil
import tempfile
from pathlib import Path

from eigenserve.bundle.manifest import MANIFEST, read_manifest
from eigenserve.bundle.reading import MAP_FROM_BYTES, size_on_disk
from eigenserve.errors import BundleError, InputError
from eigenserve.model import Model

_KEPT = 2  # a worker may still be reading the copy before the current one


class Snapshots:
    """`current` is a link in `scratch` to the newest copy that could be loaded."""

    def __init__(self, bundle: Path, scratch: Path) -> None:
        self._bundle, self._scratch = bundle, scratch
        self.current = scratch / "current"
        self._copies: list[Path] = []
        self.degraded = False
        try:
            self.current.symlink_to(scratch)
        except (OSError, NotImplementedError):
            raise InputError(
                f"--workers needs symlinks, and none can be made in {scratch.parent}; "
                "set TMPDIR to another folder, or run several servers with one worker each"
            ) from None

    def take(self) -> Model:
        copy = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            self._fill(copy)
            model = Model.load(copy, threads=1, mmap=True)
            if model.damage and self._copies and not self.degraded:
                raise BundleError(model.damage)
            (self._scratch / "next").symlink_to(copy)
        except Exception as error:
            shutil.rmtree(copy)
            raise BundleError(str(error).replace(str(copy), str(self._bundle))) from error
        (self._scratch / "next").replace(self.current)
        self._copies.append(copy)
        if len(self._copies) > _KEPT:
            shutil.rmtree(self._copies.pop(0))
        self.degraded = model.degraded
        return model

    def _fill(self, copy: Path) -> None:
        source = self._bundle.resolve()
        manifest = read_manifest(source)
        in_place = size_on_disk(source, manifest) > MAP_FROM_BYTES
        for name in (name for name in (MANIFEST, *manifest.files) if (source / name).exists()):
            try:
                (copy / name).symlink_to(source / name) if in_place else shutil.copyfile(source / name, copy / name)
            except OSError as error:
                raise BundleError(
                    f"cannot copy {source / name} to the temporary folder {self._scratch.parent} ({error.strerror}); "
                    "make room there, or set TMPDIR"
                ) from error
