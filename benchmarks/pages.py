"""The docs' pictures of the map, the explorer and the report, from one Fashion model.

It needs Chromium, and the pages look best with the Inter font (Debian's `fonts-inter`).
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import servers
from data import fashion
from harness import DOCS, EIGENSERVE, measured, results_of
from playwright.sync_api import Browser, Page, sync_playwright

from eigenserve import Model
from eigenserve.web.sample import map_sample, packed

KINDS = ["T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
TRAINED, NEW, SCRAMBLED = 60_000, 40, 3
FOLDER, IMAGES = results_of() / "pictured", DOCS / "images"
DRAWN = "canvas[aria-busy=false]"
MAP_ALONE = """sample => {
  document.body.replaceChildren(el("div", { id: "alone" }));
  const panel = new MapPanel($("alone"), JSON.parse(sample));
  panel.viewport.fit([panel.pair.map((values) => values.toSorted().subarray(20, -20))], false);
}"""
MAP_STYLE = """
body { background: #fff } .zoom { display: none } .stage { width: 1080px; height: 580px; margin: auto }
.stage canvas { font-size: 13px }
"""


def trained() -> Path:
    """The model, and beside it a file of unseen images, of which a few have their pixels scrambled."""
    images, labels = fashion()
    kinds, bundle = np.array(KINDS)[labels], FOLDER / "model"
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not bundle.exists():
        ids = [f"item-{at:05d}" for at in range(TRAINED)]
        np.savez(data := FOLDER / "fashion.npz", pixels=images[:TRAINED], item=ids, kind=kinds[:TRAINED])
        options = "--id", "item", "--label", "kind", "--pca", 64, "--effort", "quick"
        measured([*EIGENSERVE, "train", data, "-o", bundle, *options])
    rows, ids = images[-NEW:].copy(), [f"new-{at:02d}" for at in range(NEW)]
    for at in range(SCRAMBLED, NEW, NEW // SCRAMBLED):
        rows[at], ids[at] = np.random.default_rng(at).permutation(rows[at]), f"static-{at:02d}"
    pd.DataFrame(rows).assign(item=ids, kind=kinds[-NEW:]).to_csv(FOLDER / "arrivals.csv", index=False)
    return bundle


def opened(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 860}, device_scale_factor=1.5)
    page.goto(url)
    page.wait_for_selector(DRAWN)
    return page


def the_map(page: Page, model: Model) -> None:
    """Every row but a few far ones, turned so that the map's longer side lies across, and widened to fill the frame."""
    sample = map_sample(model, TRAINED)
    places = model.map[[int(name.removeprefix("item-")) for name in sample["points"]["ids"]]]
    sample["points"]["map"] = packed(places @ np.linalg.svd(places - places.mean(axis=0), full_matrices=False)[2].T)
    page.add_style_tag(content=MAP_STYLE)
    page.evaluate(MAP_ALONE, json.dumps(sample))
    page.wait_for_selector(DRAWN).screenshot(path=IMAGES / "map.png")


def main() -> None:
    bundle = trained()
    with sync_playwright() as playwright, servers.eigenserve(bundle) as server:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        explorer = opened(browser, server.url.removesuffix("embed"))
        explorer.set_input_files("#file", FOLDER / "arrivals.csv")
        explorer.wait_for_selector("#details td")
        explorer.wait_for_selector(DRAWN)
        explorer.screenshot(path=IMAGES / "explorer.png")

        report = opened(browser, (bundle / "report.html").as_uri())
        report.screenshot(path=IMAGES / "report.png", full_page=True, scale="css")
        the_map(report, Model.load(bundle))


if __name__ == "__main__":
    main()
