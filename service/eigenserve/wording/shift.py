"""A shifted column in words."""

import math
from typing import Any


def change_in_words(change: dict[str, Any]) -> str:
    """From the fields of a `ShiftedColumn`."""
    kind, before, after = change["kind"], change["before"], change["after"]
    if kind == "new category":
        return f"a new category in {after:.1%} of rows"
    if kind != "values":
        return f"{'gaps in' if kind == 'gaps' else 'in'} {after:.1%} of rows, against {before:.1%} in the reference"
    if change["mean"] is None or not math.isfinite(change["mean"]):
        return f"mean {after:.6g}, where the reference always had {before:.6g}"
    return (
        f"mean {after:.6g}, against {before:.6g} in the reference ({change['mean']:+,.2f} standard deviations); "
        f"spread × {change['spread']:,.4g}"
    )
