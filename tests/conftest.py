import os
import shutil
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Test processes share the cores, and idle threads that spin would take those from each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings
from sklearn.datasets import load_digits

from eigenserve import Model
from support import TRAINED, cli, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's digits, upright and on their sides so as to have enough, shuffled, with an id and a label."""
    written = load_digits()
    images = np.vstack([written.images, written.images.transpose(0, 2, 1)]).reshape(-1, 64)
    labels = np.tile(written.target, 2)
    order = np.random.default_rng(0).permutation(len(images))[: TRAINED + 400]
    table = pd.DataFrame(images[order], columns=[f"p{at}" for at in range(64)])
    return table.assign(name=[f"{at:04d}" for at in range(len(table))], digit=labels[order].astype(str))


@pytest.fixture(scope="session")
def seen(digits):
    return digits.iloc[:TRAINED, :64].to_numpy()


@pytest.fixture(scope="session")
def unseen(digits):
    return digits.iloc[TRAINED:, :64].to_numpy()


@pytest.fixture(scope="session")
def bundle(digits, tmp_path_factory, worker_id):
    """Trained once, by the real command with default settings, for all test processes.

    While working on something else, name a folder in EIGENSERVE_TEST_BUNDLES to keep it between runs.
    """
    shared = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    shared = Path(os.environ.get("EIGENSERVE_TEST_BUNDLES", shared))
    with FileLock(shared / "digits.lock"):
        if not (shared / "digits").exists():
            digits[:TRAINED].to_csv(shared / "digits.csv", index=False)
            cli("train", shared / "digits.csv", "-o", shared / "digits", "--id", "name", "--label", "digit")
    return shared / "digits"


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "model")


@pytest.fixture(scope="session")
def model(bundle):
    return Model.load(bundle)


@pytest.fixture(scope="session")
def server(bundle):
    with serving(bundle) as started:
        yield started
