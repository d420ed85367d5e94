"""Hive's folders, such as `kind=red/`, which hold a column that their files leave out."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from eigenserve.matrices import dense
from eigenserve.schema import Schema
from eigenserve.schema.cells import Cells
from eigenserve.schema.spelling import folded
from eigenserve.tables.source import Reading, Source

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partition_keys(source: Source, path: Path, reading: Reading, expected: Schema | None) -> Source:
    """A key is how the rows were stored, so it is a feature only where the user or the model names it."""
    folders = takewhile(lambda name: "=" in name, reversed(path.absolute().parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    keys = {key: "" if value == _NULL else value for key, value in pairs if key not in source.names}
    if not keys:
        return source
    return _WithKeys(
        source,
        keys,
        {*reading.categorical, *reading.numeric, *reading.features, *((expected and expected.columns) or ())},
    )


class _WithKeys(Source):
    def __init__(self, inner: Source, keys: dict[str, str], features: set[str]) -> None:
        vars(self).update(vars(inner))
        self._inner, self._values = inner, dict(enumerate(keys.values(), len(inner.names)))
        self.names, wanted = [*inner.names, *keys], set(map(folded, features))
        self.aside = inner.aside | {at for at in self._values if folded(self.names[at]) not in wanted}
        self.untyped = inner.untyped | self._values.keys()

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Cells]:
        own = [feature for feature, at in enumerate(numbers) if at not in self._values]
        own_texts = [at for at in texts if at not in self._values]
        for chunk in self._inner.chunks([numbers[feature] for feature in own], own_texts):
            count, read = chunk.numbers.shape[0], dict(zip(own_texts, chunk.texts, strict=True))
            chunk.texts = [read[at] if at in read else [self._values[at]] * count for at in texts]
            if len(own) < len(numbers):
                cells = np.tile(np.array([self._values.get(at) for at in numbers], object), (count, 1))
                cells[:, own] = dense(chunk.numbers)
                chunk.numbers = cells
            yield chunk
