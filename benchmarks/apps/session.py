"""The exported ONNX file on one thread, as both peers load it."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["ONNX_FILE"], options)


def embed(rows: np.ndarray) -> np.ndarray:
    return session.run(["embeddings"], {"rows": rows})[0]
