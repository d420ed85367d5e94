"""The shapes of replies. They only generate `openapi.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from eigenserve.explaining.results import Group, Reason
from eigenserve.results import EngineChoice

PValues = Annotated[
    list[float],
    Field(description="The share of genuine new rows that are as unusual. If it is absent, retraining adds it."),
]
Filled = Annotated[list[int], Field(description="How many of the row's values were filled in.")]
ModelId = Annotated[str, Field(description="An id derived from the bundle's content.", examples=["5d1c0c3f0b7a42e9"])]
Outliers = Annotated[
    list[bool], Field(description="The row lies outside the training data. Neither engine is meaningful there.")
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


class ModelAnswer(BaseModel):
    model: ModelId
    embeddings: list[list[float]]
    outlier: Outliers
    p_value: PValues = []
    cluster: list[int] = []
    predicted: Predicted = []
    low: list[float | None] = []
    high: list[float | None] = []


class Changed(BaseModel):
    label: list[bool] = Field([], description="Another class, or a measurement outside the old model's interval.")
    cluster: list[bool] = Field([], description="In different frames, clusters that share most rows count as one.")
    outlier: list[bool]


class AgainstReply(BaseModel):
    model: ModelId
    new: ModelAnswer = Field(description="From the model that was asked.")
    old: ModelAnswer = Field(description="From the one named in `against`.")
    same_frame: bool = Field(description="The two are related by --align-to, so their coordinates can be compared.")
    distance: list[float] = Field([], description="How far each row moved, as a fraction of the old model's spread.")
    nrmse: float = Field(0, description="The root mean square of those.")
    changed: Changed


class ListedModel(BaseModel):
    name: str
    path: str = Field(description="Where its routes start, relative to this request's address.")
    model: ModelId
    rows: int
    width: int
    dim: int
    degraded: bool


class ModelsReply(BaseModel):
    models: list[ListedModel]
    current: str | None = Field(description="The model that answers the routes beside this one, if any does.")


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


class ExplainReply(BaseModel):
    model: ModelId
    columns: list[list[Reason]] = Field(
        description="For each row, the few that make it unusual, most important first: its `value`, and the "
        "`usual` one among rows like it. The list is empty where no column stands out."
    )
    reason: list[str | None] = Field(description="The same in words, for an outlier.")
    nearest: list[list[str | int | None]] = Field(description="The ids of the training rows that are most like it.")
    outlier: Outliers
    p_value: PValues = []


class InverseReply(BaseModel):
    model: ModelId
    rows: list[dict[str, float | str]] | list[list[float]] = Field(description="The typical row at each place.")


class ClustersReply(BaseModel):
    model: ModelId
    clusters: list[Group]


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
