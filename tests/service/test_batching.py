import asyncio

import numpy as np

from eigenserve.errors import InputError
from eigenserve.http.batching import Batcher
from support import close


def run_together(model, requests, monkeypatch):
    sizes, embed = [], model.embed
    monkeypatch.setattr(model, "embed", lambda rows, *options: sizes.append(len(rows)) or embed(rows, *options))

    async def all_at_once():
        batcher = Batcher(1)
        return await asyncio.gather(
            *(batcher.embed(model, rows, "dnn", 0.1) for rows in requests), return_exceptions=True
        )

    return asyncio.run(all_at_once()), sizes


def test_requests_of_one_turn_share_one_call(model, unseen, monkeypatch):
    wanted = model.embed(unseen[:6], "dnn").embeddings
    answers, sizes = run_together(model, np.split(unseen[:6], [1, 4]), monkeypatch)
    assert sizes == [6]
    close(np.vstack([answer.embeddings for answer in answers]), wanted, 1e-6)


def test_a_bad_request_fails_no_other(model, unseen, monkeypatch):
    wanted, bad = model.embed(unseen[:1], "dnn").embeddings, np.full((1, 64), np.nan)
    answers, _ = run_together(model, [bad, unseen[:1], bad], monkeypatch)
    assert [isinstance(answer, InputError) and str(answer)[:5] for answer in answers] == ["row 0", False, "row 0"]
    close(answers[1].embeddings, wanted, 1e-6)
