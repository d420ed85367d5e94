"""The vote that a bundle predicts with, and the scores that it states."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.bundle.catalog import Catalog, Labels
from eigenserve.engines.nystrom import Nystrom
from eigenserve.prediction.tally import Tally
from eigenserve.prediction.vote import ClassVote, ValueVote, Vote
from eigenserve.prediction.voters import Voters
from eigenserve.results import COVERAGE
from eigenserve.search.building import build_index
from eigenserve_train.methods.base import Embedding
from eigenserve_train.outliers.groups import Groups
from eigenserve_train.prediction.scores import Scores, scores_of
from eigenserve_train.prediction.trials import Tested, Trial, by_way, most_tested, ways_to_hide
from eigenserve_train.prediction.voting import fit_vote

_EMBEDDED_ROWS = 2000  # for the score in the coordinates, which is then good to about a point


@dataclass(frozen=True)
class Labelling:
    vote: ClassVote | ValueVote
    fidelity: dict[str, Any]  # for the manifest


def labelling_from(trials: Sequence[Trial], tally: Tally, labels: Labels, embedded: Sequence[Trial] = ()) -> Labelling:
    """`embedded` are the same trials among the coordinates."""
    vote = fit_vote(trials, tally)
    ways = [score(trial, vote, tally, labels) for trial in trials]
    headlines = [{"input": scores["score"]} for scores in ways]
    for headline, trial in zip(headlines, embedded, strict=False):
        alike = fit_vote([trial], tally, [vote.kernel], calibrated=False)
        headline["embedding"] = score(trial, alike, tally, labels)["score"]
    name = "label_r2" if labels.measured else "label_accuracy"
    fidelity = {"labels": ways[0], name: {"rows": ways[0]["rows"]} | headlines[0]}
    if len(ways) > 1:
        fidelity["labels"]["single_rows"], fidelity[name]["single_rows"] = ways[1], headlines[1]
    return Labelling(vote, fidelity)


def score(trial: Trial, vote: Vote, tally: Tally, labels: Labels) -> Scores:
    return scores_of(vote.decide(trial.poll(vote.kernel, tally), tally, COVERAGE), trial.labels, labels)


def label_on_graph(
    catalog: Catalog, rows: Array, nystrom: Nystrom, embedding: Embedding, groups: Groups, seed: int
) -> Labelling:
    """By trials of some of the labelled `rows`, which the distance must not have been learnt on."""
    labels, tally, index = catalog.labels, catalog.tally(nystrom.index.size), nystrom.index
    assert labels is not None
    rows = np.random.default_rng(seed).choice(rows, min(len(rows), most_tested(tally)), replace=False)
    ids, labelled, few = catalog.points[rows], tally.rows > 0, np.arange(len(rows)) < _EMBEDDED_ROWS
    tested, (singly, grouped) = Tested(labels.of_rows(rows), ids, index.points(ids)), ways_to_hide(groups, tally)

    def centred(placed: Array) -> Array:
        return np.asarray((placed - embedding.centre) / embedding.spread, np.float32)

    def trials(some: Tested, voters: Voters, place: Callable[[Tested, Array], Array]) -> list[Trial]:
        found = [some.singly(voters.search)] if singly else []
        for here, hidden in groups.apart(some.points) if grouped else ():
            if (labelled & ~hidden).any():
                part = Tested(some.labels[here], some.points[here], place(some[here], hidden))
                found.append(part.hiding(voters.search, hidden))
        return by_way(found or [some.singly(voters.search)])

    def placed(part: Tested, hidden: Array) -> Array:
        return centred(nystrom.hiding(hidden)(index.points(part.points)))

    with ThreadPoolExecutor(1) as pool:
        in_input = pool.submit(trials, tested, Voters(index, labelled), lambda part, _: part.queries)
        some = Tested(tested.labels[few], ids[few], centred(embedding.coordinates[ids[few]]))
        embedded = trials(some, Voters(build_index(centred(embedding.coordinates)), labelled), placed)
    return labelling_from(in_input.result(), tally, labels, embedded)
