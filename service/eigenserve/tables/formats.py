"""Which reader opens which file."""

from pathlib import Path

from eigenserve.errors import InputError, needs_extra
from eigenserve.schema import Schema
from eigenserve.tables.npy import Npy, open_npz
from eigenserve.tables.partitions import with_partition_keys
from eigenserve.tables.source import COMPRESSIONS, Reading, Source, Upload
from eigenserve.tables.text.delimited import Delimited
from eigenserve.tables.text.records import Records
from eigenserve.tables.text.workbook import Sheet

_DELIMITED, _JSON, _PARQUET = (".csv", ".tsv", ".tab", ".txt"), (".json", ".jsonl", ".ndjson"), (".parquet", ".pq")
SUFFIXES = (".npy", ".npz", *_DELIMITED, *_JSON, ".xlsx", *_PARQUET, ".h5ad", ".h5", ".mtx")


def format_of(path: Path | Upload) -> str | None:
    """One of SUFFIXES. Text may be compressed."""
    suffix = path.suffix.lower()
    if suffix in COMPRESSIONS and isinstance(path, Path):
        inner = Path(path.stem).suffix.lower()
        return inner if inner in _DELIMITED + _JSON or inner + suffix == ".mtx.gz" else None
    return suffix if suffix in SUFFIXES else None


def open_source(path: Path | Upload, reading: Reading, expected: Schema | None) -> Source:
    source = _open(path, reading, expected)
    return source if isinstance(path, Upload) else with_partition_keys(source, path, reading, expected)


def _open(path: Path | Upload, reading: Reading, expected: Schema | None) -> Source:
    suffix = format_of(path)
    if reading.layer and suffix != ".h5ad":
        raise InputError("only an .h5ad file has layers; leave out --layer")
    if suffix == ".npy":
        return Npy(path)
    if suffix in _DELIMITED:
        return Delimited(path, reading, expected)
    if suffix in _JSON:
        return Records(path, reading, expected, one_list=suffix == ".json")
    if suffix == ".xlsx":
        return Sheet(path, reading, expected)
    if isinstance(path, Upload):
        raise InputError("an upload must be CSV, JSON, .xlsx or .npy; use `eigenserve embed` for other files")
    if suffix == ".npz":
        return open_npz(path, reading, expected)
    with needs_extra("files", f"reading {suffix}"):
        if suffix in _PARQUET:
            from eigenserve.tables.parquet import Parquet

            return Parquet(path)
        if suffix == ".h5ad":
            from eigenserve.tables.h5ad import open_h5ad

            return open_h5ad(path, reading, expected)
        if suffix in (".h5", ".mtx"):
            from eigenserve.tables.tenx.readers import open_h5, open_matrix

            return open_h5(path, reading, expected) if suffix == ".h5" else open_matrix(path, expected)
    raise InputError(f"files of this kind are not read; save it as one of {', '.join(SUFFIXES)}")
