"""The FastAPI app that its tutorial leads to: pydantic models in and out of a function, written both ways."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from session import embed

app = FastAPI()


class Rows(BaseModel):
    inputs: list[list[float]]


class Embeddings(BaseModel):
    embeddings: list[list[float]]


@app.post("/async-def")
async def on_the_loop(rows: Rows) -> Embeddings:
    return in_a_thread(rows)


@app.post("/def")
def in_a_thread(rows: Rows) -> Embeddings:
    return Embeddings(embeddings=embed(np.array(rows.inputs, np.float32)).tolist())
