"""A new row's label. Every interface gets it from here."""

from dataclasses import dataclass

import numpy as np

from eigenserve.arrays import Array, spans
from eigenserve.bundle.catalog import Catalog, Labels
from eigenserve.engines.extensions.median import NEIGHBORS
from eigenserve.prediction.vote import Said, Vote
from eigenserve.prediction.voters import Voters
from eigenserve.results import joined
from eigenserve.search.index import Found
from eigenserve.search.space import Space

_HELD_VALUES = 2**20  # probabilities, at once


@dataclass(slots=True)
class Ballot:
    """What is known of some rows by the time that their label is wanted."""

    points: Array
    nearest: Found | None  # points, in the input
    rows: Found | None  # the k training rows that were asked for, in either space
    coverage: float


class CalibratedPredictor:
    """The labelled rows around a row vote, as training found best."""

    by_asked_rows = False

    def __init__(self, catalog: Catalog, vote: Vote, index: Space) -> None:
        self._vote, self._tally = vote, catalog.tally(index.size)
        self._voters = Voters(index, labelled := self._tally.rows > 0)
        self._count = min(max(vote.kernel.searched, NEIGHBORS), index.size)
        self.shared = self._count if labelled.all() else 0
        """A search for just so many nearest points serves it too. Any other could find other ones."""

    def __call__(self, ballot: Ballot, probabilities: bool) -> Said:
        found = ballot.nearest
        if found is None or found.k != self.shared:
            found = self._voters.search(ballot.points, self._count)
        vote, tally, size = self._vote, self._tally, max(1, _HELD_VALUES // self._tally.width)

        def said(part: Found) -> Said:
            answer = vote.decide(vote.kernel.poll(tally, part), tally, ballot.coverage)
            answer.probabilities = answer.probabilities if probabilities else None
            return answer

        count = len(found.ids)
        return said(found) if count <= size else joined([said(found[part]) for part in spans(count, size)])


class PlainPredictor:
    """An older bundle's: the k rows that were asked for have one vote each, and an unlabelled one abstains."""

    by_asked_rows, shared = True, 0

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._deviation = float(labels.of_rows(np.flatnonzero(labels.codes >= 0)).std()) or 1.0

    def __call__(self, ballot: Ballot, probabilities: bool) -> Said:
        assert ballot.rows is not None
        labels = self._labels
        codes = labels.codes[ballot.rows.ids]
        if labels.values is not None:
            known = np.ma.masked_array(labels.values[codes], codes < 0)
            agreement = 1 - known.std(axis=1).filled(self._deviation) / self._deviation
            return Said(known.mean(axis=1).filled(np.nan), np.maximum(agreement, 0))
        keys = (codes + 1) + (len(labels.names) + 1) * np.arange(len(codes))[:, None]
        _, key, counts = np.unique(keys, return_inverse=True, return_counts=True)
        support = np.where(codes < 0, 0, counts[key.reshape(codes.shape)]) / codes.shape[1]
        best = np.arange(len(codes)), support.argmax(axis=1)  # a tie goes to the nearer row
        said = Said(codes[best], support[best])
        if probabilities:
            shares = np.zeros((len(codes), len(labels.names) + 1))
            np.put_along_axis(shares, codes, support, axis=1)
            said.probabilities = shares[:, :-1]
        return said


Predictor = CalibratedPredictor | PlainPredictor


def predictor_of(catalog: Catalog, vote: Vote | None, index: Space) -> Predictor | None:
    if catalog.labels is None or not len(catalog.labelled):
        return None
    if vote is None:
        return PlainPredictor(catalog.labels)
    return CalibratedPredictor(catalog, vote, index)
