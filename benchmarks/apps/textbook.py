"""The FastAPI app that its tutorial leads to: pydantic models in and out of a plain function."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from session import embed

app = FastAPI()


class Rows(BaseModel):
    inputs: list[list[float]]


class Embeddings(BaseModel):
    embeddings: list[list[float]]


@app.post("/embed")
def post_embed(rows: Rows) -> Embeddings:
    return Embeddings(embeddings=embed(np.array(rows.inputs, np.float32)).tolist())
