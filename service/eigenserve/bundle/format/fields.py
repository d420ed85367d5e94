"""The words in which the format is written."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Field:
    _: KW_ONLY
    optional: bool = False  # it may be null
    many: bool = False  # a tuple of them
    attribute: str | None = None  # its name in the code, where that is not the stored name


@dataclass(frozen=True)
class Tensor(Field):
    """An array in the tensor file. The manifest holds its name there."""

    dtype: str | None  # numpy's name, or None for any type and shape
    shape: str  # the axes in words, separated by commas
    about: str


@dataclass(frozen=True)
class Value(Field):
    """Plain JSON in the manifest."""

    type: Any  # such as int or list[str]
    about: str


@dataclass(frozen=True)
class Nested(Field):
    """One of the given parts, told apart by their tags."""

    parts: tuple["Part", ...]
    about: str


@dataclass(frozen=True)
class Part:
    """A JSON object with a "tag". The tag and the fields' names are the format, and `kind` may be renamed freely."""

    tag: str
    kind: type
    about: str
    fields: dict[str, Tensor | Value | Nested]
