"""How the vote for a new row's label is stored."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.prediction.vote import ClassVote, Kernel, ValueVote

_KERNEL = Part(
    "vote-weights",
    Kernel,
    "a labelled row at distance d has the weight (1 − d² / r²) ^ power",
    {
        "breadth": Value(int, "r reaches just past this many rows"),
        "power": Value(int, "as above"),
        "inverse": Value(bool, "the weight is also divided by d / r"),
        "by_groups": Value(bool, "rows of a large group count for less"),
    },
)
_SHARED: dict[str, Tensor | Value | Nested] = {
    "kernel": Nested((_KERNEL,), "who votes, and with what weight"),
    "doubt": Value(float, "the weight of one more vote, for the overall mean"),
}

VOTES = (
    Part(
        "class-vote",
        ClassVote,
        "from the votes to each class's probability",
        _SHARED
        | {
            "evenness": Value(float, "this much is first spread evenly over the classes' shares"),
            "sharpness": Value(float, "they are then raised to this power"),
        },
    ),
    Part(
        "value-vote",
        ValueVote,
        "from the votes to a measurement, and to an interval that is in proportion to their spread",
        _SHARED
        | {
            "floor": Value(float, "added to the votes' variance, as a share of the label's"),
            "rms_error": Value(float, "of the withheld rows, each over its spread"),
            "shares": Tensor("float64", "knots", "rising: this share of those errors"),
            "errors": Tensor("float64", "knots", "was within this"),
        },
    ),
)
