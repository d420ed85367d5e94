"""`embed --scheduler`: one output file for each input file, written by the workers."""

import hashlib
import re
from collections import Counter
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from threading import Lock

import rich.progress

from eigenserve import Model
from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.bulk.output import output_format
from eigenserve.bulk.reading import open_for
from eigenserve.bundle.manifest import read_manifest
from eigenserve.errors import InputError, quoted
from eigenserve.files import require_outside_bundles
from eigenserve_train.execution.cluster import Cluster, connect
from eigenserve_train.execution.folders import link_or_copy, swap_in
from eigenserve_train.execution.progress import Progress

_DIGEST_LENGTH = 12
_PARTITION = re.compile(rf"\d{{5,}}-.*\.[0-9a-f]{{{_DIGEST_LENGTH}}}\.\w+")

_loading = Lock()


def embed_on_cluster(
    bundle: Path, files: list[Path], target: Path, job: Job, scheduler: str, bars: rich.progress.Progress
) -> Counter[str]:
    """Fill the folder `target`, whose suffix chooses the format. It appears only once every partition is done."""
    suffix, model = output_format(target, files[:1]), (manifest := read_manifest(bundle)).id
    if manifest.settings.get("input", "rows") != "rows":
        raise InputError("--scheduler covers only rows of columns; embed edges or distances without it")
    require_outside_bundles(target)
    bundle, target, files = bundle.resolve(), target.resolve(), [file.absolute() for file in files]
    if any(file.resolve().is_relative_to(target) for file in files):
        raise InputError(f"{target} holds the input; name another output")
    draft = target.with_name(f".{target.name}.embedding")
    _require_ours(target)
    with connect(scheduler) as client:
        draft.mkdir(parents=True, exist_ok=True)
        workers = Cluster(client, draft)
        sizes = workers.gather([workers.submit(_numbered_rows, bundle, model, file, job) for file in files])
        # A file with no rows gets no partition, since it may not show which columns the others have.
        inputs = [(file, size) for file, size in zip(files, sizes, strict=True) if size is not None] or [(files[0], 0)]
        partitions = {
            f"{at:05d}-{file.stem}.{_digest(model, job, file, first_row)}{suffix}": (file, first_row)
            for at, ((file, _), first_row) in enumerate(
                zip(inputs, accumulate((size for _, size in inputs), initial=0), strict=False)
            )
        }
        done = _adopt_finished(set(partitions), draft, target)
        tasks = [
            workers.submit(_embed, bundle, model, file, draft / name, job, first_row)
            for name, (file, first_row) in partitions.items()
            if name not in done
        ]
        counts = Counter(resumed=len(done))
        for task in Progress(bars).track(tasks, "partitions"):
            counts.update(workers.gather([task])[0])
    _keep_only(set(partitions), draft)
    _require_ours(target)
    swap_in(draft, target, draft.with_name(f"{draft.name}.previous"))
    return counts


def _digest(model: str, job: Job, file: Path, first_row: int) -> str:
    """Of all that decides a partition. With it in the name, the folder needs no other file to resume from."""
    decisive = model, job, str(file), file.stat().st_size, file.stat().st_mtime_ns, first_row
    return hashlib.sha256(repr(decisive).encode()).hexdigest()[:_DIGEST_LENGTH]


def _require_ours(target: Path) -> None:
    present = [path.name for path in target.iterdir()] if target.is_dir() else [target.name] * target.exists()
    if foreign := [name for name in present if not _PARTITION.fullmatch(name)]:
        raise InputError(f"{target} is in the way: {quoted(min(foreign))} is no earlier output; choose another -o")


def _keep_only(names: set[str], draft: Path) -> None:
    for path in draft.iterdir():
        if path.name not in names:
            path.unlink(missing_ok=True)


def _adopt_finished(names: set[str], draft: Path, target: Path) -> set[str]:
    """Keep the draft's partitions that are still current, and link in those of an earlier complete output."""
    _keep_only(names, draft)
    for name in names:
        if (target / name).exists() and not (draft / name).exists():
            link_or_copy(target / name, draft / name)
    return {name for name in names if (draft / name).exists()}


def _numbered_rows(bundle: Path, model_id: str, file: Path, job: Job) -> int | None:
    """How many row numbers the file uses up: none if it has ids. None if it has no rows."""
    model = _model(bundle, model_id)
    table = open_for(model, file, job.reading)
    if not table.count or table.id is not None:
        return 0 if table.count else None
    return sum(map(len, table.batches(model.schema, fill_missing=True)))


def _embed(bundle: Path, model_id: str, file: Path, target: Path, job: Job, first_row: int) -> Counter[str]:
    return embed_files(_model(bundle, model_id), [file], target, job, first_row=first_row)


def _model(bundle: Path, model_id: str) -> Model:
    with _loading:
        return _load(bundle, model_id)


@lru_cache(maxsize=1)
def _load(bundle: Path, model_id: str) -> Model:
    model = Model.load(bundle, threads=1)
    if model.id != model_id:
        raise InputError(f"{bundle} was replaced during the run; run the command again")
    return model
