"""Matching a table's columns to a model's, by name."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from eigenserve.errors import InputError, quoted

Columns = Sequence[str] | None

# What pandas, R, polars and Dask call a row index once it has been saved.
_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|index|level_\d+|__index_level_\d+__|__null_dask_index__|\.\.\.1")


def folded(name: str) -> str:
    return name.strip().casefold()


def is_saved_index(name: str, values: Callable[[], Any] = tuple) -> bool:
    """A column that is merely called "index" is a measurement after all if its `values` hold fractions."""
    if folded(name) == "index" and (found := np.asarray(values())).dtype.kind == "f":
        return not np.any(found > np.floor(found))
    return _INDEX.fullmatch(folded(name)) is not None


def without_saved_index(frame: Any) -> Any:
    return frame.loc[:, [not is_saved_index(str(name), column.to_numpy) for name, column in frame.items()]]


def numbered(width: int) -> list[str]:
    """The names that pandas gives to columns that have none."""
    return [str(number) for number in range(width)]


def spread(record: Mapping[Any, Any]) -> tuple[list[str], list[Any]]:
    """A record's names and values, with a list under `v` spread into v[0], v[1], ..."""
    names: list[str] = []
    values: list[Any] = []
    for name, value in record.items():
        names += [f"{name}[{at}]" for at in range(len(value))] if isinstance(value, list) else [str(name)]
        values += value if isinstance(value, list) else [value]
    return names, values


def find_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The position of each wanted name. Letter case and outer spaces matter only where they tell columns apart."""
    exact, loose = Counter(names), Counter(map(folded, names))
    exact_at = {name: at for at, name in enumerate(names)}
    loose_at = {folded(name): at for at, name in enumerate(names)}
    alike = Counter(map(folded, wanted))
    found, missing = [], []
    for name in wanted:
        if exact[name] == 1:
            found.append(exact_at[name])
        elif loose[folded(name)] > 1:
            raise InputError(f"more than one column is named {quoted(name)}; rename the others")
        elif loose[folded(name)] == 1 and alike[folded(name)] == 1:
            found.append(loose_at[folded(name)])
        else:
            missing.append(name)
    if missing:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise InputError(f"missing column {', '.join(map(quoted, missing[:5]))}{more}; check the names and spelling")
    return found


def match_columns(names: Sequence[str], width: int, columns: Columns) -> list[int]:
    """Where each of a model's features is among `names`. Position decides only if one side has no names."""
    features = [at for at, name in enumerate(names) if not is_saved_index(name)]
    plain = numbered(width)
    unnamed = [names[at] for at in features] == numbered(len(features))
    if columns is not None and (not unnamed or set(columns) <= set(names)):
        return find_columns(names, columns)
    if set(plain) <= set(names) and str(width) not in names:
        return find_columns(names, plain)
    if len(features) != width:
        raise InputError(
            f"the table has {len(features)} feature columns, but the model takes {width}; "
            "name an id or label column with --id or --label"
        )
    return features
