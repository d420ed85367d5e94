"""The docs' pictures of the map, the explorer and the report, from one Fashion model. Needs Chromium."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import servers
from data import CACHE, fashion
from harness import DOCS, EIGENSERVE, measured
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

from eigenserve import Model
from eigenserve.web.sample import map_sample, packed

KINDS = ["T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
TRAINED, NEW, SCRAMBLED = 60_000, 40, 3
FOLDER = CACHE / "pictured"
DRAWN = "canvas[aria-busy=false]"
MAP_ALONE = """sample => {
  document.body.replaceChildren(el("div", { id: "alone" }));
  new MapPanel($("alone"), JSON.parse(sample));
}"""
MAP_STYLE = """
body { background: #fff } .zoom { display: none } .stage { --map-height: 620px } .stage canvas { font-size: 13px }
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


def opened(browser: Browser, url: str, height: int) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": height}, device_scale_factor=1.5)
    page.goto(url)
    page.wait_for_selector(DRAWN)
    return page


def keep(name: str, png: bytes) -> None:
    """In 256 colours, at a third of the size."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2).save(DOCS / f"images/{name}.png", optimize=True)


def the_map(page: Page, model: Model) -> None:
    """Every row, turned so that the map's longer side lies across."""
    sample = map_sample(model, TRAINED)
    places = model.map[[int(name.removeprefix("item-")) for name in sample["points"]["ids"]]]
    sample["points"]["map"] = packed(places @ np.linalg.svd(places - places.mean(axis=0), full_matrices=False)[2].T)
    page.add_style_tag(content=MAP_STYLE)
    page.evaluate(MAP_ALONE, json.dumps(sample))
    keep("map", page.wait_for_selector(DRAWN).screenshot())


def main() -> None:
    bundle = trained()
    with sync_playwright() as playwright, servers.eigenserve(bundle) as server:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        explorer = opened(browser, server.url.removesuffix("embed"), 860)
        explorer.set_input_files("#file", FOLDER / "arrivals.csv")
        explorer.wait_for_selector("#details td")
        explorer.wait_for_selector(DRAWN)
        keep("explorer", explorer.screenshot())

        report = opened(browser, (bundle / "report.html").as_uri(), 860)
        keep("report", report.screenshot(full_page=True))
        the_map(report, Model.load(bundle))


if __name__ == "__main__":
    main()
