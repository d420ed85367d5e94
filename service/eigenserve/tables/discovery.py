"""The data files that a path, a folder or a pattern stands for."""

import glob
import logging
import re
from functools import cache
from pathlib import Path

from eigenserve.errors import InputError, quoted
from eigenserve.files import is_bundle
from eigenserve.tables.formats import SUFFIXES, format_of
from eigenserve.tables.tenx.files import companions, refuse_both_stages

_UNREAD = re.compile(
    r"\.(arrow|avro|bz2|dat|feather|gz|gzip|hdf5|ipc|loom|lz4|mat|ods"
    r"|orc|pkl|pickle|rds|snappy|xls|xlsm|xz|zip|zst)"
)
"""Kinds of file that hold data, in a form that is not read. Passing over one would lose rows."""

_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_HIDDEN = ".", "_", "~$"  # Spark's and Hive's own files, and the one that Excel keeps beside an open workbook
_NUMBER_DIGITS = 20  # numbers in names are padded to this, so that they sort by value
_JSON_OPENING = 256  # bytes, in which a JSON file shows whether it is a list

log = logging.getLogger(__name__)


def data_files(path: Path) -> list[Path]:
    """The file itself, or the shards in a folder and its subfolders or under a pattern, with part-2 before part-10."""
    if path.is_file():
        return [path]
    pattern = str(Path(glob.escape(str(path)), "**") if path.is_dir() else path)
    found = [Path(name) for name in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    if "**" not in pattern:  # a pattern may match folders, such as year=*
        found += [file for folder in found if folder.is_dir() for file in folder.glob("**/*")]
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    check_folder = cache(_holds_data)
    files: dict[Path, Path] = {}  # a link may lead to a file that is there already
    passed_over: list[Path] = []
    refuse_both_stages(found, root)
    lists = companions(found)
    for file in sorted(found, key=_natural_order):
        if file in lists or file.is_dir() or not all(map(check_folder, file.absolute().parents)):
            continue
        hidden = any(part.startswith(_HIDDEN) for part in file.relative_to(root).parts)
        if format_of(file) and not hidden and not _is_json_object(file):
            files.setdefault(file.resolve(), file)
        elif _UNREAD.fullmatch(file.suffix.lower()) and not hidden:
            raise InputError(f"{file}: files of this kind are not read; convert or move it, or name the others with *")
        elif format_of(file) or not hidden:
            passed_over.append(file)
    if not files:
        raise InputError(f"{path}: no such file, or no data files there ({', '.join(SUFFIXES)})")
    if passed_over:
        log.warning("%s: passed over %d other file(s), such as %s", path, len(passed_over), quoted(passed_over[0].name))
    return list(files.values())


def _natural_order(file: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(_NUMBER_DIGITS), part) for part in file.parts]


def _holds_data(folder: Path) -> bool:
    """Not a bundle's folder. A table whose files hold deleted rows too is refused."""
    for marker, kind in _TRANSACTION_LOGS.items():
        if any(folder.glob(marker)):
            raise InputError(
                f"{folder} is a table of {kind}, whose files also hold deleted and outdated rows; "
                "export its current rows to Parquet"
            )
    return not is_bundle(folder)


def _is_json_object(file: Path) -> bool:
    """Such as the description that many tools save beside their shards."""
    if file.suffix.lower() != ".json":
        return False
    with file.open("rb") as opened:
        return opened.read(_JSON_OPENING).lstrip().startswith(b"{")
