"""The engine that places a row by the distilled network. The only module that imports onnxruntime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import numpy as np
import onnxruntime

from eigenserve.arrays import Array
from eigenserve.engines.base import Placed
from eigenserve.inputs.queries import Queries
from eigenserve.search.index import Found

onnxruntime.disable_telemetry_events()

INPUT = "rows"
OUTPUTS = ["embeddings", "expected_error", "novelty"]


class Network:
    """An ONNX graph from raw float64 rows to `OUTPUTS`. It is safe to call from several threads."""

    name = "dnn"

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # onnxruntime would start a spinning thread per host core. Large batches are split by `Model` instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        # The Python wrapper's checks add 4% to a single row's call. The session inside it checks its inputs too.
        self._run = getattr(self._session, "_sess", self._session).run

    def __call__(self, rows: Array) -> list[Array]:
        outputs: list[Array] = self._run(OUTPUTS, {INPUT: np.ascontiguousarray(rows, np.float64)}, None)
        return outputs

    def place(self, queries: Queries, nearest: Found | None = None) -> Placed:
        return Placed(*self(queries.rows))
