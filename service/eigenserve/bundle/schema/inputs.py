"""How the way from rows to points is stored."""

from eigenserve.bundle.schema.fields import Nested, Part, Tensor, Value
from eigenserve.inputs.encoding import Category, Encoding
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.projection import Normalisation, Projection

_CATEGORY = Part(
    "category",
    Category,
    "a column of text, encoded as one indicator for each value",
    {
        "column": Value(int, "its position", attribute="feature"),
        "values": Value(list[str], "in lower case, without outer spaces"),
        "shares": Tensor("float64", "values", "of the training rows; they encode a gap"),
    },
)

_PROJECTION = Part(
    "projection",
    Projection,
    "encoded row = (min(normalised[used], caps) − means) × gains, projected on the basis",
    {
        "normalisation": Value(Normalisation, "`counts` is log1p of counts per 10,000"),
        "shares": Tensor("float64", "columns", "of a usual row's total or squared length; they make up for gaps"),
        "used": Tensor("int64", "used", "the columns that count, such as the variable genes"),
        "means": Tensor("float64", "used", "of the normalised values"),
        "gains": Tensor("float64", "used", "each column's factor"),
        "caps": Tensor("float64", "used", "the largest normalised value"),
        "basis": Tensor("float64", "used, width", "the principal axes"),
        "whole": Value(bool, "the counts were whole numbers, so logarithms are refused"),
    },
)

ENCODING = Part(
    "encoding",
    Encoding,
    "from the user's columns to a row of `width` numbers: first the numbers, then each category's indicators",
    {
        "fill": Tensor("float64", "columns", "stands in for a missing number"),
        "had_gaps": Tensor("bool", "columns", "such a column accepts gaps"),
        "spreads": Tensor("float64", "width", "standard deviations, which weigh a row's gaps"),
        "categories": Nested((_CATEGORY,), "in the order of their indicators", many=True),
        "indicator": Value(float, "the value of an indicator that is set"),
        "sparse": Value(bool, "a record may leave out its zeros"),
        "projection": Nested((_PROJECTION,), "for counts and wide sparse rows", optional=True),
        "gap_shares": Tensor("float64", "columns", "of the training rows, for the test of shift", optional=True),
    },
)

PREPROCESSING = Part(
    "affine",
    Preprocessing,
    "point = (encoded row − center) × gain, then projected on the basis",
    {
        "unit": Value(bool, "each row is first divided by its length"),
        "center": Tensor("float64", "width", "subtracted from each row"),
        "gain": Tensor("float64", "width", "each column's factor"),
        "basis": Tensor("float64", "width, axes", "the principal axes of `--pca`", optional=True),
        "length": Value(float, "a distance of 1 between points, in the data's units"),
    },
)
