"""Rewrite the list of parts in docs/bundle.md from `bundle/format`."""

from collections.abc import Iterator
from pathlib import Path

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.bundle.format.model import MODELS

PAGE = Path(__file__).parent.parent / "docs/bundle.md"
OPENING, CLOSING = "<!-- parts -->\n", "<!-- end -->"


def every_part(parts: tuple[Part, ...] = MODELS) -> Iterator[Part]:
    for part in parts:
        yield part
        for field in part.fields.values():
            if isinstance(field, Nested):
                yield from every_part(field.parts)


def type_of(field: Tensor | Value | Nested) -> str:
    if isinstance(field, Tensor):
        words = f"{field.dtype} ({field.shape})"
    elif isinstance(field, Value):
        words = field.type.__name__ if isinstance(field.type, type) else str(field.type).replace("typing.", "")
        words = words.replace("|", "or")
    else:
        words = "list of " * field.many + " or ".join(f"`{part.tag}`" for part in field.parts)
    return words + ", or null" * field.optional


def page() -> str:
    lines = ["| tag | field | type | |", "|---|---|---|---|"]
    for part in {part.tag: part for part in every_part()}.values():
        lines.append(f"| **`{part.tag}`** | | | {part.about} |")
        lines += [f"| | `{name}` | {type_of(field)} | {field.about} |" for name, field in part.fields.items()]
    before, _, after = PAGE.read_text().partition(OPENING)
    return before + OPENING + "\n".join(lines) + "\n" + after[after.index(CLOSING) :]


if __name__ == "__main__":
    PAGE.write_text(page())
