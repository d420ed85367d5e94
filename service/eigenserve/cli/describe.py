"""`eigenserve clusters` and `eigenserve inverse`: the commands that say what the training rows are like."""

from typing import Annotated, Literal

import orjson
from typer import Argument, Option

from eigenserve.cli import options
from eigenserve.errors import InputError, inert, quoted
from eigenserve.model import Model


def clusters(model: options.ModelPath, as_json: options.AsJson = False) -> None:
    """Each cluster's size, labels and typical rows, and the columns that set it apart."""
    found = (loaded := Model.load(model)).describe_clusters()
    if as_json:
        print(orjson.dumps(list(found), option=orjson.OPT_INDENT_2).decode())
        return
    for group in found:
        words = group.in_words()
        print(f"Cluster {group.cluster}: {group.size:,} rows ({group.size / loaded.catalog.in_graph:.1%})")
        lines = [
            (loaded.schema.label_column or "labels", ", ".join(words["labels"])),
            ("typical rows", ", ".join(words["typical"])),
        ]
        for text in [f"{name}: {said}" for name, said in lines if said] + words["columns"]:
            print(f"  {inert(text)}")
        print()


def inverse(
    model: options.ModelPath,
    places: Annotated[list[str], Argument(metavar="PLACE...", help="Numbers with commas, such as 12.5,-3.")],
    space: Annotated[Literal["map", "embedding"], Option(help="What the places are of.")] = "map",
) -> None:
    """Print the typical row at each place, as a line of JSON."""
    typical = Model.load(model).inverse([[_number(text) for text in place.split(",")] for place in places], space)
    for row in typical.records():
        print(orjson.dumps(row).decode())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{quoted(text)} is not a number", "write a place as 12.5,-3") from None
