"""A 10x folder holds one table in three files. The matrix file stands for it."""

import re
from collections.abc import Sequence
from pathlib import Path

from eigenserve.errors import InputError

_MATRIX = re.compile(r"(.*?)(matrix)?\.mtx(\.gz)?", re.IGNORECASE | re.DOTALL)
_BARCODES, _FEATURES = ["barcodes"], ["features", "genes"]  # the second is Cell Ranger 2's
_STAGE = re.compile(r"(raw|filtered)(?=_(?:feature|gene)_bc_matri)")


def lists_beside(matrix: Path) -> tuple[Path, Path]:
    """The files of its barcodes and of its features. On GEO, the three names share a prefix."""
    prefix, found = _prefix(matrix), list[Path]()
    for kinds in _BARCODES, _FEATURES:
        if not (present := _present(matrix, kinds)):
            names = " or ".join(f"{prefix}{kind}.tsv[.gz]" for kind in kinds)
            raise InputError(f"a 10x matrix needs {names} beside it", "put that there, or save the cells as .h5ad")
        found.append(present[0])
    return found[0], found[1]


def companions(files: Sequence[Path]) -> set[Path]:
    """The lists that belong to the matrices among the `files`."""
    matrices = (file for file in files if _MATRIX.fullmatch(file.name))
    return {path for matrix in matrices for path in _present(matrix, _BARCODES + _FEATURES)}


def refuse_both_stages(files: Sequence[Path], folder: Path) -> None:
    """Cell Ranger's `outs` holds each cell several times, and the empty droplets too."""
    if len({stage for file in files for stage in _STAGE.findall(str(file.relative_to(folder)))}) > 1:
        raise InputError(
            f"{folder} holds both Cell Ranger's raw and its filtered matrices", "name the filtered folder or .h5 file"
        )


def _prefix(matrix: Path) -> str:
    found = _MATRIX.fullmatch(matrix.name)
    return found[1] if found and found[2] else ""


def _present(matrix: Path, kinds: list[str]) -> list[Path]:
    paths = (matrix.with_name(f"{_prefix(matrix)}{kind}.tsv{end}") for kind in kinds for end in ("", ".gz"))
    return [path for path in paths if path.is_file()]
