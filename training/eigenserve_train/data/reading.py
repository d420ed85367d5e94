"""From the user's data to a `Dataset`: decide the columns' roles, copy the rows, fit the encoding, and apply it."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, spans
from eigenserve.bundle.catalog import Labels
from eigenserve.errors import InputError
from eigenserve.inputs.columns import find_columns
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.faults import refuse
from eigenserve.inputs.queries import Queries
from eigenserve.inputs.sparse import Sparse, dense, select_columns
from eigenserve.inputs.values import folded
from eigenserve.tables import Reading, Table
from eigenserve.tables.memory import source_of
from eigenserve.tables.source import chunk_rows
from eigenserve.tables.table import Origin
from eigenserve.wording.roles import roles_in_words
from eigenserve_train.data import roles as column_roles
from eigenserve_train.data.dataset import Data, Dataset, Files, InMemory, Scale
from eigenserve_train.data.encoding import choose_scale, fit_encoding, plan_reading
from eigenserve_train.data.labels import code_labels
from eigenserve_train.data.staging import Staged, Written, in_sequence, join_files, stage_file, write_part
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers

_UNPROJECTED_ROWS = 1000  # that are kept for the report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The settings that shape the rows."""

    scale: Scale
    pca: int | None
    seed: int
    old: Model | None  # under --align-to


def read_dataset(data: Data, request: Request, folder: Path, workers: Workers, progress: Progress) -> Dataset:
    old, reading = request.old, data.reading
    origins = _origins(data, request, workers)
    first = _first_with_rows(origins, reading, request)

    def on_each(task: Callable[..., Any], arguments: Callable[[int], tuple[Any, ...]]) -> list[Any]:
        if isinstance(data, InMemory):
            return [task(origins[0], reading, *arguments(0))]
        return workers.gather([workers.submit(task, each, reading, *arguments(at)) for at, each in enumerate(origins)])

    def census(names: list[str]) -> list[Counter[str]]:
        by_file = on_each(column_roles.count_texts, lambda _: (names, old and old.layout)) if names else []
        return [sum(counts, Counter[str]()) for counts in zip(*by_file, strict=True)]

    if old:
        roles = column_roles.inherit_roles(first, reading, old.layout, census)
    else:
        roles = column_roles.decide_roles(first, reading, census)
    plan = plan_reading(first, roles.layout, request.scale, request.pca, old, progress)
    layout = replace(roles.layout, gaps_allowed=True, sparse=plan.sparse, counts=plan.scale == "counts")
    options = isinstance(data, Files) and data.skip_invalid, plan.axes is not None
    staged = join_files(on_each(stage_file, lambda at: (layout, folder / str(at), *options)))
    if len(staged.skipped) == staged.size:
        raise InputError(f"no row can be used. {next(iter(staged.skipped.values()), '')}")
    if isinstance(data, InMemory):
        _attach(staged, data)
        roles = replace(
            roles, layout=replace(roles.layout, label_column="label" if data.labels else layout.label_column)
        )

    numbers, sample = staged.sample(*plan.sample_size, request.seed)
    roles, gaps, kept = column_roles.with_checked_id(roles, staged.ids), staged.gaps, list(range(layout.width))
    if layout.columns and not (first.source.is_array or plan.axes):
        roles = column_roles.without_useless_numbers(roles, numbers, dense(sample), gaps, staged.size)
        kept = find_columns(layout.columns, roles.layout.columns or [])
    features = select_columns(sample, kept)
    encoding = fit_encoding(features, roles.layout, gaps[kept], plan, request.seed, old)
    encoding = replace(encoding, gap_shares=gaps[kept] / (staged.size - len(staged.skipped)))
    scale = choose_scale(plan.scale, encoding, roles.layout)

    parts = staged.parts
    if encoding.categories or encoding.projection or len(kept) < layout.width or gaps.any() or staged.skipped:
        tasks = [
            workers.submit(_encode, each, kept, encoding, folder / f"encoded-{at}") for at, each in enumerate(parts)
        ]
        parts = in_sequence(workers.gather(tasks))
    labels = _labels(staged, roles.layout.label_column, reading, first)
    skipped, blank = np.array(sorted(staged.skipped), int), np.empty(0, int)
    if scale in ("unit", "counts"):
        blank = np.setdiff1d(np.concatenate([each.part.start + each.zero_rows for each in parts]), skipped)
    decisive = roles.layout, staged.digest, staged.groups, staged.skipped.keys()
    dataset = Dataset(
        parts=[each.part for each in parts],
        layout=roles.layout,
        encoding=encoding,
        scale=scale,
        pca=plan.axes or request.pca,
        roles=column_roles.describe_roles(roles, gaps[kept], _label_detail(labels)),
        ids=None if roles.layout.id_column is None else staged.ids,
        labels=labels,
        groups=staged.groups or None,
        low=np.min([each.low for each in parts], axis=0),
        high=np.max([each.high for each in parts], axis=0),
        blank=blank,
        skipped=skipped,
        unprojected=Sparse.of(sample[:: -(-len(sample) // _UNPROJECTED_ROWS)]) if encoding.projection else None,
        with_gaps=features if encoding.had_gaps.any() else None,
        digest=hashlib.sha256(repr(decisive).encode()).hexdigest(),
        file_names=[origin.name for origin in origins if isinstance(origin, Path)],
        header=None if first.source.is_array else first.names,
    )
    _tell(dataset, staged, progress)
    return dataset


def _origins(data: Data, request: Request, workers: Workers) -> Sequence[Origin]:
    if isinstance(data, Files):
        return [path.absolute() if workers.remote else path for path in data.paths]
    return [source_of(data.rows, data.columns, data.reading, request.old.layout if request.old else None)]


def _first_with_rows(origins: Sequence[Origin], reading: Reading, request: Request) -> Table:
    for origin in origins:
        if (table := Table(origin, reading, request.old.layout if request.old else None)).count:
            return table
    what = origins[0] if len(origins) == 1 and isinstance(origins[0], Path) else "the data"
    raise InputError(f"{what} has no rows: it is empty, or holds only a header")


def _attach(staged: Staged, data: InMemory) -> None:
    for name, given in ("labels", data.labels), ("groups", data.groups):
        if given is not None:
            if len(given) != staged.size:
                raise InputError(f"there are {len(given)} {name} for {staged.size} rows")
            setattr(staged, name, list(given))


def _encode(written: Written, kept: list[int], encoding: Encoding, stem: Path) -> Written:
    rows = select_columns(written.load(), kept)
    pieces = spans(len(rows), chunk_rows(rows.size / len(rows)))
    return write_part(np.concatenate([encoding.encode(rows[piece]) for piece in pieces]), stem)


def _labels(staged: Staged, column: str | None, reading: Reading, table: Table) -> Labels | None:
    if not staged.labels:
        return None
    numeric, categorical = (
        folded(column or "") in map(folded, column_roles.named(asked, table.names))
        for asked in (reading.numeric, reading.categorical)
    )
    return code_labels(staged.labels, numeric if numeric or categorical else None)


def _label_detail(labels: Labels | None) -> str:
    return "" if labels is None else "a measurement" if labels.measured else f"{len(labels.names):,} classes"


def _tell(dataset: Dataset, staged: Staged, progress: Progress) -> None:
    if dataset.layout.columns or dataset.encoding.had_gaps.any():
        log.info("%s\n", roles_in_words(dataset.roles, dataset.scale))
    if staged.skipped:
        first = min(staged.skipped)
        progress.note(f"Skipped {len(staged.skipped):,} invalid row(s), the first of them row {first:,}.")
        log.warning("%s", staged.skipped[first])  # it quotes the user's file, so it stays out of the bundle
    if len(dataset.blank) + len(dataset.skipped) == dataset.size:
        raise InputError(f"every row is all zeros, and so has no direction under --scale {dataset.scale}")
    if len(dataset.blank):
        progress.note(
            f"{len(dataset.blank):,} row(s) are all zeros, the first of them row {dataset.blank[0]:,}. They have no "
            "direction, so they are in no row's neighbourhood, and count as outliers."
        )


def as_old_model_takes(dataset: Dataset, rows: Array, old: Model) -> Queries:
    """The given rows, which must be sorted, without the indicators of categories that the old model had not seen."""
    position = {name: at for at, name in enumerate(dataset.encoding.names(old.columns))}
    known = [position[name] for name in old.encoder.encoding.names(old.columns)]
    queries = old.encoder.encoded(dataset.take(rows)[:, known])
    refuse(old.encoder.out_of_range(queries), old.layout)
    return queries
