"""How the parts are stored that only a model of the user's own distances or graph has."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.bundle.format.outliers import RANKS
from eigenserve.bundle.probes import LinkProbes
from eigenserve.inputs.links import Linking
from eigenserve.outliers.links import LinkGate

LINKING = Part(
    "linking",
    Linking,
    "distance = the user's number / length",
    {
        "affinity": Value(bool, "the number is an edge's weight, and is first inverted"),
        "length": Value(float, "a distance of 1 between points, in the user's units"),
    },
)

LINK_GATE = Part(
    "link-gate",
    LinkGate,
    "`p_value` is the least that these give, times their number",
    {
        "remoteness": Nested((RANKS,), "of the logarithm of a row's least distance", optional=True),
        "discord": Nested((RANKS,), "of the variance of a node's neighbours' bearings", optional=True),
        "bearings": Tensor("float32", "points, axes", "unit vectors, alike for nodes that are near", optional=True),
    },
)

LINK_PROBES = Part(
    "link-probes",
    LinkProbes,
    "some training rows' distances, with the answers that training saw",
    {
        "ends": Tensor("int64", "probes", "where each one's entries end"),
        "points": Tensor("int32", "entries", "that it knows"),
        "distances": Tensor("float32", "entries", "to them"),
        "nystrom": Tensor("float32", "probes, dim", "Nyström's answers"),
    },
)
