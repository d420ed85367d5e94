"""Reading a bundle, with every file verified before anything parses it."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog
from eigenserve.bundle.manifest import CELLS, NETWORK, REPORT, Manifest, checksum, damaged, read_manifest
from eigenserve.bundle.records import load_record
from eigenserve.engines.attachment import Rule
from eigenserve.engines.extensions import Extension
from eigenserve.engines.network import Network
from eigenserve.engines.nystrom import Nystrom
from eigenserve.errors import BundleError
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.outliers.gate import Gate
from eigenserve.search.index import Index, Shard
from eigenserve.search.regions import Cells

MAP_FROM_BYTES = 2**30
"""A larger bundle is memory-mapped. A smaller one is read, so that nothing done to its folder can harm a `Model`."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Probes:
    """Rows with the answers that training saw, replayed at every load."""

    rows: Array
    nystrom: Array
    dnn: Array | None


@dataclass(frozen=True)
class Contents:
    """Every array of a bundle. The field names, all the way down, are the format."""

    preprocessing: Preprocessing
    coordinates: Array  # (distinct rows, dim)
    norm: float  # the coordinates' RMS norm
    breadth: int | None
    rule: Rule
    extension: Extension
    gate: Gate
    catalog: Catalog
    probes: Probes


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
    for _ in range(3):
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
    contents: Contents = load_record(Contents, manifest.contents, folder, mmap=mmap)
    cells = Cells.read(folder / CELLS) if CELLS in manifest.files else None
    index = Index([Shard.read(folder / name, mmap=mmap) for name in manifest.shards], contents.breadth, cells)
    nystrom = Nystrom(index, contents.rule, contents.extension)
    if NETWORK not in manifest.files:
        return Bundle(manifest, contents, nystrom, None, None)
    try:
        return Bundle(manifest, contents, nystrom, Network(read_network(folder, manifest)), None)
    except Exception as error:  # onnxruntime's errors share no narrower base
        return Bundle(manifest, contents, nystrom, None, f"{NETWORK} cannot be used: {error}")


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
