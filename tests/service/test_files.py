import subprocess
import sys

import pytest

from eigenserve.errors import InputError
from eigenserve.files import replacing, user_output

KILLED = """
import os, sys
from pathlib import Path
from eigenserve.files import replacing
with replacing(Path(sys.argv[1])):
    os._exit(9)
"""


def test_a_killed_runs_draft_is_removed_and_a_live_one_is_not(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, target := tmp_path / "out[1].csv"], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(target) as live:
        with user_output(target) as draft:
            assert set(tmp_path.iterdir()) == {live, draft}
        live.write_text("the later one")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the later one"]


def test_no_output_goes_into_a_bundle(copy, tmp_path):
    (tmp_path / "folder").symlink_to(copy)
    (tmp_path / "file.csv").symlink_to(copy / "report.html")
    before = sorted(copy.iterdir())
    for target in copy / "manifest.json", copy / "new/out.csv", tmp_path / "folder/out.csv", tmp_path / "file.csv":
        with pytest.raises(InputError, match="inside the bundle"), user_output(target):
            pass
    assert sorted(copy.iterdir()) == before
