"""A column's type: its number format or its categories, and what marks its gaps."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from eigenserve.errors import InputError, quoted
from eigenserve.schema import Categories, ColumnType, Number
from eigenserve.schema.categories import UNSEEN
from eigenserve.schema.names import MISSING
from eigenserve.schema.notation import CURRENCIES
from eigenserve.schema.numbers import two_readings
from eigenserve.schema.spelling import word_of
from eigenserve.tables import Table
from eigenserve_train.schema import kinds
from eigenserve_train.schema.census import MOST_VALUES, Census, Style, Tally
from eigenserve_train.schema.declared import UNDECLARED, Declared


class Types:
    """One table writes its decimals and its gaps in one way, so its columns of numbers speak for each other."""

    def __init__(self, table: Table, census: Census, declared: Mapping[int, Declared]) -> None:
        self._table, self._census, self._declared = table, census, declared
        self.kinds = {
            at: kinds.kind_of(tally, Number(gaps=self._given_gaps(at)).is_gap) for at, tally in census.tallies.items()
        }
        numbers = [
            tally
            for at, tally in census.tallies.items()
            if self._said(at).type == "number" or (self.kinds[at] == "number" and self._said(at).type is None)
        ]
        self._markers = sorted({word for tally in numbers for word in tally.words if kinds.says_no_value(word)})
        self._na_among_numbers = census.na_among_numbers or any("NA" in tally.texts for tally in numbers)
        self._marks = census.style.proven.union(*(tally.style.proven for tally in numbers))

    def number(self, at: int) -> Number:
        tally, said = self._census.tallies.get(at), self._said(at)
        if tally is None and said is UNDECLARED and at not in self._table.source.untyped:
            return self._of_a_matrix
        style = tally.style if tally else self._census.style if at in self._table.source.untyped else Style()
        return Number(said.format or self._format(style, self._table.names[at]), self._gaps(at), said.scale)

    @cached_property
    def _of_a_matrix(self) -> Number:
        """It may have 30,000 columns."""
        return Number(gaps=self._gaps(MISSING))

    def values(self, at: int) -> Counter[str]:
        """How often each text occurs that is no gap."""
        texts, said = self._census.tallies[at].texts, self._said(at)
        codes = kinds.na_is_a_code(texts, declared=said.type == "category", na_among_numbers=self._na_among_numbers)
        marks_gap = Categories(said.categories or tuple(codes), self._gaps(at)).is_gap
        return Counter({text: count for text, count in texts.items() if not marks_gap(text)})

    def categories(self, at: int) -> Categories:
        said, name, counts = self._said(at), self._table.names[at], self.values(at)
        values = said.categories or tuple(kinds.distinct_values(counts, declared=said.type == "category"))
        if len(self._census.tallies[at].texts) > MOST_VALUES or not 0 < len(values) <= MOST_VALUES:
            raise InputError(f"it needs 1 to {MOST_VALUES:,} values to be a category", "ignore it", column=name)
        kind = Categories(values, self._gaps(at), said.scale)
        if said.categories and (others := [text for text in counts if kind.code(word_of(text)) == UNSEEN]):
            cause = f"{quoted(others[0])} is not among the schema's categories"
            raise InputError(cause, "add it to them or to the gaps, or delete the list", column=name)
        return kind

    def label(self, at: int) -> ColumnType:
        """Numbers may yet turn out to be classes."""
        said = self._said(at)
        if said.type == "number" or (said.type is None and self.kinds.get(at, "number") == "number"):
            return self.number(at)
        codes = self.values(at).keys() & {"NA", "Na"} if at in self.kinds else ()
        return Categories(tuple(sorted(codes)), self._gaps(at))

    def _said(self, at: int) -> Declared:
        return self._declared.get(at, UNDECLARED)

    def _given_gaps(self, at: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self._said(at).gaps or ()), *self._table.reading.gaps]))

    def _gaps(self, at: int) -> tuple[str, ...]:
        found = self._markers if self._said(at).gaps is None else ()
        return tuple(dict.fromkeys([*self._given_gaps(at), *found]))

    def _format(self, style: Style, name: str) -> str:
        proven = next((marks for marks in (style.proven, self._marks) if len(marks) == 1), None)
        decimal = self._table.reading.decimal_mark or (proven and min(proven))
        if not decimal:  # a file with semicolons mostly has decimal commas, so there a point is in doubt too
            doubted = style.doubtful.get(",") or (self._table.source.separator == ";" and style.doubtful.get("."))
            if doubted and not style.proven:
                (error := two_readings(doubted)).column = None if style is self._census.style else name
                raise error
            decimal = "."
        thousands = "".join(style.seen & {".", ","} - {decimal}) if len(style.proven) < 2 else ""
        currency = min(style.seen.intersection(CURRENCIES), default="")
        return f"{currency}1{thousands}234{decimal}5" + "%" * ("%" in style.seen)


def grown(old: Categories, tally: Tally, name: str) -> Categories:
    """An old model's categories, and after them the values that are new."""
    counts = Counter({text: count for text, count in tally.texts.items() if old.parse([text])[0].item() == UNSEEN})
    values = (*old.values, *kinds.distinct_values(counts, declared=False))
    if max(len(values), len(tally.texts)) > MOST_VALUES:
        raise InputError(f"it now has over {MOST_VALUES:,} values", "train without --align-to", column=name)
    return Categories(values, old.gaps, old.scale)
