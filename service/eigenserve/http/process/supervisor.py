"""Several workers on one socket, sharing one memory-mapped copy of the bundle."""

import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import uvicorn
from uvicorn.supervisors.multiprocess import Multiprocess

from eigenserve.bundle.manifest import MANIFEST, read_manifest
from eigenserve.bundle.reading import MAP_FROM_BYTES, size_on_disk
from eigenserve.errors import BundleError
from eigenserve.http.process.reloading import Watcher, replacement
from eigenserve.model import Model


class Snapshots:
    """Verified private copies of the bundle. Mapping the user's own files would crash workers at a `cp` over them."""

    def __init__(self, bundle: Path, scratch: Path) -> None:
        self._bundle, self._scratch = bundle, scratch
        self.current = scratch / "current"
        self._copies: list[Path] = []
        self.degraded = False

    def take(self) -> Model:
        source = self._bundle.resolve()
        manifest, copy = read_manifest(source), Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            in_place = size_on_disk(source, manifest) > MAP_FROM_BYTES
            for name in (MANIFEST, *manifest.files):
                if (source / name).exists():
                    (copy / name).symlink_to(source / name) if in_place else shutil.copyfile(source / name, copy / name)
            model = Model.load(copy, threads=1, mmap=True)
            if model.damage and self._copies and not self.degraded:
                raise BundleError(model.damage)
        except Exception as error:
            shutil.rmtree(copy)
            raise BundleError(str(error).replace(str(copy), str(self._bundle))) from error
        (self._scratch / "next").symlink_to(copy)
        (self._scratch / "next").replace(self.current)
        self._copies.append(copy)
        if len(self._copies) > 2:  # a worker may still be reading the one before
            shutil.rmtree(self._copies.pop(0))
        self.degraded = model.degraded
        return model


class Supervisor(Multiprocess):
    """uvicorn's own would answer SIGHUP by restarting the workers, which closes their connections."""

    def __init__(
        self, config: uvicorn.Config, sock: socket.socket, snapshots: Snapshots, watcher: Watcher | None
    ) -> None:
        super().__init__(config, [sock])
        self._snapshots, self._watcher = snapshots, watcher

    def handle_hup(self) -> None:
        from eigenserve.http import metrics  # after the shared folder is set, which its import reads

        model = replacement(self._snapshots.take, degraded=self._snapshots.degraded)
        metrics.count_reload(succeeded=model is not None)
        for process in self.processes if model else ():
            if process.pid and process.wait_until_ready(30, self.should_exit):
                os.kill(process.pid, signal.SIGHUP)

    def keep_subprocess_alive(self) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            mark_process_dead(pid)
        if self._watcher and self._watcher.changed():
            self.handle_hup()
