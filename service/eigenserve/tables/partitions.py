"""Hive's folders, such as `kind=red/`, which hold a column that their files leave out."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from eigenserve.inputs.layout import Layout
from eigenserve.inputs.sparse import dense
from eigenserve.inputs.values import folded, number_of
from eigenserve.tables.source import Chunk, Reading, Source

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partition_keys(source: Source, path: Path, reading: Reading, expected: Layout | None) -> Source:
    """A key is how the rows were stored, so it is a feature only where the user or the model names it."""
    folders = takewhile(lambda name: "=" in name, reversed(path.absolute().parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    keys = {key: "" if value == _NULL else value for key, value in pairs if key not in source.names}
    if not keys:
        return source
    return _Partition(source, keys, {*reading.categorical, *reading.numeric, *((expected and expected.columns) or ())})


class _Partition(Source):
    def __init__(self, inner: Source, keys: dict[str, str], features: set[str]) -> None:
        vars(self).update(vars(inner))
        self._inner, self._values = inner, dict(enumerate(keys.values(), len(inner.names)))
        self.names, wanted = [*inner.names, *keys], set(map(folded, features))
        self.aside = inner.aside | {at for at in self._values if folded(self.names[at]) not in wanted}
        self.untyped = inner.untyped | self._values.keys()

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        own = [feature for feature, at in enumerate(numbers) if at not in self._values]
        own_texts = [at for at in texts if at not in self._values]
        for chunk in self._inner.chunks([numbers[feature] for feature in own], own_texts):
            count, read = len(chunk.values), dict(zip(own_texts, chunk.texts, strict=True))
            chunk.texts = [read[at] if at in read else [self._values[at]] * count for at in texts]
            if len(own) < len(numbers):
                values = np.tile([number_of(self._values.get(at)) for at in numbers], (count, 1))
                values[:, own] = dense(chunk.values)
                chunk.values = values
                chunk.faults = {row: (at if at is None else own[at], why) for row, (at, why) in chunk.faults.items()}
            yield chunk
