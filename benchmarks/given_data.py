"""Real graphs, and real data whose distances are not Euclidean.

The dependencies and sections are by Debian's maintainers. The molecules are the National Cancer Institute's, as RDKit
ships them.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np
from data import CACHE, split_groups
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


def package_names(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edit distances among the names of some packages, their sections, and their source packages."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    made = dependencies()
    sources = np.unique(made["source"], return_inverse=True)[1]
    rows = split_groups(sources, count, 0, 0)[0]
    names = made["name"][rows].tolist()
    return cdist(names, names, scorer=Levenshtein.normalized_distance), made["section"][rows], sources[rows]


def molecules() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Jaccard distances among Morgan fingerprints, each molecule's polar surface area, and its scaffold."""
    from rdkit import Chem, RDConfig, RDLogger
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from rdkit.Chem.rdMolDescriptors import CalcTPSA
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    RDLogger.DisableLog("rdApp.*")
    lines = Path(RDConfig.RDDataDir, "NCI/first_5K.smi").read_text().splitlines()
    found = [molecule for line in lines if (molecule := Chem.MolFromSmiles(line.split()[0]))]
    bits = np.array([GetMorganGenerator(2).GetFingerprintAsNumPy(molecule) for molecule in found], np.float32)
    shared, sizes = bits @ bits.T, bits.sum(axis=1)
    scaffolds = [MurckoScaffoldSmiles(mol=molecule) or str(at) for at, molecule in enumerate(found)]
    areas = np.array([CalcTPSA(molecule) for molecule in found])
    return 1 - shared / (sizes[:, None] + sizes - shared), areas, np.unique(scaffolds, return_inverse=True)[1]


def planted(nodes: int, edges: int, communities: int = 12, seed: int = 0) -> np.ndarray:
    """(edges, 2) among nodes in no order. One edge in ten leaves its community, and the degrees are skewed."""
    random = np.random.default_rng(seed)
    starts, ends = (nodes * random.random((2, edges)) ** 1.5).astype(int)
    ends = np.where(random.random(edges) < 0.1, ends, ends - ends % communities + starts % communities) % nodes
    return random.permutation(nodes)[np.column_stack([starts, ends])]
