"""How the training rows' ids and labels are stored."""

from eigenserve.bundle.catalog import Catalog, Labels, LabelType, Texts
from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value

_TEXTS = Part(
    "texts",
    Texts,
    "strings, end to end",
    {"data": Tensor("uint8", "bytes", "UTF-8"), "offsets": Tensor("int64", "strings + 1", "where each one starts")},
)

_CLASSES = Part(
    "classes",
    Labels,
    "a class, or a measurement, for each row",
    {
        "names": Nested((_TEXTS,), "of the classes"),
        "codes": Tensor("int32", "rows", "positions in `names`, or −1 for no label"),
        "values": Tensor("float64", "names", "each name's number, for a measurement", optional=True),
        "type": Value(LabelType, "what the classes are in Python, unless that is text", optional=True),
    },
)

CATALOG = Part(
    "catalog",
    Catalog,
    "the rows that were given to `train`",
    {
        "points": Tensor(
            "int32", "rows", "each row's point; equal rows share one; −1 for a row of zeros, −2 for a skipped one"
        ),
        "ids": Nested((_TEXTS,), "from `--id`", optional=True),
        "labels": Nested((_CLASSES,), "from `--label`", optional=True),
        "group_sizes": Tensor("int32", "points", "the size of each one's group, for the vote", optional=True),
    },
)
