"""`embed --scheduler`: one output file for each input file, written by the workers."""

import json
from collections import Counter
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from threading import Lock

import rich.progress

from eigenserve import Model
from eigenserve.bulk.embedding import Job, embed_files
from eigenserve.bundle.manifest import read_manifest
from eigenserve.errors import InputError, quoted
from eigenserve.files import replacing
from eigenserve.tables.output import output_format
from eigenserve_train.execution.cluster import Cluster, connect
from eigenserve_train.execution.folders import link_or_copy, swap_in
from eigenserve_train.execution.progress import Progress

LEDGER = "_eigenserve.json"

_loading = Lock()


def embed_on_cluster(
    bundle: Path, files: list[Path], target: Path, job: Job, scheduler: str, bars: rich.progress.Progress
) -> Counter[str]:
    """Fill the folder `target`, whose suffix chooses the format. It appears only once every partition is done."""
    suffix, model = output_format(target), read_manifest(bundle).id
    bundle, target, files = bundle.resolve(), target.resolve(), [file.resolve() for file in files]
    # A partition is done if its output exists, and the ledger shows the same model, options and input.
    names = {file: f"{at:05d}-{file.stem}{suffix}" for at, file in enumerate(files)}
    ledger = {
        names[file]: [model, asdict(job), str(file), file.stat().st_size, file.stat().st_mtime_ns] for file in files
    }
    draft = target.with_name(f".{target.name}.embedding")
    if target.exists():
        _require_ours(target)
    with connect(scheduler) as client:
        draft.mkdir(parents=True, exist_ok=True)
        done = _adopt_finished(ledger, draft, target)
        workers = Cluster(client, draft)
        tasks = [
            workers.submit(_embed, bundle, model, file, draft / name, job)
            for file, name in names.items()
            if name not in done
        ]
        counts = Counter(resumed=len(done))
        for task in Progress(bars).track(tasks, "partitions"):
            counts.update(workers.gather([task])[0])
    for leftover in draft.glob(".*.partial"):
        leftover.unlink(missing_ok=True)
    if target.exists():
        _require_ours(target)
    swap_in(draft, target, draft.with_name(f"{draft.name}.previous"))
    return counts


def _read_ledger(folder: Path) -> dict[str, object]:
    return dict(json.loads((folder / LEDGER).read_bytes())) if (folder / LEDGER).is_file() else {}


def _require_ours(target: Path) -> None:
    present = {path.name for path in target.iterdir()} if target.is_dir() else {target.name}
    if foreign := present - {LEDGER, *_read_ledger(target)}:
        raise InputError(f"{target} is in the way: {quoted(min(foreign))} is no earlier output; choose another -o")


def _adopt_finished(ledger: dict[str, list[object]], draft: Path, target: Path) -> set[str]:
    """Keep the draft's partitions that are still current, and link in those of an earlier complete output."""
    drafted, published = _read_ledger(draft), _read_ledger(target)
    for path in draft.iterdir():
        if path.name != LEDGER and drafted.get(path.name, ()) != ledger.get(path.name):
            path.unlink()
    with replacing(draft / LEDGER) as path:
        path.write_text(json.dumps(ledger))
    for name, entry in ledger.items():
        if published.get(name) == entry and (target / name).exists() and not (draft / name).exists():
            link_or_copy(target / name, draft / name)
    return {name for name in ledger if (draft / name).exists()}


def _embed(bundle: Path, model_id: str, file: Path, target: Path, job: Job) -> Counter[str]:
    with _loading:
        model = _model(bundle, model_id)
    return embed_files(model, [file], target, job)


@lru_cache(maxsize=1)
def _model(bundle: Path, model_id: str) -> Model:
    model = Model.load(bundle, threads=1)
    if model.id != model_id:
        raise InputError(f"{bundle} was replaced during the run; run the command again")
    return model
