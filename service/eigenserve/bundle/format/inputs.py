"""How the way from rows to points is stored."""

from eigenserve.bundle.format.fields import Nested, Part, Tensor, Value
from eigenserve.inputs.encoding import Encoding, Indicators
from eigenserve.inputs.learnt import Learnt
from eigenserve.inputs.panel import Factors
from eigenserve.inputs.preprocessing import Preprocessing
from eigenserve.inputs.projection import Normalisation, Projection
from eigenserve.inputs.warping import Warp, WarpKind
from eigenserve.schema import Categories, Number, Schema
from eigenserve.schema.amounts import Amounts

_GAPS = Value(tuple[str, ...], "what marks a gap, beside the usual words")
_SCALE = Value(str | float, "as in a schema file; training alone reads it", optional=True)
_TYPES = (
    Part(
        "number",
        Number,
        "a column of numbers",
        {"format": Value(str, "1234.5 as the column would show it"), "gaps": _GAPS, "scale": _SCALE},
    ),
    Part(
        "categories",
        Categories,
        "a column of categories",
        {"values": Value(tuple[str, ...], "in the order of their indicators"), "gaps": _GAPS, "scale": _SCALE},
    ),
)

SCHEMA = Part(
    "schema",
    Schema,
    "how the user's cells are parsed",
    {
        "columns": Value(list[str], "the features' names", optional=True),
        "types": Nested(_TYPES, "the distinct ones", many=True),
        "type_of": Tensor("int32", "columns", "positions in `types`"),
        "gaps_allowed": Tensor("bool", "columns", "such a column accepts gaps"),
        "id_column": Value(str, "its name", optional=True),
        "label_column": Value(str, "its name", optional=True),
        "group_column": Value(str, "its name", optional=True),
        "label": Nested(_TYPES, "the label's type"),
        "file_columns": Value(list[str], "all of the first training file's, in its order", optional=True),
        "key": Value(str, "`--key`", optional=True),
        "layer": Value(str, "`--layer`", optional=True),
        "sparse": Value(bool, "a record may leave out its zeros"),
        "amounts": Value(Amounts, "the form of a reference of cells; rows in another are refused"),
        "amount_limit": Value(
            float, "of counts, the least share of a cell in its top gene; of logarithms, the largest", optional=True
        ),
        "aliases": Value(list[str], "each gene's other name, such as its Ensembl id, or an empty one", optional=True),
        "never_negative": Value(bool, "a negative value is refused, as under `--scale hellinger`", optional=True),
    },
)

_INDICATORS = Part(
    "category",
    Indicators,
    "a column of categories, encoded as one indicator for each value",
    {
        "column": Value(int, "its position", attribute="feature"),
        "shares": Tensor("float64", "values", "of the training rows; they encode a gap"),
    },
)

_FACTORS = Part(
    "factors",
    Factors,
    "(min(normalised[genes], caps) − means) × gains = loadings · axes + noise; it places a panel of genes",
    {
        "genes": Tensor("int32", "genes", "the columns that vary"),
        "means": Tensor("float32", "genes", "of the normalised values"),
        "gains": Tensor("float32", "genes", "each column's factor"),
        "caps": Tensor("float32", "genes", "the largest normalised value"),
        "loadings": Tensor("float16", "genes, width", "each gene's regression on the axes"),
        "noise": Tensor("float32", "genes", "the variance that it leaves"),
        "variances": Tensor("float64", "width", "of the axes"),
        "cells": Tensor("float32", "sampled, width", "the axes of some training rows"),
    },
)

_PROJECTION = Part(
    "projection",
    Projection,
    "encoded row = (min(normalised[used], caps) − means) × gains, projected on the basis",
    {
        "normalisation": Value(
            Normalisation, "`counts` is log1p of counts per 10,000, and `hellinger` the root of shares"
        ),
        "shares": Tensor("float64", "columns", "of a usual row's total or squared length; they make up for gaps"),
        "used": Tensor("int64", "used", "the columns that count, such as the variable genes"),
        "means": Tensor("float64", "used", "of the normalised values"),
        "gains": Tensor("float64", "used", "each column's factor"),
        "caps": Tensor("float64", "used", "the largest normalised value"),
        "basis": Tensor("float64", "used, width", "the principal axes"),
        "factors": Nested((_FACTORS,), "for counts", optional=True),
    },
)

ENCODING = Part(
    "encoding",
    Encoding,
    "from the user's columns to a row of `width` numbers: first the numbers, then each category's indicators",
    {
        "fill": Tensor("float64", "columns", "stands in for a missing number"),
        "spreads": Tensor("float64", "width", "standard deviations, which weigh a row's gaps"),
        "categories": Nested((_INDICATORS,), "in the order of their indicators", many=True),
        "indicator": Value(float, "the value of an indicator that is set"),
        "projection": Nested((_PROJECTION,), "for counts and wide sparse rows", optional=True),
        "gap_shares": Tensor("float64", "columns", "of the training rows, for the test of shift", optional=True),
    },
)

_LEARNT = Part(
    "learnt",
    Learnt,
    "with v = x × weights, a point x becomes v, or v · linear, to which relu(v · hidden + bias) · outer may be added",
    {
        "weights": Tensor("float64", "axes", "each column's factor"),
        "linear": Tensor("float64", "axes, new axes", "as above", optional=True),
        "hidden": Tensor("float64", "axes + 1, units", "its last row is the bias", optional=True),
        "outer": Tensor("float64", "units, new axes", "as above", optional=True),
    },
)

_WARP = Part(
    "warp",
    Warp,
    "a row less its own mean, its square roots, or asinh(x / cofactor)",
    {
        "kind": Value(WarpKind, "which of those, in that order"),
        "cofactors": Tensor("float64", "numbers", "for asinh; indicators stay as they are", optional=True),
    },
)

PREPROCESSING = Part(
    "affine",
    Preprocessing,
    "point = (encoded row − center) × gain, then projected on the basis",
    {
        "warp": Nested((_WARP,), "the first step", optional=True),
        "unit": Value(bool, "each row is then divided by its length"),
        "center": Tensor("float64", "width", "subtracted from each row"),
        "gain": Tensor("float64", "width", "each column's factor"),
        "basis": Tensor("float64", "width, axes", "the principal axes of `--pca`", optional=True),
        "length": Value(float, "a distance of 1 between points, in the data's units"),
        "learnt": Nested((_LEARNT,), "the last step, under `--supervised`", optional=True),
    },
)
