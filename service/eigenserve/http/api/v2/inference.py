"""The Open Inference Protocol, v2, over REST, with Triton's binary tensor extension."""

from difflib import get_close_matches
from functools import partial
from typing import Any, get_args

from pydantic import BaseModel, Field, model_validator

from eigenserve.answering.query import PREDICTED
from eigenserve.errors import InputError, quoted
from eigenserve.http.api import codec, handlers, replies
from eigenserve.http.api.batching import Work
from eigenserve.http.api.replies import BatchAnswer
from eigenserve.http.api.schemas import Coverage, EmbedOptions
from eigenserve.http.api.served import EMBEDDED_FIELDS, Served
from eigenserve.http.api.service import Service
from eigenserve.http.api.v2.inputs import InputTensor, Strict, described_inputs, rows_of
from eigenserve.http.api.v2.outputs import ON_REQUEST, Described, Output, described, output_values, packed
from eigenserve.http.messages import Reply, Request, to_json
from eigenserve.model import Model
from eigenserve.results import COVERAGE

HEADER_LENGTH = b"inference-header-content-length"

_LONGEST_ID, _LENGTH_DIGITS = 1024, 11  # characters
_ALIKE = 0.8  # difflib's ratio, from which a parameter's name is taken for a typo
_OPTIONS = *EmbedOptions.model_fields, "coverage"
_CHECKED_NAMES, _LONGEST_NAME = 16, 64  # bound the time spent on that


class OutputParameters(Strict):
    binary_data: bool | None = Field(default=None, description="Send this output as a binary tensor.")


class RequestedOutput(Strict):
    name: Output = Field(description="A field of `/embed`'s reply, or of `/predict`'s.")
    parameters: OutputParameters | None = Field(default=None, description="For a binary tensor.")


class InferParameters(Strict, EmbedOptions):
    coverage: Coverage = COVERAGE
    binary_data_output: bool = Field(default=False, description="Send every output as a binary tensor.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_typos(cls, given: Any) -> Any:
        """Clients and proxies add parameters of their own, so only a near miss of one of ours is refused."""
        others = [name for name in given if name not in cls.model_fields] if isinstance(given, dict) else []
        for name in others[:_CHECKED_NAMES]:
            if meant := get_close_matches(name[:_LONGEST_NAME].lower(), _OPTIONS, cutoff=_ALIKE):
                raise ValueError(f"there is no {quoted(name)}; did you mean {meant[0]}?")
        return given


class InferRequest(Strict):
    id: str | None = Field(default=None, max_length=_LONGEST_ID, description="Returned in the reply.")
    inputs: list[InputTensor] = Field(
        min_length=1, description="One tensor that holds the rows, or one for each column."
    )
    outputs: list[RequestedOutput] | None = Field(
        default=None,
        max_length=len(get_args(Output)),
        description="By default, all but `classes` and `probabilities`.",
    )
    parameters: InferParameters | None = Field(default=None, description="The options of `/embed` and `/predict`.")


class InferTensor(BaseModel):
    name: str
    datatype: str
    shape: list[int]
    data: list[float | bool | str] = []


class InferReply(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    outputs: list[InferTensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[InferTensor]
    outputs: list[InferTensor]


class InferenceError(BaseModel):
    error: str


def metadata(model: Model, name: str) -> Reply:
    outputs = [{"name": output, "datatype": kind, "shape": shape} for output, (kind, shape) in described(model).items()]
    inputs = described_inputs(model)
    return Reply(
        to_json({"name": name, "versions": [model.id], "platform": "eigenserve", "inputs": inputs, "outputs": outputs})
    )


def infer(name: str, service: Service, served: Served, request: Request) -> Work:
    codec.refuse_query(request.query)
    body, length = request.body, request.headers.get(HEADER_LENGTH)
    if length is not None and not (length.isdigit() and len(length) <= _LENGTH_DIGITS):
        raise InputError("Inference-Header-Content-Length must be a number of bytes")
    split = len(body) if length is None else int(length)
    asked = codec.validated(codec.parse_object(body[:split], InferRequest, service.limits), InferRequest)
    model, options = served.model, asked.parameters or InferParameters()
    outputs = described(model)
    asked.outputs = asked.outputs or [RequestedOutput(name=output) for output in outputs if output not in ON_REQUEST]
    if lacking := [output.name for output in asked.outputs if output.name not in outputs]:
        raise InputError(f"this model has no output {lacking[0]} (it has {', '.join(outputs)}); retraining may add it")
    rows = rows_of(asked.inputs, memoryview(body)[split:], model, service.limits)
    encode = partial(_encode, asked, options, name, outputs)
    if all(output.name in EMBEDDED_FIELDS for output in asked.outputs):
        return handlers.embedding(service.limits, served, rows, options, encode)
    every_class = any(output.name in ON_REQUEST for output in asked.outputs)
    routing, parts = (options.engine, options.max_error), PREDICTED if every_class else ("prediction",)
    arguments = options.fill_missing, parts, *routing, options.false_alarms, options.coverage
    light = handlers.predicts_lightly(service.limits, model, rows, every_class)
    return Work(served.embed_and_predict, rows, arguments, encode, light)


def _encode(
    asked: InferRequest, options: InferParameters, name: str, kinds: Described, answer: BatchAnswer, rows: slice
) -> Reply:
    outputs, blobs = [], []
    for wanted in asked.outputs or ():
        values, kind = output_values(answer, wanted.name, rows), kinds[wanted.name][0]
        tensor: dict[str, Any] = {"name": wanted.name, "datatype": kind, "shape": values.shape}
        binary = wanted.parameters and wanted.parameters.binary_data
        if options.binary_data_output if binary is None else binary:
            blobs.append(packed(values, kind))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = replies.listed(values.ravel())
        outputs.append(tensor)
    echoed = {} if asked.id is None else {"id": asked.id}
    head = to_json({"model_name": name, "model_version": answer.model_id, **echoed, "outputs": outputs})
    if not blobs:
        return Reply(head)
    return Reply(b"".join([head, *blobs]), 200, b"application/octet-stream", [(HEADER_LENGTH, b"%d" % len(head))])
