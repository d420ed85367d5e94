"""From the user's data to a `Dataset`: infer the schema, copy the rows, fit the encoding, and apply it."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from eigenserve import Model
from eigenserve.arrays import Array, spans
from eigenserve.errors import InputError
from eigenserve.inputs.encoding import Encoding
from eigenserve.inputs.queries import Queries
from eigenserve.matrices import dense, is_sparse, select_columns, sparse
from eigenserve.schema import Categories, Number, Schema
from eigenserve.schema.spelling import is_gap
from eigenserve.tables import Reading, Table
from eigenserve.tables.memory import source_of
from eigenserve.tables.source import chunk_rows
from eigenserve.tables.table import Origin
from eigenserve.wording.roles import roles_in_words
from eigenserve_train.choices import Scale
from eigenserve_train.data.amounts import holds_genes, with_amounts
from eigenserve_train.data.dataset import OF_UNIT_LENGTH, Data, Dataset, Files, InMemory, texts_for
from eigenserve_train.data.encoding import (
    ReadingPlan,
    fit_encoding,
    fit_warp,
    plan_reading,
    with_indicator,
    with_scales,
)
from eigenserve_train.data.given.hints import note_edge_list, note_square
from eigenserve_train.data.given.reading import row_names
from eigenserve_train.data.staging import Staged, Written, in_sequence, join_files, stage_file, write_part
from eigenserve_train.execution.progress import Progress
from eigenserve_train.execution.workers import Workers
from eigenserve_train.schema import inference
from eigenserve_train.schema.census import Census, CensusForm, Tally, count_file
from eigenserve_train.schema.declared import read_schema, with_roles
from eigenserve_train.schema.describing import describe_roles
from eigenserve_train.schema.inference import Draft
from eigenserve_train.schema.kinds import kind_of
from eigenserve_train.schema.labels import code_labels, near_rows, with_type
from eigenserve_train.schema.markers import find_markers

_UNPROJECTED_ROWS = 1000  # that are kept for the report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shaping:
    """The settings that shape the rows."""

    scale: Scale = "auto"
    pca: int | None = None
    seed: int = 0
    old: Model | None = None  # under --align-to


def read_dataset(data: Data, shaping: Shaping, folder: Path, workers: Workers, progress: Progress) -> Dataset:
    first, draft, plan, staged = _staged(data, shaping, folder, workers, progress)
    numbers, sample = staged.sample(*plan.sample_size, shaping.seed)
    note_square(staged.size, numbers, sample, progress)
    gaps, kept, usable = staged.gaps, list(range(draft.schema.width)), staged.size - len(staged.skipped)
    if not plan.sparse:
        draft, marked = _with_markers(draft, staged, sample)
        sample, gaps = draft.schema.without_markers(sample), gaps + marked
    parsed = draft.schema
    if parsed.columns and not (first.source.is_array or plan.axes):
        draft, kept = inference.without_useless_numbers(draft, numbers, dense(sample), gaps, usable)
    sample, gaps = select_columns(sample, kept), gaps[kept]

    encoding = replace(fit_encoding(sample, draft.schema, plan, shaping.seed, shaping.old), gap_shares=gaps / usable)
    encoding, warp = fit_warp(encoding, sample, plan.scale)
    schema, scale = with_scales(draft.schema, encoding, sample, plan.scale, is_array=first.source.is_array)
    encoding, labels = with_indicator(encoding, scale, shaping.old), None
    if staged.labels:
        spreads = encoding.spreads if scale in ("standard", "auto") else np.full(1, encoding.spreads.max())
        labels, kind = code_labels(
            staged.labels,
            schema.label,
            draft.label,
            lambda known: near_rows(numbers, encoding.encode(sample) / np.where(spreads > 0, spreads, 1), known),
        )
        labels, schema = labels if staged.text_labels else with_type(labels), replace(schema, label=kind)
    schema = with_amounts(_as_served(schema, gaps), sample, genes=holds_genes(first, schema))

    parts = staged.parts
    if encoding.categories or encoding.projection or len(kept) < parsed.width or gaps.any() or staged.skipped:
        tasks = [
            workers.submit(_encode, each, parsed, kept, encoding, folder / f"encoded-{at}")
            for at, each in enumerate(parts)
        ]
        parts = in_sequence(workers.gather(tasks))
    skipped, blank = np.array(sorted(staged.skipped), int), np.empty(0, int)
    if scale in (*OF_UNIT_LENGTH, "counts"):
        found = [each.part.start + (each.level_rows if scale == "correlation" else each.zero_rows) for each in parts]
        blank = np.setdiff1d(np.concatenate(found), skipped)
    decisive = (
        schema.columns,
        schema.column_types,
        schema.id_column,
        staged.digest,
        staged.groups,
        staged.skipped.keys(),
    )
    by_index = isinstance(data, InMemory) and not draft.guessed_id and staged.ids
    dataset = Dataset(
        parts=[each.part for each in parts],
        schema=schema,
        encoding=encoding,
        scale=scale,
        warp=warp,
        pca=plan.axes or shaping.pca,
        roles=describe_roles(schema, draft.left_out, gaps, labels),
        ids=staged.ids if schema.id_column is not None or by_index else None,
        labels=labels,
        groups=staged.groups or None,
        low=np.min([each.low for each in parts], axis=0),
        high=np.max([each.high for each in parts], axis=0),
        blank=blank,
        skipped=skipped,
        unprojected=sparse(sample[:: -(-len(numbers) // _UNPROJECTED_ROWS)]) if encoding.projection else None,
        with_gaps=sample if gaps.any() else None,
        digest=hashlib.sha256(repr(decisive).encode()).hexdigest(),
        file_names=[path.name for path in data.paths] if isinstance(data, Files) else [],
        left_out=draft.left_out,
    )
    _tell(dataset, staged, progress)
    return dataset


def _staged(
    data: Data, shaping: Shaping, folder: Path, workers: Workers, progress: Progress
) -> tuple[Table, Draft, ReadingPlan, Staged]:
    """The first file, the schema as far as the cells' spelling decides it, and all rows as that parses them."""
    if data.schema and shaping.old:
        raise InputError("--align-to keeps the old model's schema; leave out one of --schema and --align-to")
    declared = read_schema(data.schema) if data.schema else {}
    reading, origins = with_roles(data.reading, declared), _origins(data, shaping, workers)
    first = _first_with_rows(origins, reading, shaping)
    note_edge_list(first, progress)

    def on_each(task: Callable[..., Any], arguments: Callable[[int], tuple[Any, ...]]) -> list[Any]:
        if isinstance(data, InMemory):
            return [task(origins[0], reading, *arguments(0))]
        return workers.gather([workers.submit(task, each, reading, *arguments(at)) for at, each in enumerate(origins)])

    def counting(asked: CensusForm) -> Census:
        return sum(on_each(count_file, lambda _: (asked,)), Census()) if asked.tallied or asked.checked else Census()

    if shaping.old:
        draft = inference.inherit_schema(first, shaping.old.schema, counting)
    else:
        draft = inference.infer_schema(first, declared, counting)
    plan = plan_reading(first, draft.schema, shaping.scale, shaping.pca, shaping.old, progress)
    schema = replace(draft.schema, sparse=plan.sparse, amounts="counts" if plan.scale == "counts" else "any")
    schema = replace(schema, never_negative=plan.scale == "hellinger" or None)
    if not shaping.old and schema.columns and (aliases := first.source.aliases):
        schema = replace(schema, aliases=[aliases.get(name, "") for name in schema.columns])
    lenient = replace(schema, gaps_allowed=np.ones(schema.width, bool))
    options = isinstance(data, Files) and data.skip_invalid, plan.axes is not None
    staged = join_files(on_each(stage_file, lambda at: (lenient, folder / str(at), *options)))
    if len(staged.skipped) == staged.size:
        raise InputError(f"no row can be used. {next(iter(staged.skipped.values()), '')}")
    if isinstance(data, InMemory):
        _attach(staged, data)
        if staged.labels and data.labels is not None:
            numeric = kind_of(Tally.of(staged.labels)) == "number"
            schema = replace(schema, label_column="label", label=Number() if numeric else Categories())
    ids = [text for row, text in enumerate(staged.ids) if row not in staged.skipped] if draft.guessed_id else []
    return first, inference.with_checked_id(replace(draft, schema=schema), ids), plan, staged


def _with_markers(draft: Draft, staged: Staged, sample: Array) -> tuple[Draft, Array]:
    """With the numbers that stand for gaps, and how many of those each feature has."""
    schema, marked = draft.schema, np.zeros(draft.schema.width, int)
    low, high = (
        np.fmin.reduce([each.low for each in staged.parts]),
        np.fmax.reduce([each.high for each in staged.parts]),
    )
    features = [at for at in range(schema.width) if at not in schema.categories and draft.said(at).gaps is None]
    types = schema.column_types
    for at, counts in find_markers(sample, low, high, features, staged.column).items():
        types[at], marked[at] = replace(types[at], gaps=(*types[at].gaps, *counts)), sum(counts.values())
    return replace(draft, schema=schema.retyped(types)), marked


def _as_served(schema: Schema, gaps: Array) -> Schema:
    """With what new rows may hold. pandas reads the category NA as a gap, so its column accepts those too."""
    allowed = gaps > 0
    allowed[[at for at, kind in schema.categories.items() if any(map(is_gap, kind.values))]] = True
    return replace(schema, gaps_allowed=allowed)


def _origins(data: Data, shaping: Shaping, workers: Workers) -> Sequence[Origin]:
    if isinstance(data, Files):
        return [path.absolute() if workers.remote else path for path in data.paths]
    return [source_of(data.rows, data.columns, data.reading, shaping.old.schema if shaping.old else None)]


def _first_with_rows(origins: Sequence[Origin], reading: Reading, shaping: Shaping) -> Table:
    for origin in origins:
        if (table := Table(origin, reading, shaping.old.schema if shaping.old else None)).count:
            return table
    what = origins[0] if len(origins) == 1 and isinstance(origins[0], Path) else "the data"
    raise InputError(f"{what} has no rows: it is empty, or holds only a header")


def _attach(staged: Staged, data: InMemory) -> None:
    if not staged.ids and getattr(getattr(data.rows, "index", None), "inferred_type", None) == "string":
        staged.ids = row_names(data.rows) or []
    staged.labels = texts_for(data.labels, "labels", staged.size) or staged.labels
    staged.groups = texts_for(data.groups, "groups", staged.size) or staged.groups
    if data.labels is not None:
        staged.text_labels = any(isinstance(label, str) for label in data.labels)


def _encode(written: Written, schema: Schema, kept: list[int], encoding: Encoding, stem: Path) -> Written:
    rows = written.load()
    rows = select_columns(rows if is_sparse(rows) else schema.without_markers(rows), kept)
    pieces = spans(written.part.count, chunk_rows(rows.size / written.part.count))
    return write_part(np.concatenate([encoding.encode(rows[piece]) for piece in pieces]), stem)


def _tell(dataset: Dataset, staged: Staged, progress: Progress) -> None:
    if dataset.schema.columns or dataset.with_gaps is not None or dataset.scale in ("standard", "auto"):
        log.info("%s\n", roles_in_words(dataset.roles, dataset.scale))
    if staged.skipped:
        first = min(staged.skipped)
        progress.note(f"Skipped {len(staged.skipped):,} invalid or empty row(s), the first of them row {first:,}.")
        log.warning("%s", staged.skipped[first])  # it quotes the user's file, so it stays out of the bundle
    blank = "constant" if dataset.scale == "correlation" else "all zeros"
    if len(dataset.blank) + len(dataset.skipped) == dataset.size:
        raise InputError(f"every row is {blank}, and so has no direction under --scale {dataset.scale}")
    if len(dataset.blank):
        progress.note(
            f"{len(dataset.blank):,} row(s) are {blank}, the first of them row {dataset.blank[0]:,}. They have no "
            "direction, so they are in no row's neighbourhood, and count as outliers."
        )


def old_columns(dataset: Dataset, old: Model) -> Array:
    """The encoded columns but for the indicators of categories that the old model had not seen, which come last."""
    if not dataset.encoding.categories:
        return np.arange(dataset.width)
    features, known = dataset.encoding.features, np.bincount(old.encoder.encoding.features)
    return np.concatenate([np.flatnonzero(features == at)[: known[at]] for at in dict.fromkeys(features.tolist())])


def as_old_model_takes(dataset: Dataset, rows: Array, old: Model) -> Queries:
    """The given rows, which must be sorted."""
    encoded = dataset.take(rows)
    if dataset.encoding.categories:
        encoded = encoded[:, old_columns(dataset, old)]
    old.preprocessing.standardize(encoded)  # refuses what is out of its range
    return old.encoder.encoded(encoded)
