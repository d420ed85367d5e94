"""How Nyström's rules and extensions are stored."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.engines.attachment import Breadth, GivenRule, KnnRule, MatchingRule, Surroundings
from eigenserve.engines.extensions import Barycentric, Geodesic, Kernel, Median, Shifted, Walk

_SURROUNDINGS = Part(
    "surroundings",
    Surroundings,
    "what both rules know of each point",
    {
        "spacing": Tensor("float32", "points", "the distance to the nearest other point"),
        "far_starts": Tensor("int64", "points + 1", "offsets into `far_ids`"),
        "far_ids": Tensor("int32", "far edges", "each point's graph neighbours; its own nearest may be left out"),
    },
)

_BREADTH = Part(
    "breadth",
    Breadth,
    "how widely Nyström searches",
    {
        "candidates": Value(int, "how many points a row weighs"),
        "probes": Value(int, "how many lists it looks into, or 0 where it scans the sketch"),
        "plain": Value(bool, "candidates are ranked by distance alone, whatever their radii", optional=True),
    },
)

RULES = (
    Part(
        "knn",
        KnnRule,
        "a new row joins its nearest points, and those that would choose it",
        {
            "k": Value(int, "neighbours"),
            "plateau": Tensor("float32", "points", "up to this distance an edge weighs 1"),
            "radius": Tensor("float32", "points", "at this distance it weighs 0"),
            "breadth": Nested((_BREADTH,), "if training has measured it", optional=True),
            "surroundings": Nested((_SURROUNDINGS,), "of the points"),
        },
    ),
    Part(
        "matching",
        MatchingRule,
        "a new row joins the b points with the least d² − price",
        {
            "b": Value(int, "neighbours"),
            "prices": Tensor("float64", "points", "the matching's dual variables"),
            "interpolating": Value(bool, "a row takes a point's own edges as it closes in on it", optional=True),
            "surroundings": Nested((_SURROUNDINGS,), "of the points"),
        },
    ),
    Part(
        "given",
        GivenRule,
        "a new node brings its own edges",
        {
            "k": Value(int, "it keeps only this many, the strongest, with any that tie", optional=True),
            "radius": Tensor(
                "float32", "points", "and any that is no longer than this at its other end", optional=True
            ),
            "prices": Tensor("float64", "points", "after a matching, added to an edge's strength", optional=True),
        },
    ),
)

MEDIAN = Part(
    "median",
    Median,
    "a robust centre of the nearest points' places",
    {
        "values": Tensor("float32", "points, dim", "the places"),
        "reach": Value(float, "a neighbour farther than this from their medoid does not count"),
    },
)

_PLAIN_EXTENSIONS = (
    MEDIAN,
    Part(
        "kernel",
        Kernel,
        "a weighted mean over the row's edges",
        {
            "values": Tensor("float32", "points, dim", "what is averaged"),
            "bias": Tensor("float32", "points", "a factor on each edge to the point"),
            "loops": Tensor("float32", "points", "the weight of the point's edge to itself"),
            "sharpness": Value(float, "edges are divided by their length to this power"),
        },
    ),
    Part(
        "walk",
        Walk,
        "a weighted mean over the edges of a given graph",
        {
            "values": Tensor("float32", "points, dim", "what is averaged"),
            "bias": Tensor("float32", "points", "a factor on each edge to the point"),
            "looseness": Tensor("float32", "points", "its mean is added to the squared scatter"),
        },
    ),
    Part(
        "barycentric",
        Barycentric,
        "the weights that rebuild the row from its neighbours",
        {
            "values": Tensor("float32", "points, dim", "what is averaged"),
            "ridge": Value(float, "regularises the weights"),
            "interpolating": Value(bool, "the ridge fades as the row closes in on a point"),
        },
    ),
    Part(
        "geodesic",
        Geodesic,
        "squared path lengths to the landmarks × projection + shift",
        {
            "geodesics": Tensor("float32", "points, landmarks", "path lengths through the graph"),
            "projection": Tensor("float64", "landmarks, dim", "landmark MDS"),
            "shift": Tensor("float64", "dim", "added last"),
            "interpolating": Value(bool, "a row takes a point's own paths as it closes in on it", optional=True),
        },
    ),
)

EXTENSIONS = (
    *_PLAIN_EXTENSIONS,
    Part(
        "shifted",
        Shifted,
        "another extension, with the rows of far groups moved",
        {
            "inner": Nested(_PLAIN_EXTENSIONS, "places every row first"),
            "centres": Tensor("float64", "groups, axes", "of a ball around each group"),
            "radii": Tensor("float64", "groups", "of those balls"),
            "shifts": Tensor("float32", "groups, dim", "added to the rows inside them"),
            "of_point": Tensor(
                "int32", "points", "in place of the balls: a row goes with its nearest point", optional=True
            ),
        },
    ),
)
