"""What `train` made of each column, as a short table."""

from typing import Any

from eigenserve.errors import quoted

_SCALES = {
    "none": "the values as they are",
    "standard": "each number over its standard deviation",
    "auto": "column by column, as `eigenserve schema` shows. Columns in one unit keep their proportions",
    "unit": "each row over its length",
    "correlation": "each row less its own mean, over its length",
    "hellinger": "the square roots of each row's shares of its total",
    "asinh": "each number by its order of magnitude, and evenly near 0",
    "counts": "normalised by total count, log1p, variable genes, principal axes",
}


def role_lines(roles: list[dict[str, Any]], scale: str) -> list[tuple[str, str, str]]:
    return [(entry["role"], _names(entry), entry["detail"]) for entry in roles] + [("scale", scale, _SCALES[scale])]


def roles_in_words(roles: list[dict[str, Any]], scale: str) -> str:
    lines = role_lines(roles, scale)
    width = max(len(role) for role, _, _ in lines)
    return "\n".join(f"{role:<{width}}  {names}" + (f": {detail}" if detail else "") for role, names, detail in lines)


def _names(entry: dict[str, Any]) -> str:
    more = entry["count"] - len(entry["columns"])
    return ", ".join(map(quoted, entry["columns"])) + (f" and {more:,} more" if more else "")
