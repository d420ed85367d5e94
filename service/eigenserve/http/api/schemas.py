"""The shapes of requests. They validate the options and generate `openapi.yaml`.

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
MaxError = Annotated[
    float, Field(ge=0, allow_inf_nan=False, description="`auto` answers by Nyström above this expected error.")
]
Coverage = Annotated[
    float, Field(gt=0, lt=1, description="The share of rows whose interval should hold their measurement.")
]

_ROWS = [[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]]


def _request(example: dict[str, Any]) -> ConfigDict:
    return ConfigDict(strict=True, extra="forbid", json_schema_extra={"examples": [example]})


def array_fields(request: type[BaseModel]) -> list[str]:
    """Those that a .npy body stands for. The others are options."""
    return [name for name, field in request.model_fields.items() if field.is_required()]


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
    against: str | None = Field(
        default=None, min_length=1, description="Another model's name, to compare the two models and not the engines."
    )


class ExplainRequest(RowOptions):
    model_config = _request({"inputs": _ROWS})
    inputs: Inputs


class InverseRequest(BaseModel):
    model_config = _request({"places": [[0.0, 0.0]]})
    places: SkipValidation[list[list[float]]] = Field(
        description="Each has two values on the map, or `dim` in the embedding."
    )
    space: Literal["map", "embedding"] = Field(default="map", description="Where the places are.")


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
