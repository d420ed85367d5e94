"""Which of an AnnData's matrices holds the rows, in memory or in an `.h5ad` file."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from eigenserve.errors import InputError, quoted
from eigenserve.schema import Schema

log = logging.getLogger(__name__)


def is_annotated(data: Any) -> bool:
    return hasattr(data, "var_names") and hasattr(data, "obsm")


def choose_matrix(places: Collection[str], key: str | None, layer: str | None, model: Schema | None) -> str:
    """One of the `places`: X, raw/X, obsm/KEY or layers/LAYER. Where neither is given, the model's own choice."""
    if key and layer:
        raise InputError("--key and --layer both name the matrix of rows; give one")
    if model and not (key or layer):
        key, layer = model.key, model.layer
        if model.amounts != "any" and layer and _layer(layer, places) not in places:
            log.warning("there is no layer %s, so the counts are read from X", quoted(layer))
            layer = None
    place = _layer(layer, places) if layer else "X" if key in (None, "X") else f"obsm/{key}"
    if place not in places:
        held = f"its obsm holds {listed(places, 'obsm/')}, and its layers {listed(places, 'layers/')}"
        raise InputError(f"it has no {quoted(place)}: {held}", option="matrix")
    return place


def listed(places: Iterable[str], prefix: str) -> str:
    return ", ".join(quoted(place.removeprefix(prefix)) for place in places if place.startswith(prefix)) or "nothing"


def matrix_in(
    cells: Any, key: str | None, layer: str | None, model: Schema | None
) -> tuple[Any, list[str] | None, str]:
    """An AnnData object's chosen matrix, its genes' names unless it comes from obsm, and its place."""
    groups = {"obsm": cells.obsm, "layers": cells.layers}
    places = [f"{group}/{name}" for group, members in groups.items() for name in members if name is not None]
    places += ["X"] * (cells.X is not None) + ["raw/X"] * (cells.raw is not None)
    place = choose_matrix(places, key, layer, model)
    group, _, name = place.partition("/")
    owner = cells.raw if group == "raw" else cells
    matrix = groups[group][name] if group in groups else owner.X
    if cells.isbacked and group not in groups:
        matrix = matrix[:]
    return matrix, None if group == "obsm" else unique_names(owner.var_names), place


def unique_names(genes: Iterable[Any]) -> list[str]:
    """Gene symbols often repeat. The second A becomes A-1, as anndata's `var_names_make_unique` has it."""
    names = list(map(str, genes))
    taken, repeats = set(names), Counter[str]()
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
