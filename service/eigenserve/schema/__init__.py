"""What each column is, and the one way from its cells to numbers."""

from eigenserve.schema.categories import Categories
from eigenserve.schema.columns import ColumnType, Schema
from eigenserve.schema.numbers import Number

__all__ = ["Categories", "ColumnType", "Number", "Schema"]
