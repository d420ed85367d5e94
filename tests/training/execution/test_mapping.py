import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from eigenserve_train.data.dataset import Part


def test_threads_open_parts_at_once(tmp_path):
    np.save(tmp_path / "part.npy", np.ones((2, 3)))

    def total(depth):
        """Python 3.11.7 mixes up the threads' depths of recursion."""
        return total(depth - 1) if depth else Part(tmp_path / "part.npy", 2, 3).load().sum()

    def pause(phase, _):
        time.sleep(1e-5)  # lets another thread run, at each collection of garbage

    before = gc.get_threshold()
    gc.callbacks.append(pause)
    gc.set_threshold(3, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(total, range(100))) == 600
    finally:
        gc.set_threshold(*before)
        gc.callbacks.remove(pause)
