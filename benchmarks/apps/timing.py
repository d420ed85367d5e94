"""One bundle on one thread, under whichever eigenserve Python imports: timing.py BUNDLE ROWS ANSWERS.

It saves the model's answers, and then times the job that each line of its input names: an engine and a batch size.
"""

import sys
import time

import numpy as np

from eigenserve import Model

SECONDS = 0.15  # of work for each figure

model, rows = Model.load(sys.argv[1], threads=1), np.load(sys.argv[2])
np.savez(
    sys.argv[3],
    coordinates=model.coordinates,
    returned=model.manifest.fidelity["nystrom_on_training_rows"],
    **{engine: model.embed(rows, engine).embeddings for engine in ("nystrom", "auto")},
)
print("ready", flush=True)
for line in sys.stdin:
    engine, size = line.split()
    batches = [rows[start : start + int(size)] for start in range(0, len(rows), int(size))]
    start, passes = time.process_time(), 0
    while time.process_time() - start < SECONDS:
        passes += 1
        for batch in batches:
            model.embed(batch, engine)
    print(1e6 * (time.process_time() - start) / (passes * len(rows)), flush=True)
