"""Real graphs, and real data whose distances are not Euclidean.

The dependencies and sections are by Debian's maintainers. The molecules are the National Cancer Institute's, as RDKit
ships them.
"""

import re
from functools import cache

import numpy as np
from data import CACHE
from texts import _records, _vectors


@cache
def dependencies() -> dict[str, np.ndarray]:
    """Debian's packages with their `section`, `source` and `text`, and `edges` from each to those that it needs."""
    cached = CACHE / "dependencies.npz"
    if not cached.exists():
        packages = list({each["Package"]: each for each in _records("*_main_binary-*_Packages*")}.values())
        number = {package["Package"]: at for at, package in enumerate(packages)}
        edges = {
            (at, number[name])
            for at, package in enumerate(packages)
            for name in re.findall(r"(?:^|[,|] *)([^ ,|:]+)", package["Depends"] or "")
            if number.get(name, at) != at
        }
        english = {entry["Description-md5"]: entry["Description-en"] for entry in _records("*_Translation-en*")}
        np.savez_compressed(
            cached,
            name=list(number),
            section=[package["Section"] for package in packages],
            source=[(package["Source"] or package["Package"]).split()[0] for package in packages],
            text=[english.get(package["Description-md5"], package["Description"])[:300] for package in packages],
            edges=sorted(edges),
        )
    return dict(np.load(cached))


def described(rows: np.ndarray) -> np.ndarray:
    """Sentence vectors of those packages' descriptions."""
    cached = CACHE / f"dependencies-{len(rows)}-{rows.sum()}.npy"
    if not cached.exists():
        np.save(cached, _vectors(dependencies()["text"][rows].tolist()))
    return np.load(cached)
