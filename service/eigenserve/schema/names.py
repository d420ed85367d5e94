"""Matching a table's columns to a model's, by name."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

from eigenserve.errors import InputError, quoted
from eigenserve.schema.spelling import LONGEST_TEXT, folded

Columns = list[str] | None

MISSING = -1
"""The position of a column that is not there."""

_INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|index|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_INDEX_LEVEL = re.compile(r"level_\d+")
_LIST_ITEM = re.compile(r"(.*)\[(\d{1,9})\]", re.DOTALL)
_NAMES_SHOWN = 5
_TYPO_LETTERS = range(4, 65)  # shorter names differ by a letter on purpose, and longer ones cost too much to compare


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


def vector_of(name: str) -> str | None:
    """The vector v, for its column v[3]."""
    return item[1] if (item := _LIST_ITEM.fullmatch(name)) else None


def require_short(names: Iterable[str]) -> None:
    if (name := next((name for name in names if len(name) > LONGEST_TEXT), None)) is not None:
        raise InputError(f"its name has over {LONGEST_TEXT:,} characters", "shorten it", column=name)


def refuse_longer_vectors(extra: Iterable[str], known: Container[str]) -> None:
    """Extra columns are harmless, unless they show that a vector is of another kind than the `known` one."""
    for name in extra:
        if (item := _LIST_ITEM.fullmatch(name)) and f"{item[1]}[{int(item[2]) - 1}]" in known:
            raise InputError(f"the list {quoted(item[1])} has more than the {item[2]} values that are expected")


def missing_columns(names: Sequence[str], *, fillable: bool = False) -> InputError:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    shown = ", ".join(map(quoted, names[:_NAMES_SHOWN]))
    return InputError(
        f"missing column {shown}{more}", "check the names and spelling", "fill_missing" if fillable else None
    )


def repeated_name(name: str) -> InputError:
    return InputError(f"more than one column is named {quoted(name)}", "rename the others")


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
            raise repeated_name(name)
        else:
            found.append(loose_at.get(folded(name), MISSING) if alike[folded(name)] == 1 else MISSING)
    return found


def find_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """As `locate_columns`, but each must be there."""
    found = locate_columns(names, wanted)
    if MISSING in found:
        raise missing_columns([name for name, at in zip(wanted, found, strict=True) if at == MISSING])
    return found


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
            raise missing_columns(missing, fillable=len(missing) < width)
        return found
    if set(numbered(width)) <= set(names) and str(width) not in names:
        return find_columns(names, numbered(width))
    if len(features) != width:
        names_shown = f": {', '.join(map(quoted, columns[:_NAMES_SHOWN]))}" if columns else ""
        raise InputError(
            f"the table has {len(features)} feature columns, but the model takes {width}{names_shown}"
            + (", ..." if columns and width > _NAMES_SHOWN else ""),
            "give just those, or put a line with the columns' names above the rows" if columns else "give just those",
            "roles",
        )
    return features


class Keys:
    """Which of the `names` a record's key stands for. `others` are known names that are not wanted."""

    def __init__(self, names: Sequence[str], others: Iterable[str] = ()) -> None:
        self.names, self._others = names, set(map(folded, others))
        self.exact = {name: at for at, name in enumerate(names)}

    def find(self, key: str) -> int | None:
        return self.exact[key] if key in self.exact else self._loose.get(folded(key))

    def vector(self, key: str) -> list[int]:
        """The positions of key[0], key[1], ..., if there are any."""
        return self._vectors.get(folded(key), []) if self._vectors else []

    def meant_by(self, key: str) -> set[int]:
        """The names that an unknown key misses by a letter, by its punctuation, or by a last word such as a unit."""
        if len(key) > _TYPO_LETTERS.stop or folded(key) in self._others:
            return set()
        whole, shortened, near = _near_spellings(key)
        by_whole, by_shortened, by_near = self._near
        found = {*by_whole.get(shortened, ()), *by_shortened.get(whole, ())}
        found.update(*(by_near.get(spelling, ()) for spelling in near))
        digits = re.findall(r"\d+", key)
        return {at for at in found if re.findall(r"\d+", self.names[at]) == digits}

    @cached_property
    def _loose(self) -> dict[str, int]:
        alike = Counter(map(folded, self.exact))
        return {folded(name): at for name, at in self.exact.items() if alike[folded(name)] == 1}

    @cached_property
    def _vectors(self) -> dict[str, list[int]]:
        vectors: dict[str, list[int]] = {}
        for name in {vector for name in self.names if (vector := vector_of(name)) is not None}:
            items = vectors[folded(name)] = []
            while (at := self.exact.get(f"{name}[{len(items)}]")) is not None:
                items.append(at)
        return vectors

    @cached_property
    def _near(self) -> list[dict[str, list[int]]]:
        tables: list[dict[str, list[int]]] = [{}, {}, {}]
        for at, name in enumerate(self.names):
            whole, shortened, near = _near_spellings(name)
            for table, spellings in zip(tables, ({whole}, {shortened}, near), strict=True):
                for spelling in spellings - {""}:
                    table.setdefault(spelling, []).append(at)
        return tables


def _near_spellings(name: str) -> tuple[str, str, set[str]]:
    """Its letters and digits; those without its last word; and those with at most one left out."""
    words = re.findall(r"[^\W_]+", folded(name))
    whole = "".join(words)
    near = {whole[:at] + whole[at + 1 :] for at in range(len(whole))} if len(whole) in _TYPO_LETTERS else set()
    return whole, "".join(words[:-1]), near | {whole}
