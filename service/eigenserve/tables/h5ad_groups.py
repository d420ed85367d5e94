"""The named members of a mapping or a data frame in an `.h5ad` file.

In the plain layout, a member is the child of that name. In the indexed layout of anndata 0.14, the children are
numbered and an array lists their names. anndata 0.14 needs Python 3.13, so that layout is read and written here.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem

_INDEXED = {("dict", "0.2.0"): ("keys", "item_{}"), ("dataframe", "0.3.0"): ("columns", "column_{}")}
"""For each indexed encoding and version: the array of names, and the pattern of the children's own names."""


def members(group: Any) -> dict[str, str]:
    """Each member's name, and the child that holds it. A frame's index is one of them."""
    if indexed := _indexed(group):
        listing, child = indexed
        return {str(name): child.format(at) for at, name in enumerate(read_elem(group[listing]))}
    return {name: name for name in group}


def read_frame(group: Any) -> Any:
    if not (indexed := _indexed(group)):
        return read_elem(group)
    listing, child = indexed
    # A list, since the index may share its name with a column.
    columns = [(name, read_elem(group[child.format(at)])) for at, name in enumerate(read_elem(group[listing]))]
    if "df:index" not in group.attrs:
        return pd.DataFrame(dict(columns), pd.RangeIndex(group.attrs["df:shape"][0]))
    name, index = columns.pop(group.attrs["df:index"])
    return pd.DataFrame(dict(columns), pd.Index(index, name=name or None))


def update(group: Any, added: Mapping[str, Any], dropped: Collection[str] = ()) -> None:
    """Drop some members, and add or replace others at the end. The rest, and the layout, stay as they are."""
    gone = {*dropped, *added}
    if not (indexed := _indexed(group)):
        for name in gone & set(group):
            del group[name]
        if "column-order" in group.attrs:
            kept = [name for name in group.attrs["column-order"] if name not in gone]
            group.attrs["column-order"] = [*kept, *added]
        for name, value in added.items():
            write_elem(group, name, value)
        return
    listing, child = indexed
    kept = []
    for at, name in enumerate(read_elem(group[listing])):
        if at == group.attrs.get("df:index"):
            group.attrs["df:index"] = len(kept)
        elif name in gone:
            del group[child.format(at)]
            continue
        group.move(child.format(at), child.format(len(kept)))
        kept.append(name)
    for at, value in enumerate(added.values(), len(kept)):
        _place(group, child.format(at), value)
    del group[listing]
    _place(group, listing, np.array([*kept, *added], object))
    if "df:shape" in group.attrs:
        group.attrs["df:shape"] = group.attrs["df:shape"][0], len(kept) + len(added)


def _place(group: Any, child: str, value: Any) -> None:
    """Written at the root and then moved, since anndata 0.13 takes any frame that it writes into for a plain one."""
    write_elem(group.file, "eigenserve_draft", value)
    group.move("/eigenserve_draft", child)


def _indexed(group: Any) -> tuple[str, str] | None:
    return _INDEXED.get((group.attrs.get("encoding-type"), group.attrs.get("encoding-version")))
