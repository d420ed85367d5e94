"""A gene has two names, a symbol and an id. Either may stand for it."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from eigenserve.errors import InputError, quoted
from eigenserve.schema.names import Keys

_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{11})(\.\d+)?")
_SAMPLED = 20  # names that show how a list of genes is named


def unversioned(name: str) -> str:
    """ENSG00000141510.12 is the gene ENSG00000141510. The dot in a symbol, such as AL627309.1, is part of it."""
    return found[1] if (found := _ENSEMBL.fullmatch(name)) else name


def are_ensembl_ids(names: Sequence[str]) -> bool:
    """Most of them. A list of symbols holds the ids of the genes that have none."""
    some = names[:: 1 + len(names) // _SAMPLED]
    return 2 * sum(_ENSEMBL.fullmatch(name) is not None for name in some) > len(some)


class GeneKeys(Keys):
    """A model's columns. If they are genes, their `aliases` and any version of their ids stand for them too."""

    def __init__(self, names: Sequence[str], aliases: Sequence[str] | None, others: Iterable[str] = ()) -> None:
        super().__init__(names, others)
        self._aliases, self._by_id = aliases or (), are_ensembl_ids(names)

    def find(self, key: str) -> int | None:
        if (at := super().find(key)) is None and (self._aliases or self._by_id):
            return self._other_names.get(unversioned(key))
        return at

    def among(self, names: Sequence[str], others: Iterable[str]) -> "GeneKeys":
        """For a file's own `names`, which keep the aliases that they have here."""
        aliases = self._aliases and [self._aliases[self.exact[name]] if name in self.exact else "" for name in names]
        return GeneKeys(names, aliases, others)

    def renamed(self, genes: Sequence[str], aliases: Sequence[Sequence[str]] = ()) -> Sequence[str]:
        """A table's `genes`, under the model's names for them. Each of `aliases` names them all in another way.

        Ids decide first, since symbols repeat and change from one annotation to the next.
        """
        if not (self._aliases or self._by_id or aliases):
            return genes
        namings = [genes, *aliases]
        features, taken = dict[int, int](), set[int]()  # the first by the gene's position in the table
        for naming in sorted(namings, key=lambda naming: not are_ensembl_ids(naming)):
            for known, spelled in (self.exact, str), (self._other_names, unversioned):
                for at in [at for at in range(len(genes)) if at not in features]:
                    if (found := known.get(spelled(naming[at]))) is not None and found not in taken:
                        features[at] = found
                        taken.add(found)
        alike = next((naming for naming in namings if are_ensembl_ids(naming) == self._by_id), genes)
        return [
            self.names[features[at]] if at in features else f"{name} (another gene)" if name in self.exact else name
            for at, name in enumerate(alike)
        ]

    def require_shared(self, genes: Sequence[str], *, of_cells: bool) -> None:
        """Of `genes` that were `renamed`. The few whose symbol is their id match either way, and prove nothing."""
        by_id = are_ensembl_ids(genes)
        if not (of_cells or by_id or self._by_id) or not (genes and self.names) or genes[-1].isdigit():
            return
        shared = (name for name in genes if self.find(name) is not None)
        if any(by_id == self._by_id or self._aliases or not _ENSEMBL.fullmatch(name) for name in shared):
            return
        theirs, ours = (quoted(names[len(names) // 2]) for names in (genes, self.names))
        if by_id == self._by_id or self._aliases:
            raise InputError(
                f"none of the genes, such as {theirs}, is among the model's, such as {ours}",
                "check that both are of one species, and that the cells are rows",
            )
        kinds = "symbols", "Ensembl ids"
        raise InputError(
            f"the genes are named by {kinds[by_id]}, such as {theirs}, but the model's by {kinds[self._by_id]}, "
            f"such as {ours}",
            f"rename them, or add a column of {kinds[self._by_id]} to an AnnData's var",
        )

    @cached_property
    def _other_names(self) -> dict[str, int]:
        return {unversioned(name): at for each in (self._aliases, self.names) for at, name in enumerate(each) if name}
