"""Writing out the training rows' own coordinates."""

from pathlib import Path

import numpy as np

from eigenserve.arrays import spans
from eigenserve.bulk.output import Rows, leading_fields, map_fields, output_format, writing
from eigenserve.bundle.catalog import SKIPPED
from eigenserve.files import user_output
from eigenserve.model import Model
from eigenserve.tables.source import CHUNK_ROWS


def write_coordinates(model: Model, target: Path) -> None:
    """In the order that `train` was given them, with their ids, labels, places on the map and clusters."""
    suffix, catalog, manifest = output_format(target, []), model.catalog, model.manifest
    drawn = map_fields(model.map, model.clusters)
    with user_output(target) as draft, writing(draft, suffix, target) as write:
        for part in spans(manifest.rows, CHUNK_ROWS):
            ids = catalog.names(np.arange(part.start, part.stop))
            labels = catalog.labels.text(catalog.labels.codes[part]) if catalog.labels else None
            before = leading_fields(manifest.id_column, ids, manifest.label_column, labels, drawn)
            after = {name: values[part] for name, values in drawn.items()}
            write(Rows(model.coordinates[part], catalog.points[part] != SKIPPED, before, after))
