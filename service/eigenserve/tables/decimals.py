"""A file may be saved with another decimal mark than the training file was. That decides what its 1,234 is."""

from dataclasses import replace

from eigenserve.arrays import Array
from eigenserve.matrices import Matrix
from eigenserve.schema import ColumnType, Number, Schema
from eigenserve.schema.notation import proven_marks
from eigenserve.schema.numbers import GROUPED_FORMATS
from eigenserve.schema.spelling import texts_among

_FORMATS = GROUPED_FORMATS | {"": "1234"}  # which reads neither 1,234 nor 1.234


class Decimals:
    """`schema` has the file's own number formats, as far as its cells have shown them."""

    def __init__(self, schema: Schema, features: Array, given: str | None, separator: str | None) -> None:
        """`features` are the numbers that the file has, and `given` is the mark that the user named."""
        self.schema, self._trained, self._features = schema, schema.column_types, features.tolist()
        self._given, self._marks = given, dict.fromkeys(self._features if given else (), given or "")
        self._unproven: dict[str, list[int]] = {}  # positions among the features, by their trained mark
        for at, feature in enumerate(() if given else self._features):
            if isinstance(kind := self._trained[feature], Number):
                self._unproven.setdefault(kind.notation.decimal, []).append(at)
                if separator == ";" and kind.notation.decimal == "." and not kind.notation.thousands:
                    self._marks[feature] = ""  # most such files have decimal commas
        self._retype()

    def learn(self, cells: Matrix) -> None:
        """The columns that were trained with one mark speak for each other, unless they disagree."""
        for trained, columns in list(self._unproven.items()) if cells.dtype == object else ():
            if marks := _marks(cells[:, columns]):
                del self._unproven[trained]
                for at in columns:
                    if len(own := marks if len(marks) == 1 else _marks(cells[:, at])) == 1:
                        self._marks[self._features[at]] = min(own)
                self._retype()

    @property
    def has_commas(self) -> bool:
        """Whether the label's numbers do, which follow the features' where those agree."""
        marks, label = {self._given, *self._marks.values()} - {None, ""}, self.schema.label
        return marks == {","} if len(marks) == 1 else isinstance(label, Number) and label.notation.decimal == ","

    def _retype(self) -> None:
        types: list[ColumnType] = [
            replace(kind, format=_FORMATS[self._marks[at]]) if at in self._marks and isinstance(kind, Number) else kind
            for at, kind in enumerate(self._trained)
        ]
        self.schema = self.schema.retyped(types) if self._marks else self.schema


def _marks(cells: Array) -> set[str]:
    return proven_marks(texts_among(cells))
