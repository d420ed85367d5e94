"""The shapes of requests and replies. They validate the options and generate `openapi.yaml`.

`inputs` is described here but checked by `Model`, as an array, with no Python work for each number.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from eigenserve.results import COVERAGE, FALSE_ALARMS, MAX_ERROR, EngineChoice, Metric, Space

Vector = list[float | str | None]
Record = dict[str, Any]
Inputs = Annotated[
    SkipValidation[list[Record] | list[Vector] | Record | Vector],
    Field(
        description="One row or a list of rows. A row is a vector, or an object keyed by column name, whose other keys "
        "are ignored. A category is text, and a gap is null. For a model of sparse data, name only what is not zero. "
        "For one of a graph or of distances, the keys are training rows' ids, and you name only those that you have."
    ),
]
FillMissing = Annotated[
    bool, Field(description="Fill in gaps and absent columns. Without it, only columns that had gaps in training may.")
]
FalseAlarms = Annotated[float, Field(ge=0, le=1, description="A row whose `p_value` is at most this is an outlier.")]
PValues = Annotated[
    list[float],
    Field(description="The share of genuine new rows that are as unusual. If it is absent, retraining adds it."),
]
Filled = Annotated[list[int], Field(description="How many of the row's values were filled in.")]
MaxError = Annotated[
    float, Field(ge=0, allow_inf_nan=False, description="`auto` answers by Nyström above this expected error.")
]
ModelId = Annotated[str, Field(description="An id derived from the bundle's content.", examples=["5d1c0c3f0b7a42e9"])]
Outliers = Annotated[
    list[bool], Field(description="The row lies outside the training data. Neither engine is meaningful there.")
]
Coverage = Annotated[
    float, Field(gt=0, lt=1, description="The share of rows whose interval should hold their measurement.")
]
Predicted = Annotated[
    list[str | float | None], Field(description="A class as text, or a measurement as a number; null for an outlier.")
]
Confidences = Annotated[
    list[float],
    Field(
        description="The chance that the class is right. For a measurement, 1 less its expected error over that of "
        "guessing the mean. 0 for an outlier."
    ),
]

_ROWS = [[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]]


def _request(example: dict[str, Any]) -> ConfigDict:
    return ConfigDict(strict=True, extra="forbid", json_schema_extra={"examples": [example]})


class RowOptions(BaseModel):
    fill_missing: FillMissing = False
    false_alarms: FalseAlarms = FALSE_ALARMS


class EmbedOptions(RowOptions):
    engine: EngineChoice = Field(
        default="auto", description="`dnn` is the network and `nystrom` the exact formula; `auto` chooses for each row."
    )
    max_error: MaxError = MAX_ERROR


class EmbedQuery(EmbedOptions):
    model_config = ConfigDict(extra="forbid")
    fields: Literal["embeddings", "all"] = Field(
        "embeddings", description="With `all`, a .npy reply is a structured array that has the per-row fields too."
    )


class EmbedRequest(EmbedOptions):
    model_config = _request({"inputs": _ROWS})
    inputs: Inputs


class PredictRequest(RowOptions):
    model_config = _request({"inputs": _ROWS})
    inputs: Inputs
    coverage: Coverage = COVERAGE


class CompareRequest(RowOptions):
    model_config = _request({"inputs": _ROWS})
    inputs: Inputs


class SimilarityRequest(BaseModel):
    model_config = _request({"a": _ROWS, "b": _ROWS[:1], "metric": "cosine"})
    a: Inputs
    b: Inputs
    metric: Metric = Field(default="euclidean", description="The distance, or the cosine of the angle, between rows.")
    fill_missing: FillMissing = False


class NeighborsRequest(RowOptions):
    model_config = _request({"inputs": _ROWS, "k": 3})
    inputs: Inputs
    k: int = Field(default=10, ge=1, description="Neighbours for each row; `/info` gives the limit.")
    space: Space = Field(
        default="input", description="Measure distance in the preprocessed input, or in the embedding."
    )


class EmbedReply(BaseModel):
    model: ModelId
    embeddings: list[list[float]] = Field(description="The coordinates.", examples=[[[1.31, -0.08], [-0.92, 1.17]]])
    engines: list[Literal["dnn", "nystrom"]] = Field(description="Which one answered.", examples=[["dnn", "nystrom"]])
    expected_error: list[float] = Field(
        description="Of the coordinates that were returned, as a fraction of the embedding's spread.",
        examples=[[0.03, 0.14]],
    )
    outlier: Outliers
    p_value: PValues = []
    filled: Filled


class PredictReply(BaseModel):
    model: ModelId
    predicted: Predicted
    confidence: Confidences
    outlier: Outliers
    p_value: PValues = []
    filled: Filled
    classes: list[str] = Field([], description="All of the model's, unless its label is a measurement.")
    probabilities: list[list[float]] = Field([], description="For each row, those of the `classes` in their order.")
    low: list[float | None] = Field([], description="Where a measurement's interval starts; null for an outlier.")
    high: list[float | None] = Field([], description="Where it ends. If both are absent, retraining adds them.")


class EngineAnswer(BaseModel):
    embeddings: list[list[float]]
    seconds: float


class CompareReply(BaseModel):
    model: ModelId
    dnn: EngineAnswer
    nystrom: EngineAnswer
    distance: list[float] = Field(description="Between the two engines' answers.")
    cosine: list[float] = Field(description="Of the angle between the two answers.")
    outlier: Outliers
    p_value: PValues = []
    nrmse: float = Field(description="Of the network against Nyström, over these rows.")
    speedup: float = Field(description="Nyström's time over the network's.")


class SimilarityReply(BaseModel):
    model: ModelId
    matrix: list[list[float]] = Field(description="One row for each of `a`, one column for each of `b`.")


class NeighborsReply(BaseModel):
    model: ModelId
    ids: list[list[str | int | None]] = Field(
        description="Text, or row numbers where the model was trained without ids."
    )
    distances: list[list[float | None]] = Field(
        description="Nearest first. Where a row was sent with fewer than k edges or distances, the rest are null."
    )
    outlier: Outliers
    p_value: PValues = []
    filled: Filled
    labels: list[list[str | float | None]] = Field(
        [], description="This and the next two appear if the model has labels."
    )
    predicted: Predicted = []
    confidence: Confidences = []
    map: list[list[float | None]] = Field([], description="The row's place on the 2-D map, if the model has one.")
    cluster: list[int] = Field([], description="The cluster of the row's neighbours, if the model has clusters.")


class InfoReply(BaseModel):
    model: ModelId
    format_version: int
    width: int
    dim: int
    rows: int
    distinct_rows: int
    columns: list[str] | None
    id_column: str | None
    label_column: str | None
    settings: dict[str, Any]
    graph: dict[str, Any]
    fidelity: dict[str, Any]
    notes: list[str]
    engines: list[EngineChoice]
    calibrated: bool = Field(description="Whether rows get a `p_value`, and `/metrics` a shift. Retraining adds both.")
    degraded: bool
    damage: str | None
    limits: dict[str, float]


class Health(BaseModel):
    status: Literal["ok"]


class ErrorDetail(BaseModel):
    type: str = Field(description="Fixed for each status.")
    message: str = Field(description="The cause, and the remedy.")
    row: int | None = Field(default=None, description="The row at fault, from 0. It is absent if no single one is.")
    column: str | int | None = Field(default=None, description="Likewise: its name, or its position if it has none.")


class ErrorReply(BaseModel):
    error: ErrorDetail
