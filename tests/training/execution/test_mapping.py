import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from eigenserve_train.data.dataset import Partition


def test_threads_open_parts_at_once(tmp_path):
    np.save(tmp_path / "part.npy", np.ones((2, 3)))

    def total(depth):
        """Python 3.11.7 mixes up the threads' depths of recursion."""
        return total(depth - 1) if depth else Partition(tmp_path / "part.npy", 2, 3).load().sum()

    def pause(*_):
        """A collection of garbage in the middle of parsing lets the other threads run."""
        if (caller := sys._getframe().f_back) and caller.f_code.co_name == "parse":
            time.sleep(0.001)

    before = gc.get_threshold()
    gc.callbacks.append(pause)
    gc.set_threshold(3, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(total, range(40))) == 240
    finally:
        gc.set_threshold(*before)
        gc.callbacks.remove(pause)
