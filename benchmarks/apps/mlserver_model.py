"""A custom MLServer runtime."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse
from session import embed


class Embedder(MLModel):
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        embeddings = embed(NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("embeddings", embeddings)])
