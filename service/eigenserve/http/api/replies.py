"""From results to the bodies of replies."""

import io
from typing import Any

import numpy as np

from eigenserve.arrays import Array
from eigenserve.http.messages import NPY, Reply, to_json
from eigenserve.model import Model

_AS_FILE = b"attachment; filename=embeddings.npy"


class BatchAnswer:
    """What a model says of each row of a batch. Each request's reply is a slice of it, and lacks any field of None."""

    def __init__(self, model: Model, fields: dict[str, Array | None], classes: Array | None = None) -> None:
        self.model_id, self.classes = model.id, classes
        self.fields = {name: values for name, values in fields.items() if values is not None}
        self._listed: list[tuple[str, Any]] = []

    def json(self, rows: slice) -> Reply:
        self._listed = self._listed or [(name, listed(values)) for name, values in self.fields.items()]
        reply: dict[str, Any] = {"model": self.model_id}
        if self.classes is not None:
            reply["classes"] = self.classes.tolist()
        for name, values in self._listed:
            reply[name] = values[rows]
        return Reply(to_json(reply))

    def npy(self, rows: slice) -> Reply:
        """The coordinates alone."""
        return self._saved(self.fields["embeddings"][rows])

    def structured_npy(self, rows: slice) -> Reply:
        fields = {name: values[rows] for name, values in self.fields.items()}
        layout = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
        array = np.empty(len(fields["embeddings"]), layout)
        for name, values in fields.items():
            array[name] = values
        return self._saved(array)

    def _saved(self, array: Array) -> Reply:
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        # Without a name to save it under, Swagger UI reads the body as text, and its download is corrupt.
        headers = [(b"x-eigenserve-model", self.model_id.encode()), (b"content-disposition", _AS_FILE)]
        return Reply(file.getvalue(), media_type=NPY, headers=headers)


def listed(values: Array) -> Any:
    """The array in a form that orjson writes. A list is cheaper to slice, but would give float32 needless digits."""
    if values.dtype.kind in "OU" or (values.ndim == 1 and values.dtype != np.float32):
        return values.tolist()
    return np.ascontiguousarray(values)


def whole(model: Model, fields: dict[str, Any]) -> Reply:
    """A reply that is no slice of a batch."""
    return Reply(to_json({"model": model.id} | present(fields)))


def present(fields: dict[str, Any]) -> dict[str, Any]:
    """Those that are not None, in a form that orjson writes."""
    kept = ((name, value) for name, value in fields.items() if value is not None)
    return {name: listed(value) if isinstance(value, np.ndarray) else value for name, value in kept}
