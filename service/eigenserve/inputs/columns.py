"""Matching a table's columns to a model's, by name."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from eigenserve.errors import InputError, quoted
from eigenserve.inputs.values import folded

Columns = Sequence[str] | None

MISSING = -1
"""The position of a column that is not there."""

_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|index|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_INDEX_LEVEL = re.compile(r"level_\d+")
_LIST_ITEM = re.compile(r"(.*)\[(\d+)\]")
_NAMES_SHOWN = 5


def saved_indexes(names: Sequence[str]) -> set[int]:
    """The columns named as pandas, R, polars and Dask name a saved row index. pandas counts levels from 0."""
    words = list(map(folded, names))
    levels = "level_0" in words
    return {at for at, word in enumerate(words) if _INDEX.fullmatch(word) or (levels and _INDEX_LEVEL.fullmatch(word))}


@lru_cache(maxsize=4)
def numbered(width: int) -> list[str]:
    """The names that pandas gives to columns that have none. The list is shared, as it may be very long."""
    return [str(number) for number in range(width)]


def is_vector(value: Any) -> bool:
    """A list of numbers, as opposed to one of words or objects, which is a single cell."""
    return isinstance(value, list) and bool(value) and not isinstance(value[0], (str, list, dict))


def spread(record: Mapping[Any, Any]) -> dict[str, Any]:
    """A record with a vector under `v` spread into v[0], v[1], ..."""
    cells: dict[str, Any] = {}
    for name, value in record.items():
        if is_vector(value):
            cells.update((f"{name}[{at}]", item) for at, item in enumerate(value))
        else:
            cells[str(name)] = value
    return cells


def refuse_longer_vectors(extra: Iterable[str], known: Container[str]) -> None:
    """Extra columns are harmless, unless they show that a vector is of another kind than the `known` one."""
    for name in extra:
        if (item := _LIST_ITEM.fullmatch(name)) and f"{item[1]}[{int(item[2]) - 1}]" in known:
            raise InputError(f"the list {quoted(item[1])} has more than the {item[2]} values that are expected")


def missing_columns(names: Sequence[str], remedy: str = "") -> InputError:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    shown = ", ".join(map(quoted, names[:_NAMES_SHOWN]))
    return InputError(f"missing column {shown}{more}; check the names and spelling{remedy}")


def locate_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Each wanted name's position, or MISSING. Letter case and outer spaces count only where they tell names apart."""
    exact, loose = Counter(names), Counter(map(folded, names))
    exact_at = {name: at for at, name in enumerate(names)}
    loose_at = {folded(name): at for at, name in enumerate(names)}
    alike = Counter(map(folded, wanted))
    found = []
    for name in wanted:
        if exact[name] == 1:
            found.append(exact_at[name])
        elif loose[folded(name)] > 1:
            raise InputError(f"more than one column is named {quoted(name)}; rename the others")
        else:
            found.append(loose_at.get(folded(name), MISSING) if alike[folded(name)] == 1 else MISSING)
    return found


def find_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """As `locate_columns`, but each must be there."""
    found = locate_columns(names, wanted)
    if MISSING in found:
        raise missing_columns([name for name, at in zip(wanted, found, strict=True) if at == MISSING])
    return found


OR_FILL = ", or have it filled in with --fill-missing (fill_missing in Python and HTTP)"


def match_columns(names: Sequence[str], width: int, columns: Columns, fill_missing: bool = False) -> list[int]:
    """Where each of a model's features is among `names`. Position decides only if one side has no names."""
    if names == (columns or numbered(width)):
        return list(range(width))
    indexes = saved_indexes(names)
    features = [at for at in range(len(names)) if at not in indexes]
    unnamed = [names[at] for at in features] == numbered(len(features))
    if columns is not None and (not unnamed or set(columns) <= set(names)):
        found, known = locate_columns(names, columns), set(columns)
        refuse_longer_vectors(set(names) - known, known)
        missing = [name for name, at in zip(columns, found, strict=True) if at == MISSING]
        if len(missing) == width or (missing and not fill_missing):
            raise missing_columns(missing, OR_FILL if len(missing) < width else "")
        return found
    if set(numbered(width)) <= set(names) and str(width) not in names:
        return find_columns(names, numbered(width))
    if len(features) != width:
        raise InputError(
            f"the table has {len(features)} feature columns, but the model takes {width}; "
            "name an id or label column with --id or --label"
        )
    return features
