"""`eigenserve schema`: what `train` would make of each column, as a file to edit."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from eigenserve.cli import options
from eigenserve.cli.terminal import console
from eigenserve.errors import InputError, needs_extra
from eigenserve.files import user_output
from eigenserve.tables import Reading, data_files


def schema(
    data: options.DataPath,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="schema.toml", help="The file to write.", show_default="print it")
    ] = None,
    id_column: options.Id = None,
    label: options.Label = None,
    group: options.Group = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    gap: options.Gap = None,
    key: options.Key = None,
    layer: options.Layer = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Write each column's role, type, gaps and scale, to edit and give to train --schema."""
    with needs_extra("train", "eigenserve schema"):
        from eigenserve_train.data.dataset import Files
        from eigenserve_train.data.reading import Shaping, read_dataset
        from eigenserve_train.execution.progress import Progress
        from eigenserve_train.execution.workers import Threads
        from eigenserve_train.schema.declared import schema_text
    if out and out.suffix.lower() != ".toml":
        raise InputError(f"{out}: the output must end in .toml")
    reading = Reading(
        id_column, label, key, decimal, header, group, layer, ignore or (), categorical or (), numeric or (), gap or ()
    )
    # Bad rows are passed over, since the schema is where a user mends them.
    files = Files(data_files(data), reading, skip_invalid=True)
    with tempfile.TemporaryDirectory(prefix="eigenserve-schema-") as folder, closing(Threads()) as workers:
        dataset = read_dataset(files, Shaping(), Path(folder), workers, Progress())
    text = schema_text(dataset.schema, dataset.left_out, features=dataset.encoding.projection is None)
    if out is None:
        print(text, end="")
        return
    with user_output(out) as draft:
        draft.write_text(text, encoding="utf-8")
    console.print(f"Wrote {out}. Edit it, and run: eigenserve train {data} --schema {out} -o model")
