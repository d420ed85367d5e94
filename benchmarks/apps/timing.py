"""One bundle on one thread, under whichever eigenserve Python imports: timing.py BUNDLE ROWS ANSWERS.

It saves the model's answers, and then times the job that each line of its input names: an engine or
`neighbors`, and a batch size.
"""

import sys
import time

import numpy as np

from eigenserve import Model

SECONDS = 0.15  # of work for each figure

model, rows = Model.load(sys.argv[1], threads=1), np.load(sys.argv[2])
answers = {engine: model.embed(rows, engine) for engine in ("nystrom", "auto", "dnn")[: 2 + model.has_network]}
auto, exact = answers["auto"], answers["nystrom"].embeddings
trusted = np.array(auto.engines) == "dnn"
errors = np.linalg.norm(auto.embeddings - exact, axis=1)[trusted] / model.spread
np.savez(
    sys.argv[3],
    coordinates=model.coordinates,
    returned=model.manifest.fidelity["nystrom_on_training_rows"],
    share=trusted.mean(),
    honesty=np.linalg.norm(errors) / (np.linalg.norm(auto.expected_error[trusted]) or 1),
    distances=model.neighbors(rows).distances,
    **{engine: answer.embeddings for engine, answer in answers.items()},
)
print("ready", flush=True)
for line in sys.stdin:
    engine, size = line.split()
    batches = [rows[start : start + int(size)] for start in range(0, len(rows), int(size))]
    start, passes = time.process_time(), 0
    while time.process_time() - start < SECONDS:
        passes += 1
        for batch in batches:
            model.neighbors(batch) if engine == "neighbors" else model.embed(batch, engine)
    print(1e6 * (time.process_time() - start) / (passes * len(rows)), flush=True)
