"""Format 2 as format 3. It had no schema: the manifest named the columns, and the encoding said what they held."""

from copy import deepcopy

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.format.inputs import SCHEMA
from eigenserve.bundle.manifest import Manifest
from eigenserve.bundle.parts import store
from eigenserve.schema import Categories, ColumnType, Number, Schema


def with_schema(manifest: Manifest, tensors: dict[str, Array]) -> Manifest:
    """The schema's tensors are added to `tensors`."""
    model = deepcopy(manifest.contents)
    rule, probes, profile = model["rule"], model["probes"], model["gate"].get("profile") or {}
    for part, unused in (rule, "candidates"), (probes, "tolerance"), (profile, "copies"), (profile, "company"):
        part.pop(unused, None)
    encoding, types = model["encoding"], list[ColumnType]([Number()]) * manifest.width
    for category in encoding["categories"]:
        types[category["column"]] = Categories(tuple(category.pop("values")))
    projection = encoding.get("projection") or {}
    whole, counts = projection.pop("whole", False), projection.get("normalisation") == "counts"
    named = manifest.model_dump(include={"id_column", "label_column", "group_column", "file_columns", "key", "layer"})
    # A model of whole counts refused every row of small fractions, however much of it one gene held.
    named |= {"amounts": "counts" if counts else "any", "amount_limit": 1.0 if whole else None}
    schema = Schema.of(manifest.columns, types, sparse=encoding.pop("sparse"), **named)
    np.copyto(schema.gaps_allowed, tensors[encoding.pop("had_gaps")])
    model["schema"] = store(schema, [SCHEMA], tensors, "schema.")
    return manifest.model_copy(update={"contents": model})
