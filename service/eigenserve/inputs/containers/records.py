"""Objects keyed by column name, as cells. A vector under `v` holds the columns v[0], v[1], ..."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.errors import InputError, quoted
from eigenserve.schema.cells import Faults
from eigenserve.schema.names import Keys, missing_columns, refuse_longer_vectors, repeated_name


def objects(rows: Sequence[Sequence[Any]], width: int) -> Array:
    """(rows, width). A cell that is a list stays one cell."""
    return np.fromiter(chain.from_iterable(rows), object, len(rows) * width).reshape(len(rows), width)


def split_records(
    records: Sequence[Any], keys: Keys, absent: Any = None, needed: Array | None = None
) -> tuple[Array, Faults]:
    """(records, keys.names) of objects, with `absent` for a key that is left out.

    If a mask of the `needed` names is given, those must be there, and no other may be there under a misspelled key.
    """
    width = len(keys.names)
    if width > 1 and set(map(type, records)) == {dict}:
        with suppress(KeyError):
            return objects(list(map(itemgetter(*keys.names), records)), width), {}
    rows, faults = [], Faults()
    for row, record in enumerate(records):
        cells = [absent] * width
        try:
            found, unknown = by_position(record, keys)
            for at, cell in found.items():
                cells[at] = cell
            if len(found) < width and needed is not None:
                _require(needed, found, unknown, keys)
            elif unknown and not found:
                raise missing_columns(keys.names)
        except InputError as fault:
            faults[row] = fault.with_traceback(None)
        rows.append(cells)
    return objects(rows, width), faults


def by_position(record: Any, keys: Keys) -> tuple[dict[int, Any], list[str]]:
    """The record's cells by their names' positions, and its keys that are none of those."""
    if not isinstance(record, Mapping):
        raise InputError("the row is not an object, as the first is", "write all rows alike")
    exact, unknown = keys.exact, []
    found = {exact[key]: cell for key, cell in record.items() if key in exact}
    for key, cell in record.items() if len(found) < len(record) else ():
        if key in exact:
            continue
        name = str(key)
        if items := keys.vector(name):
            found.update(zip(items, _items(name, cell, len(items)), strict=True))
        elif (at := keys.find(name)) is None:
            unknown.append(name)
        elif at not in found:
            found[at] = cell
        elif keys.names[at] not in record:
            raise repeated_name(name)
    refuse_longer_vectors(unknown, exact)
    return found, unknown


def _items(name: str, vector: Any, length: int) -> Sequence[Any]:
    if vector is None:
        return [None] * length
    if not isinstance(vector, (list, tuple, np.ndarray)):
        raise InputError(f"{quoted(name)} must be a list of {length} numbers")
    if len(vector) != length:
        relation = "more" if len(vector) > length else "fewer"
        raise InputError(f"the list {quoted(name)} has {relation} than the {length} values that are expected")
    return list(vector)


def _require(needed: Array, found: Mapping[int, Any], unknown: Sequence[str], keys: Keys) -> None:
    if lacking := [keys.names[at] for at in np.flatnonzero(needed).tolist() if at not in found]:
        raise missing_columns(lacking, fillable=bool(found))
    for key in unknown:
        if meant := keys.meant_by(key) - found.keys():
            raise InputError(
                f"it is left out, and the unknown key {quoted(key)} looks like it",
                "correct the key",
                "fill_missing",
                column=keys.names[min(meant)],
            )
