"""How what judges a row is stored."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.outliers.gate import Gate, Ranks
from eigenserve.outliers.screen import Centres, Screen
from eigenserve.outliers.shift import Profile

_CENTRES = Part(
    "centres",
    Centres,
    "a row's score is the least of p × weights + offsets, plus scale × ‖x‖²",
    {
        "weights": Tensor("float64", "m, centres", "−2 × scale × each centre"),
        "offsets": Tensor("float64", "centres", "scale × its squared length, less about 1"),
        "scale": Value(float, "1 / the squared distance at which a row becomes a suspect"),
    },
)

_SCREEN = Part(
    "screen",
    Screen,
    "Gaussian components for the data and for its likely corruptions",
    {
        "axes": Tensor("float64", "width, m", "principal axes, on which a scaled row x has coordinates p"),
        "weights": Tensor("float64", "2m + 1, components", "a component's cost is linear in [p², p, ‖x‖²]"),
        "offsets": Tensor("float64", "components", "each component's constant cost"),
        "real": Value(int, "this many components model the data"),
        "centres": Nested((_CENTRES,), "novelty is the greater of their score and the components'"),
        "knee": Value(float, "a value x beyond it first becomes ±knee × (1 + log(abs(x) / knee))", optional=True),
    },
)

RANKS = Part(
    "ranks",
    Ranks,
    "`p_value` is interpolated between these knots",
    {
        "novelty": Tensor("float64", "knots", "rising"),
        "shares": Tensor("float64", "knots", "of genuine new rows that are at least this novel"),
    },
)

_PROFILE = Part(
    "profile",
    Profile,
    "the reference's traits: each column's level, each column's distance from its mean, and −log `p_value`",
    {
        "centre": Tensor("float64", "width", "each scaled column's mean"),
        "unit": Tensor("float64", "width", "its standard deviation"),
        "means": Tensor("float64", "2 width + 1", "of the traits"),
        "variances": Tensor("float64", "2 width + 1", "between rows"),
        "doubts": Tensor("float64", "2 width + 1", "the variance of `means` itself"),
        "rows": Value(int, "in the reference"),
    },
)

GATE = Part(
    "screen-and-search",
    Gate,
    "a row is an outlier if the screen suspects it and no point nearby clears it",
    {
        "screen": Nested((_SCREEN,), "finds suspects"),
        "clearance": Tensor("float32", "points", "how near a suspect must be to be cleared"),
        "tolerance": Tensor("float32", "points", "how novel it may be there"),
        "lost": Value(float, "the novelty at which `expected_error` reaches 1"),
        "ranks": Nested((RANKS,), "turn novelty into `p_value`", optional=True),
        "profile": Nested((_PROFILE,), "for the test of shift", optional=True),
        "usual_gaps": Value(float, "gaps in up to this share of the variance do not add to novelty", optional=True),
    },
)
