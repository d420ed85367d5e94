"""The root of the format: the manifest's "contents"."""

from eigenserve.bundle.contents import GivenContents, PlainPoints, RowContents
from eigenserve.bundle.format.catalog import CATALOG
from eigenserve.bundle.format.engines import EXTENSIONS, MEDIAN, RULES
from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.bundle.format.given import LINK_GATE, LINK_PROBES, LINKING
from eigenserve.bundle.format.inputs import ENCODING, PREPROCESSING, SCHEMA
from eigenserve.bundle.format.outliers import GATE
from eigenserve.bundle.format.prediction import VOTES
from eigenserve.bundle.format.search import LISTS
from eigenserve.bundle.probes import Probes

_PROBES = Part(
    "probes",
    Probes,
    "rows with the answers that training saw",
    {
        "rows": Tensor("float64", "probes, width", "encoded"),
        "nystrom": Tensor("float32", "probes, dim", "Nyström's answers"),
        "dnn": Tensor("float32", "probes, dim", "the network's", optional=True),
    },
)

_PLAIN = Part(
    "plain-points",
    PlainPoints,
    "the training rows before the learnt distance changed them",
    {
        "points": Tensor("float32", "distinct rows, axes", "in an order of their own"),
        "of_point": Tensor("int32", "points", "where each of the graph's points is among them"),
    },
)

_COMMON: dict[str, Tensor | Value | Nested] = {
    "schema": Nested((SCHEMA,), "from the user's cells to one number for each column"),
    "coordinates": Tensor("float32", "points, dim", "the exact embedding"),
    "centre": Tensor("float64", "dim", "of the coordinates"),
    "spread": Value(float, "their RMS distance from the centre, remote points aside: the unit of every error"),
    "rule": Nested(RULES, "how a new row joins the graph"),
    "extension": Nested(EXTENSIONS, "how it takes its coordinates from its neighbours"),
    "map": Nested((MEDIAN,), "the 2-D map", optional=True),
    "clusters": Tensor("int32", "points", "each point's cluster", optional=True),
    "catalog": Nested((CATALOG,), "ids and labels"),
    "error_factor": Value(float, "Nyström's `expected_error` is this × the neighbours' scatter", optional=True),
    "vote": Nested(VOTES, "how a new row gets its label; without it, k rows vote equally", optional=True),
}

MODELS = (
    Part(
        "model",
        RowContents,
        "the root, for rows that have columns",
        _COMMON
        | {
            "encoding": Nested((ENCODING,), "from the schema's numbers to encoded rows"),
            "preprocessing": Nested((PREPROCESSING,), "from those to points"),
            "search": Nested((LISTS,), "how a new row finds its neighbours", attribute="lists"),
            "gate": Nested((GATE,), "how it is judged"),
            "probes": Nested((_PROBES,), "replayed at every load"),
            "plain": Nested((_PLAIN,), "under `--supervised`", optional=True),
            "network_first": Value(bool, "under `--edges`: `auto` leaves only outliers to Nyström", optional=True),
        },
    ),
    Part(
        "given-model",
        GivenContents,
        "the root, for the user's own distances or graph",
        _COMMON
        | {
            "linking": Nested((LINKING,), "from the user's numbers to distances"),
            "ties": Tensor("int32", "points", "each point's turn where distances are equal"),
            "pairs": Tensor(
                "float32", "points, points", "the distances, where `barycentric` needs them", optional=True
            ),
            "gate": Nested((LINK_GATE,), "how a new row is judged"),
            "probes": Nested((LINK_PROBES,), "replayed at every load"),
        },
    ),
)
