"""Which of an AnnData's matrices holds the rows, in memory or in an `.h5ad` file, and what its genes are called."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from eigenserve.errors import InputError, quoted
from eigenserve.schema import Schema
from eigenserve.schema.genes import are_ensembl_ids

_NAMING_WORDS = "symbol", "name", "id"  # in the title of a column of var that names the genes, best first

log = logging.getLogger(__name__)


class Genes(NamedTuple):
    names: list[str]
    aliases: dict[str, str]  # their other names, for a model to remember


def is_annotated(data: Any) -> bool:
    return hasattr(data, "var_names") and hasattr(data, "obsm")


def choose_matrix(places: Collection[str], key: str | None, layer: str | None, model: Schema | None) -> str:
    """One of the `places`: X, raw/X, obsm/KEY or layers/LAYER. Where neither is given, the model's own choice."""
    if key and layer:
        raise InputError("a key and a layer both name the matrix of rows", "give one")
    if model and not (key or layer):
        key, layer = model.key, model.layer
        if model.amounts == "counts" and layer and _layer(layer, places) not in places:
            log.warning("there is no layer %s, so the counts are read from X", quoted(layer))
            layer = None
    place = _layer(layer, places) if layer else "X" if key in (None, "X") else f"obsm/{key}"
    if place not in places:
        held = f"its obsm holds {listed(places, 'obsm/')}, and its layers {listed(places, 'layers/')}"
        raise InputError(f"it has no {quoted(place)}: {held}", option="matrix")
    return place


def listed(places: Iterable[str], prefix: str) -> str:
    return ", ".join(quoted(place.removeprefix(prefix)) for place in places if place.startswith(prefix)) or "nothing"


def matrix_in(cells: Any, key: str | None, layer: str | None, model: Schema | None) -> tuple[Any, Genes | None, str]:
    """An AnnData object's chosen matrix, its genes unless it comes from obsm, and its place."""
    groups = {"obsm": cells.obsm, "layers": cells.layers}
    places = [f"{group}/{name}" for group, members in groups.items() for name in members if name is not None]
    places += ["X"] * (cells.X is not None) + ["raw/X"] * (cells.raw is not None)
    place = choose_matrix(places, key, layer, model)
    group, _, name = place.partition("/")
    owner = cells.raw if group == "raw" else cells
    matrix = groups[group][name] if group in groups else owner.X
    if cells.isbacked and group not in groups:
        matrix = matrix[:]
    return matrix, None if group == "obsm" else genes_in(owner.var, model), place


def genes_in(var: Any, model: Schema | None) -> Genes:
    """Under the `model`'s names for them, where some column of the data frame `var` matches those."""
    names = unique_names(var.index.tolist())
    if model and model.columns == names:
        return Genes(names, {})
    namings = _other_namings(var, names)
    if model and model.columns:
        return Genes(list(model.keys.renamed(names, namings)), {})
    return Genes(names, dict(zip(names, namings[0], strict=True)) if namings else {})


def _other_namings(var: Any, names: list[str]) -> list[list[str]]:
    """Columns of text that tell most genes apart: Ensembl ids beside symbols first, and then by their titles."""
    found, by_id = [], are_ensembl_ids(names)
    for title, column in var.items():
        if column.dtype.kind not in "OU":
            continue
        texts = [text if isinstance(text, str) else "" for text in column.tolist()]
        rank = next((at for at, word in enumerate(_NAMING_WORDS) if word in str(title).lower()), None)
        if are_ensembl_ids(texts):
            rank = len(_NAMING_WORDS) if by_id else -1
        if rank is not None and 2 * len(set(texts) - {""}) > len(names):
            unique = [text and name for text, name in zip(texts, unique_names(texts), strict=True)]
            found += [(rank, unique)] * (unique != names)
    return [naming for _, naming in sorted(found, key=lambda pair: pair[0])]


def unique_names(genes: Iterable[Any]) -> list[str]:
    """Gene symbols often repeat. The second A becomes A-1, as anndata's `var_names_make_unique` has it."""
    names = list(map(str, genes))
    taken, repeats = set(names), Counter[str]()
    if len(taken) == len(names):
        return names
    for at, name in enumerate(list(names)):
        if name in repeats:
            while (renamed := f"{name}-{repeats[name]}") in taken:
                repeats[name] += 1
            taken.add(renamed)
            names[at] = renamed
        repeats[name] += 1
    return names


def _layer(layer: str, places: Collection[str]) -> str:
    """`--layer` also reaches the two matrices that are no layers."""
    place = f"layers/{layer}"
    return place if place in places else {"X": "X", "raw": "raw/X"}.get(layer, place)
