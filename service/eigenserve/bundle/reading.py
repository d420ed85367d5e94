"""Reading a bundle, with every file verified before anything parses it."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from eigenserve.bundle.contents import Contents
from eigenserve.bundle.format.model import MODELS
from eigenserve.bundle.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    NETWORK,
    REPORT,
    TENSORS,
    Manifest,
    checksum,
    damaged,
    read_manifest,
)
from eigenserve.bundle.migrations.format_1 import as_trained, migrated
from eigenserve.bundle.migrations.format_2 import with_schema
from eigenserve.bundle.parts import restore
from eigenserve.bundle.tensors import read_tensors
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import BundleError

MAP_FROM_BYTES = 2**30
"""A larger bundle is memory-mapped. A smaller one is read, so that nothing done to its folder can harm a `Model`."""

_ATTEMPTS = 3  # to read a bundle that is being replaced

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    contents: Contents
    nystrom: Nystrom
    network: Network | None
    damage: str | None  # why a bundle that was trained with a network has none


def size_on_disk(folder: Path, manifest: Manifest) -> int:
    return sum((folder / name).stat().st_size for name in manifest.files if (folder / name).exists())


def read_bundle(folder: Path, mmap: bool | None = None) -> Bundle:
    """Read one consistent bundle, even if `train` swaps in another meanwhile."""
    for _ in range(_ATTEMPTS):
        manifest = read_manifest(folder)
        try:
            bundle = _read(folder, manifest, mmap)
        except (BundleError, OSError, ValueError, RuntimeError):
            if read_manifest(folder).id == manifest.id:
                raise
        else:
            if read_manifest(folder).id == manifest.id:
                return bundle
    raise BundleError(f"{folder} keeps changing while it is read; wait until it is written")


def _read(folder: Path, manifest: Manifest, mmap: bool | None) -> Bundle:
    for name, digest in manifest.files.items():
        if name != NETWORK and (reason := _mismatch(folder / name, digest)):
            if name != REPORT:
                raise damaged(folder / name, reason)
            log.warning("%s is damaged: %s; no answer depends on it", folder / name, reason)
    if mmap is None:
        mmap = size_on_disk(folder, manifest) > MAP_FROM_BYTES
    manifest, contents = _read_contents(folder, manifest, mmap)
    nystrom = contents.nystrom()
    if NETWORK not in manifest.files:
        return Bundle(manifest, contents, nystrom, None, None)
    try:
        return Bundle(manifest, contents, nystrom, Network(read_network(folder, manifest)), None)
    except Exception as error:  # onnxruntime's errors share no narrower base
        return Bundle(manifest, contents, nystrom, None, f"{NETWORK} cannot be used: {error}")


def _read_contents(folder: Path, manifest: Manifest, mmap: bool) -> tuple[Manifest, Contents]:
    try:
        if manifest.format_version > 1:
            tensors = read_tensors(folder / TENSORS, mmap=mmap)
        else:
            manifest, tensors = migrated(manifest, folder, mmap=mmap)
        if manifest.format_version < FORMAT_VERSION:
            manifest = with_schema(manifest, tensors)
        return manifest, as_trained(manifest, restore(manifest.contents, MODELS, tensors))
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(folder / MANIFEST, f"its contents do not fit the format ({error})") from error


def read_network(folder: Path, manifest: Manifest) -> bytes:
    try:
        graph = (folder / NETWORK).read_bytes()
    except OSError as error:
        raise damaged(Path(NETWORK), str(error.strerror)) from error
    if hashlib.sha256(graph).hexdigest() != manifest.files[NETWORK]:
        raise damaged(Path(NETWORK), "its checksum is wrong")
    return graph


def _mismatch(path: Path, digest: str) -> str | None:
    try:
        return None if checksum(path) == digest else "its checksum is wrong"
    except OSError as error:
        return error.strerror
