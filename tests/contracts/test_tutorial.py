import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import anndata
import nbformat
import pandas as pd
from nbclient import NotebookClient

from support import COMMAND, ROOT, close, running


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def follow(page, folder):
    """Run the page's shell blocks, and return what they print."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    script = "set -e; trap 'kill $server 2>/dev/null || true' EXIT\n" + "".join(blocks).replace("8000", free_port())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-c", script], cwd=folder, env=environment, text=True, timeout=400)


def test_the_tutorials_commands_do_what_it_says(tmp_path):
    printed = follow("tutorial.md", tmp_path)
    placed = pd.read_csv(tmp_path / "placed.csv")
    assert (placed["predicted"] == placed["Species"]).mean() > 0.9
    assert '"probabilities":[[' in printed and "Choosing a threshold" in printed
    before, after = map(json.loads, re.findall(r'\{"model":"\w+","embeddings".*?\}', printed))
    assert before["model"] != after["model"]
    close(after["embeddings"], before["embeddings"], 0.2)
    close(before["embeddings"], placed.filter(like="dim_")[:2], 1e-5)


def test_the_second_tutorial_maps_its_cells(tmp_path):
    follow("cells.md", tmp_path)
    cells = anndata.read_h5ad(tmp_path / "placed.h5ad").obs
    assert (cells["predicted"].astype(str) == cells["type"].astype(str)).mean() > 0.9


def test_the_page_on_graphs_places_its_new_members(tmp_path):
    assert float(re.search(r"right: (.*)", follow("graphs.md", tmp_path))[1]) > 0.7
    by_edges, by_columns = (pd.read_csv(tmp_path / f"by_{way}.csv", index_col="id") for way in ("edges", "columns"))
    assert (by_edges["predicted"] == by_columns["club"][by_edges.index]).sum() >= 5
    close(by_columns.filter(like="dim_").loc[by_edges.index], by_edges.filter(like="dim_"), 0.6)


def test_the_page_on_models_tries_promotes_and_rolls_back(tmp_path):
    printed = follow("models.md", tmp_path)
    assert re.findall(r"wine is now (\w+)", printed) == ["february", "january"] and "moved by" in printed
    changes = json.loads((tmp_path / "changes.json").read_text())
    assert changes["same_frame"] and changes["nrmse"] > 0 and sum(changes["changed"]["label"]) < 5


def test_the_notebook_runs_and_shows_what_it_says():
    notebook = nbformat.read(ROOT / "docs/penguins.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute()
    shown = "".join(
        out["data"]["text/html"] for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out
    )
    assert all(words in shown for words in ("3 values", "probability_Gentoo", "body_mass_g is", "<iframe", "averages"))


def test_the_demo_prints_a_request_that_works():
    with running([*COMMAND, "demo", "--port", 0], stdout=subprocess.PIPE, text=True) as demo:
        line = next(line for line in demo.stdout if line.startswith("curl"))
        reply = json.loads(subprocess.check_output(line, shell=True))
    assert (len(reply["embeddings"][0]), reply["outlier"]) == (10, [False])
