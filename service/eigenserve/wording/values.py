"""A value and a column, as sentences name them."""

from typing import Any


def shown(value: Any) -> str:
    """A number with four significant digits, or all of its whole part."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def title_of(column: str | int) -> str:
    return column if isinstance(column, str) else f"column {column}"
