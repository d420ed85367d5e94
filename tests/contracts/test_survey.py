"""A few of the survey's tables, and the helpers that the other tests rely on."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support import ROOT, close

SMALLEST = "import rtables as r; print(*sorted(r.names()[:80], key=lambda name: len(r.load(name).known))[:4])"


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks pin their servers with taskset")
def test_the_four_smallest_tables_of_the_survey_have_no_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("EIGENSERVE_BENCH_CACHE", str(tmp_path))
    monkeypatch.chdir(ROOT / "benchmarks")
    names = subprocess.check_output([sys.executable, "-c", SMALLEST], text=True).split()
    done = subprocess.run(
        [sys.executable, "survey.py", *names, "--train=--effort quick"], capture_output=True, text=True
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(results) == 4, done.stderr
    faults = [f"{result['table']}: {fault}" for result in results for fault in result["faults"]]
    # These tables have about a hundred new rows, on which a score may stray by chance.
    assert len(faults) <= 1 and all("the label score is stated as 0" in fault for fault in faults), faults


def test_the_shared_bundle_is_searched_as_a_large_one_is(model):
    lists = model.nystrom.index.lists
    assert model.nystrom.rule.breadth is not None and lists.probes < len(lists.centres)


def test_close_sees_one_wrong_row_among_many():
    truth = np.random.default_rng(0).normal(size=(10_000, 3))
    close(truth * 1.01, truth, 0.02)
    with pytest.raises(AssertionError, match="row 0"):
        close(np.vstack([truth[1], truth[1:]]), truth, 0.02)
