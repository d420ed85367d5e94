import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd

from support import COMMAND, ROOT, close, running


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def test_the_tutorials_commands_do_what_it_says(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = "set -e; trap 'kill $server 2>/dev/null || true' EXIT\n" + "".join(blocks).replace("8000", free_port())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, env=environment, text=True, timeout=400)
    placed = pd.read_csv(tmp_path / "placed.csv")
    assert (placed["predicted"] == placed["diagnosis"]).mean() > 0.9
    before, after = map(json.loads, re.findall(r'\{"model":"\w+","embeddings".*?\}', printed))
    assert before["model"] != after["model"]
    close(after["embeddings"], before["embeddings"], 0.2)


def test_the_demo_prints_a_request_that_works():
    with running([*COMMAND, "demo", "--port", 0], stdout=subprocess.PIPE, text=True) as demo:
        line = next(line for line in demo.stdout if line.startswith("curl"))
        reply = json.loads(subprocess.check_output(line, shell=True))
    assert (len(reply["embeddings"][0]), reply["outlier"]) == (10, [False])
